"""How large a fill's error is likely to be: the exponential of a weighted sum of `Surroundings.terms`.

A factor for each variable, band or item comes on top. All is learned from the errors on hidden values.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.restoration.assessment import HeldOut

#: With fewer errors for each term than this, the model would only fit their noise. The last terms go first.
ERRORS_PER_TERM = 15
#: The usual weights of the first terms, and of the distances along each axis that follow them, over 200 crops of
#: eleven data sets. They count as so many hidden gaps.
_PRIOR, _PRIOR_DISTANCE, _PRIOR_GAPS = (0, 0.35, 0, 0.25, 0.2, 0.2, -0.2), 0.05, 4
#: A variable's own mean error counts as much as the overall one once it rests on this many.
_FEW = 5
#: An error counts as at most this many times the model's, so that a wild value decides nothing.
_LARGEST_RATIO = 8


@dataclass(frozen=True)
class ErrorSizes:
    weights: list[float]
    #: Each term's range among the hidden values, beyond which the model is not trusted.
    lowest: list[float]
    highest: list[float]
    #: For each column of `Surroundings.indices`, a factor for each index.
    index_factors: list[list[float]]

    @classmethod
    def fitted(cls, sizes: np.ndarray, held: HeldOut, ordered_axes: int) -> Self:
        """`sizes` are positive."""
        terms = held.terms.astype(np.float64)
        lowest, highest = np.quantile(terms, [0.002, 0.998], axis=0)
        terms = terms.clip(lowest, highest)
        used = int(np.clip(len(sizes) // ERRORS_PER_TERM, 1, terms.shape[1]))
        prior = np.r_[_PRIOR, [_PRIOR_DISTANCE] * ordered_axes, np.zeros(terms.shape[1])][: terms.shape[1]]
        weights = _gamma_regression(terms, sizes, prior, held.separate_gaps, used)
        ratios, index_factors = sizes / np.exp(terms @ weights), []
        for index in held.indices.T:
            own = (np.bincount(index, ratios.clip(max=_LARGEST_RATIO)) + _FEW) / (np.bincount(index) + _FEW)
            index_factors.append([*own.tolist(), 1.0])  # The last is for the indices that were not met.
            ratios = ratios / own[index]
        return cls(weights.tolist(), lowest.tolist(), highest.tolist(), index_factors)

    def at(self, terms: Iterable[np.ndarray], indices: np.ndarray) -> np.ndarray:
        exponents = np.zeros(len(indices), np.float32)
        for term, weight, low, high in zip(terms, self.weights, self.lowest, self.highest, strict=True):
            exponents += weight * term.clip(low, high)
        sizes = np.exp(exponents, out=exponents)
        for index, factors in zip(indices.T, self.index_factors, strict=True):
            sizes *= np.take(factors, index, mode="clip")
        return sizes


def _gamma_regression(
    terms: np.ndarray, sizes: np.ndarray, prior: np.ndarray, separate_gaps: float, used: int
) -> np.ndarray:
    """Weights for which exp(terms · weights) is the mean size, by Fisher scoring. The first term is constant.

    Only the first `used` weights are learned.
    """
    centres = np.r_[0, terms[:, 1:].mean(axis=0)]
    centred = terms - centres
    # A ridge keeps terms that hardly vary, or do so only between a few gaps, from taking large weights.
    ridge = (0.003 + _PRIOR_GAPS / separate_gaps) * len(terms) * (np.arange(len(centres)) > 0)
    inverse = np.linalg.inv((centred.T @ centred + np.diag(ridge))[:used, :used])
    weights = np.r_[np.log(np.quantile(sizes / np.exp(centred @ prior), 0.7)), prior[1:]]
    for _ in range(12):
        misfits = np.minimum(sizes / np.exp(centred @ weights), _LARGEST_RATIO) - 1
        weights[:used] += inverse @ (misfits @ centred - ridge * (weights - prior))[:used]
    weights[0] -= centres @ weights
    return weights
