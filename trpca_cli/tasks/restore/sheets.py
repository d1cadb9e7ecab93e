"""`suspects.csv` and `errors.csv`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from trpca_cli.data.dataset import Axis, Header
from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome

#: About the rows that a spreadsheet opens. `flags.npy` has them all.
_MOST_SUSPECTS = 1_000_000
_ROWS_AT_ONCE = 100_000
#: Fewer suspects than this may share a value by chance.
_REPEATED = 3
_COLUMNS = ("value", "expected", "flag", "action")


@dataclass(frozen=True)
class VariableError:
    variable: str
    gaps: int
    held_out: int
    rmse: float
    #: Of straight lines along an ordered axis, or of the median; and of the median alone.
    obvious_rmse: float
    median_rmse: float


def list_errors(rows: list[VariableError]) -> Callable[[Path], None]:
    def write(folder: Path) -> None:
        import pandas as pd

        safe = [replace(row, variable=spreadsheet_text(row.variable)) for row in rows]
        pd.DataFrame(safe, columns=[*VariableError.__annotations__]).to_csv(folder / "errors.csv", index=False)

    return write


@dataclass(frozen=True)
class Suspects:
    """The entries that were replaced or are suspect."""

    #: Flat indices.
    entries: np.ndarray
    flags: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    #: How far each lies from what was expected, in usual deviations.
    distances: np.ndarray

    @classmethod
    def among(cls, flags: np.ndarray, observed: np.ndarray, expected: np.ndarray, units: np.ndarray) -> Self:
        chosen = (flags == Flag.REPLACED) | (flags == Flag.SUSPECT)
        values, expected = observed[chosen], expected[chosen]
        distances = np.abs(values - expected) / np.broadcast_to(units, flags.shape)[chosen]
        return cls(np.flatnonzero(chosen), flags[chosen], values, expected, distances)

    def __add__(self, other: Self) -> "Suspects":
        both = Suspects(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
        return both.worst() if len(both.entries) > 1.5 * _MOST_SUSPECTS else both

    def worst(self) -> "Suspects":
        order = np.lexsort((self.entries, -self.distances))[:_MOST_SUSPECTS]
        return Suspects(*(column[order] for column in vars(self).values()))

    def report(self, outcome: Outcome, axes: list[Axis], header: Header, total: int) -> None:
        """`axes` are the file's own, and may be fewer than the header's."""
        worst, columns = self.worst(), {}
        if len(worst.entries) < total:
            outcome.notes.append(f"suspects.csv has the worst {len(worst.entries):,} of {total:,} entries.")
        codes, counts = np.unique(worst.values[worst.flags == Flag.SUSPECT], return_counts=True)
        if counts.max(initial=0) >= max(_REPEATED, counts.sum() / 2):
            code = f"{codes[counts.argmax()]:.10g}"
            outcome.notes.append(f"{counts.max():,} suspects are {code}. If that marks a gap, add data.fill={code}.")
        for number, length in enumerate(header.shape[: 2 if header.is_matrix else None]):
            axis = axes[number] if number < len(axes) else Axis(f"axis_{number}", np.arange(length))
            labels = axis.labels
            if labels.dtype.kind in "OUS":
                labels = np.array([spreadsheet_text(str(label)) for label in labels], object)
            columns[spreadsheet_text(axis.name) + "_" * (axis.name in _COLUMNS)] = number, labels

        def write(folder: Path) -> None:
            import pandas as pd

            for start in range(0, len(worst.entries) or 1, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                places, flags = np.unravel_index(worst.entries[rows], header.shape), worst.flags[rows]
                actions = np.where(flags == Flag.SUSPECT, "kept", "replaced")
                table = {name: labels[places[number]] for name, (number, labels) in columns.items()}
                table |= zip(_COLUMNS, (worst.values[rows], worst.expected[rows], flags, actions), strict=True)
                pd.DataFrame(table).to_csv(folder / "suspects.csv", index=False, header=not start, mode="a")

        outcome.writers.append(write)
