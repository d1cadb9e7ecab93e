"""A Parquet file through Arrow. It is written back with its own schema, metadata and compression."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.sheet_model import Edit, Sheet
from trpca_cli.formats.tables.storage import require_memory

#: Memory for each cell: as Arrow holds it, as text, and as a number.
_CELL_COST = 140
#: What Arrow's reader, writer and pool of memory take for any file.
_ARROW_BYTES = 40_000_000
_CELLS_AT_ONCE = 100_000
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
    if not pa.types.is_dictionary(column.type):
        return new.cast(column.type)
    # The categories keep their order, used or not, and new ones come last.
    categories = compute.unique(pa.concat_arrays([*(chunk.dictionary for chunk in column.chunks), new.drop_null()]))
    codes = compute.index_in(new, categories).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)


def _starts_of_periods(column: Any, kind: str) -> list[str]:
    """pandas stores a period as its number."""
    numbers = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in column.chunks], pa.int64())
    periods = pd.PeriodIndex.from_ordinals(numbers.fill_null(pd.NaT.value).to_numpy(), freq=kind[len("period[") : -1])
    return periods.start_time.astype(str).fillna("").tolist()


def _with_rows(table: Any, kept: np.ndarray) -> Any:
    """pandas stores a RangeIndex in the metadata alone."""
    about, table = table.schema.pandas_metadata, table.take(kept)
    for index in (about or {}).get("index_columns", []):
        if isinstance(index, dict) and len(np.unique(np.diff(kept))) == 1:
            labels = range(index["start"], index["stop"], index["step"])[kept[0] : kept[-1] + 1 : kept[1] - kept[0]]
            index.update(start=labels.start, stop=labels.stop, step=labels.step)
            table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(about)})
    return table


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
        pandas = self.table.schema.pandas_metadata or {}
        index = pandas.get("index_columns", [])
        kinds = {column.get("field_name"): column.get("numpy_type") or "" for column in pandas.get("columns", [])}
        self.label_columns = range(sum(name in index for name in names))
        #: The file's number for each of the sheet's columns.
        self.order = sorted(range(len(names)), key=lambda number: names[number] not in index)
        self._header = ["" if names[n].startswith("__index_level_") else names[n] for n in self.order]
        spelled = (
            _starts_of_periods(self.table.column(n), kind)
            if (kind := kinds.get(names[n], "")).startswith("period[")
            else _spelled(self.table.column(n))
            for n in self.order
        )
        # As Python's strings, the cells would take several times as much.
        self._columns = [pa.array(cells, pa.large_string()) for cells in spelled]
        self.held_bytes = _ARROW_BYTES + 2 * self.table.nbytes + sum(column.nbytes for column in self._columns)

    def rows(self) -> Iterator[list[str]]:
        yield self._header
        step = 1 + _CELLS_AT_ONCE // (len(self._columns) or 1)
        for start in range(0, len(self.table), step):
            yield from map(list, zip(*(column.slice(start, step).to_pylist() for column in self._columns), strict=True))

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
            table = _with_rows(table, np.setdiff1d(np.arange(1, len(table) + 1), list(edit.dropped_rows)) - 1)
        dropped = {self.order[column] for column in edit.dropped_columns}
        with target.open("wb") as file:
            parquet.write_table(table.select(sorted(set(self.order) - dropped)), file, **self.options)
