"""The numbers and the text of a table, in the file's own order."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from trpca_cli.formats.file_request import Request, quiet, size_text
from trpca_cli.formats.tables.cells import (
    find_decimal_mark,
    is_censored,
    is_formatted_number,
    is_gap,
    is_number,
    is_text,
    name_in,
    numbers_in,
    place,
    why_unread,
)
from trpca_cli.formats.tables.digits import Digits
from trpca_cli.formats.tables.layout import cell_at, extent, filled, find_layout, is_comment
from trpca_cli.formats.tables.sheet_model import Edit, Row
from trpca_cli.formats.tables.sheets import open_sheet
from trpca_cli.formats.tables.stamps import is_stamp
from trpca_cli.formats.tables.storage import require_memory
from trpca_cli.formats.tables.titles import is_summary, is_total, may_be_identifier

_SPELLINGS_COMPARED = 20
_FEWEST_EXAMPLES = 5


class Table:
    """The numbers of a sheet, their names, and where each came from, so that the sheet can be written again.

    With `named`, as in a cohort, rows and columns must have names, and a named column stays even if it is empty.
    """

    #: Where in the sheet the rows and the columns of `values` are.
    rows: list[int]
    columns: list[int]
    values: np.ndarray
    #: True for cells such as <0.3, which are NaN in `values`, but no gaps. With `named` they are refused.
    censored: np.ndarray
    #: The columns of text, and those that label the rows whatever they hold.
    text_columns: list[int]
    #: The columns that the file itself calls its index.
    stated_labels: range

    def __init__(self, request: Request, named: bool = False) -> None:
        self.request, self.named = request, named
        with request.reading():
            self.sheet = open_sheet(request)
            self.layout = find_layout(self.sheet, named)
            self.stated_labels = self.sheet.label_columns
            self._read(*self._find_rows())
        self.column_names = [self.layout.title(column) for column in self.columns]
        if named and min(self.values.shape) < 2:
            raise request.error(f"its numbers are {size_text(self.values.shape)}, but a matrix is needed")

    def _find_rows(self) -> tuple[int, dict[int, int]]:
        """Set `rows`. Returns the table's width, and for each length of a row the first that has it."""
        layout, is_text_file = self.layout, self.sheet.delimiter is not None
        header = layout.header[layout.header_shift :]
        rows, lengths, width = [], dict[int, int](), extent(layout.header)
        ends = deque[tuple[int, str]](maxlen=5)
        for number, cells in enumerate(self.sheet.rows()):
            if number < layout.first_row or is_comment(cells) or (cells and cells == header):
                continue
            length = extent(cells)
            first = next((cell.strip() for cell in cells if cell.strip()), "")
            has_all_cells = len(cells) >= max(width, 2) or not is_text_file
            if not length:
                # Without row names, a row of empty cells is a row of gaps. An empty line is only spacing.
                rows += [number] * (layout.name_column is None and (len(cells) > 1 or not is_text_file))
            elif length <= layout.left + 1 and is_text(first) and self._is_note(first):
                # Between other rows, a name that is followed only by empty cells is a row of gaps.
                rows += [number] * (layout.left in layout.labels | layout.texts and has_all_cells)
            else:
                if layout.header and length > extent(layout.header):
                    self._refuse_unless_remark(number, cells[:length])
                rows.append(number)
                lengths.setdefault(len(cells), number)
                width = max(width, length)
                ends.append((number, first))
        while len(ends) > 1 and is_summary(ends[-1][1]):
            ends.pop()
        if not ends:
            raise self.request.error("it holds no numbers below its header")
        self.rows = [number for number in rows if number <= ends[-1][0]]
        return width, {length: number for length, number in lengths.items() if is_text_file and number <= self.rows[-1]}

    def _is_note(self, text: str) -> bool:
        """A lone phrase, such as a source below the table. A lone word may be a row name."""
        may_be_name = self.layout.left in self.layout.labels | self.layout.texts and any(map(str.isalnum, text))
        return not is_stamp(text) and (" " in text or not may_be_name)

    def _refuse_unless_remark(self, number: int, cells: list[str]) -> None:
        """More cells than the header's line has are the sign of a stray separator, which moves the others."""
        header = self.layout.header
        is_overlong = self.sheet.delimiter is not None and len(cells) > len(header)
        if is_overlong or not all(map(is_text, filled(cells[extent(header) :]))):
            raise self.request.error(f"{cells[-1][:40]!r} in {place(number, len(cells) - 1)} has no header")

    def _body(self, columns: Sequence[int]) -> Iterator[Row]:
        """These cells of each of `rows`."""
        wanted, width = iter(self.rows), max(columns, default=0) + 1
        following = next(wanted, None)
        for number, cells in enumerate(self.sheet.rows()):
            if number == following:
                following = next(wanted, None)
                padded = cells + [""] * (width - len(cells))
                yield number, [padded[column] for column in columns]

    def _read(self, width: int, lengths: dict[int, int]) -> None:
        layout = self.layout
        texts = set(layout.labels | layout.texts)
        # In a workbook, and beside names, blank columns at the left are a margin.
        first = layout.left if layout.header or texts or self.sheet.delimiter is None else 0
        columns = [column for column in range(first, width) if column not in texts]
        require_memory(self.request, 16 * len(self.rows) * len(columns))
        self.decimal_mark = mark = find_decimal_mark(self.sheet, self._body(columns))
        values, unread = np.empty((len(self.rows), len(columns))), Counter[int]()
        censored = np.zeros(values.shape, bool)
        for row, (_, cells) in enumerate(self._body(columns)):
            values[row], positions = numbers_in(cells, mark)
            for position in positions:
                if self._is_censored(cells[position]):
                    censored[row, position] = True
                else:
                    unread[position] += 1
        counts = (~np.isnan(values) | censored).sum(axis=0)
        for column in sorted(layout.texts - layout.labels | {columns[position] for position in unread}):
            self._require_text(column)
            texts.add(column)
        kept = [n for n, column in enumerate(columns) if column not in texts]
        if layout.header:
            kept = [n for n in kept if counts[n] or layout.title(columns[n])]
            if len(kept) > 2 and is_total(layout.title(columns[kept[-1]])):
                kept.pop()
        needed = max((columns[n] + 1 for n in kept if counts[n] or self.named), default=0)
        if short := [(number, length) for length, number in lengths.items() if length < needed]:
            raise self.request.error(f"row {min(short)[0] + 1} is truncated: it has {min(short)[1]} of {width} cells")
        self.values = values if len(kept) == len(columns) else values[:, kept]
        self.censored = censored[:, kept]
        self.columns, self.text_columns = [columns[n] for n in kept], sorted(texts)

    def _is_censored(self, cell: str) -> bool:
        return not self.named and is_censored(cell)

    def _require_text(self, column: int) -> None:
        """Refuse a column of measurements among which stand words, such as "low" or "12%"."""
        if may_be_identifier(self.layout.title(column)) and column in self.layout.texts | {self.layout.left}:
            return
        cells = [cell for _, (cell,) in self._body([column])]
        kinds = Counter(cell.strip() for cell in cells if not is_gap(cell))
        is_names = column == self.layout.left and column in self.layout.texts
        numbers = [cell for cell in kinds if is_number(cell) or (is_formatted_number(cell) and not is_names)]
        share = sum(kinds[cell] for cell in numbers) / max(1, kinds.total())
        if share > 0.5 or (share > 0.1 and len(numbers) >= len(kinds) / 2):
            position = next((n for n in numbers_in(cells, self.decimal_mark)[1] if not self._is_censored(cells[n])), 0)
            cause = why_unread(cells[position], self.rows[position], column, self.decimal_mark)
            advice = ". Empty it to mark a gap, or name its column in data.index if that holds labels"
            raise self.request.error(cause + advice * (not self.named and is_text(cells[position])))

    def spelled(self, columns: Sequence[int]) -> list[list[str]]:
        """The cells of these columns of the sheet, as names."""
        names: dict[str, str] = {}
        spelled: list[list[str]] = [[] for _ in columns]
        for _, cells in self._body(columns) if columns else ():
            for each, cell in zip(spelled, cells, strict=True):
                each.append(names.get(cell) or names.setdefault(cell, name_in(cell)))
        return spelled

    @cached_property
    def row_names(self) -> list[str]:
        column = self.layout.name_column
        return [""] * len(self.rows) if column is None else self.spelled([column])[0]

    def annotations(self) -> list[str]:
        """The titles of the columns that hold neither row names nor data."""
        others = (column for column in self.text_columns if column != self.layout.name_column)
        return [title for column in others if (title := self.layout.title(column))]

    def save(
        self,
        values: np.ndarray,
        rows: Sequence[int] | np.ndarray,
        columns: Sequence[int],
        target: Path,
        dropped_rows: Sequence[int] = (),
        dropped_columns: Sequence[int] = (),
    ) -> None:
        """Write the sheet with `values` at these positions of `self.values`. Unchanged cells keep their spelling."""
        rows, fill = np.asarray(rows, int), self.request.hints.fill
        is_changed, has_fill = np.empty(values.shape, bool), False
        for n, column in enumerate(columns):
            old, new = self.values[rows, column], values[:, n]
            is_fill = old == (np.nan if fill is None else fill)
            is_changed[:, n] = (new != old.astype(new.dtype)) & ~(np.isnan(new) & (np.isnan(old) | is_fill))
            has_fill |= bool(is_fill.any())
        gap = f"{fill:.15g}" if fill is not None and np.isfinite(fill) and has_fill else "NaN"
        digits = self._digits([columns[n] for n in np.flatnonzero(is_changed.any(axis=0)).tolist()])
        positions = np.full(self.rows[-1] + 1, -1)
        positions[np.asarray(self.rows)[rows]] = np.arange(len(rows))

        def numbers(number: int) -> dict[int, str]:
            if number >= len(positions) or (row := positions[number]) < 0:
                return {}
            spelled = {
                n: gap if np.isnan(values[row, n]) else digits[columns[n]].spell(values[row, n])
                for n in np.flatnonzero(is_changed[row]).tolist()
            }
            read = dict(zip(spelled, numbers_in(list(spelled.values()), ".")[0], strict=True))
            old = self.values[rows[row]]
            return {self.columns[columns[n]]: text for n, text in spelled.items() if read[n] != old[columns[n]]}

        edit = Edit(
            numbers=numbers,
            data_rows=frozenset(self.rows),
            dropped_rows=frozenset(self.rows[row] for row in dropped_rows),
            dropped_columns=frozenset(self.columns[column] for column in dropped_columns),
            header_row=self.layout.header_row,
            header_shift=self.layout.header_shift,
            decimal_mark=self.decimal_mark,
        )
        with quiet():
            self.sheet.save(edit, target)

    def _digits(self, columns: list[int]) -> dict[int, Digits]:
        """A cohort's result is a model of its views, which rounding to calls such as 0 and 1 would erase."""
        if self.named:
            return dict.fromkeys(columns, Digits())
        typed = {n: Digits() for n in columns if self.sheet.encoding_of(self.columns[n])}
        columns = [n for n in columns if n not in typed]
        observed = np.isfinite(self.values) & (self.values != self.request.hints.fill)
        examples: dict[int, list[int]] = {}
        for column in columns:
            rows = np.flatnonzero(observed[:, column])
            for row in rows[:: 1 + len(rows) // _SPELLINGS_COMPARED]:
                examples.setdefault(self.rows[row], []).append(column)
        spellings: dict[int, list[str]] = {column: [] for column in columns}
        for number, cells in enumerate(self.sheet.rows()):
            for column in examples.get(number, ()):
                spellings[column].append(cell_at(cells, self.columns[column]))
        digits = {n: Digits.of(self.values[observed[:, n], n], spellings[n], self.decimal_mark) for n in columns}
        # A few values may be round by chance, so their columns go by the whole table.
        free = [n for n in columns if not (digits[n].fixed or digits[n].words)]
        if scarce := [n for n in free if observed[:, n].sum() < _FEWEST_EXAMPLES]:
            digits |= dict.fromkeys(scarce, Digits.of(self.values[observed], (), self.decimal_mark))
        return digits | typed
