"""How deep an entry lies in a gap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter

from trpca_cli.algebra.flanks import Flanks
from trpca_cli.restoration.variables import index_along, other_axes

#: The depths that part the groups for which weights and intervals are learned. A lone gap has depth 1.
DEPTH_EDGES = (2, 5, 15, 45, 135)
DEPTH_GROUPS = len(DEPTH_EDGES) + 1
#: The pairs of entries that are drawn for each lag, and the fewest that measure it.
_PAIRS, _FEWEST = 5000, 30
#: No axis counts as more than this many times as informative as another.
_MOST_ANISOTROPY = 100
#: Of the sill, so that even the farthest flank tells a little.
_LARGEST_SHARE = 0.9
#: The side of the surroundings in which observations are counted.
_AROUND = 9


@dataclass(frozen=True)
class Geometry:
    """An entry's depth is the variance that its flanks leave, if each line through it is a Markov chain.

    So a frame's neighbours in time count for much in a still scene, and a flank beyond the range of the data's
    correlation counts for nothing.
    """

    #: The ordered axes.
    axes: tuple[int, ...]
    #: For each, the variogram at lags of 1, 2, 4, …, as a share of the sill. Without them, lines are random walks.
    variograms: tuple[tuple[float, ...], ...] = ()
    #: The axes whose last index lies beside the first.
    periodic: tuple[int, ...] = ()

    @classmethod
    def of(cls, observed: np.ndarray, axes: Sequence[int], periodic: Sequence[int] = ()) -> Self:
        """`observed` has NaN in its gaps. Along a single axis, distance alone ranks them."""
        found = [_variogram(observed, axis) for axis in axes] if len(axes) > 1 else []
        sill = np.fmax.reduce(np.concatenate([[0], *found]))
        if not 0 < sill < np.inf:
            return cls(tuple(axes), (), tuple(periodic))
        least = np.fmax.reduce([own[0] for own in found]) / _MOST_ANISOTROPY
        shares = (np.nan_to_num(np.maximum(own, least) / sill, nan=1).clip(1e-6, _LARGEST_SHARE) for own in found)
        return cls(tuple(axes), tuple(tuple(own.tolist()) for own in shares), tuple(periodic))

    def flanks(self, seen: np.ndarray, entries: np.ndarray) -> list[Flanks]:
        """Where lost lines cross, no observation is in line. There the nearest entries with one stand in."""
        flanks = [Flanks.of(seen, entries, axis, axis in self.periodic) for axis in self.axes]
        if len(flanks) < 2 or not (is_cut_off := ~np.any([one.back | one.ahead for one in flanks], axis=0)).any():
            return flanks
        in_line = np.asarray(reduce(np.logical_or, (seen.any(axis, keepdims=True) for axis in self.axes)))
        for one in flanks:
            second = Flanks.of(in_line, entries[is_cut_off], one.axis, one.axis in self.periodic)
            one.back[is_cut_off], one.ahead[is_cut_off] = second.back, second.ahead
        return flanks

    def depths(self, flanks: list[Flanks], count: int) -> np.ndarray:
        """Of `count` entries. Without an ordered axis, all have depth 1."""
        if not flanks:
            return np.ones(count, np.float32)
        if not self.variograms:
            precision = sum(one.precision for one in flanks) / np.float32(len(flanks))
            return 2 / np.maximum(precision, 1 / max(flanks[0].shape[axis] for axis in self.axes))
        precision, lone = np.ones(count, np.float32), np.float32(1)
        for one in flanks:
            gains = self._gains(one)
            precision += gains[one.back] + gains[one.ahead]
            lone += 2 * gains[1]
        return np.divide(lone, precision, out=precision).clip(1)

    def contrasts(self, flanks: list[Flanks], values: np.ndarray, count: int) -> np.ndarray:
        """How much each entry's flanks differ, along the axes that tell most about it."""
        sums, totals = np.zeros((2, count), np.float32)
        for one in flanks:
            gains = self._gains(one)
            weights = gains[one.back] + gains[one.ahead]
            sums += weights * one.contrast(values)
            totals += weights
        return np.divide(sums, totals, out=sums, where=totals > 0)

    def densities(self, seen: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """The share of each entry's surroundings that was observed, and a little more. Nothing was beyond an edge."""
        modes = ["wrap" if axis in self.periodic else "constant" for axis in self.axes]
        return uniform_filter(seen, _AROUND, np.float32, modes, axes=self.axes).ravel()[entries].clip(0) + 0.01

    def _gains(self, flanks: Flanks) -> np.ndarray:
        """The precision that one flank adds, by its distance; 0 stands for none."""
        lags = np.arange(1, max(flanks.shape[flanks.axis], 2))
        if not self.variograms:
            return np.r_[0, 1 / lags].astype(np.float32)
        variogram = self.variograms[self.axes.index(flanks.axis)]
        correlations = 1 - np.exp(np.interp(np.log2(lags), range(len(variogram)), np.log(variogram)))
        return np.r_[0, correlations**2 / (1 - correlations**2)].astype(np.float32)

    def is_helped(self, seen: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """Whether another series was observed at the place of each of these gaps."""
        series = other_axes(self.axes, seen.ndim)
        return np.ravel(seen.any(axis=series))[index_along(entries, seen.shape, self.axes)]

    def groups(self, seen: np.ndarray, entries: np.ndarray) -> np.ndarray:
        return depth_groups(self.depths(self.flanks(seen, entries), len(entries)))


def depth_groups(depths: np.ndarray) -> np.ndarray:
    return np.asarray(np.sum([depths >= edge for edge in DEPTH_EDGES], axis=0, dtype=np.int8))


def at_depths(weights: np.ndarray, depths: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of groups × columns × models, a row for each entry. They pass smoothly from group to group, as fills must."""
    middles = np.log([1, *DEPTH_EDGES]) + np.r_[0, [np.log(3) / 2] * len(DEPTH_EDGES)]
    places = np.interp(np.log(depths), middles, range(DEPTH_GROUPS))
    lower = np.minimum(places.astype(np.int8), DEPTH_GROUPS - 2)
    rows = weights[lower, columns]
    rows += (places - lower)[:, None] * np.diff(weights, axis=0)[lower, columns]
    return rows


def _variogram(observed: np.ndarray, axis: int) -> np.ndarray:
    """The squared mean distance between values at lags of 1, 2, 4, …, made to rise. NaN if no lag can be measured."""
    length, stride = observed.shape[axis], math.prod(observed.shape[axis + 1 :])
    drawn = np.random.default_rng(0).integers(observed.size, size=min(10 * _PAIRS, 3 * observed.size))
    entries = drawn[~np.isnan(observed.flat[drawn])][:_PAIRS]
    own, places = observed.flat[entries].astype(float), entries // stride % length
    lags = 2 ** np.arange(max(2 * length // 3, 1).bit_length())
    sizes = np.full(len(lags), np.nan)
    for number, lag in enumerate(lags):
        inside = places + lag < length
        steps = np.abs(observed.flat[entries[inside] + lag * stride] - own[inside])
        if np.count_nonzero(steps == steps) >= _FEWEST:
            sizes[number] = np.nanmean(steps) ** 2
    # Below the first lag that was measured, as between every second trace, it falls in proportion to the lag.
    first = np.argmax(sizes == sizes)
    sizes[:first] = sizes[first] * lags[:first] / lags[first]
    return np.fmax.accumulate(sizes)
