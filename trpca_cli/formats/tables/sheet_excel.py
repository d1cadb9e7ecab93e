"""One sheet of an xlsx workbook."""

from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.sheet_model import Edit, Sheet
from trpca_cli.formats.tables.storage import require_memory
from trpca_cli.formats.tables.workbook_patch import crop_workbook, patch_workbook

#: Peak memory for each byte of a workbook's XML, measured while patching a sheet of 2,000 × 50.
_XML_COST = 32


class ExcelSheet(Sheet):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with ZipFile(request.path) as archive:
            xml_size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
        self.held_bytes = _XML_COST * xml_size
        require_memory(request, self.held_bytes)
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
        # openpyxl has no public name for the file that holds a sheet.
        self.part: str = book[self.title]._worksheet_path
        self._rows = [["" if value is None else str(value) for value in row] for row in self._values()]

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
        return iter(self._rows)

    def losses(self, is_cropped: bool) -> list[str]:
        return ["A crop moves cells, so the restored workbook has values for formulas, and no drawings."] * is_cropped

    def save(self, edit: Edit, target: Path) -> None:
        numbers = {row: changed for row in sorted(edit.data_rows) if (changed := edit.numbers(row))}
        patch_workbook(self.request.path, self.part, numbers, target)
        if edit.dropped_rows or edit.dropped_columns:
            crop_workbook(target, self.title, edit.dropped_rows, edit.dropped_columns)


def _whole(sheet: Any) -> Any:
    """Some programs misstate a sheet's size, and openpyxl would stop there."""
    sheet.reset_dimensions()
    return sheet


def _table_rows(sheet: Any) -> int | None:
    """How many rows, up to 2, have several filled cells. None for an empty sheet."""
    counts = (sum(value is not None for value in row) for row in _whole(sheet).values)
    head = list(islice(filter(None, counts), 50))
    return min(2, sum(count > 1 for count in head)) if head else None
