"""The values that each variable, band or colour can take, as its observations show them. Names play no part."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.geometry import Geometry
from trpca_cli.restoration.variables import index_along
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.solvers.units import by_variable, some_rows, with_evident_variables

#: An extreme that this share of the observations have, such as a scan's zero, is a bound. That gains up to 0.4 dB.
_SHARED = 0.005
#: So are the ends of fractions, correlations and percentages, if that share lies within 2% of one.
_NATURAL = (-1.0, 1.0, 100.0)
#: A quantity has a few levels if they are no more than this, and each was seen this often on average.
_LEVELS, _REPEATS = 16, 8
#: A turn in degrees or radians, and where it may begin. Angles span all but 5% of it.
_CIRCLES = ((360, 0), (360, -180), (2 * math.pi, 0), (2 * math.pi, -math.pi))
#: An extreme is a bound beyond doubt if it is this many times as frequent as the value next to it.
_PILED = 10
_SAMPLE = 100_000
_CHANCE = 1e-4


def shared_extremes(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's bounds, or infinity."""
    least = 2 + _SHARED * np.count_nonzero(columns == columns, axis=0)
    lowest, highest = np.fmin.reduce(columns), np.fmax.reduce(columns)
    return (
        np.where(np.count_nonzero(columns == lowest, axis=0) > least, lowest, -np.inf),
        np.where(np.count_nonzero(columns == highest, axis=0) > least, highest, np.inf),
    )


def fixed_in_the_cycle(cycles: np.ndarray) -> np.ndarray:
    """Of cycles × phases × series: the one value that a phase always has, such as no sun at night; elsewhere NaN.

    It counts only if the series has that value too seldom for chance to explain it. Most hours have no rain.
    """
    lowest, counts = np.fmin.reduce(cycles), np.count_nonzero(cycles == cycles, axis=0)
    fixed = np.where(lowest == np.fmax.reduce(cycles), lowest, np.nan)
    for series in np.flatnonzero((fixed == fixed).any(axis=0)):
        ordered, own = np.sort(cycles[..., series], axis=None), fixed[:, series]
        shares = (np.searchsorted(ordered, own, "right") - np.searchsorted(ordered, own)) / counts[:, series].sum()
        own[shares ** (counts[:, series] - 1) > _CHANCE] = np.nan
    return fixed


@dataclass(frozen=True)
class Quantities:
    """The lists have an item for each index of `axes`, in C order; without such axes, all is one quantity."""

    axes: tuple[int, ...]
    #: The length of its circle, or 0; and where that begins.
    turns: list[float]
    origins: list[float]
    #: Whether it takes only a few levels, and whether all take the same.
    is_discrete: list[bool]
    share_levels: bool = False

    @classmethod
    def unconstrained(cls) -> Self:
        return cls((), [0], [0], [False])

    @classmethod
    def of(cls, observed: np.ndarray, overview: np.ndarray, roles: Roles, geometry: Geometry) -> Self:
        """`overview` is a sample of all the data, of which `observed` may be a part."""
        axes = tuple(axes_with(with_evident_variables(observed, roles), Role.VARIABLE, Role.BAND, Role.COLOUR))
        if any(observed.shape[axis] != overview.shape[axis] for axis in axes):
            return cls.unconstrained()
        columns = some_rows(by_variable(overview, list(axes)))
        turns, origins = np.zeros((2, columns.shape[1]))
        lowest, highest = np.fmin.reduce(columns), np.fmax.reduce(columns)
        for turn, origin in _CIRCLES:
            is_inside = (lowest >= origin - 1e-3) & (highest <= origin + turn + 1e-3) & (highest - lowest > 0.95 * turn)
            for number in np.flatnonzero(is_inside).tolist():
                own = observed[_index(number, axes, observed.shape)]
                if _wraps(own, [axis for axis in geometry.axes if own.shape[axis] > 1], turn):
                    turns[number], origins[number] = turn, origin
        share_levels = bool(_has_few_levels(sample(overview)[:, None]))
        is_discrete = (_has_few_levels(columns) | share_levels) & (turns == 0)
        return cls(axes, turns.tolist(), origins.tolist(), is_discrete.tolist(), share_levels)

    @property
    def can_be_averaged(self) -> bool:
        """Whether the mean of two possible values is always possible."""
        return not (any(self.turns) or any(self.is_discrete))

    def spread_over(self, items: list[float], shape: tuple[int, ...]) -> np.ndarray:
        """One of the lists, broadcastable to the data."""
        return np.reshape(items, [length if axis in self.axes else 1 for axis, length in enumerate(shape)])

    def turns_at(self, entries: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
        return np.take(self.turns, index_along(entries, shape, self.axes)) if any(self.turns) else None

    def possible(self, fills: np.ndarray, entries: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The nearest possible values to the fills at these flat indices."""
        number = index_along(entries, observed.shape, self.axes) if self.axes else np.zeros(1, int)
        low, high = natural_bounds(by_variable(observed, list(self.axes)))
        if any(self.turns):
            turn, origin = (np.take(each, number) for each in (self.turns, self.origins))
            fills = np.where(turn > 0, (fills - origin) % np.where(turn > 0, turn, 1) + origin, fills)
        fills = fills.clip(low[number], high[number])
        for quantity in [0] if self.share_levels else np.flatnonzero(self.is_discrete).tolist():
            is_all = self.share_levels or not self.axes
            own = observed if is_all else observed[_index(quantity, self.axes, observed.shape)]
            chosen = slice(None) if is_all else number == quantity
            if len(levels := np.unique(own[~np.isnan(own)])):
                fills[chosen] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, fills[chosen])]
        return fills


def _index(number: int, axes: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    """Of one quantity, keeping every axis."""
    at = dict(zip(axes, np.unravel_index(number, [shape[axis] for axis in axes]), strict=True)) if axes else {}
    return tuple(slice(at[axis], at[axis] + 1) if axis in at else slice(None) for axis in range(len(shape)))


def natural_bounds(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lowest, highest = np.fmin.reduce(columns), np.fmax.reduce(columns)
    low, high, some = np.where(lowest >= 0, 0, -np.inf), np.full(len(lowest), np.inf), some_rows(columns)
    for bound in _NATURAL:
        is_inside = (highest <= abs(bound)) & (lowest >= -abs(bound))
        if is_inside.any():
            near = np.count_nonzero(np.abs(some - bound) <= 0.02 * (highest - lowest), axis=0)
            (low if bound < 0 else high)[is_inside & (near > 2 + _SHARED * len(some))] = bound
    for limits, extreme in zip((low, high), shared_extremes(columns), strict=True):
        # Rounded values tie everywhere. At a bound, such as a turbine's rated power, they pile up.
        distances = np.abs(some - extreme)
        nearest = np.fmin.reduce(np.where(distances > 0, distances, np.nan))
        is_bound = np.sum(distances == 0, axis=0) > _PILED * np.sum(distances == nearest, axis=0)
        limits[is_bound] = extreme[is_bound]
    return low.astype(columns.dtype), high.astype(columns.dtype)


def _has_few_levels(columns: np.ndarray) -> np.ndarray:
    """Where most levels were seen only once, more are yet to be seen (Good and Turing)."""
    ordered = np.sort(columns, axis=0)
    seen, edges = ordered == ordered, np.pad(ordered[1:] != ordered[:-1], ((1, 1), (0, 0)), constant_values=True)
    levels, once = (edges[:-1] & seen).sum(axis=0), (edges[:-1] & edges[1:] & seen).sum(axis=0)
    return (levels > 1) & (levels <= _LEVELS) & (seen.sum(axis=0) >= _REPEATS * levels) & (3 * once <= levels)


def _wraps(values: np.ndarray, axes: list[int], turn: float) -> bool:
    """Angles jump by nearly a turn. What merely has that range jumps by half of it more often than by all of it."""
    steps = [np.empty(0)]
    for axis in axes:  # From each observation to the next, since the only jump may lie in a gap.
        lines = np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])
        lines = lines[:: lines.size // _SAMPLE + 1]
        numbers, places = np.nonzero(lines == lines)
        steps.append(np.diff(lines[numbers, places])[np.diff(numbers) == 0])
    sizes = np.abs(np.concatenate(steps)) / turn
    return bool(np.count_nonzero(sizes > 0.8) > np.count_nonzero(np.abs(sizes - 0.5) < 0.1) / 2)
