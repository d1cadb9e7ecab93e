"""Decide, before any model is fitted, whether the observations hold a population of outliers.

Outliers strike regardless of content, so they also show where the data are calm. Edges and texture do not, and a
small real object shows in the neighbouring slices too. So count lone spikes among entries with calm neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np

_SAMPLE = 20000
_NEIGHBOURS = 6
#: The share of entries, by the spread of their neighbours, that count as calm.
_CALM_SHARE = 0.35
#: A spike lies this many spreads from its neighbours' median.
_SPREADS = 3.0
#: A few tall spikes make a population, and so do many low ones: the least height, as a share of the data's range,
#: and the least rate in complete data. Clean photographs, scans, surveys and videos stay under both.
_POPULATIONS = ((0.15, 0.0015), (0.02, 0.012))


@dataclass(frozen=True)
class SpikeCount:
    spikes: int
    calm: int
    #: The count that clean data could explain.
    allowed: float

    @property
    def is_population(self) -> bool:
        return self.spikes > self.allowed

    def __str__(self) -> str:
        return f"{self.spikes} of {self.calm} sampled entries in calm surroundings are lone spikes"


def count_spikes(stack: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> SpikeCount:
    """The stronger of the counts with neighbours taken within the slice and along the tube."""
    density = np.count_nonzero(mask) / mask.size
    drawn = rng.choice(mask.size, min(mask.size, int(_SAMPLE / density)), replace=False)
    entries = np.array(np.unravel_index(np.sort(drawn[mask.ravel()[drawn]]), mask.shape))
    extent = float(np.ptp(stack[tuple(entries)]))
    counts = []
    for along, across in (((1, 2), (0,)), ((0,), (1, 2))):
        offsets = _nearest_offsets(mask.shape, along, min(int(3 * _NEIGHBOURS / density), 200))
        deviation, spread = _deviations(stack, mask, entries, offsets)
        known = np.isfinite(spread)
        if not known.any():
            continue
        calm = spread <= np.quantile(spread[known], _CALM_SHARE)
        spikes = calm & (np.abs(deviation) > np.maximum(_SPREADS * spread, _POPULATIONS[-1][0] * extent))
        lone = np.ones(np.count_nonzero(spikes), bool)
        for step in _nearest_offsets(mask.shape, across, 2 * len(across) * 2).T:
            echo = _deviations(stack, mask, entries[:, spikes] + step[:, None], offsets)[0]
            lone &= ~(np.abs(echo / deviation[spikes] - 1) < 0.6)
        heights, total = np.abs(deviation[spikes][lone]), int(calm.sum())
        for height, rate in _POPULATIONS:
            expected = rate / math.sqrt(density) * total
            counts.append(SpikeCount(int(np.sum(heights > height * extent)), total, expected + math.sqrt(expected) + 1))
    return max(counts, key=lambda count: count.spikes / count.allowed, default=SpikeCount(0, 0, 0))


def _nearest_offsets(shape: tuple[int, ...], axes: tuple[int, ...], count: int) -> np.ndarray:
    """Up to `count` steps along these axes, shortest first, as a 3 × count array."""
    reach = np.array([min(length - 1, count // 2) if axis in axes else 0 for axis, length in enumerate(shape)])
    steps = np.indices(2 * reach + 1).reshape(3, -1) - reach[:, None]
    return steps[:, np.argsort((steps**2).sum(axis=0), kind="stable")[1 : count + 1]]


def _observed(stack: np.ndarray, mask: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """The values at these coordinates; NaN in the gaps and outside."""
    inside = np.all([(line >= 0) & (line < length) for line, length in zip(entries, mask.shape, strict=True)], axis=0)
    index = np.ravel_multi_index(tuple(entries), mask.shape, mode="clip")
    return np.where(inside & mask.take(index), stack.take(index), np.nan)


def _deviations(
    stack: np.ndarray, mask: np.ndarray, entries: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each entry minus the median of its nearest observed neighbours, and their spread; NaN if they are too few."""
    nearest = np.full((entries.shape[1], _NEIGHBOURS), np.nan)
    found = np.zeros(len(nearest), int)
    for step in offsets.T:
        short = np.flatnonzero(found < _NEIGHBOURS)
        values = _observed(stack, mask, entries[:, short] + step[:, None])
        nearest[short, found[short]] = values
        found[short] += np.isfinite(values)
    spread = np.ptp(nearest, axis=1)
    middle = np.sort(nearest, axis=1)[:, _NEIGHBOURS // 2 - 1 : _NEIGHBOURS // 2 + 1].mean(axis=1)
    return _observed(stack, mask, entries) - middle + 0 * spread, spread
