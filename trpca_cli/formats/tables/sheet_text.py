"""CSV, TSV and other delimited text. It is written back by patching its own lines."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from ftfy import guess_bytes

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.cells import is_number
from trpca_cli.formats.tables.sheet_model import Edit, Sheet
from trpca_cli.formats.tables.storage import TextFile

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
#: Rarest in ordinary text first, so that decimal commas never win over the true separator.
_DELIMITERS = "\t;|,"
#: The start of a cell that a spreadsheet would calculate, unlike "-", "+/-" or "-80 C".
_FORMULA = re.compile(r"\s*(=.|[+\-@].*\w.*[(|!+*^&=])", re.DOTALL)
_QUOTED = r'"(?:[^"]|"")*"'


class TextSheet(Sheet):
    delimiter: str

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.file = TextFile(request)
        text, self.encoding = guess_bytes(self.file.read())
        self.signature = "\ufeff" * text.startswith("\ufeff")
        # One block of bytes takes less memory than its lines, which would stay for the whole run.
        self._content = text.removeprefix(self.signature).encode("utf-8", "surrogatepass")
        self.held_bytes = len(self._content)
        hint = _EXCEL_HINT.fullmatch(next(self._lines(), ""))
        self.has_hint = bool(hint)
        self.delimiter = hint[1] if hint else self._find_delimiter()

    def _lines(self) -> Iterator[str]:
        """With their own line ends."""
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8", "surrogatepass", newline="")

    def _records(self, delimiter: str) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, and the number of lines up to its end."""
        lines: Iterable[str] = islice(self._lines(), self.has_hint, None)
        if delimiter == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        if self.has_hint:
            yield [], 1
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            yield cells, self.has_hint + reader.line_num

    def _find_delimiter(self) -> str:
        """The one that sets numbers free, and cuts the most rows alike. csv.Sniffer fails on title rows."""
        agreement, digits = {}, {}
        for delimiter in _DELIMITERS + " ":
            try:
                rows = list(islice((row for row, _ in self._records(delimiter) if row and row[0][:1] != "#"), 100))
            except csv.Error:
                # Under the wrong delimiter, a long line is one cell past the reader's limit.
                rows = []
            rows_cut = [row for row in rows if len(row) > 1]
            agreement[delimiter] = max(Counter(map(len, rows_cut)).values(), default=0) / max(1, len(rows))
            digits[delimiter] = sum(len(cell) for row in rows_cut for cell in row[:200] if is_number(cell))
        likely = [d for d in _DELIMITERS if agreement[d] > 0.25]
        most = max((digits[d] for d in likely), default=0)
        # Spaces also part the words of names, so they count only where nothing else finds a number.
        if not likely or (not most and digits[" "] and agreement[" "] > max(map(agreement.__getitem__, likely))):
            return " "
        return max((d for d in likely if digits[d] >= most / 2), key=agreement.__getitem__)

    def rows(self) -> Iterator[list[str]]:
        return (cells for cells, _ in self._records(self.delimiter))

    @cached_property
    def _first_formula(self) -> str | None:
        return next((cells[column] for cells in self.rows() for column in _formulas(cells)), None)

    def losses(self, is_cropped: bool) -> list[str]:
        formula = self._first_formula
        change = "gets an apostrophe in the restored table, so that no spreadsheet runs it as a formula"
        return [] if formula is None else [f"Text such as {formula[:40]!r} {change}."]

    def save(self, edit: Edit, target: Path) -> None:
        self.file.write(codecs.iterencode(self._edited(edit), self.encoding), target)

    def _edited(self, edit: Edit) -> Iterator[str]:
        yield self.signature
        lines, start = self._lines(), 0
        for number, (cells, end) in enumerate(self._records(self.delimiter)):
            record, start = "".join(islice(lines, end - start)), end
            if number not in edit.dropped_rows:
                yield self._patched(record, number, cells, edit)

    def _patched(self, record: str, number: int, cells: list[str], edit: Edit) -> str:
        numbers, formulas = edit.numbers(number), _formulas(cells)
        # Titles and notes belong to no column, but units and totals do.
        below_header = edit.header_row is not None and number >= edit.header_row and any(cells[1:])
        dropped = edit.dropped_columns if number in edit.data_rows or below_header else ()
        if not (numbers or formulas or dropped):
            return record
        fields, end = self._fields(record)
        for column in formulas:
            fields[column][1] = re.sub(r'^(\s*"?)', r"\1'", fields[column][1])
        for column, text in numbers.items():
            fields += [[self.delimiter, ""] for _ in range(column + 1 - len(fields))]
            fields[column][1] = self._in_place_of(fields[column][1], text.replace(".", edit.decimal_mark))
        first = edit.header_shift if number == edit.header_row else 0
        kept = [field for column, field in enumerate(fields, first) if column not in dropped]
        return fields[0][0] + "".join([part for field in kept for part in field][1:]) + end

    def _fields(self, record: str) -> tuple[list[list[str]], str]:
        """Each cell as it is spelled, after the separator before it; and what ends the line."""
        body = record.rstrip() if self.delimiter == " " else record.rstrip("\r\n")
        if self.delimiter == " ":
            found = re.findall(rf"(^\s*|[ \t]+)((?:{_QUOTED})?[^ \t]*)", body)
        else:
            mark = re.escape(self.delimiter)
            found = re.findall(rf"({mark})((?: *{_QUOTED})?[^{mark}]*)", self.delimiter + body)
            found[0] = ("", found[0][1])
        return [list(field) for field in found], record[len(body) :]

    def _in_place_of(self, old: str, new: str) -> str:
        if old.strip().startswith('"') or self.delimiter in new:
            new = f'"{new}"'
        return old.replace(old.strip(), new, 1) if old.strip() else old + new


def _formulas(cells: list[str]) -> list[int]:
    if not re.search(r"[=(|!+*^&]", "".join(cells)):
        return []
    return [column for column, cell in enumerate(cells) if _FORMULA.match(cell[:200]) and not is_number(cell)]
