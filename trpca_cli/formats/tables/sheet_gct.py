"""GCT: a table below two lines that state its version and its size. Version 1.3 also describes rows and columns."""

from collections.abc import Iterator

from trpca_cli.formats.tables.sheet_text import TextSheet
from trpca_cli.notes import counted


class GctSheet(TextSheet):
    def _find_delimiter(self) -> str:
        return "\t"

    def rows(self) -> Iterator[list[str]]:
        """Descriptions may be numbers, so those of columns are hidden, and those of rows turned into text."""
        rows = super().rows()
        version, sizes = next(rows, []), [size.strip() for size in next(rows, []) if size.strip()]
        if not "".join(version).startswith("#1.") or len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
            raise self.request.error("a GCT file starts with #1.2 or #1.3, and a line with its size")
        stated, _, left, top = [*map(int, sizes), 1, 0][:4]
        yield from ([], [], next(rows, []))
        found = 0
        for number, cells in enumerate(rows):
            is_data = number >= top and any(cells)
            found += is_data
            yield [cells[0], *["text"] * left, *cells[1 + left :]] if is_data else []
        if found != stated:
            raise self.request.error(f"it states {counted(stated, 'row')}, but holds {found}")
