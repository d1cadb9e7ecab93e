"""TCGA barcodes, which name a patient, then a sample of theirs, then its aliquot: TCGA-OR-A5J1-01A-11R-A29S-07."""

import re
from collections import defaultdict

from trpca_cli.data.cohort.names import match, match_key
from trpca_cli.formats.file_request import Request, listing

BARCODE = re.compile(r"TCGA[-._](\w\w)[-._]([a-z\d]{4})(?:[-._](\d\d)[a-z]?(?:[-._][a-z\d]+)*)?", re.IGNORECASE)
#: Sample types from here on are normal tissue and controls, which a patient's barcode alone does not stand for.
_FIRST_NORMAL = 10

#: For each patient, and each type of sample or None, the positions of their barcodes.
_Patients = dict[str, dict[int | None, list[int]]]


def patient_key(name: str) -> str:
    """As `match_key`, and the same for all the barcodes of one patient."""
    parts = BARCODE.fullmatch(name)
    return match_key(name[: parts.end(2)].replace("_", "-") if parts else name)


def match_samples(request: Request, wanted: list[str], offered: list[str], notes: list[str]) -> list[int | None]:
    """As `match`. Barcodes that it leaves over are paired by sample, or else by patient with the first tumour."""
    found = match(wanted, offered)
    ours = _patients(wanted, {number for number, position in enumerate(found) if position is not None})
    theirs = _patients(offered, set(found))
    counts = {"sample": 0, "patient": 0}
    for patient in sorted(ours.keys() & theirs.keys()):
        own, other = ours[patient], theirs[patient]
        pairs = [(own.pop(kind), other.pop(kind), "sample") for kind in (own.keys() & other.keys()) - {None}]
        if None in own or None in other:
            pairs.append((_tumour(own), _tumour(other), "patient"))
        for left, right, level in pairs:
            if not (left and right):
                continue
            if len(left) + len(right) > 2:
                twins = [wanted[n] for n in left] if len(left) > 1 else [offered[n] for n in right]
                raise request.error(f"matching barcodes by {level} is ambiguous: {listing(sorted(twins))}. Keep one")
            found[left[0]] = right[0]
            counts[level] += 1
    if how := " and ".join(f"{count} by {level}" for level, count in counts.items() if count):
        notes.append(f"Matched the TCGA barcodes of {request.path.name}: {how}.")
    return found


def _patients(names: list[str], taken: set[int] | set[int | None]) -> _Patients:
    patients: _Patients = defaultdict(lambda: defaultdict(list))
    for position, name in enumerate(names):
        if position not in taken and (parts := BARCODE.fullmatch(name)):
            patients[(parts[1] + parts[2]).upper()][int(parts[3]) if parts[3] else None].append(position)
    return patients


def _tumour(samples: dict[int | None, list[int]]) -> list[int]:
    kinds = [kind for kind in samples if (kind or 0) < _FIRST_NORMAL]
    return samples[min(kinds, key=lambda kind: kind or 0)] if kinds else []
