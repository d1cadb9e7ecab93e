"""Gross outliers: those that an empty stretch, wide beside the range of all the others, cuts off from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.variables import other_axes
from trpca_cli.roles import Role, Roles, axes_with

#: Values that files use for "no data", and the limits of integer types, which real peaks can reach as well.
_NO_DATA = np.array([-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99999, -999999])
_LIMITS = np.array([-(2**31), -32768, -32767, 999, 9999, 32767, 65535, 99999, 999999, 2**31, 2**32], float)
#: The empty stretch, in ranges of the rest, that gives away a no-data code, any other value, and one beyond doubt.
_CODE_GAP, _GAP, _ABSURD_GAP = 0.1, 2, 1000
#: Among far smaller values, no measurement is this large.
_HUGE = 1e19
#: The share of the distinct values, at each end, among which outliers are sought.
_TAIL = 0.05
#: The range between those ends, in quartile ranges, that ordinary data stay under. Gaussian noise has 2.4.
_SPREAD = 10
_FEWEST_LEVELS = 8
#: The side of a square of codes that is no longer a clump or a few lines.
_WIDE = 11

#: The values at or beyond which a value is an outlier, below and above.
Fence = tuple[float, float]
NO_FENCE: Fence = (-math.inf, math.inf)


@dataclass(frozen=True)
class Fences:
    #: For no-data codes, and values too far out to have been measured.
    codes: Fence
    #: For other gross outliers. Where those come together they are an object, or a column in another unit.
    gross: Fence


def find_fences(values: np.ndarray, offset: float = 0) -> Fences:
    """`offset` has been taken off the values."""
    # Among distinct values, neither a constant background nor a much repeated code has any weight.
    levels = np.unique(sample(values)).astype(np.float64)
    if len(levels) < _FEWEST_LEVELS:
        return Fences((-_HUGE, _HUGE) if (np.abs(levels) < 1e9).any() else NO_FENCE, NO_FENCE)
    trim = max(2, int(_TAIL * len(levels)))
    low, high = levels[trim], levels[-1 - trim]
    # Values that span many decades, such as a noiseless pulse's, leave wide stretches empty by themselves.
    leeway = max(1, (high - low) / np.ptp(np.quantile(levels, [0.25, 0.75])) / _SPREAD)
    codes: list[float] = []
    gross: list[float] = []
    for sign, outside, near, far in ((-1, np.less, -low, -high), (1, np.greater, high, low)):
        tail = np.unique(sign * values[outside(values, sign * near)]).astype(np.float64)
        inner = np.append(near, tail[:-1])
        with np.errstate(over="ignore"):
            gaps = (tail - inner) / (inner - far)
        named = _is_among(sign * tail, _NO_DATA - offset, gaps > _CODE_GAP)
        named |= _is_among(sign * tail, _LIMITS - offset, np.logical_or.accumulate(gaps > _GAP))
        absurd = gaps > _ABSURD_GAP * np.where(tail > _HUGE, 1, leeway**2)
        # A code is one value. Many beyond the stretch are measurements, such as those of a band in another unit.
        is_few = np.arange(len(tail))[::-1] < _FEWEST_LEVELS
        for fences, cut in ((codes, (named | absurd) & (is_few | (tail > _HUGE))), (gross, gaps > _GAP * leeway)):
            fences.append(sign * float(tail[cut.argmax()] if cut.any() else math.inf))
    return Fences((codes[0], codes[1]), (gross[0], gross[1]))


def beyond(values: np.ndarray, fence: Fence) -> np.ndarray:
    return np.zeros(values.shape, bool) if tuple(fence) == NO_FENCE else (values <= fence[0]) | (values >= fence[1])


def no_data_border(codes: np.ndarray, gaps: np.ndarray, roles: Roles) -> np.ndarray:
    """The codes in wide regions at the border that hold nothing else. Data may not exist there."""
    others = other_axes(axes_with(roles, Role.SPACE), codes.ndim)
    empty = (codes | gaps).all(axis=others, keepdims=True) & codes.any(axis=others, keepdims=True)
    return codes & border_among(np.asarray(empty), roles, [1] * codes.ndim)


def border_among(empty: np.ndarray, roles: Roles, cell: Sequence[int]) -> np.ndarray:
    """`empty` is a map whose cells have these sides, and has length 1 along every axis but those of space."""
    labels = ndimage.label(empty)[0]
    sides = [min(-(-_WIDE // side), length) for side, length in zip(cell, empty.shape, strict=True)]
    wide = labels[ndimage.minimum_filter(empty, sides, mode="constant", cval=True)]
    outer = np.concatenate([labels.take([0, -1], axis).ravel() for axis in axes_with(roles, Role.SPACE)])
    return np.isin(labels, np.intersect1d(wide, outer))


def _is_among(values: np.ndarray, codes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Whether each value is chosen and, within single precision, one of the codes."""
    chosen[chosen] = np.isclose(values[chosen, None], codes, rtol=2e-7, atol=0).any(axis=1)
    return chosen


def lone_among(flags: np.ndarray, values: np.ndarray) -> np.ndarray:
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
