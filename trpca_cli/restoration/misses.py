"""Intervals for quantities with a few levels, whose fills are either right or off by a whole level (a hurdle model)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from trpca_cli.restoration.assessment import HeldOut
from trpca_cli.restoration.error_sizes import ErrorSizes
from trpca_cli.restoration.profile import Profile

#: What a right fill counts as, against 1 for a miss, in the regression that ranks the entries.
_HIT = 0.15
#: Errors under this many usual deviations are rounding.
_ROUNDING = 1e-4
_QUANTILES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Misses:
    ranking: ErrorSizes
    #: From each of these scores on, the share of the hidden values that were missed.
    scores: list[float]
    chances: list[float]
    #: Quantiles of the misses, in the data's units, for each quantity or for all that share their levels.
    sizes: list[list[float]]

    @classmethod
    def fitted(cls, errors: np.ndarray, held: HeldOut, profile: Profile) -> Self:
        is_missed = np.abs(errors) > _ROUNDING
        ranking = ErrorSizes.fitted(np.where(is_missed, 1, _HIT), held, len(profile.geometry.axes))
        scores, ties, counts = np.unique(
            ranking.at(held.terms.T, held.indices), return_inverse=True, return_counts=True
        )
        steps = isotonic_regression(np.bincount(ties, is_missed) / counts, weights=counts)
        sizes, starts = np.abs(errors) * np.take(profile.units, held.variables), steps.blocks[:-1]
        own = held.quantities * (not profile.quantities.share_levels)
        misses = (sizes[is_missed & (own == number)] for number in range(own.max() + 1))
        quantiles = [np.quantile(np.r_[each, [0] * (not len(each))], _QUANTILES, method="higher") for each in misses]
        # A few hidden gaps without a miss do not show that none can be (Laplace's rule of succession).
        chances = (steps.x[starts] * held.separate_gaps + 1) / (held.separate_gaps + 2)
        return cls(ranking, scores[starts].tolist(), chances.tolist(), np.array(quantiles).tolist())

    def half_widths(
        self, terms: Iterable[np.ndarray], indices: np.ndarray, quantities: np.ndarray, coverage: float
    ) -> np.ndarray:
        """In the data's units: 0 where a miss is unlikely, and elsewhere wide enough for all but the largest."""
        steps = np.searchsorted(self.scores[1:], self.ranking.at(terms, indices), "right")
        due = 1 - (1 - coverage) / np.maximum(np.take(self.chances, steps), 1e-9)
        sizes = np.array(self.sizes)[quantities.clip(max=len(self.sizes) - 1), np.searchsorted(_QUANTILES, due)]
        return sizes * (due > 0) * (1 + _ROUNDING)
