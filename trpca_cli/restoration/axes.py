"""Give every axis a role, and arrange the axes as the smooth models need them: pictures first, an ordered axis last."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.algebra.transforms import DFT
from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.problem import Problem

#: An axis this short cannot show order: at most one of its entries is no neighbour of the first.
_TOO_SHORT = 4
#: Along an axis this long, even a faint order shows.
_TELLING = 16
#: The likeness from which an axis counts as ordered. Among n indices chance reaches about 1.2/√n, within these limits.
_ORDERED, _SURELY_ORDERED = 0.15, 0.4
#: Entries drawn, which puts the sampling error of a likeness near 0.013, and how far each looks for an observed one.
_SAMPLE, _REACH = 6000, 16
#: The most slices that are compared, and entries of each.
_SLICES, _ENTRIES = 64, 1500
#: Standard errors by which neighbouring slices must be more alike than others. Chance does so once in 700 times.
_SURE = 3


@dataclass(frozen=True)
class Tubes:
    """The later axes of an arranged problem, which a stack holds as one."""

    lengths: tuple[int, ...]
    roles: tuple[Role | None, ...]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.lengths[2:], problem.roles[2:])

    @property
    def run(self) -> int:
        """How many slices in a row are neighbours."""
        return self.lengths[-1] if self.roles[-1] and self.roles[-1].is_ordered else 1

    @property
    def frames(self) -> int:
        """How many slices in a row follow each other in time."""
        return self.lengths[-1] if self.roles[-1] is Role.TIME else 1

    @property
    def depth(self) -> int:
        """The slices of one channel. Channels are the colours, and all later axes but the last."""
        return 1 if self.roles[-1] is Role.COLOUR else self.lengths[-1]


@dataclass(frozen=True)
class Axes:
    #: Which of the problem's axes stands at each place.
    order: tuple[int, ...]
    #: The role at each place. An undeclared axis is `space` if its values show order, and else `colour` or `item`.
    roles: tuple[Role, ...]

    @property
    def _moves(self) -> bool:
        return list(self.order) != sorted(self.order)

    def arrange(self, problem: Problem) -> Problem:
        if not self._moves:
            return replace(problem, roles=self.roles)
        lengths = tuple(problem.lengths[axis] for axis in self.order)

        def moved(tensor: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(tensor.reshape(problem.lengths).transpose(self.order)).reshape(*lengths[:2], -1)

        values = moved(problem.values)
        return replace(
            problem,
            values=values,
            mask=None if problem.mask is None else moved(problem.mask),
            domain=None if problem.domain is None else moved(problem.domain),
            roles=self.roles,
            tube_axes=lengths[2:] if problem.tube_axes else (),
            transform=DFT(values.shape[2]),
        )

    def restore(self, estimate: Estimate, problem: Problem) -> Estimate:
        """An estimate of the arranged problem, as one of `problem`."""
        if not self._moves:
            return estimate

        def moved(stack: np.ndarray) -> np.ndarray:
            tensor = stack.transpose(1, 2, 0).reshape([problem.lengths[axis] for axis in self.order])
            return to_stack(tensor.transpose(np.argsort(self.order)).reshape(problem.shape))

        return replace(
            estimate,
            low_rank=moved(estimate.low_rank),
            sparse=None if estimate.sparse is None else moved(estimate.sparse),
            doubts=None if estimate.doubts is None else moved(estimate.doubts),
        )


def find_axes(problem: Problem) -> Axes:
    """Two ordered axes form the slices, those of space before others. Without two, the first two axes stay."""
    lengths = problem.lengths
    roles = [role or _role_from_values(problem, axis) for axis, role in enumerate(problem.roles)]
    long = [axis for axis, length in enumerate(lengths) if length > _TOO_SHORT]
    unsure = [axis for axis in long if not roles[axis].is_ordered]
    if unsure and len(long) > 1 and min(lengths) > 1 and not any(problem.roles[axis] for axis in long):
        # Noise hides the order of a film or a sky from single entries. A sorted table has faint order on one axis only.
        faint = with_faint_order(problem).roles
        if all(faint[axis] for axis in unsure):
            roles = [Role.SPACE if axis in long else role for axis, role in enumerate(roles)]
    ordered = [axis for axis, role in enumerate(roles) if role.is_ordered and lengths[axis] > 1]
    ordered.sort(key=lambda axis: roles[axis] is not Role.SPACE)
    slices = sorted(ordered[:2]) if len(ordered) > 1 else [0, 1]
    later = sorted(
        (axis for axis in range(len(roles)) if axis not in slices),
        key=lambda axis: (axis in ordered, roles[axis] is not Role.COLOUR),
    )
    short = [axis for axis in later if problem.roles[axis] is None and 1 < lengths[axis] <= _TOO_SHORT]
    if short and Role.COLOUR not in roles:
        roles[short[0]] = Role.COLOUR
    return Axes((*slices, *later), tuple(roles[axis] for axis in slices + later))


def ordered_axes(observed: np.ndarray, roles: Roles) -> list[int]:
    """Of an array with NaN in its gaps: the axes whose role, or else whose values, show an order."""
    if not all(role or length == 1 for role, length in zip(roles, observed.shape, strict=True)):
        values, tubes = observed.reshape(*observed.shape[:2], -1), observed.shape[2:] * (observed.ndim > 3)
        problem = Problem(values, ~np.isnan(values), 1, values.dtype, DFT(1), np.random.default_rng(0), roles, tubes)
        problem = with_faint_order(problem)
        roles = tuple(role or _role_from_values(problem, axis) for axis, role in enumerate(problem.roles))
    return [axis for axis, role in enumerate(roles) if role and role.is_ordered and observed.shape[axis] > 1]


def belies_its_order(problem: Problem, axis: int) -> bool:
    """Whether an axis shows no order, not even a faint one, whatever its role. A matrix may be taken for a picture."""
    if problem.lengths[axis] < _TELLING:
        return False
    roles = tuple(None if other == axis else Role.ITEM for other in range(len(problem.lengths)))
    unknown = replace(problem, roles=roles, rng=np.random.default_rng(0))
    return not (_role_from_values(unknown, axis).is_ordered or with_faint_order(unknown).roles[axis])


def _role_from_values(problem: Problem, axis: int) -> Role:
    length = problem.lengths[axis]
    if length <= _TOO_SHORT:
        return Role.ITEM
    mask = None if problem.mask is None else problem.mask.reshape(problem.lengths)
    score = likeness(problem.values.reshape(problem.lengths), mask, axis, problem.rng)
    return Role.SPACE if score > np.clip(1.2 / np.sqrt(length), _ORDERED, _SURELY_ORDERED) else Role.ITEM


def likeness(tensor: np.ndarray, mask: np.ndarray | None, axis: int, rng: np.random.Generator) -> float:
    """How often an entry is closer to the next one along the axis than to a random one, minus how often it is farther.

    That is about 0 without order and near 1 for smooth data; outliers sway it little.
    """
    drawn = rng.choice(tensor.size if mask is None else np.flatnonzero(mask), _SAMPLE)
    entries = np.array(np.unravel_index(drawn, tensor.shape))
    own = tensor[tuple(entries)].astype(np.float64)

    def distance(lags: np.ndarray) -> np.ndarray:
        """To the first observed entry at these lags; NaN if there is none."""
        index = [*entries[:, None]]
        index[axis] = (index[axis] + lags) % tensor.shape[axis]
        seen = (index[axis] != entries[axis]) & (True if mask is None else mask[tuple(index)])
        values = np.take_along_axis(tensor[tuple(index)], seen.argmax(axis=0)[None], axis=0)[0]
        return np.where(seen.any(axis=0), np.abs(values - own), np.nan)

    near = distance(np.arange(1, _REACH + 1)[:, None])
    far = distance(rng.integers(tensor.shape[axis], size=(_REACH, _SAMPLE)))
    closer, farther = np.count_nonzero(near < far), np.count_nonzero(near > far)
    return float((closer - farther) / (closer + farther + 30))  # A handful of comparisons shows nothing.


def with_faint_order(problem: Problem) -> Problem:
    """The problem with `space` for each undeclared axis along which whole slices resemble their neighbours."""
    roles = (
        role or (Role.SPACE if _order_score(problem, axis) > _SURE else None) for axis, role in enumerate(problem.roles)
    )
    return replace(problem, roles=tuple(roles))


def _order_score(problem: Problem, axis: int) -> float:
    """The rank test of Mann and Whitney on the distances between slices."""
    length = problem.lengths[axis]
    window = slice(max(length - _SLICES, 0) // 2, (length + _SLICES) // 2)
    lines = np.moveaxis(problem.values.reshape(problem.lengths), axis, -1)[..., window]
    count = math.prod(lines.shape[:-1])
    index = np.unravel_index(problem.rng.choice(count, min(count, _ENTRIES), replace=False), lines.shape[:-1])
    sample = lines[index].astype(np.float64)
    if problem.mask is not None:
        sample[~np.moveaxis(problem.mask.reshape(problem.lengths), axis, -1)[..., window][index]] = np.nan
    seen = ~np.isnan(sample)
    if not seen.any():
        return 0.0
    # Ranks, so that outliers have little say.
    ranks = np.searchsorted(np.sort(sample[seen]), sample) / seen.sum() * seen
    weights = seen.astype(np.float64)
    squares, pairs = np.square(ranks).T @ weights, weights.T @ weights
    distances = (squares + squares.T - 2 * ranks.T @ ranks) / np.maximum(pairs, 1)
    lags = np.subtract.outer(*[np.arange(len(pairs))] * 2)
    near, far = distances[(lags == 1) & (pairs > 0)], distances[(lags > 1) & (pairs > 0)]
    if not (len(near) and len(far)):
        return 0.0
    lead = np.sign(np.subtract.outer(far, near)).mean() / 2
    return float(lead * math.sqrt(12 * len(near) * len(far) / (len(near) + len(far) + 1)))
