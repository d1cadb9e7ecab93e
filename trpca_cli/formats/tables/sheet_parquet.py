"""A Parquet file through Arrow. It is written back with its own schema, metadata and compression."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.sheet_model import Edit, Sheet
from trpca_cli.formats.tables.storage import require_memory

#: Memory for each cell: as Arrow holds it, as text, and as a number.
_CELL_COST = 140
#: The file's names for codecs that the writer spells differently.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


def _value_type(column: Any) -> Any:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def _encoding_of(kind: Any) -> Encoding | None:
    if pa.types.is_decimal(kind):
        largest = 10.0 ** (kind.precision - kind.scale) * (1 - max(10.0**-kind.precision, 1e-15))
        return Encoding(np.dtype(float), storable=(-largest, largest))
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return Encoding(np.dtype(kind.to_pandas_dtype())) if is_number else None


def _spelled(column: Any) -> list[str]:
    if pa.types.is_floating(column.type):
        return column.to_numpy().astype(str).tolist()  # With the digits of its own precision.
    # A row of empty cells at the table's edge would be taken for a margin.
    gap = "NA" if _encoding_of(_value_type(column)) else ""
    return [gap if value is None else str(value) for value in column.to_pylist()]


def _stored(text: str, kind: Any) -> object:
    """A new cell, as its column holds it."""
    if text == "NaN":
        return None
    if (encoding := _encoding_of(kind)) is None:
        return text
    number = encoding.encode(np.array([float(text)]), np.zeros(1, encoding.stored))[0]
    return Decimal(f"{number:.{max(0, kind.scale)}f}") if pa.types.is_decimal(kind) else number.item()


def _with_cells(column: Any, cells: Mapping[int, str]) -> Any:
    values, kind = column.to_pylist(), _value_type(column)
    for row, text in cells.items():
        values[row] = _stored(text, kind)
    new = pa.array(values, pa.float32() if pa.types.is_float16(kind) else kind)  # Halves come only by a cast.
    return (new.dictionary_encode() if pa.types.is_dictionary(column.type) else new).cast(column.type)


class ParquetSheet(Sheet):
    has_header = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with request.path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            about = file.metadata
            require_memory(request, _CELL_COST * about.num_rows * about.num_columns)
            self.table = file.read(use_threads=False)
        codec = about.row_group(0).column(0).compression if about.num_row_groups and about.num_columns else "NONE"
        self.options = {"compression": _CODECS.get(codec, codec)}
        names = self.table.column_names
        # pandas stores the index last, but it labels the rows, as a first column does.
        index = (self.table.schema.pandas_metadata or {}).get("index_columns", [])
        #: The file's number for each of the sheet's columns.
        self.order = sorted(range(len(names)), key=lambda number: names[number] not in index)
        self._header = ["" if names[n].startswith("__index_level_") else names[n] for n in self.order]
        self._columns = [_spelled(self.table.column(number)) for number in self.order]

    def rows(self) -> Iterator[list[str]]:
        yield self._header
        yield from map(list, zip(*self._columns, strict=True))

    def encoding_of(self, column: int) -> Encoding | None:
        return _encoding_of(_value_type(self.table.column(self.order[column])))

    def losses(self, is_cropped: bool) -> list[str]:
        return []

    def save(self, edit: Edit, target: Path) -> None:
        changes: dict[int, dict[int, str]] = {}
        for row in edit.data_rows:
            for column, text in edit.numbers(row).items():
                changes.setdefault(self.order[column], {})[row - 1] = text
        table = self.table
        for number, cells in changes.items():
            new, field = _with_cells(table.column(number), cells), table.field(number)
            table = table.set_column(number, field.with_nullable(field.nullable or bool(new.null_count)), new)
        if edit.dropped_rows:
            table = table.filter(~np.isin(np.arange(1, len(table) + 1), list(edit.dropped_rows)))
        dropped = {self.order[column] for column in edit.dropped_columns}
        with target.open("wb") as file:
            parquet.write_table(table.select(sorted(set(self.order) - dropped)), file, **self.options)
