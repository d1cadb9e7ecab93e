"""Where the numbers are in a sheet: below titles and a header, and beside row names."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise
from statistics import median_low

from trpca_cli.formats.tables.cells import is_gap, is_number, is_text
from trpca_cli.formats.tables.sheet_model import Sheet

Row = tuple[int, list[str]]

_HEAD_ROWS = 60
#: Headers of columns whose numbers are identifiers, not data.
_IDENTIFIER = re.compile(r"(.*[ _.])?id|index|entrez.*|gene|(.*[ _.])?symbol|sample|name|row|unnamed: 0", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    header_row: int | None
    #: The header's cells, moved right by `header_shift` so that each stands above its column.
    header: list[str]
    header_shift: int
    first_row: int
    name_column: int | None
    #: The columns between names and annotations on either side.
    columns: slice


def filled(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def extent(cells: list[str]) -> int:
    """The length of a row without its trailing empty cells."""
    return next((len(cells) - n for n, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def is_comment(cells: list[str]) -> bool:
    """A row of numbers that starts with a name such as #1, or an error such as #DIV/0!, is no comment."""
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    if not first.startswith("#") or is_gap(first):
        return False
    return first.split()[0].strip("#") == "" or not any(map(is_number, cells))


def find_layout(sheet: Sheet, named: bool) -> Layout:
    """With `named`, the table must have row and column names, so even numbers there count as names."""
    rows = _head(sheet)
    if all(map(_lacks_numbers, rows)):
        raise sheet.request.error("it holds no numbers" if rows else "the table is empty")
    width = median_low(len(filled(cells)) for _, cells in rows[len(rows) // 2 :])
    start = _text_header(rows, width)
    if start is None:
        rows = rows[next((n for n, (_, cells) in enumerate(rows) if not _is_title(cells, width)), 0) :]
        start = 0 if len(rows) > 1 and (named or _is_numeric_header(rows)) else None
    header_row, header = (None, []) if start is None else rows[start]
    body = [row for row in (rows if start is None else rows[start + 1 :]) if not is_comment(row[1])]
    if len(body) > 1 and header and _is_units(body[0][1]):
        body = body[1:]
    if not body:
        raise sheet.request.error("it holds no numbers below its header")
    shift = int(sheet.delimiter is not None and _lacks_corner(header, body))
    header = [""] * shift + header
    end = _annotations_start(header, body)
    name_column, first_column = _find_names(header, body, named, end)
    return Layout(header_row, header, shift, body[0][0], name_column, slice(first_column, end))


def _lacks_numbers(row: Row) -> bool:
    return not any(map(is_number, set(row[1])))


def _head(sheet: Sheet) -> list[Row]:
    """The first rows and, if those are all gaps, the first with numbers. The last leading comment may be a header."""
    rows: list[Row] = []
    remaining = sheet.filled_rows()
    for row in remaining:
        if not is_comment(row[1]):
            rows += [row, *islice(remaining, _HEAD_ROWS)]
            if all(map(_lacks_numbers, rows)):
                rows += islice(dropwhile(_lacks_numbers, remaining), _HEAD_ROWS)
            return rows
        rows = [row]
    return []


def _text_header(rows: list[Row], width: int) -> int | None:
    """The row of mostly text with the most different names, above the first wide row of numbers."""
    usual_texts = median_low(sum(map(is_text, cells)) for _, cells in rows[len(rows) // 2 :])
    header, header_width = None, 0
    for position, (_, cells) in enumerate(rows):
        found = filled(cells)
        texts, numbers = sum(map(is_text, found[1:])), sum(map(is_number, found[1:]))
        if texts > numbers and texts + 1 > usual_texts:
            if len(found) >= width - 1 and len(set(found)) > header_width:
                header, header_width = position, len(set(found))
        elif numbers and len(found) > width / 2 and not is_comment(cells):
            break
    return header


def _is_units(cells: list[str]) -> bool:
    """A second header row, such as mg, mg, mg. In a row of data the same gap mark may repeat, but no word does."""
    found = filled(cells[1:])
    if any(map(is_number, cells)):
        return False
    unnamed = not cells[0].strip() and all(is_text(cell) or cell == "-" for cell in found)
    return unnamed or (all(map(is_text, found)) and len(set(found)) < len(found)) or set(filled(cells)) == {"-"}


def _is_title(cells: list[str], width: int) -> bool:
    found = filled(cells)
    narrow = len(found) == 1 or (len(found) <= width / 2 and sum(map(is_number, found)) < 2)
    return is_comment(cells) or (is_text(found[0]) and narrow and not any(map(is_gap, found)))


def _lacks_corner(header: list[str], body: list[Row]) -> bool:
    widest = max(extent(cells) for _, cells in body)
    return bool(header) and len(header) + 1 == len(body[0][1]) and extent(header) + 1 == widest


def _is_numeric_header(rows: list[Row]) -> bool:
    """Whether a first row of numbers names the columns, as years or pandas' 0, 1, 2 do."""
    first, body = rows[0][1], rows[1:]
    left = min(next(n for n, cell in enumerate(cells) if cell.strip()) for _, cells in body)
    corner, names = "".join(first[left : left + 1]).strip(), [cell.strip() for cell in first[left + 1 : extent(first)]]
    side = ["".join(cells[left : left + 1]).strip() for _, cells in body]
    if all(map(is_text, side)):
        return not corner or _lacks_corner(first, body) or bool(_IDENTIFIER.fullmatch(corner)) or _counts(names)
    if (corner[:1].isalpha() and not is_gap(corner)) or not corner:
        return (_counts(names, least=2) and not is_number(corner)) or bool(_IDENTIFIER.fullmatch(corner))
    # Among whole numbers, 0, 1, 2 could as well be data.
    fractions = any(is_number(cell) and not cell.strip().lstrip("+-").isdecimal() for _, row in body for cell in row)
    return corner in ("0", "1") and _counts([corner, *names], least=2) and fractions


def _counts(cells: list[str], least: int = 3) -> bool:
    whole = len(cells) >= least and all(cell.isdecimal() for cell in cells)
    return whole and all(int(after) - int(before) == 1 for before, after in pairwise(cells))


def _is_word(cell: str) -> bool:
    """Unlike 12% or <0.1, which are data in a form that must be reported."""
    return is_text(cell) and any(map(str.isalpha, cell))


def _column(body: list[Row], column: int) -> list[str]:
    """Its cells, without gaps."""
    return [row[column] for _, row in body if column < len(row) and not is_gap(row[column])]


def _annotations_start(header: list[str], body: list[Row]) -> int:
    """The first of the titled columns of words, such as remarks, that end the table."""
    end = sys.maxsize
    for column in reversed(range(1, extent(header))):
        cells = _column(body, column)
        if not (header[column].strip() and cells and all(map(_is_word, cells))):
            break
        end = column
    return end


def _find_names(header: list[str], body: list[Row], named: bool, end: int) -> tuple[int | None, int]:
    """The column of row names, and the first column after any names and annotations at the left."""

    def describes(column: int, is_name: Callable[[str], bool], share: float) -> bool:
        cells = _column(body, column)
        title = "".join(header[column : column + 1]).strip()
        return sum(map(is_name, cells)) > share * len(cells) or bool(_IDENTIFIER.fullmatch(title))

    tables = [cells for _, cells in body] + ([header] if header else [])
    left = min(next(n for n, cell in enumerate(cells) if cell.strip()) for cells in tables)
    if not (describes(left, is_text, 0.5) or (header and not header[left].strip())):
        for column, title in enumerate(header[end:], end):
            if _IDENTIFIER.fullmatch(title.strip()):
                return column, left
        if not named:
            return None, 0
    first = left + 1
    while describes(first, _is_word, 0.9):
        first += 1
    # R and pandas put their own row numbers in front of the real names.
    numbered = _counts([cells[left].strip() for _, cells in body if len(cells) > left], least=2)
    return left + (numbered and first > left + 1), first
