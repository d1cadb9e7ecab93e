"""Sort the axes into those along which patches slide, and those that a patch spans whole: its channels."""

import math
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.noise.paper import paper_grain
from trpca_cli.roles import Role, Roles, is_imagery
from trpca_cli.solvers.problem import Problem

#: Entries looked at for each index of an axis, and the most indices.
_GLANCE, _INDICES = 2000, 128
#: Neighbouring slices have levels of their own if their roughness typically differs by this share. The clean scans,
#: videos and surveys tried stay under 0.05, and levels drawn from 0.5 to 1.5 give 0.3.
_UNEVEN = 0.14
#: An undeclared last axis holds bands if it is this long, and a sixth of its directions hold all but the noise.
_BANDS, _BAND_RANK = 30, 1 / 6
#: So do those of a still video. But its first direction is flat, where a spectrum's varies by more than this share.
_FLAT = 0.15
#: The fewest channels of a spectrum.
_SPECTRUM = 12
#: An axis shorter than this is spanned whole.
_SHORT = 5
#: A patch is never longer than this along space, or along its deep axis.
_WIDEST, _DEEPEST = 8, 32
#: The channels of a run. Their covariance costs each entry as many multiplications.
_FEWEST, _MOST = 24, 256


@dataclass(frozen=True)
class Layout:
    lengths: tuple[int, ...]
    #: The problem's axes that stay apart, and those that are joined as channels.
    places: tuple[int, ...]
    channels: tuple[int, ...]
    #: The role of each of `places`.
    roles: tuple[Role, ...]
    #: Whether each channel has a noise level of its own.
    own_levels: bool
    is_imagery: bool
    #: Whether these are known to be pictures or bands, in which a straight thin line is the sensor's and not a layer.
    has_sensor: bool
    #: Whether the channels are many bands or variables, which predict an entry better than its neighbours do.
    has_spectra: bool

    @property
    def is_ordered(self) -> bool:
        return any(role.is_ordered for role in self.roles)

    @property
    def has_pictures(self) -> bool:
        """Whether the first two places are ordered."""
        return sum(role.is_ordered for role in self.roles) > 1

    @property
    def is_sliced(self) -> bool:
        """Whether the model is that of low-rank slices. The places are then the first two axes."""
        return not self.is_ordered and not self.own_levels

    @property
    def tubes(self) -> tuple[int, ...]:
        return tuple(self.lengths[axis] for axis in self.channels)

    @property
    def runs(self) -> list[slice]:
        """The channels in runs that are modelled apart, so that each has enough places to learn from."""
        channels = math.prod(self.tubes)
        most = channels if self.is_sliced else np.clip(math.prod(self.lengths) // channels // 4, _FEWEST, _MOST)
        return even_runs(channels, int(most))

    def units(self, problem: Problem) -> np.ndarray:
        """For each channel, the user's units per scaled unit."""
        units = np.full(self.tubes, problem.scale)
        variables = [self.lengths[axis] if problem.roles[axis] is Role.VARIABLE else 1 for axis in self.channels]
        if problem.variable_scales is not None and problem.variable_scales.size == math.prod(variables):
            units *= problem.variable_scales.reshape(variables)
        return units.ravel()

    def arrange(self, tensor: np.ndarray) -> np.ndarray:
        moved = tensor.reshape(self.lengths).transpose(*self.places, *self.channels)
        return np.ascontiguousarray(moved).reshape(*moved.shape[: len(self.places)], -1)

    def from_stack(self, stack: np.ndarray) -> np.ndarray:
        return self.arrange(stack.transpose(1, 2, 0))

    def paper_grain(self, values: np.ndarray, trusted: np.ndarray, light_ink: bool = False) -> float | None:
        """The noise of arranged values that show a page, or else None."""
        if self.roles != (Role.SPACE, Role.SPACE):
            return None
        return paper_grain(np.moveaxis(values, -1, 0), np.moveaxis(trusted, -1, 0), light_ink)

    def to_tensor(self, array: np.ndarray) -> np.ndarray:
        order = [*self.places, *self.channels]
        tensor = array.reshape([self.lengths[axis] for axis in order]).transpose(np.argsort(order))
        return np.ascontiguousarray(tensor).reshape(*self.lengths[:2], -1)

    def to_stack(self, array: np.ndarray) -> np.ndarray:
        return to_stack(self.to_tensor(array))

    def patch(self, entries: float, depth: float = 1) -> tuple[int, ...]:
        """The sides of a patch of about this many places, `depth` times as long along time or a third axis of space."""
        ordered = [at for at, role in enumerate(self.roles) if role.is_ordered]
        deep = [at for at in ordered[-1:] if len(ordered) != 2 or self.roles[at] is Role.TIME]
        lengths = [self.lengths[axis] for axis in self.places]
        limits = [
            min(_DEEPEST, -(-3 * n // 4)) if at in deep else min(_WIDEST, -(-n // 2)) for at, n in enumerate(lengths)
        ]
        sides = [1] * len(self.places)
        while growing := [at for at in reversed(ordered) if sides[at] < limits[at]]:
            at = min(growing, key=lambda at: (sides[at] + 1) / (depth if at in deep else 1))
            if math.prod(sides) * math.sqrt(1 + 1 / sides[at]) > entries:
                break
            sides[at] += 1
        return tuple(sides)


def even_runs(length: int, most: int) -> list[slice]:
    count = -(-length // most)
    return [slice(length * number // count, length * (number + 1) // count) for number in range(count)]


def find_layout(problem: Problem, declared: Roles, listed: bool = False) -> Layout:
    """`problem` has its roles measured, and `declared` has the user's. `listed` says that each band has its level."""
    lengths = problem.lengths
    real = [axis for axis, length in enumerate(lengths) if length > 1] or [0]
    roles = {axis: problem.roles[axis] or Role.ITEM for axis in real}
    sliding = [axis for axis in real if roles[axis] in (Role.SPACE, Role.TIME) and lengths[axis] >= _SHORT]
    others = [axis for axis in real if axis not in sliding]
    own = [axis for axis in others if roles[axis] in (Role.BAND, Role.VARIABLE)]
    spectral = bool(own)
    if not own and len(real) > 1 and (others or len(sliding) > 2):
        last = (others or sliding)[-1]
        mask = None if problem.mask is None else problem.mask.reshape(lengths)
        slices = _sample(problem.values.reshape(lengths), mask, last) / problem.scale
        uneven = listed or _levels_differ(slices)
        if uneven or (declared[last] is None and last in sliding and _holds_bands(slices)):
            own, sliding, spectral = [last], [axis for axis in sliding if axis != last], declared[last] is None
    if sliding:
        places = sorted(sliding, key=lambda axis: roles[axis] is Role.TIME)
    else:
        places = ([axis for axis in real if axis not in own] or real[:1]) if own else [0, 1]
    channels = tuple(axis for axis in range(len(lengths)) if axis not in places)
    return Layout(
        lengths,
        tuple(places),
        channels,
        roles=tuple(roles[axis] if axis in sliding else Role.ITEM for axis in places),
        own_levels=bool(own),
        is_imagery=is_imagery(problem.roles),
        has_sensor=spectral or declared.count(Role.SPACE) > 1,
        has_spectra=spectral and math.prod(lengths[axis] for axis in channels) >= _SPECTRUM,
    )


def _sample(tensor: np.ndarray, mask: np.ndarray | None, axis: int) -> np.ndarray:
    """Pairs of neighbouring tubes along this axis, as 2 × tubes × indices with NaN in the gaps."""
    moved = np.moveaxis(tensor, axis, -1)[..., :_INDICES]
    count = math.prod(moved.shape[:-1])
    first = np.unique(np.linspace(0, count - 2, _GLANCE).astype(int))
    index = np.unravel_index([first, first + 1], moved.shape[:-1])
    pairs = moved[index].astype(np.float64)
    return pairs if mask is None else np.where(np.moveaxis(mask, axis, -1)[..., :_INDICES][index], pairs, np.nan)


def _levels_differ(pairs: np.ndarray) -> bool:
    steps = np.abs(pairs[0] - pairs[1])
    steps = np.sort(np.where(steps > 0, steps, np.nan), axis=0)
    counts = np.count_nonzero(steps == steps, axis=0)
    roughness = steps[counts // 2 * (counts > 1), np.arange(len(counts))][counts > 8]
    if len(roughness) < 2:
        return False
    return bool(np.median(np.abs(np.diff(np.log(roughness)))) > _UNEVEN + 2 / math.sqrt(np.median(counts[counts > 8])))


def _holds_bands(pairs: np.ndarray) -> bool:
    tubes = pairs.reshape(-1, pairs.shape[-1])
    tubes = tubes[np.isfinite(tubes).all(axis=1)]
    count, width = tubes.shape
    if width < _BANDS or count < 8 * width:
        return False
    variances, axes = np.linalg.eigh(np.cov(tubes.T))
    edge = 1.2 * (1 + math.sqrt(width / count)) ** 2 * np.median(variances)
    return bool(np.mean(variances > edge) <= _BAND_RANK and axes[:, -1].std() > _FLAT * abs(axes[:, -1].mean()))
