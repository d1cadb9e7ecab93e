"""The errors of a rehearsal's fills, as scores and in words."""

import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from trpca_cli.restoration.interpolation import baseline_fill, variable_medians
from trpca_cli.roles import Roles
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.sheets import VariableError, list_errors

#: Fills whose error is over this share of the median's, as a guess for every gap, tell nothing more than that.
_NO_BETTER = 0.95
_MOST_NAMED = 12


@dataclass(frozen=True)
class HeldOutErrors:
    """For each variable: the hidden entries, and the Euclidean norms of their values and of three kinds of error."""

    counts: list[int]
    values: list[float]
    ours: list[float]
    obvious: list[float]
    median: list[float]

    @classmethod
    def of(cls, training: np.ndarray, held: np.ndarray, truth: np.ndarray, fills: np.ndarray, roles: Roles) -> Self:
        medians, truth = variable_medians(training, roles), truth.astype(np.float64)
        variables = np.broadcast_to(np.arange(medians.size).reshape(medians.shape), training.shape)
        variable, unit = variables[np.unravel_index(held, training.shape)], np.abs(truth).max() or 1
        norms = (
            (unit * np.sqrt(np.bincount(variable, ((guesses - truth) / unit) ** 2, medians.size))).tolist()
            for guesses in (0, fills, baseline_fill(training, roles).ravel()[held], medians.ravel()[variable])
        )
        return cls(np.bincount(variable, minlength=medians.size).tolist(), *norms)

    def __add__(self, other: Self) -> "HeldOutErrors":
        norms = np.hypot(astuple(self)[1:], astuple(other)[1:]).tolist()
        return HeldOutErrors(np.add(self.counts, other.counts).tolist(), *norms)

    def report(self, outcome: Outcome, names: list[str], filled: np.ndarray) -> None:
        with np.errstate(invalid="ignore", divide="ignore"):
            ours, obvious, median = np.divide([self.ours, self.obvious, self.median], np.sqrt(self.counts))
        rows = [
            VariableError(name, int(filled[number]), self.counts[number], ours[number], obvious[number], median[number])
            for number, name in enumerate(names)
            if filled[number] and self.counts[number]
        ]
        outcome.score(holdout_rse=math.hypot(*self.ours) / (math.hypot(*self.values) or math.nan))
        if len(self.counts) == 1:
            outcome.score(holdout_rmse=ours[0], obvious_rmse=obvious[0])
        else:
            outcome.writers.append(list_errors(rows))
        if ratios := [row.rmse / row.obvious_rmse for row in rows if row.obvious_rmse > 0]:
            outcome.score(holdout_ratio=float(np.mean(ratios)))
        outcome.notes[1:1] = _in_words(rows, sum(self.counts), has_intervals=not outcome.is_sample)


def _in_words(rows: list[VariableError], held: int, has_intervals: bool) -> list[str]:
    if not rows:
        return []
    are_many = len(rows) > _MOST_NAMED
    figures = "; ".join(
        f"{row.variable} {row.rmse:.3g} (against {row.obvious_rmse:.3g})".strip()
        for row in sorted(rows, key=lambda row: -row.gaps)
    )
    figures = f"errors.csv has it for each of {len(rows):,} variables" if are_many else figures
    notes = [
        f"A fill's typical error, in the data's units, against that of straight lines or the median: {figures}. "
        f"That is the RMS error on {held:,} known values that were hidden from a second fit."
        + " uncertainty.npy has a 90% interval for each fill."
        * has_intervals
    ]
    if guessed := [row.variable for row in rows if row.rmse > _NO_BETTER * row.median_rmse > 0]:
        which = f" of {', '.join(guessed)}" * any(guessed)
        which = f" of {len(guessed):,} of these variables" if len(guessed) > _MOST_NAMED else which
        notes.append(f"The fills{which} are no better than a guess: the median in every gap would do as well.")
    return notes
