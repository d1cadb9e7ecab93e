"""Where the numbers are in a sheet: below titles and a header, and beside row names."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise
from statistics import median_low

from trpca_cli.formats.file_request import listing
from trpca_cli.formats.tables.cells import is_formatted_number, is_gap, is_number, is_text, name_in
from trpca_cli.formats.tables.sheet_model import Row, Sheet
from trpca_cli.formats.tables.stamps import is_stamp
from trpca_cli.formats.tables.titles import may_be_identifier, time_parts

_HEAD_ROWS = 60
#: Loggers put a row of units below the header, and one that says how each value was averaged.
_MOST_UNIT_ROWS = 3


@dataclass(frozen=True)
class Layout:
    header_row: int | None
    #: The header's cells, moved right by `header_shift` so that each stands above its column.
    header: list[str]
    header_shift: int
    first_row: int
    #: The first column that is not blank.
    left: int
    #: The columns that `data.index` names.
    index: list[int] | None
    #: The columns that are no data, whatever they hold, and those that start with text.
    labels: frozenset[int]
    texts: frozenset[int]
    name_column: int | None
    #: The row below the header, if that holds units.
    units: Sequence[str] = ()

    def title(self, column: int) -> str:
        return name_in(cell_at(self.header, column))


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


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
    rows, hints = _head(sheet), sheet.request.hints
    if all(map(_lacks_numbers, rows)):
        raise sheet.request.error("it holds no numbers" if rows else "the table is empty")
    width = median_low(len(filled(cells)) for _, cells in rows[len(rows) // 2 :])
    start = 0 if sheet.has_header else _text_header(rows, width, sheet.delimiter is not None)
    if start is None:
        rows = rows[next((n for n, (_, cells) in enumerate(rows) if not _is_title(cells, width)), 0) :]
        start = 0 if len(rows) > 1 and (named or _is_numeric_header(sheet, rows)) else None
    header_row, header = (None, []) if start is None else rows[start]
    body = [row for row in (rows if start is None else rows[start + 1 :]) if not is_comment(row[1])]
    units: list[str] = []
    for _ in range(0 if sheet.has_header else _MOST_UNIT_ROWS):
        if len(body) > 1 and header and _is_units(body[0][1], body[1:]):
            units, body = units or body[0][1], body[1:]
    if not body:
        raise sheet.request.error("it holds no numbers below its header")
    shift = int(sheet.delimiter is not None and _lacks_corner(header, body))
    header = [""] * shift + header
    left = min(map(_indent, [cells for _, cells in body] + ([header] if header else [])))
    columns = range(max(extent(cells) for _, cells in body))
    texts = {column for column in columns if _holds_text(_column(body, column), column == left)}
    index = None if hints.index is None else [find_column(sheet, header, name, "data.index") for name in hints.index]
    labels = _label_columns(header, left, texts, named) if index is None else set(index)
    name_column = _name_column(header, body, left, labels | texts)
    units = [""] * (shift and len(units) < len(header)) + units
    return Layout(
        header_row, header, shift, body[0][0], left, index, frozenset(labels), frozenset(texts), name_column, units
    )


def find_column(sheet: Sheet, header: list[str], name: str, key: str) -> int:
    """By its title in any letter case, or by its number from 1."""
    titles, wanted = [name_in(cell) for cell in header], name_in(str(name))
    for spell in (str, str.casefold):
        if found := [column for column, title in enumerate(titles) if spell(title) == spell(wanted)]:
            if len(found) > 1:
                raise sheet.request.error(f"{key}: {len(found)} columns are named {name}. Give the number of one")
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= max(len(cells) for _, cells in _head(sheet)):
        return int(wanted) - 1
    choices = f"The columns are {listing(filter(None, titles))}" if header else "It has no header: count them from 1"
    raise sheet.request.error(f"{key}: there is no column {name}. {choices}")


def _lacks_numbers(row: Row) -> bool:
    return not any(map(is_number, set(row[1])))


def _indent(cells: list[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell.strip())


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


def _text_header(rows: list[Row], width: int, has_whole_rows: bool) -> int | None:
    """The row of mostly text with the most different names, above the first wide row of numbers."""
    later = rows[len(rows) // 2 :]
    usual_texts = median_low(sum(map(is_text, cells)) for _, cells in later)
    longest = max(len(cells) for _, cells in later)
    header, header_width = None, 0
    for position, (_, cells) in enumerate(rows):
        found = filled(cells)
        texts, numbers = sum(map(is_text, found[1:])), sum(map(is_number, found[1:]))
        is_record = header is not None and (numbers or any(map(is_stamp, found[:1]))) and len(found) >= width
        if texts > numbers and texts + 1 > usual_texts and not (is_record and len(found) <= header_width):
            if len(found) >= width - 1 and len(set(found)) > header_width:
                # A logger's first line may have more cells than its table has columns.
                is_overlong = has_whole_rows and extent(cells) > longest
                header, header_width = position, 1 if is_overlong else len(set(found))
        elif numbers and len(found) > width / 2 and not is_comment(cells):
            break
    return header


def _is_units(cells: list[str], below: list[Row]) -> bool:
    """A second header row, such as -, mg, mg: words, and no measurement, above the columns of numbers."""
    if set(filled(cells)) == {"-"}:
        return True
    if any(cell.strip() != "1" and is_number(cell) for cell in cells) or any(map(is_stamp, cells)):
        return False
    above = [cell for n, cell in enumerate(cells) if any(is_number(cell_at(row, n)) for _, row in below)]
    words = sum(is_text(cell) and not is_formatted_number(cell) for cell in above)
    return words > sum(map(is_number, above)) and (words > len(above) / 2 or not is_text(cells[0]))


def _is_title(cells: list[str], width: int) -> bool:
    found = filled(cells)
    narrow = len(found) == 1 or (len(found) <= width / 2 and sum(map(is_number, found)) < 2)
    return is_comment(cells) or (is_text(found[0]) and narrow and not any(map(is_gap, found)))


def _lacks_corner(header: list[str], body: list[Row]) -> bool:
    widest = max(extent(cells) for _, cells in body)
    return bool(header) and len(header) + 1 == len(body[0][1]) and extent(header) + 1 == widest


def _is_numeric_header(sheet: Sheet, rows: list[Row]) -> bool:
    """Whether a first row of numbers names the columns, as years, wavelengths or pandas' 0, 1, 2 do."""
    first, body, index = rows[0][1], rows[1:], sheet.request.hints.index
    left = min(_indent(cells) for _, cells in body)
    corner, names = cell_at(first, left).strip(), [cell.strip() for cell in first[left + 1 : extent(first)]]
    side = [cell_at(cells, left).strip() for _, cells in body]
    if is_text(corner) and (corner in (index or ()) or may_be_identifier(corner) or time_parts([corner])[0]):
        return corner not in side and (corner in (index or ()) or not _is_numbered_like(corner, side))
    names = list(dropwhile(is_text, names))
    years = [name for name in names if name.isdecimal() and 1800 <= int(name) <= 2100]
    is_scale = _counts(names) or (len(names) > 2 and years == names and _steps(names) is not None)
    if all(map(is_text, side)):
        is_above_stamps = all(map(is_stamp, side)) and not is_stamp(corner)
        is_even = len(names) > 4 and len(_steps(names) or ()) == 1
        return not corner or _lacks_corner(first, body) or is_above_stamps or is_scale or is_even
    if corner[:1].isalpha() and is_text(corner):
        return is_scale or _counts(names, least=2) or (len(names) > 4 and _steps(names) is not None)
    # Among whole numbers, 0, 1, 2 could as well be data.
    fractions = any(is_number(cell) and not cell.strip().lstrip("+-").isdecimal() for _, row in body for cell in row)
    if corner:
        return corner in ("0", "1") and _counts([corner, *names], least=2) and fractions
    if not (is_scale or _counts(names, least=2)) or index is not None:
        return bool(index)
    if _counts(side, least=2) and (fractions or names[0] == "0"):
        return True
    if fractions and names[0] == "0" and all(map(is_number, side)):
        return True
    raise sheet.request.error(
        f"row {rows[0][0] + 1} starts with an empty cell, and may be a header or data. "
        f"Set data.index=[{left + 1}] if it and column {left + 1} hold names, or data.index=[] if they hold data"
    )


def _is_numbered_like(name: str, others: list[str]) -> bool:
    """`time 1` above `time 2` is a row's name, not a title."""
    stem = name.rstrip("0123456789")
    return stem != name and any(other.startswith(stem) for other in others)


def _steps(cells: list[str]) -> set[float] | None:
    """The steps between numbers that only rise or only fall."""
    try:
        steps = {round(after - before, 9) for before, after in pairwise(float(c.replace(",", ".")) for c in cells)}
    except ValueError:
        return None
    return steps if all(step > 0 for step in steps) or all(step < 0 for step in steps) else None


def _counts(cells: list[str], least: int = 3) -> bool:
    return len(cells) >= least and all(cell.isdecimal() for cell in cells) and _steps(cells) == {1}


def _column(body: list[Row], column: int) -> list[str]:
    """Its cells, without gaps."""
    return [row[column] for _, row in body if column < len(row) and not is_gap(row[column])]


def _holds_text(cells: list[str], is_first: bool) -> bool:
    """12% and <0.1 are data in a form that must be reported, unless they stand where names do."""
    return sum(is_text(cell) and (is_first or not is_formatted_number(cell)) for cell in cells) > len(cells) / 2


def _label_columns(header: list[str], left: int, texts: set[int], named: bool) -> set[int]:
    """An untitled first column; and where rows must have names, the identifiers at the left, or else that column."""
    labels = {left} if header and not cell_at(header, left).strip() else set()
    if named:
        column = left
        while column in labels | texts or may_be_identifier(cell_at(header, column)):
            labels.add(column)
            column += 1
        if not any(may_be_identifier(cell_at(header, column)) for column in texts):
            labels.add(left)
    return labels


def _name_column(header: list[str], body: list[Row], left: int, columns: set[int]) -> int | None:
    if left not in columns:
        titled = [column for column in columns if may_be_identifier(cell_at(header, column))]
        return min(titled or columns, default=None)
    # R and pandas put their own row numbers in front of the real names.
    return left + (left + 1 in columns and _counts([cell_at(cells, left).strip() for _, cells in body], least=2))
