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
#: Of the mean error. Exact fills, as of rain on dry days, would otherwise pull the model's logarithm down for ever.
_FLOOR = 0.02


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
        # One variable's errors may be a hundredth of another's, so the weights are learned within each.
        counts = np.maximum(np.bincount(held.variables), 1)
        levels, *centres = (np.bincount(held.variables, each) / counts for each in (sizes, *terms.T))
        relative = sizes / levels[held.variables] + _FLOOR
        centred = terms - np.transpose(centres)[held.variables]
        centred[:, 0] = 1
        weights = _gamma_regression(centred, relative, prior, held.separate_gaps, used)
        ratios = np.minimum(relative / np.exp(centred @ weights), _LARGEST_RATIO)
        intercepts = (np.log(levels + 1e-300) + weights[0] - weights[1:] @ centres[1:])[held.variables]
        weights[0] = intercepts.mean()
        ratios, index_factors = ratios * np.exp(intercepts - weights[0]), []
        for index in held.indices.T:
            counts = np.bincount(index)
            own = (np.bincount(index, ratios) / np.maximum(counts, 1)) ** (counts / (counts + _FEW))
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
    centred: np.ndarray, sizes: np.ndarray, prior: np.ndarray, separate_gaps: float, used: int
) -> np.ndarray:
    """Weights for which exp(terms · weights) is the mean size, by Fisher scoring. The first term is constant.

    The others have mean 0. Only the first `used` weights are learned.
    """
    # A ridge keeps terms that hardly vary, or do so only between a few gaps, from taking large weights.
    ridge = (0.003 + _PRIOR_GAPS / separate_gaps) * len(sizes) * (np.arange(len(prior)) > 0)
    inverse = np.linalg.inv((centred.T @ centred + np.diag(ridge))[:used, :used])
    weights = np.r_[np.log(np.quantile(sizes / np.exp(centred @ prior), 0.7)), prior[1:]]
    for _ in range(12):
        misfits = np.minimum(sizes / np.exp(centred @ weights), _LARGEST_RATIO) - 1
        weights[:used] += inverse @ (misfits @ centred - ridge * (weights - prior))[:used]
    return weights
