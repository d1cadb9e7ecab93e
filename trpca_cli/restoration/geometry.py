"""How deep an entry lies in a gap, and which observations flank it along an axis."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

#: The depths that part the groups for which weights and intervals are learned. A lone gap has depth 1.
DEPTH_EDGES = (2, 5, 15, 45)
DEPTH_GROUPS = len(DEPTH_EDGES) + 1
_PAIRS = 20_000
#: No axis counts as more than this many times as informative as another.
_MOST_ANISOTROPY = 100


@dataclass(frozen=True)
class Flanks:
    """For some entries, the steps along one axis to the nearest observation on each side; 0 if there is none."""

    shape: tuple[int, ...]
    axis: int
    #: Flat indices, of gaps.
    entries: np.ndarray
    back: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, seen: np.ndarray, entries: np.ndarray, axis: int, wraps: bool = False) -> Self:
        length = seen.shape[axis]
        kind = np.min_scalar_type(-3 * length - 2)
        steps = np.arange(length, dtype=kind).reshape(-1, *[1] * (seen.ndim - axis - 1))

        def since_the_last(flags: np.ndarray) -> np.ndarray:
            last = (steps + kind.type(length)) * flags
            since = np.subtract(steps + kind.type(length), np.maximum.accumulate(last, axis, out=last), out=last)
            return np.minimum(since, steps + 1 + since.take([-1], axis)) if wraps else since

        sides = since_the_last(seen), np.flip(since_the_last(np.flip(seen, axis)), axis)
        back, ahead = (side.ravel()[entries] for side in sides)
        return cls(seen.shape, axis, entries, back * (back < length), ahead * (ahead < length))

    @property
    def precision(self) -> np.ndarray:
        """Of the entry's value, given its flanks, if the line is a random walk with steps of variance 1."""
        return np.add(*((side > 0) / np.maximum(side, 1, dtype=np.float32) for side in (self.back, self.ahead)))

    @property
    def distance(self) -> np.ndarray:
        """To the nearer flank, or the axis's length if there is none."""
        length = self.shape[self.axis]
        return np.minimum(*(np.where(side > 0, side, length) for side in (self.back, self.ahead))).astype(np.float32)

    def line(
        self, values: np.ndarray, coordinates: np.ndarray | None = None, turn: np.ndarray | None = None
    ) -> np.ndarray:
        """Straight lines between the flanks, level beyond the last; NaN on a line without observations.

        Where an entry's `turn` is not 0, its line takes the short way round a circle of that length.
        """
        length, stride = self.shape[self.axis], math.prod(self.shape[self.axis + 1 :])
        at = self.entries // stride % length
        before = at - np.where(self.back > 0, self.back, -self.ahead)
        after = at + np.where(self.ahead > 0, self.ahead, -self.back)
        first, last = (values.ravel()[self.entries + (side % length - at) * stride] for side in (before, after))
        if coordinates is not None:
            at, before, after = (coordinates[index % length] for index in (at, before, after))
        share = ((at - before) / np.where(after == before, np.inf, after - before)).astype(values.dtype)
        return first + share * (last - first if turn is None else shortest(last - first, turn))


def shortest(differences: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The differences, within half a turn wherever `turn` is not 0."""
    return differences - turn * np.rint(differences / np.where(turn > 0, turn, np.inf))


@dataclass(frozen=True)
class Geometry:
    """An entry's depth is the variance that its flanks leave, if each line through it is a random walk.

    So a frame's neighbours in time count for much in a still scene, and for little in a restless one.
    """

    #: The ordered axes, and how much a neighbour along each tells: the inverse square of its mean step.
    axes: tuple[int, ...]
    shares: tuple[float, ...]
    #: The axes whose last index lies beside the first.
    periodic: tuple[int, ...] = ()

    @classmethod
    def of(cls, observed: np.ndarray, axes: Sequence[int], periodic: Sequence[int] = ()) -> Self:
        """`observed` has NaN in its gaps."""
        if not axes:
            return cls((), ())
        sizes = np.array([np.abs(steps).mean() if steps.size else np.nan for steps in steps_along(observed, axes)])
        roughest = np.fmax.reduce(sizes)
        ratios = np.nan_to_num(sizes / roughest, nan=1) if 0 < roughest < np.inf else np.ones(len(axes))
        shares = 1 / np.maximum(ratios**2, 1 / _MOST_ANISOTROPY)
        return cls(tuple(axes), tuple((shares / shares.sum()).tolist()), tuple(periodic))

    def flanks(self, seen: np.ndarray, entries: np.ndarray) -> list[Flanks]:
        return [Flanks.of(seen, entries, axis, axis in self.periodic) for axis in self.axes]

    def depths(self, flanks: list[Flanks], count: int) -> np.ndarray:
        """Of `count` entries. Without an ordered axis, all have depth 1."""
        if not flanks:
            return np.ones(count, np.float32)
        precision = sum(np.float32(share) * one.precision for share, one in zip(self.shares, flanks, strict=True))
        return 2 / np.maximum(precision, 1 / max(flanks[0].shape[axis] for axis in self.axes))

    def groups(self, seen: np.ndarray, entries: np.ndarray) -> np.ndarray:
        return depth_groups(self.depths(self.flanks(seen, entries), len(entries)))


def depth_groups(depths: np.ndarray) -> np.ndarray:
    return np.asarray(np.sum([depths >= edge for edge in DEPTH_EDGES], axis=0, dtype=np.int8))


def steps_along(observed: np.ndarray, axes: Iterable[int]) -> list[np.ndarray]:
    """For each axis, the differences between some observations and the next along it."""
    rng, steps = np.random.default_rng(0), []
    for axis in axes:
        at = [rng.integers(length - (each == axis), size=_PAIRS) for each, length in enumerate(observed.shape)]
        differences = observed[(*at[:axis], at[axis] + 1, *at[axis + 1 :])].astype(float) - observed[tuple(at)]
        steps.append(differences[~np.isnan(differences)])
    return steps
