"""Matrices in CSV, TSV and xlsx files, with or without row and column names."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from trpca_cli.formats.file_request import Request, quiet, size_text
from trpca_cli.formats.source import Region, Source, indices
from trpca_cli.formats.tables.cells import find_decimal_mark, is_number, is_text, name_in, parse_numbers, place
from trpca_cli.formats.tables.layout import Row, extent, filled, find_layout, is_comment
from trpca_cli.formats.tables.sheet_model import Edit
from trpca_cli.formats.tables.sheets import open_sheet

_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


class Table:
    """The numbers of a sheet, their names, and where each came from, so that the sheet can be written again."""

    def __init__(self, request: Request, named: bool = False) -> None:
        self.request = request
        with request.reading():
            self.sheet = open_sheet(request)
            self.layout = find_layout(self.sheet, named)
            data = self.layout.columns
            self.decimal_mark = find_decimal_mark(self.sheet, ((n, cells[data]) for n, cells in self._body()))
            self._read()

    def _body(self) -> Iterator[Row]:
        for number, cells in enumerate(self.sheet.rows()):
            if number >= self.layout.first_row and not is_comment(cells):
                yield number, cells

    def _read(self) -> None:
        name_column, data = self.layout.name_column, self.layout.columns
        first, margin = data.start, data.stop
        rows: dict[int, np.ndarray] = {}
        names: dict[int, str] = {}
        notes, end, width = [], 0, extent(self.layout.header)
        for number, cells in self._body():
            length = extent(cells)
            if not length:
                # Without row names, a row of empty cells is a row of gaps. An empty line is only spacing.
                if name_column is None and (len(cells) > 1 or self.sheet.delimiter is None):
                    rows[number] = np.full(len(cells), np.nan)
                continue
            if length <= max(first, 1) and self._is_note(cells):
                notes.append((number, cells))
                continue
            if self.layout.header and length > width:
                raise self.request.error(f"{cells[length - 1][:40]!r} in {place(number, length - 1)} has no header")
            for column, cell in enumerate(cells[data.stop :], data.stop):
                if column != name_column and is_number(cell):
                    raise self.request.error(f"{cell!r} in {place(number, column)} is a number in a column of text")
            rows[number] = parse_numbers(self.sheet, number, first, cells[data], self.decimal_mark)
            margin = min(margin, next(column for column, cell in enumerate(cells) if cell.strip()))
            if name_column is not None:
                names[number] = name_in("".join(cells[name_column : name_column + 1]))
            end, width = number, max(width, length)
        for number, cells in notes:
            # Between other rows, a name that is followed only by empty cells is a row of gaps.
            if number < end and name_column is not None and (len(cells) >= width or self.sheet.delimiter is None):
                rows[number], names[number] = np.full(width, np.nan), name_in(filled(cells)[0])
        if _TOTAL.fullmatch(names.get(end, "")):
            end -= 1
        self.rows = sorted(number for number in rows if number <= end)
        values = np.full((len(self.rows), max(0, min(width, data.stop) - first)), np.nan)
        for position, number in enumerate(self.rows):
            row = rows.pop(number)[: values.shape[1]]
            if len(row) < values.shape[1] and self.sheet.delimiter is not None:
                raise self.request.error(f"row {number + 1} is truncated: it has {first + len(row)} of {width} cells")
            values[position, : len(row)] = row
        self.row_names = [names.get(number, "") for number in self.rows]
        self._keep_columns(values, margin)

    def _is_note(self, cells: list[str]) -> bool:
        """A lone phrase, such as a source below the table. A lone word may be a row name."""
        found = filled(cells)
        return len(found) == 1 and is_text(found[0]) and (" " in found[0] or self.layout.name_column is None)

    def _keep_columns(self, values: np.ndarray, margin: int) -> None:
        """Leave out unnamed spacers, a column of totals, and the `margin` columns that are blank at the left."""
        first = self.layout.columns.start
        used = ~np.isnan(values).all(axis=0)
        names = [name_in(cell) for cell in self.layout.header[first:]][: len(used)] or [""] * len(used)
        if self.layout.header:
            used |= np.array([bool(name) for name in names], bool)
            used[-1:] &= not (names and _TOTAL.fullmatch(names[-1]))
        else:
            used = first + np.arange(len(used)) >= margin
        self.values = values if used.all() else values[:, used]
        self.columns = first + np.flatnonzero(used)
        self.column_names = [names[column] for column in np.flatnonzero(used)]
        if min(self.values.shape) < 2:
            raise self.request.error(f"its numbers are {size_text(self.values.shape)}, but a matrix is needed")

    def annotations(self) -> list[str]:
        """The titles of the columns that hold neither row names nor data."""
        header, data = self.layout.header, self.layout.columns
        columns = [*range(len(header))[: data.start], *range(len(header))[data.stop :]]
        return [title for column in columns if column != self.layout.name_column and (title := name_in(header[column]))]

    def save(self, values: np.ndarray, rows: Sequence[int], columns: Sequence[int], target: Path, crop: bool) -> None:
        """Write the sheet with `values` at these positions of `self.values`. Unchanged cells keep their spelling."""
        positions = {self.rows[row]: (row, new) for row, new in zip(rows, values, strict=True)}
        chosen = np.asarray(columns)

        def numbers(number: int) -> dict[int, float]:
            if number not in positions:
                return {}
            row, new = positions[number]
            old = self.values[row, chosen].astype(new.dtype)
            changed = (new != old) & ~(np.isnan(new) & np.isnan(old))
            return dict(zip(self.columns[chosen[changed]].tolist(), new[changed], strict=True))

        edit = Edit(
            numbers=numbers,
            data_rows=frozenset(self.rows),
            data_columns=self.layout.columns,
            dropped_rows=frozenset(set(self.rows) - set(positions) if crop else ()),
            dropped_columns=frozenset(np.delete(self.columns, chosen).tolist() if crop else ()),
            header_row=self.layout.header_row,
            header_shift=self.layout.header_shift,
            decimal_mark=self.decimal_mark,
        )
        with quiet():
            self.sheet.save(edit, target)


class TableSource(Source):
    """No header states a table's size, so opening reads it."""

    kind = "table"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.table = Table(request)
        self.shape = (len(self.table.rows), len(self.table.columns))
        self.dtype = self.table.values.dtype

    def load(self, region: Region) -> np.ndarray:
        return self.table.values[region].copy()

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        self.table.save(stored, indices(region[0]), indices(region[1]), target, crop=True)
