"""A grid's validation folds, and each model's residuals on them."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from trpca_cli.restoration.geometry import DEPTH_GROUPS, Geometry
from trpca_cli.restoration.grids.baselines import long_ordered_axes
from trpca_cli.restoration.grids.windows import part_of
from trpca_cli.restoration.matching import FEW_GAPS, matched_folds
from trpca_cli.restoration.stacking import Ensemble, Residuals
from trpca_cli.restoration.validation import LEAST_HELD, Splitter, regular_decimation
from trpca_cli.solvers.problem import Problem

_HELD_SHARE = 0.1
#: The usual model counts for as much as this many hidden gaps.
_PRIOR_GAPS = 6
#: A model whose error is under this share of the usual one's takes its place.
_BEYOND_CHANCE = 0.6
#: The share by which a model must lower the blend's squared error to be worth its time. Asking 5% loses 0.1 dB.
WORTHWHILE = 0.02
#: The same for a slow model, and for a quick one where the fold is sure enough to show it: there 2% loses 0.06 dB.
WORTH_A_HIGH_COST, NOTICEABLE = 0.15, 0.004


class Race:
    def __init__(self, problem: Problem, most_folds: int = 1) -> None:
        """A further fold is drawn where one hides only a few gaps, which may suit any model by chance."""
        self._geometry = Geometry.of(problem.observed(), long_ordered_axes(problem))
        splitter, seen = Splitter(self._geometry, share=_HELD_SHARE), problem.seen.reshape(problem.lengths)
        if regular := regular_decimation(seen):
            problem = part_of(problem, np.ix_(*regular[0]))
            seen = problem.seen.reshape(problem.lengths)
            folds = [splitter.fold(seen & regular[1] & (seen & ~regular[1]).any(), seen)]
        else:
            gaps = problem.gaps.reshape(seen.shape)
            folds = [splitter.split(seen, gaps, problem.rng)]
            if most_folds > 1 and len(folds[0].entries) and folds[0].separate_gaps < FEW_GAPS:
                folds = list(matched_folds(splitter, problem.observed(), gaps, problem.rng, most_folds)) or folds
        self._folds = folds
        self.trainings = [problem.without(fold.held.reshape(problem.shape)) for fold in folds]
        self._places = [np.unravel_index(fold.entries, problem.shape) for fold in folds]
        self._values = np.concatenate([problem.values[at] for at in self._places]) / np.float64(problem.scale)
        self._weights = np.concatenate([fold.weights for fold in folds])
        self._groups = np.concatenate([fold.groups for fold in folds])
        #: Each times the root of its weight.
        self.errors: dict[str, np.ndarray] = {}
        self._margins: dict[str, float] = {}
        #: The hidden entries that count.
        self._inliers = np.arange(len(self._values))

    def __len__(self) -> int:
        return len(self._inliers)

    @property
    def can_rank(self) -> bool:
        return len(self) >= LEAST_HELD

    def enter(self, name: str, estimates: Iterable[np.ndarray], margin: float = WORTHWHILE) -> None:
        """`estimates` has a stack for each of the `trainings`. A model with one that is not finite is passed over."""
        fills = [stack.transpose(1, 2, 0)[at] for stack, at in zip(estimates, self._places, strict=True)]
        errors = (np.concatenate(fills) - self._values) * np.sqrt(self._weights)
        if np.isfinite(errors).all():
            self.errors[name], self._margins[name] = errors, margin

    def drop_outliers(self, share: float) -> None:
        """Ignore this share of the hidden entries: those that all models miss by the most. It gains 0.3 dB."""
        sizes = np.abs(np.mean(list(self.errors.values()), axis=0))
        self._inliers = np.argsort(sizes, kind="stable")[: math.ceil((1 - share) * len(sizes))]

    def _relative(self, errors: np.ndarray) -> float:
        """The root of their mean square, over the standard deviation of the hidden entries."""
        return math.sqrt(np.mean(np.square(errors))) / (float(self._values[self._inliers].std()) or 1.0)

    def error_of(self, name: str) -> float:
        return self._relative(self.errors[name][self._inliers])

    @property
    def least_error(self) -> float:
        return min(map(self.error_of, self.errors), default=math.inf)

    def _residuals(self, names: list[str]) -> Residuals:
        errors = np.transpose([self.errors[name][self._inliers] for name in names])
        return Residuals(errors, self._groups[self._inliers], np.zeros(len(self), int), self._folds[0].run)

    def ensemble(self, usual: Collection[str] = (), favourite: str | None = None) -> tuple[Ensemble, float]:
        """The stack, and its relative error.

        A few hidden holes may suit any model by chance, so the weights lean toward the best of the `usual` ones. A
        favourite stands alone unless the stack beats it by a wide margin.
        """
        names = list(self.errors)
        residuals = self._residuals(names)
        leader = min((name for name in names if name in usual), key=self.error_of, default=names[0])
        if self.least_error < _BEYOND_CHANCE * self.error_of(leader):
            leader = min(names, key=self.error_of)
        # One wide gap tells more than one value, and less than all the runs in it.
        separate_gaps = sum(fold.separate_gaps for fold in self._folds)
        strength = bool(usual) * _PRIOR_GAPS * math.sqrt(self._folds[0].run * len(self) / separate_gaps)
        overall = residuals.pruned(np.array([self._margins[name] for name in names]), names.index(leader), strength)
        error = self._relative(residuals.errors @ overall)
        if favourite in self.errors and (1 - WORTH_A_HIGH_COST) * self.error_of(favourite) ** 2 <= error**2:
            return Ensemble.single(favourite), self.error_of(favourite)
        names, overall = np.array(names)[overall > 0].tolist(), overall[overall > 0]
        if len(names) == 1 or not self._groups.any():
            return Ensemble(names, [[overall.tolist()]]), error
        return Ensemble(names, self._residuals(names).stacked(DEPTH_GROUPS, 1, overall).tolist(), self._geometry), error
