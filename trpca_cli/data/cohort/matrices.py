"""One file's numbers with their names, and which way round they lie."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from trpca_cli.data.cohort.annotated import ANNOTATED_EXTENSIONS, read_group, view_groups
from trpca_cli.data.cohort.barcodes import BARCODE, patient_key
from trpca_cli.data.cohort.model import Origin, View
from trpca_cli.data.cohort.names import check_dates
from trpca_cli.data.cohort.scaling import MOST_CALLS
from trpca_cli.data.cohort.selection import with_features
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.table import Table
from trpca_cli.notes import counted

_SAMPLE = re.compile(rf"{BARCODE.pattern}|(sample|patient|subject|donor|gsm|srr|gtex)[-._ ]?\d.*", re.IGNORECASE)
_FEATURE = re.compile(r"(gene|feature|probe|ens[a-z]*[gtp]|cg|ilmn)[-._ ]?\d.*|hsa-.*|.*_at", re.IGNORECASE)
_SAMPLE_TITLE = re.compile(r"(sample|patient|subject|barcode|cell.?line)s?.?(id|name|barcode)?", re.IGNORECASE)
#: The largest count is over this many times the median: a long upper tail, which percentages and scores lack.
_COUNT_TAIL = 4


@dataclass(frozen=True, eq=False)
class Matrix:
    request: Request
    name: str
    values: np.ndarray
    rows: list[str]
    columns: list[str]
    group: str | None = None
    #: The title above the rows' names, and those of the other columns of text.
    corner: str = ""
    annotations: list[str] = field(default_factory=list)
    is_transposed: bool = False

    def transposed(self) -> Self:
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows, is_transposed=True)


def view_name(path: Path) -> str:
    return path.name.removesuffix(Request(path).extension)


def read_matrices(path: Path) -> list[Matrix]:
    """An annotated file states where its samples are, so it is turned at once."""
    request = Request(path, can_pick=False)
    if path.suffix.lower() in ANNOTATED_EXTENSIONS:
        groups = {group.rpartition("/")[2] or view_name(path): group for group in view_groups(request)}
        return [
            Matrix(request, name, *read_group(request, group), group).transposed() for name, group in groups.items()
        ]
    table = Table(request, named=True)
    with np.errstate(over="ignore"):
        values = table.values.astype(np.float32)
    corner = table.layout.title(table.layout.left)
    return [
        Matrix(request, view_name(path), values, table.row_names, table.column_names, None, corner, table.annotations())
    ]


def _known_among(names: list[str], known: list[str]) -> int:
    return len(set(map(patient_key, names)).intersection(map(patient_key, known)))


def evident_axis(matrix: Matrix, samples: list[str]) -> Literal["rows", "columns"] | None:
    """Where the samples are: by names that are known to be samples, or else by the look of the names."""
    if matrix.is_transposed:
        return "columns"
    in_rows, in_columns = (_known_among(names, samples) for names in (matrix.rows, matrix.columns))
    # Numbers that name samples may name genes too.
    if in_columns >= 2 or in_rows >= 2:
        return "columns" if in_columns >= in_rows / 2 else "rows"
    rows, columns = (
        np.mean([bool(_SAMPLE.fullmatch(name)) - bool(_FEATURE.fullmatch(name)) for name in names[:200]])
        for names in (matrix.rows, matrix.columns)
    )
    return None if abs(rows - columns) < 0.5 else "rows" if rows > columns else "columns"


def oriented(matrices: list[Matrix], samples: list[str], samples_in: str, notes: list[str]) -> list[Matrix]:
    """As features × samples. `samples` are the names in the labels table."""
    axes = [
        evident_axis(matrix, samples) if samples_in == "auto" or matrix.is_transposed else samples_in
        for matrix in matrices
    ]
    known = [
        name
        for matrix, axis in zip(matrices, axes, strict=True)
        if axis
        for name in (matrix.rows if axis == "rows" else matrix.columns)
    ]
    turned = []
    for matrix, axis in zip(matrices, axes, strict=True):
        axis = axis or evident_axis(matrix, known) or _axis_across(matrix, matrices)
        if axis is None and _SAMPLE_TITLE.fullmatch(matrix.corner):
            raise matrix.request.error(
                f"its first column is titled {matrix.corner}, so its rows may be samples, such as {matrix.rows[0]}. "
                "Set data.samples_in=rows or data.samples_in=columns"
            )
        if axis == "rows":
            notes.append(f"{matrix.request.path.name} has its samples in rows, and was turned.")
        turned.append(matrix.transposed() if axis == "rows" else matrix)
    return turned


def _axis_across(matrix: Matrix, matrices: list[Matrix]) -> Literal["rows"] | None:
    """Where its rows are another view's columns and nothing else is shared, those can only be the samples."""
    for other in matrices:
        if other is not matrix and _known_among(matrix.rows, other.columns) > len(matrix.rows) / 2:
            return None if _known_among(matrix.columns, other.rows + other.columns) else "rows"
    return None


def view_of(matrix: Matrix, counts: list[str] | None, merges: bool, notes: list[str]) -> View:
    """Of the matrix's own samples. `counts` names the views of raw counts, if the user did."""
    request = matrix.request
    check_dates(request, matrix.rows)
    with np.errstate(over="ignore"):
        values = matrix.values.astype(np.float32, copy=False)
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        cell = f"gene {matrix.rows[row]} in sample {matrix.columns[column]}"
        raise request.error(f"{cell} is infinite, or too large for single precision. Empty such cells to mark gaps")
    origin = Origin(request.path, matrix.group, matrix.is_transposed, *map(np.arange, values.shape))
    view = View(matrix.name, matrix.rows, values, origin)
    # HTSeq ends its counts with tallies such as __no_feature.
    is_named = np.array([bool(name) and not name.startswith("__") for name in view.features])
    if not is_named.all():
        notes.append(f"Left out {counted(int(np.sum(~is_named)), 'row')} of {view.name} without a feature's name.")
        view = with_features(view, np.flatnonzero(is_named))
    if np.isnan(view.values).all():
        raise request.error("all its cells are missing")
    is_counts = _holds_counts(view.values) if counts is None else view.name in counts
    if is_counts and np.nanmin(view.values) < 0:
        raise request.error("data.counts names it, but it has negative values")
    if is_counts:
        notes.append(
            f"{view.name} holds raw counts, which are divided by each sample's depth and logged (data.counts)."
        )
    is_binary = bool((np.isin(view.values, (0, 1)) | np.isnan(view.values)).all())
    if is_binary:
        notes.append(f"{view.name} is binary: it is not logged, and its markers get an exact test.")
    view = replace(view, is_counts=is_counts)
    if len(set(view.features)) == len(view.features):
        return view
    return _merged(view, is_binary, notes) if merges else _numbered(view)


def _holds_counts(values: np.ndarray) -> bool:
    """Estimated counts, as RSEM gives them, are whole for most genes."""
    positive = values[values > 0]
    if not positive.size or np.nanmin(values) < 0 or np.mean(positive == np.round(positive)) < 0.5:
        return False
    return len(np.unique(positive)) > MOST_CALLS and positive.max() > _COUNT_TAIL * np.median(positive)


def _merged(view: View, is_binary: bool, notes: list[str]) -> View:
    places: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(view.features):
        places[name].append(position)
    how, merge = ("sum", np.sum) if view.is_counts else ("maximum", np.nanmax) if is_binary else ("mean", np.nanmean)
    merged = with_features(view, np.array([rows[0] for rows in places.values()]))
    for row, rows in zip(merged.values, places.values(), strict=True):
        if len(rows) > 1:
            seen = ~np.isnan(view.values[rows]).all(axis=0)
            row[seen] = merge(view.values[rows][:, seen].astype(np.float64), axis=0)
    repeated = sorted(name for name, rows in places.items() if len(rows) > 1)
    symbols = counted(len(repeated), "repeated symbol")
    notes.append(f"Merged the rows of {symbols} in {view.name} by their {how}: {listing(repeated, 5)}.")
    return merged


def _numbered(view: View) -> View:
    """A restore keeps every observation, so a repeated symbol's rows stay apart."""
    met, names = Counter[str](), []
    for name in view.features:
        met[name] += 1
        names.append(name if met[name] == 1 else f"{name} ({met[name]})")
    return replace(view, features=names)
