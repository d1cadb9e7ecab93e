"""How a table's rows and columns form an array: which are data, in what order, and what each axis means."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from trpca_cli.formats.file_request import listing, size_text
from trpca_cli.formats.tables.labels import Label, join_time_labels, numeric_labels, read_labels
from trpca_cli.formats.tables.layout import find_column
from trpca_cli.formats.tables.long_form import NEARLY_ALL, Factor, combined, find_key, pivot, role_of
from trpca_cli.formats.tables.stamps import Times, are_years, compact_times, is_stamp, times_in_text
from trpca_cli.formats.tables.table import Table
from trpca_cli.formats.tables.timeline import Axis, time_axis
from trpca_cli.formats.tables.titles import TimePart, is_identifier
from trpca_cli.formats.tables.zones import unfolded
from trpca_cli.roles import MOST_AXES, Role

#: A year or a compact stamp as a title. R turns 2001 into X2001, and the World Bank writes 2001 [YR2001].
_NUMBERED_TIME = re.compile(r"[XY]?((?:18|19|20)\d{2,12}|2100)(?: \[.*)?")


@dataclass(frozen=True, eq=False)
class Arrangement:
    axes: list[Axis]
    #: Positions in `Table.values`, or -1 where the file has none. `rows` spans every axis but that of the columns,
    #: which a long table with one column of values lacks.
    rows: np.ndarray
    columns: np.ndarray
    notes: list[str]


def arrange(table: Table, is_series: bool = False) -> Arrangement:
    """With `is_series`, a single column will do whatever labels its rows."""
    hints, layout = table.request.hints, table.layout
    values = table.values if hints.fill is None else np.where(table.values == hints.fill, np.nan, table.values)
    has_values = ~np.isnan(values).all(axis=1)
    label_columns = layout.index
    if label_columns is None:
        is_used = has_values | bool(table.text_columns)
        evident = table.text_columns + numeric_labels(table, values if is_used.all() else values[is_used])
        label_columns = sorted({*evident, *table.stated_labels})
    named = None if hints.values is None else _value_column(table, hints.values)
    label_columns = [column for column in label_columns if named is None or column != table.columns[named]]
    labels = read_labels(table, label_columns)
    is_bare = not layout.header and not labels
    numeric = [n for n, column in enumerate(table.columns) if column not in label_columns]
    # In a bare matrix a column's place is all that identifies it, and it may be a dead line of a picture.
    is_empty = np.isnan(values).all(axis=0) & bool(layout.header) & has_values.any()
    columns = [n for n in numeric if not is_empty[n]]
    if not columns:
        raise table.request.error("all its columns are labels or text. Name the labels in data.index, or set it to []")

    is_spelled_out = named is not None and layout.index is not None
    labels = labels if is_spelled_out else join_time_labels(labels)
    rows = np.flatnonzero(has_values | _is_labelled(labels, len(values)))
    labels = [_taken(label, rows) for label in labels]
    local, labels = labels, [_with_repeated_hour(label, labels) for label in labels]
    key = labels if is_spelled_out and len(labels) > 1 else _key(table, labels, values[rows], rows, columns, named)
    placing = {column for label in key or () for column in label.columns}
    columns = [n for n in columns if table.columns[n] not in placing] if named is None else [named]
    columns, column_axis = _column_axis(table, columns, is_bare)
    if key:
        axes, grid = pivot(table, key, rows, values[:, columns][rows])
        notes = [f"Read as a long table of {' × '.join(axis.name for axis in axes)}."]
    else:
        axes, notes = [_row_axis(labels, len(rows))], []
        grid = np.where(axes[0].order < 0, -1, rows[axes[0].order])
        if not is_series:
            _require_matrix(table, axes[0], len(columns))
    if not key and column_axis.role is Role.TIME and axes[0].role is not Role.TIME:
        # Countries or indicators by year: each row is a series of its own size.
        axes = [replace(axes[0], role=Role.VARIABLE)]
    axes += [column_axis] * (not key or len(columns) > 1)
    notes += _left_alone(table, columns, [n for n in numeric if is_empty[n]], placing)
    notes += [
        f"{label.title} repeats an hour as summer time ends, and its rows there are taken in the file's order."
        for label, before in zip(labels, local, strict=True)
        if label is not before
    ]
    notes += [note for axis in axes for note in axis.notes]
    return Arrangement(axes, grid, np.where(column_axis.order < 0, -1, np.array(columns)[column_axis.order]), notes)


def _value_column(table: Table, name: str) -> int:
    column = find_column(table.sheet, table.layout.header, name, "data.values")
    if column not in table.columns:
        cause = "is also in data.index" if column in (table.layout.index or ()) else "is not a column of numbers"
        raise table.request.error(f"data.values={name} {cause}")
    return table.columns.index(column)


def _is_labelled(labels: list[Label], count: int) -> np.ndarray:
    """A row without values is a row of gaps if it has its time or its name, and otherwise spacing or a note."""
    for label in labels:
        if label.times:
            return np.isfinite(label.times.values)
    return np.any([list(map(bool, label.cells)) for label in labels], axis=0) if labels else np.ones(count, bool)


def _taken(label: Label, rows: np.ndarray) -> Label:
    numbers = None if label.numbers is None else label.numbers[rows]
    times = label.times and replace(label.times, values=label.times.values[rows])
    return replace(label, cells=[label.cells[row] for row in rows], numbers=numbers, times=times)


def _with_repeated_hour(label: Label, labels: list[Label]) -> Label:
    """In a long table each series goes through that hour twice."""
    if not label.times or not label.times.in_seconds or label.times.cycle:
        return label
    seconds = unfolded(label.times.values, np.zeros(len(label.cells), int))
    if seconds is None and (others := [Factor.of(other) for other in labels if not other.times]):
        seconds = unfolded(label.times.values, combined(others))
    return label if seconds is None else replace(label, times=Times(seconds))


def _tells_rows_apart(label: Label) -> bool:
    return Factor.of(label).size >= NEARLY_ALL * len(label.cells)


def _key(
    table: Table, labels: list[Label], values: np.ndarray, rows: np.ndarray, columns: list[int], named: int | None
) -> list[Label] | None:
    """The labels by which the table is long, if it is."""
    has_one_value = named is not None or len(columns) == 1
    times = [label for label in labels if label.times]
    names = [label for label in labels if label.numbers is None and not has_one_value]
    if any(map(_tells_rows_apart, times or names)):
        # Ratings have a time each, but it is the user and the film that place them.
        return find_key([label for label in labels if is_identifier(label.title)], [], True) if has_one_value else None

    def may_place(column: int) -> bool:
        return bool(np.isfinite(values[:, column]).all() and 2 * len(np.unique(values[:, column])) <= len(values))

    candidates = []
    if table.layout.index is None and table.layout.header:
        others = [column for column in columns if column != named]
        candidates = list(takewhile(may_place, columns[:-1]) if named is None else filter(may_place, others))
    numeric = [_taken(label, rows) for label in read_labels(table, [table.columns[n] for n in candidates[:MOST_AXES]])]
    return find_key(labels, numeric, has_one_value)


def _row_axis(labels: list[Label], count: int) -> Axis:
    order = np.arange(count)
    timed = next((label for label in labels if label.times), None)
    names = [label for label in labels if not label.times and _tells_rows_apart(label)]
    # Patients with their dates of birth or of admission are no series: their times neither lead nor rise.
    is_attribute = timed and names and role_of(names[0]) is Role.ITEM and names[0].columns < timed.columns
    if timed and timed.times:
        axis = time_axis(timed.title, timed.times, timed.cells)
        if not (is_attribute and not np.array_equal(axis.order[axis.order >= 0], order)) and (axis.role or not names):
            return axis
    if not names:
        return Axis(labels[0].title, None, order, labels[0].cells) if labels else Axis("row", None, order)
    label = next((label for label in names if label.numbers is None), names[0])
    if label.part is TimePart.ANY and label.numbers is None:
        note = (
            f"{label.title} holds no dates that can be read, so its rows are taken as even steps in the file's order."
        )
        return Axis(label.title, Role.TIME, order, label.cells, [note])
    return Axis(label.title, role_of(label), order, label.cells)


def _column_axis(table: Table, columns: list[int], is_bare: bool) -> tuple[list[int], Axis]:
    """Where most titles are times, the other columns, such as a latitude or a year's sum, are left out."""
    order = np.arange(len(columns))
    if not table.layout.header:
        return columns, Axis("column", None if is_bare else Role.VARIABLE, order)
    titles = [table.column_names[column] for column in columns]
    dated = [n for n, title in enumerate(titles) if is_stamp(title) or _NUMBERED_TIME.fullmatch(title)]
    if len(dated) > max(2, len(titles) / 2) and (table.layout.index is None or len(dated) == len(titles)):
        dates = [titles[n] for n in dated]
        times = _times_in_titles(table, dates)
        if times and np.isfinite(times.values).all() and len(np.unique(times.values)) == len(dates):
            return [columns[n] for n in dated], time_axis("time", times, dates)
    return columns, Axis("column", Role.VARIABLE, order, titles)


def _times_in_titles(table: Table, titles: list[str]) -> Times | None:
    digits = [found[1] for title in titles if (found := _NUMBERED_TIME.fullmatch(title))]
    if len(digits) < len(titles):
        return times_in_text(titles, table.request)
    numbers = np.array(digits, float)
    # Wavelengths pass through the same numbers as years, but not only through those.
    is_spectrum = any(name.isdecimal() and not _NUMBERED_TIME.fullmatch(name) for name in table.column_names)
    return None if is_spectrum else Times(numbers, False) if are_years(numbers) else compact_times(numbers)


def _require_matrix(table: Table, rows: Axis, width: int) -> None:
    """One series will do, since its own past and future can fill it."""
    if len(rows.order) < 2 or (width < 2 and not (rows.role and rows.role.is_ordered)):
        advice = ". If it is a long table, name its columns in data.index and data.values" * (rows.labels is not None)
        raise table.request.error(
            f"its numbers are {size_text((len(rows.order), width))}, but a matrix is needed{advice}"
        )


def _left_alone(table: Table, columns: list[int], empty: list[int], placing: set[int]) -> list[str]:
    def titles(chosen: list[int]) -> str:
        return listing((table.layout.title(column) or f"column {column + 1}" for column in sorted(chosen)), 8)

    used = {table.columns[n] for n in columns + empty} | placing | set(table.layout.index or ())
    # Names in the first column need no remark.
    others = [n for n in table.columns + table.text_columns if n not in used and n not in table.layout.texts & {0}]
    notes = [f"These columns are labels or text, not data (see data.index): {titles(others)}."] * bool(others)
    for is_censored, state in (
        (False, "have no values, and stay empty"),
        (True, "hold only limits, written with < or >, and stay as they are"),
    ):
        if chosen := [table.columns[n] for n in empty if table.censored[:, n].any() == is_censored]:
            notes.append(f"These columns {state}: {titles(chosen)}.")
    return notes
