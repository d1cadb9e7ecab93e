"""Which columns label the rows, and which of those tell the time."""

from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.formats.tables.cells import numbers_in
from trpca_cli.formats.tables.stamps import (
    DAY,
    HOUR,
    Times,
    are_years,
    compact_times,
    counted_times,
    hours_in,
    is_monotonic,
    is_whole,
    joined_times,
    lie_within,
    times_in_text,
)
from trpca_cli.formats.tables.table import Table
from trpca_cli.formats.tables.titles import TimePart, is_identifier, may_be_identifier, time_parts

#: Fewer numbers may rise evenly, or form a grid, by chance.
FEWEST_VALUES = 10
_RANGES = {
    TimePart.YEAR: (0, 9999),
    TimePart.QUARTER: (1, 4),
    TimePart.MONTH: (0, 12),
    TimePart.WEEK: (0, 9999),
    TimePart.DAY: (0, 99999),
    TimePart.MINUTE: (0, 60),
    TimePart.SECOND: (0, 60),
}
_OF_THE_DAY = {TimePart.HOUR, TimePart.MINUTE, TimePart.SECOND}


@dataclass(frozen=True, eq=False)
class Label:
    """A column that says what each row is about, or several that tell one time."""

    columns: tuple[int, ...]
    title: str
    cells: list[str]
    #: None unless every cell is a number or a gap.
    numbers: np.ndarray | None
    times: Times | None = None
    part: TimePart | None = None


def read_labels(table: Table, columns: list[int]) -> list[Label]:
    layout, labels = table.layout, []
    titles = [layout.title(column) for column in columns]
    for column, title, part, cells in zip(columns, titles, time_parts(titles), table.spelled(columns), strict=True):
        numbers, times = None, None
        if (
            not numbers_in(cells[:100], table.decimal_mark)[1]
            and not (read := numbers_in(cells, table.decimal_mark))[1]
        ):
            numbers = np.where(read[0] == table.request.hints.fill, np.nan, read[0])
        if numbers is None and layout.index != [] and not is_identifier(title):
            times = times_in_text(cells, table.request)
        elif numbers is not None and np.isfinite(numbers).any() and not may_be_identifier(title):
            times = _numeric_times(numbers, part)
        labels.append(Label((column,), title or f"column {column + 1}", cells, numbers, times, part))
    return labels


def _numeric_times(numbers: np.ndarray, part: TimePart | None) -> Times | None:
    if stamps := compact_times(numbers) or counted_times(numbers):
        return stamps
    if part is None:
        return Times(numbers, in_seconds=False) if are_years(numbers) else None
    cycle = {TimePart.HOUR: 24, TimePart.MONTH: 12, TimePart.DAY: 365, TimePart.WEEK: 52}.get(part)
    return Times(numbers, in_seconds=False, cycle=cycle if cycle and lie_within(numbers, 0, cycle + 1) else None)


def numeric_labels(table: Table, values: np.ndarray) -> list[int]:
    """The columns of the sheet whose numbers are times or names. `values` has NaN for `data.fill` too."""
    found: list[int] = []
    parts = time_parts(table.column_names)
    is_leading = True
    for position, (column, title) in enumerate(zip(table.columns, table.column_names, strict=True)):
        numbers = values[:, position]
        if not (is_leading or parts[position] or may_be_identifier(title)) or np.isnan(numbers).all():
            continue
        is_label = _is_label(table, title, parts[position], numbers, is_leading)
        if is_label and parts[position] not in (None, TimePart.ANY) and np.isnan(numbers).any():
            is_label = _is_beside_a_time(table, column, numbers) or _keeps_time(numbers, is_leading)
        if is_label or (is_leading and _is_scale(table, values, position)):
            found.append(column)
        else:
            is_leading = False
    return found


def _is_label(table: Table, title: str, part: TimePart | None, numbers: np.ndarray, is_leading: bool) -> bool:
    known = numbers[np.isfinite(numbers)]
    is_complete = len(known) == len(numbers)
    is_sorted = is_monotonic(known) and len(np.unique(known)) > 2
    if is_identifier(title):
        return is_whole(known)
    if may_be_identifier(title) and is_whole(known):
        if is_sorted and not is_complete:
            raise table.request.error(
                f"the column {title} has an empty cell, and may hold labels or data. "
                f"Set data.index=[{title}] if it labels the rows, or data.index=[] if no column does"
            )
        return is_complete and (is_leading or is_sorted)
    if part is TimePart.ANY:
        # T is as often a temperature, and a time that stands among the data is often a duration.
        is_stamps = title.lower() not in ("t", "ts") and (compact_times(known) or counted_times(known))
        is_listed = is_leading and is_complete and (title not in ("T", "Ts", "TS") or _is_even(known))
        return bool(is_stamps) or is_listed or (is_sorted and (is_complete or _is_even(known)))
    if part is TimePart.HOUR:
        # HR is also a heart rate.
        is_clock = lie_within(known, 0, 24) or (lie_within(known, 0, 2400) and lie_within(known % 100, 0, 59))
        return is_sorted or is_clock or (is_leading and is_complete and title.lower() != "hr")
    if part in _OF_THE_DAY:
        return is_leading and (is_sorted or is_complete)
    if part is None:
        return False
    is_possible = is_whole(known) or lie_within(known, 1800, 2100)  # A year may be written as 2001.25.
    is_in_range = is_whole(known) and lie_within(known, *_RANGES[part])
    return is_sorted or is_in_range or (is_leading and is_complete and is_possible)


def _is_beside_a_time(table: Table, column: int, numbers: np.ndarray) -> bool:
    """Whether it completes its neighbour, as a month does a year, or an hour a date."""
    before, own, after = time_parts(["", *map(table.layout.title, range(column + 2))])[-3:]
    others = {before, after} - {None, own} - (set() if own in _OF_THE_DAY else {TimePart.ANY})
    return bool(others) and is_whole(numbers[np.isfinite(numbers)])


def _keeps_time(numbers: np.ndarray, is_leading: bool) -> bool:
    """Whether a column with gaps places the rows, unlike a house's year of construction or a night's hours of sleep.

    A clock runs one way but for where it starts again, while measurements fall as often as they rise. Among the
    data, a column by which the rows are merely grouped is no clock either.
    """
    steps = np.diff(numbers[np.isfinite(numbers)])
    against, along = sorted([np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)])
    return bool(2 * against <= along and (is_leading or along > len(steps) / 2))


def _is_scale(table: Table, values: np.ndarray, position: int) -> bool:
    """Whether a column at the left is stamps, or even steps such as depths, whatever its title."""
    numbers, others = values[:, position], values[:, position + 1 :]
    known = numbers[np.isfinite(numbers)]
    if len(np.unique(known)) < 3 or len(known) < 0.9 * len(numbers) or np.isnan(others).all():
        return False
    last = others[:, ~np.isnan(others).all(axis=0)][:, -1] if others.shape[1] < 100 else others[:, -1]
    last = last[np.isfinite(last)]
    # In a matrix of large numbers, or one that rises evenly everywhere, the first column is like the rest.
    stands_out = not last.size or known.min() > 10 * np.median(np.abs(last))
    is_unix = is_whole(known) and lie_within(known, 1e9, 2e9) and known[0] < known[-1] and is_monotonic(known)
    is_steps = (counted_times(known) or are_years(known)) and _is_even(np.unique(known))
    if stands_out and (compact_times(known) or is_steps or (is_unix and len(known) >= FEWEST_VALUES)):
        return True
    is_long_enough = len(known) == len(numbers) >= FEWEST_VALUES
    return bool(table.layout.header) and is_long_enough and _is_even(known) and not _is_even(last)


def _is_even(numbers: np.ndarray) -> bool:
    """Whether they rise or fall by one step, but for a few skips."""
    steps = np.diff(numbers)
    if len(steps) < 2 or not is_monotonic(numbers) or not steps.all():
        return False
    return bool(np.isclose(steps, np.median(steps), rtol=0.02, atol=0).mean() >= 0.8)


def join_time_labels(labels: list[Label]) -> list[Label]:
    """With one label in place of those that tell the time, such as a year, a day and an hour."""
    timed = [label for label in labels if label.times]
    if len(timed) < 2:
        return labels
    parts: dict[TimePart, tuple[Label, np.ndarray]] = {}
    stamped, counts = list[Label](), list[Label]()
    for label in timed:
        part, numbers = _as_part(label)
        if part and numbers is not None:
            parts.setdefault(part, (label, numbers))
        else:
            (stamped if label.times and label.times.in_seconds else counts).append(label)
    date = max(stamped, key=_distinct_times, default=None)
    if date and date.times:
        is_date_alone = not np.nansum(date.times.values % DAY)
        parts = {part: found for part, found in parts.items() if is_date_alone and part in _OF_THE_DAY}
        counts = counts * is_date_alone
    if counts and counts[0].numbers is not None and (date or TimePart.DAY in parts):
        parts.setdefault(TimePart.HOUR, (counts[0], hours_in(counts[0].numbers)))
    used = sorted([label for label, _ in parts.values()] + ([date] if date else []), key=lambda label: label.columns)
    joined = max(timed, key=_distinct_times)
    if len(used) > 1:
        times = joined_times(date.times if date else None, {part: numbers for part, (_, numbers) in parts.items()})
        cells = [" ".join(cells) for cells in zip(*(label.cells for label in used), strict=True)]
        whole = Label((), " ".join(label.title for label in used), cells, None, times, TimePart.ANY)
        joined = max(whole, joined, key=_distinct_times)
    joined = replace(joined, columns=tuple(column for label in timed for column in label.columns))
    return [joined if label is timed[0] else label for label in labels if label not in timed[1:]]


def _as_part(label: Label) -> tuple[TimePart | None, np.ndarray | None]:
    """What part of a date and time the label is, and its numbers."""
    times, numbers = label.times, label.numbers
    if times and numbers is None and times.cycle == DAY:
        return TimePart.HOUR, times.values / HOUR
    if times and numbers is None and times.cycle and not any(map(str.isdigit, "".join(label.cells[:100]))):
        return TimePart.MONTH, np.rint((times.values / DAY - 10957) / 30.5) + 1
    if not times or numbers is None or times.in_seconds or label.part is None or label.part is TimePart.ANY:
        return None, None
    if label.part is TimePart.HOUR:
        return label.part, hours_in(numbers)
    return (label.part, numbers) if lie_within(numbers, *_RANGES[label.part]) else (None, None)


def _distinct_times(label: Label) -> int:
    return len(np.unique(label.times.values)) if label.times else 0
