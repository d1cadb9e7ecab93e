"""The typical error of the real fills, from that of the hidden values."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.restoration.assessment import HeldOut
from trpca_cli.restoration.correction import LINEAR, MEDIAN
from trpca_cli.restoration.profile import Profile


@dataclass(frozen=True)
class VariableError:
    """A row of `errors.csv`."""

    variable: str
    gaps: int
    held_out: int
    rmse: float
    #: Of straight lines along the best ordered axis, or of the median; and of the median alone.
    obvious_rmse: float
    median_rmse: float


@dataclass(frozen=True)
class HeldOutErrors:
    """For each variable: the hidden values, and weighted root mean squares over them, in its usual deviations."""

    counts: list[int]
    values: list[float]
    ours: list[float]
    baseline: list[float]
    median: list[float]
    half_widths: list[float]
    #: The share of the squared error that lay in intervals of no width, as a class far from any other has.
    unforeseen: list[float]
    #: As in `Fold`.
    separate_gaps: float

    @classmethod
    def of(cls, held: HeldOut, errors: np.ndarray, half_widths: np.ndarray, profile: Profile) -> Self:
        count = len(profile.units)

        def size(amounts: np.ndarray) -> np.ndarray:
            squares, weights = (
                np.bincount(held.variables, each, count) for each in (held.weights * amounts**2, held.weights)
            )
            return np.sqrt(squares / np.where(weights > 0, weights, 1))

        median = held.errors[:, held.models.index(MEDIAN)]
        lines = [own for name, own in zip(held.models, held.errors.T, strict=True) if name.startswith(LINEAR)]
        baseline = np.min([size(np.where(np.isnan(own), median, own)) for own in lines or [median]], axis=0)
        # That no hidden class was missed does not show that none can be (Laplace's rule of succession).
        least = size(median * (half_widths == 0)) / np.sqrt(np.bincount(held.variables, 1 / held.runs, count) + 2)
        ours, unforeseen = np.maximum(size(errors), least), np.maximum(size(errors * (half_widths == 0)), least)
        return cls(
            np.bincount(held.variables, minlength=count).tolist(),
            size(held.values).tolist(),
            ours.tolist(),
            baseline.tolist(),
            size(median).tolist(),
            size(half_widths).tolist(),
            np.square(unforeseen / np.maximum(ours, 1e-30)).tolist(),
            held.separate_gaps,
        )

    def difficulty(self, gaps: np.ndarray, squared_widths: np.ndarray) -> np.ndarray:
        """For each variable, the real gaps' error over the hidden values', as their intervals tell it."""
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = np.nan_to_num(squared_widths / gaps / np.square(self.half_widths), nan=1, posinf=1)
        return np.sqrt(self.unforeseen + np.subtract(1, self.unforeseen) * ratios)

    def for_the_gaps(
        self, names: list[str], units: list[float], gaps: np.ndarray, squared_widths: np.ndarray
    ) -> tuple[list[VariableError], float]:
        """The rows, and the relative error of all.

        The real gaps may be harder or easier than the hidden values were, and their intervals say by how much. So
        each error is scaled by the ratio of the widths there to the widths here (a ratio estimator).
        """
        ratios = self.difficulty(gaps, squared_widths)
        ours, baseline = (np.multiply(each, ratios) * units for each in (self.ours, self.baseline))
        rows = [
            VariableError(name, int(gaps[n]), self.counts[n], ours[n], baseline[n], self.median[n] * units[n])
            for n, name in enumerate(names)
            if gaps[n] and self.counts[n]
        ]
        roots = np.sqrt(self.counts)
        return rows, math.hypot(*ours * roots) / (math.hypot(*np.multiply(self.values, units) * roots) or math.nan)
