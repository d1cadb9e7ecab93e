"""A pandas DataFrame or Series, arranged by the rules for a table's file."""

import re
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trpca_cli.errors import InputError
from trpca_cli.flags import Flag
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.tables.arrangement import arrange
from trpca_cli.formats.tables.layout import Layout
from trpca_cli.formats.tables.table import Table
from trpca_cli.library.labelled import Labelled, broadcast, in_type
from trpca_cli.roles import Role


class _Request(Request):
    def error(self, cause: str) -> InputError:
        return InputError(f"the DataFrame: {cause}")


class _FrameTable(Table):
    """Its types say which columns hold numbers, so nothing is parsed but the labels. The index comes first."""

    def __init__(self, frame: pd.DataFrame, fill: float | None) -> None:
        self.levels = 0 if _is_numbering(frame.index) else frame.index.nlevels
        self._cells = [pd.Series(frame.index.get_level_values(n)) for n in range(self.levels)]
        self._cells += [frame.iloc[:, n] for n in range(frame.shape[1])]
        titles = [*frame.index.names[: self.levels], *frame.columns]
        header = [
            "" if title is None else " ".join(map(str, np.atleast_1d(np.array(title, object)))) for title in titles
        ]
        numbers = {n: _numbers(self._cells[n], header[n], fill) for n in range(self.levels, len(titles))}
        self.columns = [n for n, own in numbers.items() if own is not None]
        self.text_columns = [n for n in range(len(titles)) if n not in self.columns]
        self.request, self.stated_labels = _Request(Path()), range(self.levels)
        if not self.columns or not len(frame):
            raise self.request.error("it holds no numbers")
        # Columns that are only numbered are those of a bare matrix.
        header = [] if not self.text_columns and frame.columns.equals(pd.RangeIndex(frame.shape[1])) else header
        texts = frozenset(self.text_columns)
        self.layout = Layout(
            None, header, 0, 0, 0, None, frozenset(range(self.levels)), texts, min(texts, default=None)
        )
        self.values = np.column_stack([own for own in numbers.values() if own is not None])
        self.censored = np.zeros(self.values.shape, bool)
        self.rows, self.named, self.decimal_mark = list(range(len(frame))), False, "."
        self.column_names = [self.layout.title(column) for column in self.columns]

    def originals(self, title: str, texts: list[str]) -> np.ndarray | None:
        """The cells of the column or level with this title that are spelled so; None if there is no such one."""
        for number, cells in enumerate(self._cells):
            if title == (self.layout.title(number) or f"column {number + 1}"):
                known = dict(zip(_spelled(cells), cells, strict=True))
                return pd.Series([known.get(text) for text in texts], dtype=object).to_numpy()
        return None

    def spelled(self, columns: Sequence[int]) -> list[list[str]]:
        return [_spelled(self._cells[column]) for column in columns]


def _is_numbering(index: pd.Index) -> bool:
    return index.names == [None] and pd.api.types.is_integer_dtype(index)


def _numbers(cells: pd.Series, title: str, fill: float | None) -> np.ndarray | None:
    """None for text, times and categories."""
    cells = cells.sparse.to_dense() if isinstance(cells.dtype, pd.SparseDtype) else cells
    if fill is not None and (cells.dtype == object or pd.api.types.is_numeric_dtype(cells)):
        cells = cells.mask(
            (cells == fill).fillna(False)
        )  # In the column's own type, which may not hold that very number.
    if cells.dtype == object:
        known = cells.dropna()
        is_number = known.map(lambda cell: isinstance(cell, Real | np.bool_)).astype(bool)
        if is_number.all():
            return cells.where(cells.notna(), np.nan).to_numpy(float)
        if is_number.mean() > 0.5:
            raise InputError(
                f"the column {title!r} has {known[~is_number].iloc[0]!r} among its numbers. Make that NaN to mark a gap"
            )
    if pd.api.types.is_complex_dtype(cells):
        raise InputError(f"the column {title!r} is complex. Restore its magnitude or its real part")
    return cells.to_numpy(float, na_value=np.nan) if pd.api.types.is_numeric_dtype(cells) else None


def _spelled(cells: pd.Series) -> list[str]:
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_convert(None)
    elif isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif pd.api.types.is_timedelta64_dtype(cells):
        cells = pd.Timestamp(2000, 1, 1) + cells
    return cells.astype(str).where(cells.notna(), "").tolist()


class LabelledFrame(Labelled):
    def __init__(self, data: pd.DataFrame | pd.Series, fill: float | None) -> None:
        self.data = data
        self._frame = (
            data.to_frame("value" if data.name is None else data.name) if isinstance(data, pd.Series) else data
        )
        # Row numbers that were shuffled still tell the order.
        index = self._frame.index
        order = np.argsort(index) if _is_numbering(index) and index.is_unique else np.arange(len(index))
        self._order, self._table = order, _FrameTable(self._frame.iloc[order], fill)
        table = self._table
        arrangement = arrange(table, is_series=table.values.shape[1] == 1)
        axes, self.notes = arrangement.axes, arrangement.notes
        if table.levels == 1:  # If it has no name, it is known by its place.
            self.notes = [re.sub(r"\bcolumn 1\b", "the index", note) for note in self.notes]
        self.roles = tuple(axis.role for axis in axes)
        if table.values.shape[1] == 1 and len(axes) == 2 and not table.text_columns:
            self.roles = (Role.TIME, Role.VARIABLE)
        self.labels = {}
        for axis in axes:
            name, labels = axis.name, table.originals(axis.name, axis.labels) if axis.labels else None
            labels = np.array(axis.labels or axis.order) if labels is None else labels
            is_told = axis.labels and pd.Index(labels[axis.order >= 0]).is_unique and name != "column 1"
            if axis is axes[0] and arrangement.rows.ndim == 1 and not is_told:  # The index is the way to a row.
                name, labels = "index", index.to_numpy()[order[arrangement.rows]]
                self.meaning = Meaning(label_names={} if axis.title == "column 1" else {name: axis.title})
            self.labels[f"{name} {len(self.labels) + 1}" if name in self.labels else name] = labels
        self.coordinates = {n: axis.positions for n, axis in enumerate(axes) if axis.positions is not None}
        self._rows, self._columns = arrangement.rows.ravel(), arrangement.columns
        self._shape = tuple(len(axis.order) for axis in axes)
        self.values = self._arranged(table.values, np.nan)
        self.unwritten = self._arranged(np.zeros(table.values.shape, bool), True)

    def _arranged(self, cells: np.ndarray, absent: float | bool) -> np.ndarray:
        """From an entry for each number of the table."""
        arranged = cells[np.ix_(self._rows, self._columns)]
        arranged[self._rows < 0] = arranged[:, self._columns < 0] = absent
        return arranged.reshape(self._shape)

    def spread(self, flags: Any, name: str) -> np.ndarray:
        """Over all columns, or over those of numbers. A DataFrame goes by its labels, and may leave columns out."""
        frame, numeric = self._frame, np.subtract(self._table.columns, self._table.levels)
        if isinstance(flags, pd.DataFrame | pd.Series) and not flags.index.equals(frame.index):
            raise InputError(f"{name} does not have the data's index")
        if isinstance(flags, pd.DataFrame) and not flags.columns.equals(frame.columns):
            if len(unknown := flags.columns.difference(frame.columns)):
                raise InputError(f"{name} has the column {unknown[0]!r}, which the data lack")
            flags = flags.reindex(columns=frame.columns, fill_value=True)
        if isinstance(flags, pd.Series) or (isinstance(self.data, pd.Series) and np.ndim(flags) == 1):
            flags = np.asarray(flags)[:, None]
        if np.shape(flags)[-1:] == (frame.shape[1],):
            flags = np.asarray(flags)[..., numeric]
        return self._arranged(broadcast(flags, self._table.values.shape, name)[self._order], True)

    def like_the_data(self, values: np.ndarray) -> Any:
        return self._with(values, keeps_types=True)

    def like(self, array: np.ndarray, empty: np.ndarray | None = None) -> Any:
        return self._with(array, keeps_types=False)

    def _with(self, array: np.ndarray, keeps_types: bool) -> Any:
        """Columns of text, of times and of labels pass through."""
        table, result, are_flags = self._table, self._frame.iloc[self._order].copy(), array.dtype.kind == "u"
        cells = (
            np.where(np.isnan(table.values), Flag.EMPTY, Flag.TRUSTED).astype(array.dtype)
            if are_flags
            else table.values.copy()
        )
        is_row, is_column = self._rows >= 0, self._columns >= 0
        cells[np.ix_(self._rows[is_row], self._columns[is_column])] = array.reshape(len(is_row), -1)[
            np.ix_(is_row, is_column)
        ]
        is_empty = np.isnan(table.values).all(axis=0)
        for number in {*self._columns[is_column].tolist(), *np.flatnonzero(is_empty).tolist()}:
            place = table.columns[number] - table.levels
            result.isetitem(
                place, _like_column(cells[:, number], result.iloc[:, place]) if keeps_types else cells[:, number]
            )
        result = result.iloc[np.argsort(self._order)].set_axis(self._frame.index)
        return result.iloc[:, 0].rename(self.data.name) if isinstance(self.data, pd.Series) else result


def _like_column(values: np.ndarray, column: pd.Series) -> Any:
    if column.dtype == object:
        return column.where(column.where(column.notna(), np.nan).to_numpy(float) == values, values).to_numpy()
    if isinstance(column.dtype, pd.SparseDtype):
        return pd.array(_like_column(values, column.sparse.to_dense()), column.dtype)
    if isinstance(column.dtype, np.dtype):
        return in_type(values, column.to_numpy())
    restored = pd.array(in_type(values, column.to_numpy(column.dtype.numpy_dtype, na_value=0)), column.dtype)
    restored[np.isnan(values)] = pd.NA
    return restored
