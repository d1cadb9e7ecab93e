"""How deep an entry lies in a gap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.algebra.flanks import Flanks

#: The depths that part the groups for which weights and intervals are learned. A lone gap has depth 1.
DEPTH_EDGES = (2, 5, 15, 45)
DEPTH_GROUPS = len(DEPTH_EDGES) + 1
_PAIRS = 20_000
#: No axis counts as more than this many times as informative as another.
_MOST_ANISOTROPY = 100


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
