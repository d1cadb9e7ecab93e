"""Fold a time axis into cycles × phase, so that the same hour of other days can inform a gap."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import fft

from trpca_cli.errors import InputError
from trpca_cli.roles import MOST_AXES, Role, Roles, axes_with, is_imagery

_SHORTEST_PERIOD = 4
_FEWEST_CYCLES = 4
#: Looking this many cycles ahead tells a period of 48 from one of 47.
_CYCLES_COMPARED = 8
#: A smooth trend alone has a clarity of 1/13.
_LEAST_CLARITY = 0.15
#: Over √cycles. Under 1% of single series of noise, random walks and smoothed noise pass it.
_CHANCE_CLARITY = 1.0
#: How much clearer a period counts if it divides a week.
_LEANING, _SECONDS_IN_A_WEEK = 0.03, 604_800
_MOST_ENTRIES = 2**20


@dataclass(frozen=True)
class Folding:
    #: The shape before folding, and its axis that is folded.
    shape: tuple[int, ...]
    axis: int
    period: int
    #: Of the folded array.
    roles: Roles

    @classmethod
    def of(cls, values: np.ndarray, roles: Roles, period: int | Literal["auto"] | None) -> Self | None:
        """None if there is nothing to fold. `values` has NaN in its gaps."""
        if period is None:
            return None
        roles = roles[:2] if values.shape[2:] == (1,) and roles[2] is None else roles
        times = axes_with(roles, Role.TIME)
        if period == "auto":
            if len(times) != 1 or len(roles) == MOST_AXES or is_imagery(roles):
                return None
            axis, found = times[0], find_period(values, times[0])
        else:
            axis, found = _axis_to_fold(values.shape, roles, period), period
        if found is None:
            return None
        return cls(values.shape, axis, found, (*roles[:axis], Role.TIME, Role.TIME, *roles[axis + 1 :]))

    @property
    def cycles(self) -> int:
        return -(-self.shape[self.axis] // self.period)

    def apply(self, array: np.ndarray, pad: float | bool) -> np.ndarray:
        """`array` broadcasts to the unfolded shape. `pad` completes the last cycle."""
        lengths = self.shape[: len(self.roles) - 1]
        widths = [(0, -length % self.period if axis == self.axis else 0) for axis, length in enumerate(self.shape)]
        padded = np.pad(np.broadcast_to(array, self.shape), widths, constant_values=pad)
        return padded.reshape(*lengths[: self.axis], self.cycles, self.period, *lengths[self.axis + 1 :])

    def undo(self, array: np.ndarray) -> np.ndarray:
        joined = array.reshape(*self.shape[: self.axis], -1, *self.shape[self.axis + 1 :])
        return joined.take(range(self.shape[self.axis]), self.axis)


def _axis_to_fold(shape: tuple[int, ...], roles: Roles, period: int) -> int:
    axes = axes_with(roles, Role.TIME) or [0] * (roles[0] is None)
    if len(axes) != 1:
        raise InputError(f"data.period={period} needs one time axis, but there are {len(axes)}. Set data.roles")
    if len(roles) == MOST_AXES:
        raise InputError(f"data.period={period} would add an axis to the {MOST_AXES} that an array may have")
    if not 2 <= period < shape[axes[0]]:
        raise InputError(f"data.period={period} must be at least 2, and less than the {shape[axes[0]]} time steps")
    return axes[0]


def find_period(values: np.ndarray, axis: int) -> int | None:
    """The shortest clear cycle: a day, not the week that it is part of."""
    length = values.shape[axis]
    periods = np.arange(_SHORTEST_PERIOD, length // _FEWEST_CYCLES + 1)
    if not periods.size or not (series := _standard_series(values, axis)).size:
        return None
    clarities = _clarities(series, periods)
    clarity = np.nan_to_num(np.nansum(clarities, axis=0) / np.isfinite(clarities).sum(axis=0).clip(1))
    needed = np.maximum(_LEAST_CLARITY, _CHANCE_CLARITY * np.sqrt(periods / length))
    is_clear = np.minimum(clarity, clarities[:2].min(axis=0)) > needed
    if not is_clear.any():
        return None
    shortest = periods[is_clear & (clarity >= clarity[is_clear].max() / 2)][0]
    best = periods[np.argmax(clarity * (is_clear & (periods < 1.5 * shortest)))]
    is_near = np.abs(periods - best) <= 0.02 * best
    return _refined(periods[is_near], clarities[:, is_near])


def _refined(periods: np.ndarray, clarities: np.ndarray) -> int:
    """One of some nearly equal periods, judged over the same cycles, since clarity fades with their number."""
    clarity = clarities[np.isfinite(clarities).all(axis=1)].sum(axis=0) + 1e-6 * np.nansum(clarities, axis=0)
    # A smooth cycle is about as clear at 289 steps as at 288, and clocks divide a week evenly.
    is_rival = (np.abs(periods - periods[clarity.argmax()]) <= 1 + periods // 300) & (_SECONDS_IN_A_WEEK % periods == 0)
    return int(periods[np.argmax(clarity * (1 + _LEANING * is_rival))])


def _standard_series(values: np.ndarray, axis: int) -> np.ndarray:
    """A sample of the series, one a row. Without their trend and as ranks, no unit or wild value weighs more."""
    moved = np.moveaxis(values, axis, -1)
    count = moved.size // moved.shape[-1]
    chosen = np.linspace(0, count - 1, min(count, max(8, _MOST_ENTRIES // moved.shape[-1]))).astype(int)
    standard = []
    for series in moved[np.unravel_index(chosen, moved.shape[:-1])].astype(np.float64):
        if (times := np.flatnonzero(np.isfinite(series))).size < _SHORTEST_PERIOD * _FEWEST_CYCLES:
            continue
        seen, half = series[times], len(times) // 2
        level = seen - times * np.median((seen[half:] - seen[:-half]) / (times[half:] - times[:-half]))
        # What is left of a constant or a straight line is rounding.
        if np.ptp(level) > 1e-12 * np.median(np.abs(seen)):
            _, places, ties = np.unique(level, return_inverse=True, return_counts=True)
            series[:], series[times] = np.nan, (ties.cumsum() - (ties - 1) / 2)[places] / len(times)
            standard.append(series)
    return np.array(standard)


def _clarities(series: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Cycles ahead × periods: how much less values differ at that lag than at those around it, where 1 is the most.

    The differences are those of the variogram, which needs no fill for the gaps. NaN where too few pairs remain.
    """
    length = series.shape[1]
    size = fft.next_fast_len(2 * length, real=True)
    known = np.nan_to_num(series)
    seen, plain, squared = (fft.rfft(each, size) for each in (np.isfinite(series), known, known**2))
    pairs = np.rint(fft.irfft((np.abs(seen) ** 2).sum(axis=0), size)[:length])
    squares = fft.irfft(2 * ((squared * seen.conj()).real - np.abs(plain) ** 2).sum(axis=0), size)[:length]
    lags = np.arange(1, _CYCLES_COMPARED + 1)[:, None] * periods
    is_inside = lags + 2 * periods <= length
    lags = np.where(is_inside, lags, periods)

    def around(amounts: np.ndarray) -> np.ndarray:
        total = np.cumsum(np.r_[0, amounts])
        return total[lags - periods // 2 + periods] - total[lags - periods // 2]

    usual = around(squares) / around(pairs).clip(1)
    clarities = (usual - squares[lags] / pairs[lags].clip(1)) / usual[0].clip(1e-9)
    return np.where(is_inside & (pairs[lags] >= periods), clarities, np.nan)
