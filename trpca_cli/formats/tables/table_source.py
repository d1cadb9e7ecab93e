"""Tables in CSV, TSV, xlsx and Parquet files, wide or long, as arrays."""

from collections.abc import Mapping
from copy import copy
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Region, region_shape, whole
from trpca_cli.formats.source import Source
from trpca_cli.formats.tables.arrangement import arrange
from trpca_cli.formats.tables.layout import cell_at
from trpca_cli.formats.tables.storage import TEXT_EXTENSIONS
from trpca_cli.formats.tables.table import Table
from trpca_cli.roles import Roles

#: The labels of a row, in all their forms. Measured on CSV files of one to 150 columns.
_BYTES_PER_ROW = 400


class TableSource(Source):
    """No header states a table's shape, so opening reads it, once its size is known to fit in memory."""

    kind = "table"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.table = Table(request)
        self.arrangement = arrange(self.table)
        self.shape = tuple(len(axis.order) for axis in self.arrangement.axes)
        self.values, self.dtype = self.table.values, self.table.values.dtype
        self.notes = self.arrangement.notes
        count = np.count_nonzero(self.table.censored[:, np.setdiff1d(self.arrangement.columns, -1)])
        self.has_domain = bool(count)
        if count:
            self.notes.append(f"Cells that state a limit, as <0.3 does: {count:,}. They stay, and are not in the fit.")

    @property
    def roles(self) -> Roles:
        return tuple(axis.role for axis in self.arrangement.axes)

    @property
    def dims(self) -> tuple[str, ...]:
        names = [axis.name for axis in self.arrangement.axes]
        return tuple(f"{name} {n + 1}" if name in names[:n] else name for n, name in enumerate(names))

    @property
    def coords(self) -> Mapping[str, Any]:
        return {dim: axis.labels for dim, axis in zip(self.dims, self.arrangement.axes, strict=True) if axis.labels}

    @property
    def positions(self) -> Mapping[str, np.ndarray]:
        pairs = zip(self.dims, self.arrangement.axes, strict=True)
        return {dim: axis.positions for dim, axis in pairs if axis.positions is not None}

    @property
    def meaning(self) -> Meaning:
        layout, columns = self.table.layout, [self.table.columns[n] for n in self.arrangement.columns]
        units = [cell_at(layout.units, column) for column in columns]
        titles = {axis.name: axis.title for axis in self.arrangement.axes if axis.title != axis.name}
        if len(columns) == 1:
            return Meaning(layout.title(columns[0]), units[0], label_names=titles)
        return Meaning(label_names=titles, value_units={self.dims[-1]: units})

    def target_name(self) -> str:
        inner, outer = Path(self.path.stem).suffix.lower(), self.path.suffix.lower()
        return f"restored{inner}.zip" if outer == ".zip" and inner in TEXT_EXTENSIONS else super().target_name()

    def _places(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `table.values` of a region's rows and columns, or -1."""
        rows, columns = self.arrangement.rows, self.arrangement.columns
        return rows[region[: rows.ndim]].ravel(), columns[region[rows.ndim :]]

    @property
    def entry_bytes(self) -> int:
        """The file's text and the labels of the rows stay in memory too, and so does the table beside its array."""
        copies = 0 if self._is_as_filed(*self._places(whole(self.shape))) else 1
        held = self.table.sheet.held_bytes + copies * self.values.nbytes
        return self.values.itemsize + -(-(held + _BYTES_PER_ROW * len(self.values)) // prod(self.shape))

    def gaps_by_row(self) -> np.ndarray:
        values = self.view(()).reshape(self.shape[0], -1)
        return np.mean(np.isnan(values) | (values == (np.nan if self.fill is None else self.fill)), axis=1)

    def _is_as_filed(self, rows: np.ndarray, columns: np.ndarray) -> bool:
        return all(map(np.array_equal, (rows, columns), map(np.arange, self.values.shape)))

    def view(self, region: Region) -> np.ndarray:
        if not self._is_as_filed(*self._places(region := self._bounded(region))):
            return self.read(region)
        view = self.values.reshape(region_shape(region))
        view.flags.writeable = False
        return view

    def load(self, region: Region) -> np.ndarray:
        rows, columns = self._places(region)
        values = self.values[np.ix_(rows, columns)]
        values[rows < 0] = values[:, columns < 0] = np.nan
        return values.reshape(region_shape(region))

    def domain(self, region: Region) -> np.ndarray:
        rows, columns = self._places(region)
        censored = self.table.censored[np.ix_(rows, columns)] & np.logical_and.outer(rows >= 0, columns >= 0)
        return ~censored.reshape(region_shape(region))

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        rows, columns = self._places(region)
        held = values.reshape(len(rows), len(columns)).copy()
        for place in np.flatnonzero(columns >= 0):
            if encoding := self.table.sheet.encoding_of(self.table.columns[columns[place]]):
                held[:, place] = encoding.clip(held[:, place], self.fill)
        return held.reshape(values.shape)

    def aligned(self, companion: Source) -> Source:
        table, count = self.table, len(self.table.rows)
        used = np.setdiff1d(self.arrangement.columns, -1)
        titles: list[str] = []
        if isinstance(companion, TableSource):
            filed, titles = companion.values, companion.table.column_names
            if len(filed) != count or not self._has_same_rows(companion):
                return companion
        elif companion.shape[:1] == (count,) and prod(companion.shape[2:]) == 1:
            filed = companion.read().reshape(count, -1)
        else:
            return companion
        values, wanted = np.full(table.values.shape, np.nan), [table.column_names[column] for column in used]
        if all(title and titles.count(title) == 1 for title in wanted):
            values[:, used] = filed[:, [titles.index(title) for title in wanted]]
        elif (width := len(filed.T)) in (len(used), len(table.columns)):
            values[:, used] = filed if width == len(used) else filed[:, used]
        else:
            return companion
        view = copy(self)
        view.request, view.path, view.values = companion.request, companion.path, values
        return view

    def _has_same_rows(self, other: "TableSource") -> bool:
        """False if its own labels put its rows in another order."""
        mine, theirs = self.arrangement.rows, other.arrangement.rows
        return other.dims[0] not in other.coords or np.array_equal(mine, theirs)

    def unwritten(self, region: Region) -> np.ndarray:
        rows, columns = self._places(region)
        return np.logical_or.outer(rows < 0, columns < 0).reshape(region_shape(region))

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        rows, columns = self._places(region)
        notes = self.table.sheet.losses(region_shape(region) != self.shape)
        if absent := int((rows < 0).sum()):
            what = "combinations of its labels" if self.arrangement.rows.ndim > 1 else "time steps"
            notes.append(
                f"The table has no row for some {what} ({absent:,}). None is added; their fills are only in the arrays."
            )
        if absent := int((columns < 0).sum()):
            notes.append(
                f"The table has no values for some time steps ({absent:,}). Their fills are only in the arrays."
            )
        return notes

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        rows, columns = self._places(region)
        values = stored.reshape(len(rows), len(columns))
        if min(rows.min(), columns.min()) < 0:
            values = values[np.ix_(rows >= 0, columns >= 0)]
        dropped_rows = np.setdiff1d(self.arrangement.rows, np.r_[rows, -1]).tolist()
        dropped_columns = np.setdiff1d(self.arrangement.columns, np.r_[columns, -1]).tolist()
        self.table.save(values, rows[rows >= 0], columns[columns >= 0].tolist(), target, dropped_rows, dropped_columns)
