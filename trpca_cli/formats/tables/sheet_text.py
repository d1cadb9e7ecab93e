"""CSV, TSV and other delimited text, streamed a row at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from charset_normalizer import from_path

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.sheet_model import Edit, Sheet
from trpca_cli.spreadsheet import plain_text, spreadsheet_text

#: Tables have too few words to tell other legacy code pages apart.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
#: Rarest in ordinary text first, so that decimal commas never win over the true separator.
_DELIMITERS = "\t;|,"


class TextSheet(Sheet):
    delimiter: str

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # Columns of digits score as noise, hence the threshold.
        match = from_path(request.path, cp_isolation=_ENCODINGS, threshold=1).best()
        if match is None:
            raise request.error("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8")
        self.encoding = "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding
        first = next(self._lines(), "")
        self.line_end = first[len(first.rstrip("\r\n")) :] or "\n"
        hint = _EXCEL_HINT.fullmatch(first)
        self.hint = first if hint else ""
        self.delimiter = hint[1] if hint else self._find_delimiter()

    def _lines(self) -> Iterator[str]:
        with self.request.path.open(encoding=self.encoding, newline="") as file:
            yield from file

    def _split(self, delimiter: str) -> Iterator[list[str]]:
        lines: Iterator[str] = islice(self._lines(), bool(self.hint), None)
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
                data = edit.data_columns if number in edit.data_rows else slice(0, 0)
                for texts in (slice(data.start), slice(data.stop, None)):
                    cells[texts] = [spreadsheet_text(plain_text(cell)) for cell in cells[texts]]
                for column, value in edit.numbers(number).items():
                    cells[column] = "NaN" if value != value else str(value).replace(".", edit.decimal_mark)
                # Titles and notes belong to no column, but units and totals do.
                below_header = edit.header_row is not None and number >= edit.header_row and any(cells[1:])
                if edit.dropped_columns and (number in edit.data_rows or below_header):
                    start = edit.header_shift if number == edit.header_row else 0
                    cells = [cell for column, cell in enumerate(cells, start) if column not in edit.dropped_columns]
                writer.writerow(cells)
