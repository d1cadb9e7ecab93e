"""The classes of a cohort's samples, from labels.csv."""

from pathlib import Path

from trpca_cli.data.cohort.names import check_identifiers, match
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.cells import is_gap, name_in
from trpca_cli.formats.tables.records import read_records
from trpca_cli.formats.tables.sheets import open_sheet


def read_labels(path: Path, label: str | None, samples: list[str]) -> list[str | None]:
    """Each sample's class in the column `label`, which may be left out if there is only one."""
    request = Request(path, can_pick=False)
    with request.reading():
        rows = [[name_in(cell) for cell in cells] for _, cells in read_records(open_sheet(request))]
    header = rows[0]
    found = [
        sum(position is not None for position in match(samples, list(column))) for column in zip(*rows, strict=True)
    ]
    identifier = found.index(max(found))
    if not found[identifier]:
        raise request.error(f"it names none of the cohort's samples, such as {listing(samples, 3)}")
    if header[identifier] in samples:
        raise request.error(f"its first row is the sample {header[identifier]}. Add a header, such as sample,class")
    records = [row for row in rows[1:] if row[identifier]]
    identifiers = [row[identifier] for row in records]
    check_identifiers(request, identifiers, "sample")
    column = _class_column(request, header, identifier, label)
    cells = ["" if position is None else records[position][column] for position in match(samples, identifiers)]
    # "None" is a gap among numbers, but a common name for a class.
    classes = [None if is_gap(cell) and cell.lower() not in ("none", "-") else cell for cell in cells]
    if not any(classes):
        raise request.error(f"its column {header[column]} gives no sample a class")
    # Luminal and luminal are one class.
    spellings = {name.casefold(): name for name in sorted(filter(None, classes), reverse=True)}
    return [spellings[name.casefold()] if name else None for name in classes]


def _class_column(request: Request, header: list[str], identifier: int, label: str | None) -> int:
    candidates = [column for column, name in enumerate(header) if name and column != identifier]
    choices = listing((header[column] for column in candidates), 30) or "none"
    if label is not None:
        same = [column for column in candidates if header[column] == str(label)]
        candidates = same or [column for column in candidates if header[column].casefold() == str(label).casefold()]
        if len(candidates) != 1:
            raise request.error(f"data.label={label} does not name one of its columns: {choices}")
    if len(candidates) != 1:
        raise request.error(f"pick the column of classes with data.label: {choices}")
    return candidates[0]
