"""Gross outliers: those that an empty stretch, wide beside the range of all the others, cuts off from them."""

from dataclasses import dataclass

import numpy as np

#: Values that files use for "no data", and the limits of integer types, which real peaks can reach as well.
_NO_DATA = np.array([-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99999, -999999])
_LIMITS = np.array([-(2**31), -32768, -32767, 999, 9999, 32767, 65535, 99999, 999999, 2**31, 2**32], float)
#: The empty stretch, in ranges of the rest, that gives away a no-data code, any other value, and one beyond doubt.
_CODE_GAP, _GAP, _ABSURD_GAP = 0.1, 2, 1000
#: Among far smaller values, no measurement is this large.
_HUGE = 1e19
#: The share of the distinct values, at each end, among which wild ones are sought.
_TAIL = 0.05
#: The range between those ends, in quartile ranges, that ordinary data stay under. Gaussian noise has 2.4.
_SPREAD = 10
_FEWEST_LEVELS = 8
_SAMPLE = 100_000


@dataclass(frozen=True)
class GrossOutliers:
    #: Codes, and values too far out to have been measured.
    sentinels: np.ndarray
    #: Other wild values that stand alone. Where they come together they are an object, or a column in another unit.
    strays: np.ndarray


def sample(values: np.ndarray) -> np.ndarray:
    """Some of the observations, from all over."""
    if values.size > _SAMPLE:
        some = values.flat[np.random.default_rng(0).integers(values.size, size=_SAMPLE)]
        values = values if np.isnan(some).mean() > 0.99 else some
    return values[~np.isnan(values)]


def find_gross_outliers(values: np.ndarray, offset: float = 0) -> GrossOutliers:
    """`offset` has been taken off the values."""
    sentinels, strays = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    # Among distinct values, neither a constant background nor a much repeated sentinel has any weight.
    levels = np.unique(sample(values)).astype(np.float64)
    if len(levels) < _FEWEST_LEVELS:
        return (
            GrossOutliers(np.abs(values) > _HUGE, strays)
            if (np.abs(levels) < 1e9).any()
            else GrossOutliers(sentinels, strays)
        )
    trim = max(2, int(_TAIL * len(levels)))
    low, high = levels[trim], levels[-1 - trim]
    # Values that span many decades, such as a noiseless pulse's, leave wide stretches empty by themselves.
    leeway = max(1, (high - low) / np.ptp(np.quantile(levels, [0.25, 0.75])) / _SPREAD)
    for sign, beyond, near, far in ((1, np.greater, high, low), (-1, np.less, -low, -high)):
        tail = np.unique(sign * values[beyond(values, sign * near)]).astype(np.float64)
        inner = np.append(near, tail[:-1])
        with np.errstate(over="ignore"):
            gaps = (tail - inner) / (inner - far)
        named = _is_among(sign * tail, _NO_DATA - offset, gaps > _CODE_GAP)
        named |= _is_among(sign * tail, _LIMITS - offset, np.logical_or.accumulate(gaps > _GAP))
        absurd = gaps > _ABSURD_GAP * np.where(tail > _HUGE, 1, leeway**2)
        for flags, cut in ((sentinels, named | absurd), (strays, gaps > _GAP * leeway)):
            if cut.any():
                flags |= beyond(values, sign * inner[cut.argmax()])
    return GrossOutliers(sentinels, _alone(strays & ~sentinels, values))


def _is_among(values: np.ndarray, codes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Whether each value is chosen and, within single precision, one of the codes."""
    chosen[chosen] = np.isclose(values[chosen, None], codes, rtol=2e-7, atol=0).any(axis=1)
    return chosen


def _alone(flags: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The flagged entries whose near observations are mostly not flagged, along every axis."""
    places = np.nonzero(flags)
    together = np.zeros(len(places[0]), bool)
    for axis, length in enumerate(flags.shape):
        steps = np.array([-3, -2, -1, 1, 2, 3])[:, None] + places[axis]
        around = (*places[:axis], steps.clip(0, length - 1), *places[axis + 1 :])
        seen = (steps >= 0) & (steps < length) & ~np.isnan(values[around])
        together |= 2 * (flags[around] & seen).sum(axis=0) > np.maximum(seen.sum(axis=0), 2)
    flags[tuple(index[together] for index in places)] = False
    return flags
