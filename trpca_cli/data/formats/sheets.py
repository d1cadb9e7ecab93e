"""A CSV, TSV or xlsx file as rows of text cells, and the same file written again with some cells changed."""

import csv
import re
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice, repeat
from pathlib import Path
from typing import Any

from trpca_cli.data.formats.request import Request, listing
from trpca_cli.data.formats.spreadsheet import plain_text, spreadsheet_text

TABLE_EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx")
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
#: Rarest in ordinary text first, so that decimal commas never win over the true separator.
_DELIMITERS = "\t;|,"


@dataclass(frozen=True)
class Edit:
    """Rows and columns count from 0, as `Sheet.rows` yields them."""

    #: The new numbers of a row, by column; NaN empties a cell.
    numbers: Callable[[int], Mapping[int, float]]
    #: The rows that hold numbers, and the column from which they do.
    data_rows: frozenset[int]
    first_data_column: int
    dropped_rows: frozenset[int]
    dropped_columns: frozenset[int]
    header_row: int | None
    #: 1 if the header lacks a cell above the row names, as R writes it.
    header_shift: int
    decimal_mark: str


class Sheet(ABC):
    #: None for a workbook, whose rows simply end at their last filled cell.
    delimiter: str | None = None

    def __init__(self, request: Request) -> None:
        self.request = request

    @abstractmethod
    def rows(self) -> Iterator[list[str]]: ...

    @abstractmethod
    def save(self, edit: Edit, target: Path) -> None: ...

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        return ((number, cells) for number, cells in enumerate(self.rows()) if any(map(str.strip, cells)))


def open_sheet(request: Request) -> Sheet:
    request.require_file()
    return ExcelSheet(request) if request.extension.lower() == ".xlsx" else TextSheet(request)


class TextSheet(Sheet):
    delimiter: str

    def __init__(self, request: Request) -> None:
        from charset_normalizer import from_bytes

        super().__init__(request)
        # Tables have too few words to tell legacy code pages apart, and columns of digits score as noise.
        match = from_bytes(
            request.path.read_bytes(), cp_isolation=["ascii", "utf_8", "utf_16", "utf_32", "cp1252"], threshold=1
        ).best()
        if match is None:
            raise request.error("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8")
        self.text = str(match)
        self.encoding = "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding
        first = next(_LINE.finditer(self.text), None)
        self.line_end = (first and first[1]) or "\n"
        hint = _EXCEL_HINT.fullmatch(first[0]) if first else None
        self.hint = first[0] if first and hint else ""
        self.delimiter = hint[1] if hint else self._find_delimiter()

    def _split(self, delimiter: str) -> Iterator[list[str]]:
        lines = (line[0] for line in _LINE.finditer(self.text, len(self.hint)))
        if delimiter == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def _find_delimiter(self) -> str:
        """The one that cuts the most rows into the same number of cells. csv.Sniffer fails on title rows."""
        agreement = {}
        for delimiter in _DELIMITERS:
            try:
                rows = list(islice((row for row in self._split(delimiter) if row and row[0][:1] != "#"), 100))
            except csv.Error:
                # Under the wrong delimiter, a long line is one cell past the reader's limit.
                rows = []
            widths = Counter(len(row) for row in rows if len(row) > 1)
            agreement[delimiter] = max(widths.values(), default=0) / max(1, len(rows))
        best = max(agreement.values())
        return next(d for d in _DELIMITERS if agreement[d] >= 0.75 * best) if best > 0.25 else " "

    def rows(self) -> Iterator[list[str]]:
        if self.hint:
            yield []
        yield from self._split(self.delimiter)

    def save(self, edit: Edit, target: Path) -> None:
        with target.open("w", encoding=self.encoding, newline="") as file:
            file.write(self.hint)
            writer = csv.writer(file, delimiter=self.delimiter, lineterminator=self.line_end)
            for number, cells in enumerate(self.rows()):
                if number in edit.dropped_rows or (self.hint and number == 0):
                    continue
                names = edit.first_data_column if number in edit.data_rows else len(cells)
                cells[:names] = [spreadsheet_text(plain_text(cell)) for cell in cells[:names]]
                for column, value in edit.numbers(number).items():
                    cells[column] = "NaN" if value != value else str(value).replace(".", edit.decimal_mark)
                # Titles and notes belong to no column, but units and totals do.
                below_header = edit.header_row is not None and number >= edit.header_row and any(cells[1:])
                if edit.dropped_columns and (number in edit.data_rows or below_header):
                    start = edit.header_shift if number == edit.header_row else 0
                    cells = [cell for column, cell in enumerate(cells, start) if column not in edit.dropped_columns]
                writer.writerow(cells)


class ExcelSheet(Sheet):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        book = self._load(read_only=True)
        try:
            grids = {sheet.title: _table_rows(sheet) for sheet in book.worksheets}
            names = [name for name, rows in grids.items() if rows is not None]
            visible = [name for name in names if book[name].sheet_state == "visible"]
            # A sheet of notes beside one table is no choice to make.
            shown = [name for name in visible if grids[name] == 2] or visible
        finally:
            book.close()
        wanted = request.wanted_variable()
        if wanted is not None and wanted not in names:
            raise request.error(f"data.variable={wanted} is not one of its filled sheets: {listing(names)}")
        if wanted is None and len(shown) > 1:
            advice = "Pick one with data.variable" if request.can_pick else "Keep one table in each file"
            raise request.error(f"it has several sheets. {advice}: {listing(shown)}")
        if wanted is None and not shown:
            raise request.error("the workbook is empty")
        self.title = wanted or shown[0]

    def _load(self, **options: bool) -> Any:
        from openpyxl import load_workbook

        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return load_workbook(self.request.path, **options)

    def _values(self) -> Iterator[list[Any]]:
        """A formula counts as its saved result or, if it was never calculated, as its text."""
        books = [self._load(read_only=True)]
        results: Iterator[Any] = repeat(None)
        try:
            for number, row in enumerate(_whole(books[0][self.title]).rows):
                if len(books) == 1 and any(cell.data_type == "f" for cell in row):
                    books.append(self._load(read_only=True, data_only=True))
                    results = islice(_whole(books[1][self.title]).rows, number, None)
                saved = next(results) or row
                # An empty text result is saved with the type "str" and no value.
                yield [
                    cell.value if result.value is None and result.data_type != "str" else result.value
                    for cell, result in zip(row, saved, strict=True)
                ]
        finally:
            for book in books:
                book.close()

    def rows(self) -> Iterator[list[str]]:
        return (["" if value is None else str(value) for value in row] for row in self._values())

    def save(self, edit: Edit, target: Path) -> None:
        book = self._load()
        sheet = book[self.title]
        for number, values in enumerate(self._values()):
            # Saving discards the results of formulas, so the table gets them as plain values.
            for column, value in enumerate(values):
                if value is not None or sheet.cell(number + 1, column + 1).data_type == "f":
                    _set_cell(sheet.cell(number + 1, column + 1), value)
            for column, value in edit.numbers(number).items():
                _set_cell(sheet.cell(number + 1, column + 1), None if value != value else float(str(value)))
        for dropped, delete in ((edit.dropped_rows, sheet.delete_rows), (edit.dropped_columns, sheet.delete_cols)):
            for _, run in groupby(enumerate(sorted(dropped, reverse=True)), key=sum):
                numbers = [number for _, number in run]
                delete(numbers[-1] + 1, len(numbers))
        book.save(target)


def _whole(sheet: Any) -> Any:
    """Some programs misstate a sheet's size, and openpyxl would stop there."""
    sheet.reset_dimensions()
    return sheet


def _table_rows(sheet: Any) -> int | None:
    """How many rows, up to 2, have several filled cells. None for an empty sheet."""
    counts = (sum(value is not None for value in row) for row in _whole(sheet).values)
    head = list(islice(filter(None, counts), 50))
    return min(2, sum(count > 1 for count in head)) if head else None


def _set_cell(cell: Any, value: Any) -> None:
    if isinstance(value, float) and abs(value) != float("inf"):
        # openpyxl prints 16 digits of a float, one too few to read back exactly.
        cell.value, cell.data_type = repr(value), "n"
    elif cell.data_type == "f" or cell.value != value:
        cell.value = value
        if cell.data_type == "f":
            cell.data_type = "s"
