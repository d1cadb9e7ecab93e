"""Tables with one record a row and a header of field names, such as class labels or gene scores."""

from collections import Counter

from trpca_cli.formats.tables.layout import extent, filled, is_comment
from trpca_cli.formats.tables.sheet_model import Row, Sheet


def read_records(sheet: Sheet) -> list[Row]:
    """The header and the records, all of one length, without titles, margins, comments and empty rows."""
    rows = [row for row in sheet.filled_rows() if not is_comment(row[1])]
    widths = Counter(len(filled(cells)) for _, cells in rows if len(filled(cells)) > 1)
    if not widths:
        raise sheet.request.error("it needs a column of identifiers and at least one more")
    # The header may lack its first name, so it can be one cell narrower than most records.
    usual = widths.most_common(1)[0][0]
    start = next(n for n, (_, cells) in enumerate(rows) if _may_be_header(sheet, cells, usual))
    (header_row, header), *body = rows[start:]
    if not body:
        raise sheet.request.error("it has nothing below its first row")
    width = max(extent(cells) for _, cells in [(header_row, header), *body])
    if sheet.delimiter is not None and extent(header) + 1 == width and len(header) + 1 == len(body[0][1]):
        header = ["", *header]
    for number, cells in body:
        if extent(cells) > extent(header):
            raise sheet.request.error(f"row {number + 1} has more cells than the header in row {header_row + 1}")
    rows = [(header_row, header), *body]
    used = [column for column in range(width) if any("".join(c[column : column + 1]).strip() for _, c in rows)]
    return [(number, [cells[column] if column < len(cells) else "" for column in used]) for number, cells in rows]


def _may_be_header(sheet: Sheet, cells: list[str], usual: int) -> bool:
    found = filled(cells)
    if len(found) > 1:
        return len(found) >= usual or (len(found) == usual - 1 and (not cells[0].strip() or len(cells) == len(found)))
    # Over two columns, R writes one name, with or without an empty cell before it. A title is a phrase at the left.
    return usual == 2 and (not cells[0].strip() or (len(cells) == 1 and " " not in found[0] and bool(sheet.delimiter)))
