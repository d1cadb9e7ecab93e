"""One sheet of an xlsx workbook."""

from collections.abc import Iterator
from itertools import groupby, islice, repeat
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.sheet_model import Edit, Sheet


class ExcelSheet(Sheet):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        book = load_workbook(self.request.path, read_only=True)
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

    def _values(self) -> Iterator[list[Any]]:
        """A formula counts as its saved result or, if it was never calculated, as its text."""
        books = [load_workbook(self.request.path, read_only=True)]
        results: Iterator[Any] = repeat(None)
        try:
            for number, row in enumerate(_whole(books[0][self.title]).rows):
                if len(books) == 1 and any(cell.data_type == "f" for cell in row):
                    books.append(load_workbook(self.request.path, read_only=True, data_only=True))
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
        book = load_workbook(self.request.path)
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
