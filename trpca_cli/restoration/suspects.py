"""The entries that were replaced or are suspect, worst first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from trpca_cli.flags import Flag

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("value", "expected", "flag", "action")
#: About the rows that a spreadsheet opens. The flags have them all.
_MOST = 1_000_000
#: Fewer suspects than this may share a value by chance.
_REPEATED = 3


def told_apart(labels: np.ndarray) -> np.ndarray:
    """A label that several indices share gets the number of each, counted from 1."""
    _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if counts.max(initial=0) < 2:
        return labels
    return np.array([f"{label} #{at + 1}" if counts[which[at]] > 1 else str(label) for at, label in enumerate(labels)])


def column_for(axis: str) -> str:
    return f"{axis}_" if axis in COLUMNS else axis


@dataclass(frozen=True)
class Suspects:
    #: Flat indices.
    entries: np.ndarray
    flags: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    #: How far each lies from what was expected, in usual deviations.
    distances: np.ndarray
    #: Whether its value is more often trusted than suspected, as a real zero is. Only the commonest is looked at.
    is_ordinary: np.ndarray

    @classmethod
    def of(cls, flags: np.ndarray, given: np.ndarray, expected: np.ndarray, units: np.ndarray) -> Self:
        chosen = (flags == Flag.REPLACED) | (flags == Flag.SUSPECT)
        values, expected = given[chosen], expected[chosen]
        distances = np.abs(values - expected) / np.broadcast_to(units, flags.shape)[chosen]
        codes, counts = np.unique(values, return_counts=True)
        is_ordinary = np.zeros(len(values), bool)
        if len(values) and np.count_nonzero(given == codes[counts.argmax()]) > 2 * counts.max():
            is_ordinary = values == codes[counts.argmax()]
        return cls(np.flatnonzero(chosen), flags[chosen], values, expected, distances, is_ordinary)

    def __add__(self, other: Self) -> "Suspects":
        both = Suspects(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
        return both.worst() if len(both.entries) > 1.5 * _MOST else both

    def among(self, chosen: np.ndarray | slice) -> "Suspects":
        return Suspects(*(column[chosen] for column in vars(self).values()))

    def worst(self) -> "Suspects":
        return self.among(np.lexsort((self.entries, -self.distances))[:_MOST])

    def notes(self, total: int) -> list[str]:
        notes = []
        if len(self.entries) < total:
            notes.append(f"suspects.csv has the worst {len(self.entries):,} of {total:,} entries.")
        kept = self.flags == Flag.SUSPECT
        codes, counts = np.unique(self.values[kept & ~self.is_ordinary], return_counts=True)
        if counts.max(initial=0) >= max(_REPEATED, np.count_nonzero(kept) / 2):
            code = f"{codes[counts.argmax()]:.10g}"
            notes.append(f"{counts.max():,} suspects are {code}. If that marks a gap, add data.fill={code}.")
        return notes

    def frame(self, labels: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> "pd.DataFrame":
        """`labels` has the name of each of the first axes, and the label of each of its indices."""
        import pandas as pd

        places = np.unravel_index(self.entries, shape)
        table = {column_for(name): own[at] for (name, own), at in zip(labels.items(), places, strict=False)}
        actions = np.where(self.flags == Flag.SUSPECT, "kept", "replaced")
        table |= zip(COLUMNS, (self.values, self.expected, self.flags, actions), strict=True)
        return pd.DataFrame(table).infer_objects()
