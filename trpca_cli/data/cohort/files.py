"""A cohort as a folder with one genes × samples table per view."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trpca_cli.data.cohort.labels import read_labels
from trpca_cli.data.cohort.model import Cohort
from trpca_cli.data.cohort.names import check_identifiers, match
from trpca_cli.errors import InputError
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.folder_listing import visible_files
from trpca_cli.formats.tables.sheets import TABLE_EXTENSIONS
from trpca_cli.formats.tables.table import Table
from trpca_cli.spreadsheet import spreadsheet_text

#: Views that share less of the smallest one's genes or samples describe different things, and overlap by chance.
_LEAST_SHARED = 0.25
_NOT_VIEWS = ("readme", "license", "licence", "manifest", "gene_scores")
#: Tables that cannot be read. Passing over one would silently lose a view.
_UNREAD_TABLES = (".gz", ".bz2", ".xz", ".xls", ".xlsm", ".ods", ".tab", ".gct", ".parquet")


@dataclass(frozen=True, eq=False)
class _View:
    path: Path
    values: np.ndarray
    names: dict[str, list[str]]
    annotations: list[str]


def read_cohort(folder: Path, label: str | None) -> Cohort:
    """Views are aligned by identifier, and keep the genes and samples that all of them have, in the first's order."""
    request = Request(Path(folder).expanduser())
    view_paths, label_path = _find_tables(request)
    if label is not None and label_path is None:
        raise request.error(f"data.label={label} is set, but the folder has no labels.csv")
    views = _read_views(request, view_paths)
    notes = [
        f"Took these columns of {view.path.name} for annotations, not samples: {listing(view.annotations, 5)}."
        for view in views
        if view.annotations
    ]
    (genes, rows), (samples, columns) = (_align(request, views, kind, notes) for kind in ("gene", "sample"))
    values = np.empty((len(genes), len(samples), len(views)), np.float32)
    for number, view in enumerate(views):
        values[:, :, number] = view.values[np.ix_(rows[number], columns[number])]
    labels = read_labels(label_path, label, samples) if label_path else None
    if labels and None in labels:
        notes.append(f"{labels.count(None)} of {len(samples)} samples have no label, and are clustered but not scored.")
    files = view_paths + ([label_path] if label_path else [])
    return Cohort(values, genes, samples, [path.stem for path in view_paths], labels, None, notes, files)


def _find_tables(request: Request) -> tuple[list[Path], Path | None]:
    if not request.path.is_dir():
        cause = "this is a file" if request.path.exists() else "no such folder"
        raise request.error(f"{cause}. A cohort is a folder with one genes × samples table per view")
    with request.reading():
        paths = [path for path in visible_files(request.path, TABLE_EXTENSIONS) if path.stem.lower() not in _NOT_VIEWS]
        others = visible_files(request.path, _UNREAD_TABLES)
    # The original beside its converted copy is no loss.
    read = {_base_name(path) for path in paths} | set(_NOT_VIEWS)
    if unread := [path.name for path in others if _base_name(path) not in read]:
        raise request.error(f"{listing(unread)} cannot be read. Unpack each, save it as CSV or xlsx, or move it out")
    stems = [path.stem.lower() for path in paths]
    if twins := [path.name for path in paths if stems.count(path.stem.lower()) > 1]:
        raise request.error(f"it holds the same table in several formats: {listing(twins)}. Keep one")
    label_path = paths.pop(stems.index("labels")) if "labels" in stems else None
    if not paths:
        raise request.error(f"the folder holds no genes × samples table ({' '.join(TABLE_EXTENSIONS)})")
    return paths, label_path


def _base_name(path: Path) -> str:
    return path.name.lower().partition(".")[0]


def _read_views(request: Request, paths: list[Path]) -> list[_View]:
    views, failures = [], []
    for path in paths:
        try:
            views.append(_read_view(path))
        except InputError as error:
            failures.append(error)
    if failures:
        # If the views cannot form a tensor anyway, that matters more than a stray table of annotations.
        if len(views) > 1:
            _align(request, views, "gene", [])
        advice = "Every table here but labels.csv and gene_scores.csv must be a genes × samples view"
        raise InputError(f"{failures[0]}. {advice}") if views else failures[0]
    return views


def _read_view(path: Path) -> _View:
    request = Request(path, can_pick=False)
    table = Table(request, named=True)
    check_identifiers(request, table.row_names, "gene")
    check_identifiers(request, table.column_names, "sample")
    with np.errstate(over="ignore"):
        values = table.values.astype(np.float32)
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        cell = f"gene {table.row_names[row]} in sample {table.column_names[column]}"
        raise request.error(f"{cell} is infinite, or too large for single precision. Empty such cells to mark gaps")
    if np.isnan(values).all():
        raise request.error("all its cells are missing")
    return _View(path, values, {"gene": table.row_names, "sample": table.column_names}, table.annotations())


def _align(request: Request, views: list[_View], kind: str, notes: list[str]) -> tuple[list[str], list[list[int]]]:
    """The identifiers that every view has, and their positions in each."""
    first = views[0].names[kind]
    matches = [match(first, view.names[kind]) for view in views]
    shared = [number for number, found in enumerate(zip(*matches, strict=True)) if None not in found]
    if len(shared) < max(2, _LEAST_SHARED * min(len(view.names[kind]) for view in views)):
        found = "; ".join(f"{v.path.name} has {len(v.names[kind])}, such as {v.names[kind][0]}" for v in views)
        amount = f"too few {kind}s ({len(shared)})" if shared else f"no {kind}s"
        raise request.error(f"its views share {amount}, so they form no genes × samples × views tensor. {found}")
    positions = [[found[number] or 0 for number in shared] for found in matches]
    for view, kept in zip(views, map(set, positions), strict=True):
        names = view.names[kind]
        if dropped := sorted(name for position, name in enumerate(names) if position not in kept):
            count = f"{len(dropped)} of {len(names)} {kind}s"
            notes.append(f"Dropped {count} of {view.path.name}, which another view lacks: {listing(dropped, 5)}.")
    return [first[number] for number in shared], positions


def write_cohort(cohort: Cohort, values: np.ndarray, folder: Path) -> Path:
    """Write `restored/` with one table per view: the input's own, with `values` in the cells that were aligned."""
    if values.shape != cohort.values.shape:
        raise ValueError(f"values of shape {values.shape} do not fill a cohort of shape {cohort.values.shape}")
    target = folder / "restored"
    if cohort.files and target.exists() and target.samefile(cohort.files[0].parent):
        raise Request(target).error("the result would overwrite it. Choose another output_dir")
    target.mkdir(parents=True, exist_ok=True)
    for number, view in enumerate(cohort.views):
        if not cohort.files:
            _write_generated(cohort, values[:, :, number], target / f"{view}.csv")
            continue
        path = cohort.files[number]
        table = Table(Request(path, can_pick=False), named=True)
        rows, columns = (
            [position for position in match(wanted, offered) if position is not None]
            for wanted, offered in ((cohort.genes, table.row_names), (cohort.samples, table.column_names))
        )
        if (len(rows), len(columns)) != values.shape[:2]:
            raise table.request.error("its genes or samples changed during the run")
        # The cohort was read in single precision, so only there can an unchanged cell be recognised.
        table.save(values[:, :, number].astype(np.float32), rows, columns, target / path.name)
    return target


def _write_generated(cohort: Cohort, table: np.ndarray, target: Path) -> None:
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["gene", *map(spreadsheet_text, cohort.samples)])
        writer.writerows(
            [spreadsheet_text(gene), *map(str, row)] for gene, row in zip(cohort.genes, table, strict=True)
        )
