"""What the text of a cell means: a gap, a number in either decimal convention, or a name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from trpca_cli.formats.tables.sheet_model import Sheet
from trpca_cli.spreadsheet import plain_text

#: As R, pandas, MATLAB, SAS, databases and Excel in several languages mark a missing value.
_GAPS = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "#n/a", "#nv", "#n/d", "#n/b", "-", "–", "—", ".", "?"}

#: The usual spellings, so that a row with gaps is still parsed in one call.
_COMMON_GAPS = {spelling: "nan" for gap in _GAPS for spelling in (gap, gap.upper())}


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}'’ \u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[+\-−]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+\-−]?\d+)?|inf(inity)?)", re.I | re.A)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{grouping}'’ \u00a0\u202f"))
    for mark, grouping in (".,", ",.")
}
#: A measurement in a form that cannot be used, such as 12%, $5 or <0.1.
_FORMATTED_NUMBER = re.compile(r"[-+<>≤≥~=$€£¥( ]*\d[\d.,' ]*(e[+-]?\d+)?[-%‰°$€£)* \u00a0]*", re.IGNORECASE)
#: R and Excel save logical matrices, such as masks, in words.
LOGICAL = {"true": 1.0, "false": 0.0}


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS


def is_number(cell: str) -> bool:
    return cell.strip().lower() in LOGICAL or any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def is_text(cell: str) -> bool:
    return not (is_gap(cell) or is_number(cell))


def is_formatted_number(cell: str) -> bool:
    """Dates such as 1.2.2024 are not."""
    text = cell.strip()
    return bool(_FORMATTED_NUMBER.fullmatch(text)) and not (text[0].isdigit() and text[-1].isdigit())


def is_censored(cell: str) -> bool:
    """A value that is known only to lie beyond a limit, as <0.3 below a limit of detection."""
    found = re.fullmatch(r"(?:[<>]=?|[≤≥])(.+)", cell.strip())
    return bool(found and is_number(found[1]))


def name_in(cell: str) -> str:
    """Without differences that nobody can see: padding, kinds of space, and how accents are composed."""
    return unicodedata.normalize("NFC", " ".join(plain_text(cell.strip()).replace("\0", "").split()))


def place(row: int, column: int) -> str:
    return f"row {row + 1}, column {column + 1}"


def find_decimal_mark(sheet: Sheet, rows: Iterable[tuple[int, Sequence[str]]]) -> str:
    """The mark of the first cell that can be read in only one way. `1,234` and `1.234` can be read in two."""
    doubtful = None
    for row, cells in rows:
        joined = "".join(cells)
        for cell in cells if "." in joined or "," in joined else ():
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell.strip())]
            if len(marks) == 1:
                return marks[0]
            if marks and ("." in cell or "," in cell):
                doubtful = doubtful or (row, cell.strip())
    usual = "," if sheet.delimiter == ";" else "."
    if doubtful and usual not in doubtful[1]:
        raise sheet.request.error(
            f"{doubtful[1]!r} in row {doubtful[0] + 1} may have a decimal mark or a thousands separator. "
            "Save the table with commas between cells, decimal points and no thousands separators"
        )
    return usual


def numbers_in(cells: Sequence[str], mark: str) -> tuple[np.ndarray, list[int]]:
    """NaN for gaps, and for the other cells that are no numbers with this decimal mark, which are also listed."""
    joined = "".join(cells)
    # Python reads 1_000 as a number, but in a table that is a name.
    if "_" not in joined and (mark == "." or "." not in joined):
        plain = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            return np.fromiter(map(float, map(_COMMON_GAPS.get, plain, plain)), np.float64, len(plain)), []
    numbers, unread = np.full(len(cells), np.nan), []
    for position, cell in enumerate(cells):
        text = cell.strip().lower()
        if _NUMBER[mark].fullmatch(text):
            numbers[position] = float(text.translate(_TO_PYTHON[mark]))
        elif text in LOGICAL:
            numbers[position] = LOGICAL[text]
        elif text not in _GAPS:
            unread.append(position)
    return numbers, unread


def why_unread(cell: str, row: int, column: int, mark: str) -> str:
    cause = f"does not use the decimal mark {mark!r} of other cells" if is_number(cell) else "is not a number"
    return f"{cell[:40]!r} in {place(row, column)} {cause}"


def parse_numbers(sheet: Sheet, row: int, first_column: int, cells: Sequence[str], mark: str) -> np.ndarray:
    numbers, unread = numbers_in(cells, mark)
    if unread:
        raise sheet.request.error(why_unread(cells[unread[0]], row, first_column + unread[0], mark))
    return numbers
