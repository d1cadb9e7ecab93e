"""The data sets that `data.sample` names: where each is published, what it holds, and where it is kept."""

import csv
import difflib
import functools
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from trpca_cli.errors import InputError

CATALOGUE = Path(__file__).with_name("catalogue.csv")


@dataclass(frozen=True)
class Entry:
    name: str
    #: The choice of `data` that suits it.
    kind: str
    #: The cohort to which this table belongs, and its column of classes if it is the table about the samples.
    cohort: str
    classes: str
    shape: tuple[int, ...]
    roles: tuple[str, ...]
    variable: str | None
    fill: float | None
    #: For pictures that are stored as a matrix, the axis that runs over their pixels, down the columns.
    pixel_axis: int | None
    #: The file or folder to take, if the address is a tar archive's.
    member: str
    #: Of the download.
    size: int
    checksum: str
    url: str
    credit: str
    terms: str

    @property
    def path(self) -> Path:
        """Where the data are once fetched."""
        return cache_folder() / (self.name + _extension(self.member or self.url))

    @property
    def download_path(self) -> Path:
        """Where a file that was downloaded by hand is looked for."""
        return cache_folder() / (self.name + _extension(self.url))

    @property
    def is_available(self) -> bool:
        return self.path.exists() or self.download_path.exists()


def _extension(address: str) -> str:
    return "".join(PurePosixPath(address).suffixes)


def cache_folder() -> Path:
    """`TRPCA_DATA_DIR`, or else the user's cache."""
    if folder := os.environ.get("TRPCA_DATA_DIR"):
        return Path(folder).expanduser().absolute()
    import pooch  # Slow to import.

    return Path(pooch.os_cache("trpca-run"))


@functools.cache
def _read(path: Path) -> dict[str, Entry]:
    return {
        row["name"]: Entry(
            **{key: row[key] for key in ("name", "kind", "cohort", "classes", "member", "checksum", "url")},
            shape=tuple(map(int, row["shape"].split("x"))),
            roles=tuple(row["roles"].split()),
            variable=row["variable"] or None,
            fill=float(row["fill"]) if row["fill"] else None,
            pixel_axis=int(row["pixel_axis"]) if row["pixel_axis"] else None,
            size=int(row["bytes"]),
            credit=row["credit"],
            terms=row["terms"],
        )
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    }


def catalogue() -> dict[str, Entry]:
    return _read(CATALOGUE)


def kind_of(name: str) -> str:
    """The choice of `data` that suits a data set or a cohort. Raises InputError for any other name."""
    kinds = {entry.name: entry.kind for entry in catalogue().values()}
    kinds |= {entry.cohort: "omics" for entry in catalogue().values() if entry.cohort}
    if name not in kinds:
        close = difflib.get_close_matches(name.lower(), kinds, n=1)
        hint = f"did you mean {close[0]}? The samples are" if close else "the samples are"
        raise InputError(f"data.sample={name} is not known; {hint} {', '.join(sorted(kinds))}")
    return kinds[name]


def cohort_tables(name: str) -> tuple[list[Entry], Entry]:
    """The views and the table about the samples. A view's name stands for it alone, and any other for them all."""
    cohort = catalogue()[name].cohort if name in catalogue() else name
    if not cohort:
        raise InputError(f"data.sample={name} is no cohort; leave out data=omics")
    tables = [entry for entry in catalogue().values() if entry.cohort == cohort]
    views = [entry for entry in tables if not entry.classes]
    return [view for view in views if view.name == name] or views, next(entry for entry in tables if entry.classes)
