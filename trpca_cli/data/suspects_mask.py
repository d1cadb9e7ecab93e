"""A `suspects.csv` as a mask: each row that is left in it names a gap."""

from pathlib import Path

import numpy as np
import pandas as pd

from trpca_cli.formats import Region, Source
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.regions import region_shape
from trpca_cli.formats.tables.sheets import open_sheet
from trpca_cli.restoration.suspects import COLUMNS, column_for, told_apart
from trpca_cli.spreadsheet import plain_text

#: The rows in which the header is sought, since a title may stand above it.
_TOP = 10


def suspects_mask(path: Path, data: Source) -> Source | None:
    """None if the file is no list of suspects."""
    request = Request(path, key="data.mask")
    if not path.is_file():
        return None
    with request.reading():
        rows = open_sheet(request).filled_rows()
        for _, (_, cells) in zip(range(_TOP), rows, strict=False):
            header = [plain_text(cell.strip()).casefold() for cell in cells]
            if set(COLUMNS[:2]) <= set(header):
                return _SuspectsMask(request, data, header, list(rows))
    return None


class _SuspectsMask(Source):
    """True where an entry is observed."""

    kind = "array"

    def __init__(self, request: Request, data: Source, header: list[str], rows: list[tuple[int, list[str]]]) -> None:
        super().__init__(request)
        self.shape, self.dtype = data.shape, np.dtype(bool)
        self._places = np.zeros((len(data.shape), len(rows)), int)
        for places, dim, length in zip(self._places, data.dims, data.shape, strict=True):
            title = column_for(dim).strip().casefold()
            if title in header:
                column = header.index(title)
                cells = [plain_text(cells[column].strip()) if column < len(cells) else "" for _, cells in rows]
                places[:] = _indices(cells, told_apart(np.asarray(data.coords.get(dim, range(length)))))
            elif length > 1:
                raise request.error(f"it has no column {column_for(dim)}, so it does not list entries of these data")
            if (places < 0).any():
                row = int(np.argmax(places < 0))
                raise request.error(f"row {rows[row][0] + 1}: the {dim} {cells[row]!r} is not in the data")

    def load(self, region: Region) -> np.ndarray:
        starts, steps = (np.array([[getattr(part, name) or 0] for part in region]) for name in ("start", "step"))
        at, off_grid = np.divmod(self._places - starts, np.maximum(steps, 1))
        observed = np.ones(region_shape(region), bool)
        is_inside = ((at >= 0) & (at < np.array(observed.shape)[:, None]) & (off_grid == 0)).all(axis=0)
        observed[tuple(at[:, is_inside])] = False
        return observed

    def save(self, stored: object, region: Region, target: Path) -> None:
        raise NotImplementedError("a mask is never written")


def _indices(cells: list[str], labels: np.ndarray) -> np.ndarray:
    """-1 for a cell that is no label.

    A spreadsheet spells numbers and dates anew, so a cell that is no label as text is compared by its value.
    """
    texts = [str(label).strip() for label in labels]
    places = {text: place for place, text in enumerate(texts)}
    found = np.array([places.get(cell, -1) for cell in cells], int)
    for read in (_numbers, _times):
        if (lost := np.flatnonzero(found == -1)).size:
            known = read(pd.Series(texts)).dropna().drop_duplicates(keep=False).sort_values()
            if len(known):
                tolerance = known.diff().min() / 100 if len(known) > 1 else known.iloc[0] - known.iloc[0]
                at = pd.Index(known).get_indexer(read(pd.Series(cells).iloc[lost]), "nearest", tolerance=tolerance)
                found[lost] = np.where(at < 0, -1, known.index[at])
    return found


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)


def _times(texts: pd.Series) -> pd.Series:
    """Only with the year first, since 1/2/2020 may be either of two days."""
    return pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True).dt.as_unit("ns")
