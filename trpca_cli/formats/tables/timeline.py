"""Put rows or columns in order of time, with an empty one for each step that the file skips."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trpca_cli.formats.tables.stamps import DAY, Times
from trpca_cli.roles import Role

#: Months differ in length by a tenth, and a logger's clock by less.
_JITTER = 0.25
#: A time of day or a weekday that this many days or weeks all lack is not measured.
_FEWEST_CYCLES = 3


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    role: Role | None
    #: For each index, the position that it has in the file; -1 where the file has nothing.
    order: np.ndarray
    #: Of each index, as the file spells it; None if the file has none.
    labels: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    #: The time of each index, if the steps are uneven.
    positions: np.ndarray | None = None

    @property
    def title(self) -> str:
        """For figures. A column without a title is named by its number, which says less than its role."""
        return "Time" if self.role is Role.TIME and re.fullmatch(r"column \d+", self.name) else self.name


def time_axis(name: str, times: Times, cells: Sequence[str]) -> Axis:
    """`times` and `cells` have an entry for each position."""
    values, as_filed = _unwrapped(times), np.arange(len(cells))
    is_known = np.isfinite(values)
    distinct = np.unique(values[is_known])
    if not is_known.all() or len(distinct) < 0.9 * len(values):
        steps = np.sign(np.diff(values[is_known]))
        is_ordered = abs(steps.sum()) == np.abs(steps).sum() or (times.cycle and steps.mean() > 0.5)
        cause = "repeats its values" if is_known.all() else "is missing or unreadable in some rows"
        note = f"{name} {cause}, so the file's order is kept. If other columns tell rows apart, list all in data.index."
        return Axis(name, Role.TIME if is_ordered else None, as_filed, list(cells), [note])
    order = np.argsort(values, kind="stable")
    notes = []
    if not np.array_equal(order, as_filed):
        notes.append(f"The table is solved in order of {name}, as are the saved arrays, and written in its own order.")
    if repeats := len(values) - len(distinct):
        notes.append(f"{name} has repeated values ({repeats:,}). Each counts as a step of its own.")
    skipped, is_even = skipped_steps(distinct, times.in_seconds)
    ends = np.searchsorted(values[order], distinct[:-1], "right")
    if not is_even:
        widest = ends[np.diff(distinct).argmax()]
        jump = f"the longest is from {cells[order[widest - 1]]} to {cells[order[widest]]}"
        notes.append(f"The steps of {name} are uneven ({jump}), so interpolation in true time is tried too.")
    if skipped.any():
        after = cells[order[ends[skipped > 0][0] - 1]]
        notes.append(f"{name} skips steps ({skipped.sum():,}), first after {after}. They are gaps for the fit.")
    order = np.insert(order, np.repeat(ends, skipped), -1)
    labels, last, since = [], "", 0
    for position in order.tolist():
        last, since = (last, since + 1) if position < 0 else (cells[position], 0)
        labels.append(f"{last} +{since}" if since else last)
    filed = np.flatnonzero(order >= 0)
    positions = None if is_even else np.interp(np.arange(len(order)), filed, values[order[filed]])
    return Axis(name, Role.TIME, order, labels, notes, positions)


def _unwrapped(times: Times) -> np.ndarray:
    """22:00, 23:00, 00:00 are in order, and so are the months of a year that starts in October."""
    values = times.values
    if times.cycle and (np.diff(values) < 0).sum() == 1 and values[-1] < values[0] and len(values) > 2:
        return values + times.cycle * (values < values[0])
    return values


def skipped_steps(times: np.ndarray, in_seconds: bool) -> tuple[np.ndarray, bool]:
    """How many steps to add after each of these sorted times but the last, and whether all are then even.

    Nights and weekends that are never measured are not added, nor more steps than the file has.
    """
    spans = np.diff(times)
    none = np.zeros(len(spans), int)
    if not spans.size:
        return none, True
    usual = np.quantile(spans, 0.5, method="lower")
    step = spans[np.abs(spans / usual - 1) < _JITTER].mean()
    counts = np.rint(spans / step)
    if counts.min() < 1 or np.abs(spans / step - counts).max() > _JITTER or counts.sum() > 20 * len(times):
        return none, bool(spans.max() < 2 * usual)
    positions = np.r_[0, counts.cumsum()].astype(int)
    grid = np.arange(positions[-1] + 1)
    is_measured = np.ones(len(grid), bool)
    if in_seconds and step < 1.5 * DAY:
        weekdays = (np.interp(grid, positions, times) + 1) // DAY % 7
        for phase, length in ((grid % max(1, round(DAY / step)), DAY), (weekdays, 7 * DAY)):
            if times[-1] - times[0] > (_FEWEST_CYCLES - 1) * length:
                is_measured &= np.isin(phase, phase[positions])
    skipped = np.diff(is_measured.cumsum()[positions]) - 1
    if skipped.sum() > len(times) or (counts == 1).mean() <= 0.5:
        return none, False
    return skipped, bool(is_measured.all())
