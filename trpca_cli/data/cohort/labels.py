"""What is known of a cohort's samples: their classes and their survival."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from trpca_cli.data.cohort.annotated import ANNOTATED_EXTENSIONS, sample_records
from trpca_cli.data.cohort.barcodes import match_samples, patient_key
from trpca_cli.data.cohort.model import Survival
from trpca_cli.data.cohort.names import check_identifiers
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.tables.cells import is_gap, name_in, numbers_in
from trpca_cli.formats.tables.records import read_records
from trpca_cli.formats.tables.sheets import open_sheet

_SURVIVAL = ("time", "event")
_EVENTS = dict.fromkeys(("1", "true", "yes", "dead", "deceased", "event"), 1.0) | dict.fromkeys(
    ("0", "false", "no", "alive", "living", "censored"), 0.0
)
#: How TCGA, the GDC and cBioPortal say that something is not known of a sample.
_UNKNOWN = re.compile(
    r"\[?(not[ _](available|applicable|evaluated|reported)|unknown|discrepancy|pending|missing)]?|'?--", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class SampleSheet:
    request: Request
    header: list[str]
    records: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        request = Request(path, can_pick=False)
        with request.reading():
            is_annotated = path.suffix.lower() in ANNOTATED_EXTENSIONS
            cells = sample_records(request) if is_annotated else [row for _, row in read_records(open_sheet(request))]
        header, *records = ([name_in(cell) for cell in row] for row in cells)
        return cls(request, header, records)

    def names(self) -> list[str]:
        """The cells of each column that could name the samples."""
        return [
            cell for column in zip(*self.records, strict=True) if len(set(column)) == len(column) for cell in column
        ]

    def describes(self, samples: list[str]) -> bool:
        """Unlike a view with samples in its rows and a stray word among its numbers."""
        columns = list(zip(*self.records, strict=True))
        texts = sum(len(numbers_in(column, ".")[1]) > len(column) / 2 for column in columns)
        return max(self._hits(samples)) >= 2 and texts > max(1, len(columns) / 10)

    def columns_named(self, title: str) -> list[int]:
        exact = [column for column, name in enumerate(self.header) if name == title]
        return exact or [column for column, name in enumerate(self.header) if name.casefold() == title.casefold()]

    def _hits(self, samples: list[str]) -> list[int]:
        """For each column, how many of the samples it names, or their patients."""
        known = set(map(patient_key, samples))
        return [
            len(known.intersection(map(patient_key, set(column))))
            for column in zip(self.header, *self.records, strict=True)
        ]

    def about(self, samples: list[str], notes: list[str]) -> Self:
        """With one record for each of these samples, and without the column that names them."""
        hits = self._hits(samples)
        if not max(hits):
            raise self.request.error(f"it names none of the cohort's samples, such as {listing(samples, 3)}")
        # Of a patient's and a sample's barcode, the second is the one that tells the records apart.
        identifier = max(range(len(hits)), key=lambda n: (hits[n], len({row[n] for row in self.records})))
        if (first := self.header[identifier]) in samples:
            raise self.request.error(f"its first row is the sample {first}. Add a header, such as sample,class")
        records = [row for row in self.records if row[identifier]]
        names = [row[identifier] for row in records]
        check_identifiers(self.request, names, "sample")
        found = match_samples(self.request, samples, names, notes)
        rows = [self.header, *([""] * len(hits) if position is None else records[position] for position in found)]
        header, *kept = (row[:identifier] + row[identifier + 1 :] for row in rows)
        return replace(self, header=header, records=kept)

    def classes(
        self, label: str | None, survival: tuple[str, ...] | None, is_needed: bool, notes: list[str]
    ) -> list[str | None] | None:
        """From the column `label`, or the only one beside those of survival."""
        if label is None:
            taken = self._survival_columns(survival)
            columns = [column for column, name in enumerate(self.header) if name and column not in taken]
            if not columns or (len(columns) > 1 and (survival or not is_needed)):
                return None
            if len(columns) > 1:
                choices = listing((self.header[column] for column in columns), 30)
                raise self.request.error(f"pick the column of classes with data.label: {choices}")
        column = columns[0] if label is None else self._column(label, f"data.label={label}")
        cells = self._known(column)
        # "None" is a gap among numbers, but a common name for a class.
        classes = [None if is_gap(cell) and cell.lower() not in ("none", "-") else cell for cell in cells]
        if not any(classes):
            raise self.request.error(f"its column {self.header[column]} gives no sample a class")
        if unlabelled := classes.count(None):
            notes.append(f"Unlabelled samples, which are clustered but not scored: {unlabelled} of {len(classes)}.")
        # Luminal and luminal are one class.
        spellings = {name.casefold(): name for name in sorted(filter(None, classes), reverse=True)}
        return [spellings[name.casefold()] if name else None for name in classes]

    def survival(self, titles: tuple[str, ...] | None) -> Survival | None:
        if not (columns := self._survival_columns(titles)):
            return None
        times, events = map(self._known, columns)
        time, unread = numbers_in(times, "," if any("," in cell for cell in times) else ".")
        if wrong := unread + np.flatnonzero((time < 0) | np.isinf(time)).tolist():
            raise self.request.error(f"{times[wrong[0]]!r} in its column {self.header[columns[0]]} is no survival time")
        # cBioPortal writes 1:DECEASED.
        words = {cell: cell.lower().partition(":")[0].removesuffix(".0") for cell in events if not is_gap(cell)}
        if odd := sorted(cell for cell, word in words.items() if word not in _EVENTS):
            title = self.header[columns[1]]
            raise self.request.error(
                f"its column {title} must be 1 for an event and 0 if censored, not {listing(odd, 3)}"
            )
        return Survival(time, np.array([_EVENTS[words[cell]] if cell in words else np.nan for cell in events]))

    def _known(self, column: int) -> list[str]:
        return ["" if _UNKNOWN.fullmatch(row[column]) else row[column] for row in self.records]

    def _survival_columns(self, titles: tuple[str, ...] | None) -> list[int]:
        if titles is None and not all(map(self.columns_named, _SURVIVAL)):
            return []
        return [self._column(title, f"data.survival: {title}") for title in titles or _SURVIVAL]

    def _column(self, title: str, key: str) -> int:
        if len(columns := self.columns_named(title)) != 1:
            choices = listing(filter(None, self.header), 30) or "none"
            raise self.request.error(f"{key} does not name one of its columns: {choices}")
        return columns[0]
