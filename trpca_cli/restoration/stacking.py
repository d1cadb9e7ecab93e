"""The one stacker: convex weights for the models, from their held-out residuals, for each group and variable.

A group's weights are shrunk toward those of all gaps, and a variable's toward those of its group.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.optimize

from trpca_cli.restoration.geometry import Geometry

#: The pull toward the weights of a wider group, in held-out gaps. With whole days missing, a hundred gaps are few:
#: without it the error on traffic counts rose by 2 to 3%.
_PRIOR_GAPS = 100
#: Whether the blend beats the baseline for most variables counts as this many hidden gaps of each.
_OTHERS_GAPS = 4


@dataclass(frozen=True)
class Ensemble:
    """Plain values, so that it can be stored, and applied to any block of the same data."""

    models: list[str]
    #: Groups × variables × models.
    weights: list[list[list[float]]]
    #: How the groups of depth are measured; None if there is one group.
    geometry: Geometry | None = None
    #: What the models were given: the power of a Box-Cox transform, and a rank.
    power: float = 1
    rank: int = 0
    #: For each variable, the line that takes the bias out of the transform's inverse.
    calibration: list[list[float]] | None = None

    @classmethod
    def single(cls, model: str) -> Self:
        return cls([model], [[[1.0]]])

    def only(self, kept: np.ndarray) -> Self:
        """With some of its models, whose weights make up for the others'."""
        weights = np.array(self.weights)[..., kept] + 1e-12
        models = np.array(self.models)[kept].tolist()
        return replace(self, models=models, weights=(weights / weights.sum(axis=-1, keepdims=True)).tolist())


def blend_text(shares: Mapping[str, float]) -> str:
    """As in `solver.model`."""
    shown = {name: share for name, share in shares.items() if share >= 0.005}
    return " + ".join(name if len(shown) == 1 else f"{share:.2f} {name}" for name, share in shown.items())


@dataclass(frozen=True)
class Residuals:
    #: Held-out values × models, each row times the root of its weight.
    errors: np.ndarray
    groups: np.ndarray
    variables: np.ndarray
    #: As in `Fold`.
    run: float

    def among(self, chosen: np.ndarray) -> "Residuals":
        return Residuals(self.errors[chosen], self.groups[chosen], self.variables[chosen], self.run)

    def pruned(self, margins: np.ndarray, usual: int, strength: float) -> np.ndarray:
        """Weights for all gaps, pulled toward the `usual` model as if by `strength` held-out values.

        From the last on, a model goes unless it saves its margin of the squared error (backward elimination).
        """

        prior, pull = np.eye(len(margins))[usual], strength * np.mean(self.errors**2, axis=0).min() / len(self.errors)

        def cost(weights: np.ndarray) -> float:
            return float(np.mean(np.square(self.errors @ weights)) + pull * np.sum((weights - prior) ** 2))

        def best_of(kept: np.ndarray) -> np.ndarray:
            weights = np.zeros(len(kept))
            weights[kept] = _convex(self.errors[:, kept], prior[kept] if kept[usual] else None, strength)
            return weights

        best = best_of(np.ones(len(margins), bool))
        for model in reversed(range(len(margins))):
            if 0 < best[model] < 1:
                fewer = best_of((best > 0) & (np.arange(len(best)) != model))
                if (1 - margins[model]) * cost(fewer) <= cost(best):
                    best = fewer
        return best

    def relative(self, variables: int) -> np.ndarray:
        """The errors, such that each variable counts in proportion to its values, however well it can be predicted."""
        levels = np.median([np.bincount(self.variables, column**2, variables) for column in self.errors.T], axis=0)
        levels /= np.maximum(np.bincount(self.variables, minlength=variables), 1)
        return np.asarray(self.errors / np.sqrt(levels + 1e-6 * levels.mean() + 1e-300)[self.variables, None])

    def stacked(self, groups: int, variables: int, prior: np.ndarray | None = None) -> np.ndarray:
        """Groups × variables × models. Without evidence the weights are `prior`, or else the best model's."""
        relative, strength = self.relative(variables), _PRIOR_GAPS * self.run
        best = np.eye(relative.shape[1])[np.argmin(np.sum(relative**2, axis=0))]
        overall = _convex(relative, best if prior is None else prior, strength)
        weights = np.empty((groups, variables, len(overall)))
        for group in range(groups):
            weights[group] = _convex(relative[self.groups == group], overall, strength)
        order = np.lexsort((self.groups, self.variables))
        labels, starts = np.unique(np.c_[self.variables, self.groups][order], axis=0, return_index=True)
        for (variable, group), own in zip(labels, np.split(relative[order], starts[1:]), strict=True):
            if variables > 1:
                weights[group, variable] = _convex(own, weights[group, variable], strength)
        return weights

    def blended(self, weights: np.ndarray) -> np.ndarray:
        return np.sum(self.errors * weights[self.groups, self.variables], axis=1)

    def totals(self, variables: int) -> np.ndarray:
        """Variables × models: the sums of the squared errors."""
        return np.transpose([np.bincount(self.variables, column**2, variables) for column in self.errors.T])

    def preferring(self, baselines: list[int], weights: np.ndarray, gain: float, fewest: int) -> np.ndarray:
        """A variable gets the best baseline alone, unless its blend saves this share of the squared error.

        It must have the `fewest` held-out values for that. If those lie in few gaps, the other variables have a say.
        """
        count = weights.shape[1]
        own, mixed = self.totals(count)[:, baselines], np.bincount(self.variables, self.blended(weights) ** 2, count)
        log_ratios = np.log(own.min(axis=1) + 1e-300) - np.log(mixed + 1e-300)
        sizes = np.bincount(self.variables, minlength=count)
        usual, prior = np.median(log_ratios[sizes > 0]).clip(-1, 1), _OTHERS_GAPS * self.run
        is_plain = (sizes >= fewest) & ((sizes * log_ratios + prior * usual) / (sizes + prior) <= -np.log1p(-gain))
        return np.where(is_plain[:, None], np.eye(weights.shape[2])[baselines][own.argmin(axis=1)], weights)


def _convex(errors: np.ndarray, prior: np.ndarray | None, strength: float) -> np.ndarray:
    """Minimise ‖Ew‖² + strength · ‖w − prior‖² over the simplex. E is scaled to a least mean square of 1."""
    count, models = errors.shape
    if not count and prior is not None:
        return prior
    squares = np.mean(errors**2, axis=0)
    rows = np.linalg.qr(errors, "r") / np.sqrt(squares.min() + 1e-12 * squares.max() + 1e-300)
    if prior is not None:  # On the simplex, w − prior is linear in w.
        rows = np.vstack([rows, np.sqrt(strength) * (np.eye(models) - prior[:, None])])
    # Minimising ‖Rw‖² + (1 − Σw)² over w ≥ 0 gives a multiple of the best weights that sum to 1.
    rows = np.vstack([rows / np.sqrt(count), np.ones(models)])
    weights = scipy.optimize.nnls(rows, np.eye(len(rows))[-1], maxiter=100 * models)[0]
    return weights / weights.sum()
