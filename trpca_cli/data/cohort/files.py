"""A cohort as a folder with a table for each view, or as one file."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trpca_cli.data.cohort.annotated import ANNOTATED_EXTENSIONS
from trpca_cli.data.cohort.barcodes import match_samples
from trpca_cli.data.cohort.labels import SampleSheet
from trpca_cli.data.cohort.matrices import Matrix, evident_axis, oriented, read_matrices, view_name, view_of
from trpca_cli.data.cohort.model import Cohort, View
from trpca_cli.data.cohort.names import check_identifiers
from trpca_cli.data.cohort.selection import aligned
from trpca_cli.errors import InputError
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.folder_listing import visible_files

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".gct")
_CODECS = (".gz", ".bz2", ".xz")
_READ = (*_TEXT, *(text + codec for text in _TEXT for codec in _CODECS), ".xlsx", *ANNOTATED_EXTENSIONS)
#: Tables that cannot be read. Passing over one would silently lose a view.
_UNREAD = (*_CODECS, ".xls", ".xlsm", ".ods", ".parquet", ".gctx", ".loom", ".mtx")
_NOT_VIEWS = ("readme", "license", "licence", "manifest", "gene_scores")
#: A table with samples in its rows describes them if its name has one of these, or this share of its columns is text.
_SHEET_WORDS, _SHEET_TEXT = ("clinical", "pheno", "metadata", "survival", "subtype", "label", "annotation"), 0.1


@dataclass(frozen=True)
class Reading:
    """The keys under `data.` that say how to read a cohort."""

    labels: str | None = None
    label: str | None = None
    survival: tuple[str, ...] | None = None
    samples_in: str = "auto"
    counts: tuple[str, ...] | None = None
    restoring: bool = False
    #: The files of the views, if they are not those that the path holds.
    views: tuple[Path, ...] = ()


def read_cohort(path: Path, reading: Reading) -> Cohort:
    """It has every sample that any view has, in the order in which they first appear."""
    request, notes = Request(Path(path).expanduser()), list[str]()
    paths, labels_path = _find_tables(request, reading.labels, reading.views)
    sheet = SampleSheet.read(labels_path) if labels_path else None
    matrices, sheets = _read_tables(paths, sheet.names() if sheet else [])
    sheet = sheet or _pick_sheet(request, sheets, paths, reading, notes)
    if others := [other.request.path.name for other in sheets if other is not sheet]:
        notes.append(f"Passed over {listing(others)}: a table about the samples is no view.")
    notes += [
        f"Took these columns of {matrix.request.path.name} for annotations: {listing(matrix.annotations, 5)}."
        for matrix in matrices
        if matrix.annotations
    ]
    matrices = oriented(matrices, sheet.names() if sheet else [], reading.samples_in, notes)
    names, counts = [matrix.name for matrix in matrices], None if reading.counts is None else list(reading.counts)
    if len(set(names)) < len(names):
        raise request.error(f"two of its views have the same name: {listing(names)}. Rename one")
    if unknown := set(counts or ()) - set(names):
        raise InputError(f"data.counts: there is no view {min(unknown)}. The views are {listing(names)}")
    samples, columns = _all_samples(request, matrices, notes)
    views = [
        _spread(view_of(matrix, counts, not reading.restoring, notes), own, len(samples))
        for matrix, own in zip(matrices, columns, strict=True)
    ]
    cohort = Cohort(views, samples, notes=notes, files=[*paths, *filter(None, [labels_path])])
    _note_absences(cohort)
    if sheet:
        sheet = sheet.about(samples, notes)
        labels = sheet.classes(reading.label, reading.survival, is_needed=not reading.restoring, notes=notes)
        cohort = replace(cohort, labels=labels, survival=sheet.survival(reading.survival))
    return aligned(cohort)


def _find_tables(request: Request, labels: str | None, views: tuple[Path, ...]) -> tuple[list[Path], Path | None]:
    if views:
        folder, paths = views[0].parent, list(views)
    elif request.path.is_file():
        folder, paths = request.path.parent, [request.path]
    elif request.path.is_dir():
        folder, paths = request.path, _tables_in(request)
    else:
        raise request.error("no such folder. A cohort is a folder with one features × samples table per view")
    named = {view_name(path).lower(): path for path in paths}
    found = named.get("labels")
    if labels is not None:
        places = (folder / labels, named.get(labels.lower()), Path(labels).expanduser())
        if not (found := next((place for place in places if place and place.is_file()), None)):
            raise InputError(f"data.labels={labels}: no such file. {folder} has {listing(path.name for path in paths)}")
    paths = [
        path
        for path in paths
        if path.suffix.lower() in ANNOTATED_EXTENSIONS
        or not (path == named.get("labels") or (found and path.samefile(found)))
    ]
    if not paths:
        raise request.error(
            f"it holds no features × samples table ({' '.join([*_TEXT, '.xlsx', *ANNOTATED_EXTENSIONS])})"
        )
    return paths, found


def _tables_in(request: Request) -> list[Path]:
    with request.reading():
        files = visible_files(request.path, _READ + _UNREAD)
    files = [path for path in files if _base_name(path) not in _NOT_VIEWS]
    paths = [path for path in files if Request(path).extension.lower() in _READ]
    # The original beside its converted or unpacked copy is no loss.
    plain = {view_name(path).lower() for path in paths if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")}
    paths = [
        path
        for path in paths
        if path.suffix.lower() not in (*_CODECS, ".gct", ".tab") or view_name(path).lower() not in plain
    ]
    read = {_base_name(path) for path in paths}
    if unread := [path.name for path in files if _base_name(path) not in read]:
        raise request.error(f"{listing(unread)} cannot be read. Unpack each, save it as CSV or xlsx, or move it out")
    names = [view_name(path).lower() for path in paths]
    if twins := [path.name for path, name in zip(paths, names, strict=True) if names.count(name) > 1]:
        raise request.error(f"it holds the same table in several formats: {listing(twins)}. Keep one")
    return paths


def _base_name(path: Path) -> str:
    return path.name.lower().partition(".")[0]


def _read_tables(paths: list[Path], labelled: list[str]) -> tuple[list[Matrix], list[SampleSheet]]:
    """The views, and the tables that describe their samples, whose numbers must never be clustered."""
    matrices, failures = list[Matrix](), dict[Path, InputError]()
    for path in paths:
        try:
            matrices += read_matrices(path)
        except InputError as error:
            failures[path] = error
    sheets = []
    for matrix in matrices[:]:
        has_text = len(matrix.annotations) >= _SHEET_TEXT * (len(matrix.annotations) + len(matrix.columns))
        if len(matrices) > 1 and (has_text or any(word in matrix.name.lower() for word in _SHEET_WORDS)):
            samples = labelled + [name for other in matrices if other is not matrix for name in other.columns]
            if evident_axis(matrix, samples) == "rows":
                sheets.append(SampleSheet.read(matrix.request.path))
                matrices.remove(matrix)
    samples = [
        name
        for matrix in matrices
        for name in (matrix.rows if evident_axis(matrix, labelled) == "rows" else matrix.columns)
    ]
    for path, failure in failures.items():
        with suppress(InputError):
            if (sheet := SampleSheet.read(path)).describes(samples):
                sheets.append(sheet)
                continue
        advice = "Every table here but labels.csv and gene_scores.csv must be a features × samples view"
        raise InputError(f"{failure}. {advice}") if matrices else failure
    return matrices, sheets


def _pick_sheet(
    request: Request, sheets: list[SampleSheet], paths: list[Path], reading: Reading, notes: list[str]
) -> SampleSheet | None:
    """Without labels.csv and data.labels, the only table about the samples that has the columns asked for."""
    annotated = [SampleSheet.read(path) for path in paths if path.suffix.lower() in ANNOTATED_EXTENSIONS]
    wanted = reading.label or next(iter(reading.survival or ()), None)
    fitting = [sheet for sheet in sheets + annotated if wanted and sheet.columns_named(wanted)]
    if wanted and not fitting:
        if not sheets + annotated:
            raise request.error(
                f"its column {wanted} is asked for, but it has no labels.csv. Name one with data.labels"
            )
        return (sheets + annotated)[0]  # Which will list its columns.
    if len(fitting) > 1 and fitting[0] in sheets:
        names = listing(sheet.request.path.name for sheet in fitting)
        raise request.error(f"several tables have a column {wanted}. Pick one with data.labels: {names}")
    if fitting:
        notes.append(f"Took the labels from {fitting[0].request.path.name}.")
    elif titles := [title for sheet in sheets + annotated for title in sheet.header[1:] if title]:
        notes.append(
            f"No classes are named. data.label can name one of these columns: {listing(dict.fromkeys(titles), 20)}."
        )
    return fitting[0] if fitting else None


def _all_samples(request: Request, matrices: list[Matrix], notes: list[str]) -> tuple[list[str], list[np.ndarray]]:
    """The cohort's samples, and the place among them of each column of each matrix."""
    samples, columns = list[str](), []
    for matrix in matrices:
        check_identifiers(matrix.request, matrix.columns, "sample")
        found = match_samples(matrix.request, samples, matrix.columns, notes)
        places = {position: number for number, position in enumerate(found)}
        for position, name in enumerate(matrix.columns):
            if position not in places:
                places[position] = len(samples)
                samples.append(name)
        columns.append(np.array([places[position] for position in range(len(matrix.columns))]))
    views_with = np.bincount(np.concatenate(columns))
    for matrix, own in zip(matrices, columns, strict=True):
        if len(matrices) > 1 and np.count_nonzero(views_with[own] > 1) < 2:
            examples = "; ".join(
                f"{other.name} has {len(other.columns)}, such as {other.columns[0]}" for other in matrices
            )
            raise request.error(
                f"{matrix.name} and the other views share no samples, or only one: {examples}. "
                "If the samples are in rows, set data.samples_in=rows"
            )
    return samples, columns


def _spread(view: View, places: np.ndarray, count: int) -> View:
    """Onto all the cohort's samples."""
    if np.array_equal(places, range(count)):
        return view
    assert view.origin
    values, positions = np.full((len(view.features), count), np.nan, np.float32), np.full(count, -1)
    values[:, places], positions[places] = view.values, view.origin.samples
    return replace(view, values=values, origin=replace(view.origin, samples=positions))


def _note_absences(cohort: Cohort) -> None:
    absent = np.array([np.isnan(view.values).all(axis=0) for view in cohort.views])
    names = np.array(cohort.samples)
    for view, lacking in zip(cohort.views, absent & ~absent.all(axis=0), strict=True):
        if lacking.any():
            count = f"{lacking.sum()} of {len(names)} samples"
            cohort.notes.append(
                f"{view.name} lacks {count}, which the other views place: {listing(sorted(names[lacking]), 5)}."
            )
    if (empty := absent.all(axis=0)).any():
        cohort.notes.append(
            f"These samples have no values, so their clusters mean nothing: {listing(sorted(names[empty]), 5)}."
        )
