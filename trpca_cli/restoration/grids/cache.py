"""The fits that several steps of `auto` need, each made once."""

import copy
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_mean, line_median
from trpca_cli.restoration.axes import Tubes
from trpca_cli.restoration.detection.inliers import Inliers
from trpca_cli.restoration.gaussian.gp import GaussianProcess
from trpca_cli.restoration.gaussian.kriging import Kriging
from trpca_cli.restoration.validation import scattered
from trpca_cli.solvers.admm.lowrank import EXACT, LowRank, has_knee, under_each_transform
from trpca_cli.solvers.admm.trpca import TRPCA
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem, observations

#: A trial of low rank on pictures that show no sign of it ends here. Left alone, it can creep on for 250 steps.
_OUTSIDER_STEPS = 50


def restarted(problem: Problem) -> Problem:
    return replace(problem, rng=copy.deepcopy(problem.rng))


class OutlierModel(StrEnum):
    """What tells outliers from sound observations."""

    NONE = auto()
    #: The Gaussian models, as they fit.
    SMOOTHNESS = auto()
    #: A robust low-rank fit. Its outliers become gaps before any model is fitted.
    LOW_RANK = auto()


@dataclass(frozen=True)
class Completion:
    estimate: np.ndarray
    #: On held-out entries, over the data's spread.
    error: float


class FitCache:
    """What a candidate fits: a problem with arranged axes and no undeclared role, and the driver to fit it under."""

    def __init__(self, problem: Problem, driver: Driver, robust: bool = False, trial: bool = False) -> None:
        self._problem, self.driver = problem, driver
        #: Whether the observations still hold outliers.
        self.robust = robust
        #: Whether the fit only ranks the models, so that a loose tolerance will do.
        self.trial = trial
        #: The share in the blend of the model that is being fitted.
        self.share = 1.0
        #: As in the diagnosis. Only a trial asks.
        self.table_like = False
        self._completions: dict[str, Completion] = {}

    @property
    def problem(self) -> Problem:
        """With its random stream at the start, so that a fit does not depend on which others were tried."""
        return restarted(self._problem)

    def of(self, values: np.ndarray) -> "FitCache":
        """For other values at the same entries, which need no scaling."""
        return FitCache(replace(self._problem, values=values, scale=1.0), self.driver.unmonitored(), trial=self.trial)

    @cached_property
    def kriging(self) -> Kriging:
        """The fit that the Gaussian models refine in turn, through its first stage at least."""
        stack, mask = observations(self.problem)
        limit = GaussianProcess.configured().max_iter
        kriging = Kriging(stack, mask, Tubes.of(self.problem), self.robust, self.driver, limit, self.trial)
        kriging.fit_cosines()
        return kriging

    @cached_property
    def has_knee(self) -> bool:
        return has_knee(self.kriging.estimate())

    @cached_property
    def empty_slices(self) -> list[np.ndarray]:
        """Wholly missing slices, about which low rank says nothing, as masks for the stack."""
        mask = self.problem.mask
        spots = [] if mask is None else LowRank.configured().blind_spots(mask, False)
        return [spot.transpose(2, 0, 1) for spot in spots if spot.any()]

    @property
    def holds_an_exact_fit(self) -> bool:
        return any(one.error < EXACT for one in self._completions.values())

    def completion(self, transform: str, keep: bool = False) -> Completion:
        """The fit of `lowrank`. It is kept for the next call if asked, or if it is exact and so is the result."""
        if transform in self._completions:
            return self._completions.pop(transform)
        keys = {"max_iter": _OUTSIDER_STEPS} if self.trial and not (self.table_like or self.has_knee) else {}
        fit = LowRank.configured(**keys).fit(under_each_transform(self.problem)[transform], self.driver)
        completion = Completion(fit.estimate, fit.error)
        if keep or fit.error < EXACT:
            self._completions[transform] = completion
        return completion


@dataclass(frozen=True)
class Split:
    """What robust PCA makes of the observations."""

    #: The median error on held-out entries, over the data's spread.
    error: float
    residual: np.ndarray
    inliers: Inliers


class Grid:
    """The data that are diagnosed and then completed, so that nothing is fitted twice."""

    def __init__(self, problem: Problem, driver: Driver) -> None:
        self.problem, self.driver = problem, driver
        self.stack, self.mask = observations(problem)
        self._latest: tuple[OutlierModel, FitCache] | None = None

    def cache(self, outlier_model: OutlierModel) -> FitCache:
        if self._latest is None or self._latest[0] is not outlier_model:
            if self._latest:
                self.driver.forget()
            problem = self.problem
            if (
                outlier_model is OutlierModel.LOW_RANK
                and self.inliers.any()
                and (flagged := self.mask & ~self.inliers).any()
            ):
                problem = problem.without(flagged.transpose(1, 2, 0))
            self._latest = (
                outlier_model,
                FitCache(problem, self.driver, robust=outlier_model is OutlierModel.SMOOTHNESS),
            )
        return self._latest[1]

    @property
    def inliers(self) -> np.ndarray:
        """As the low-rank fit sees them."""
        return self.split.inliers.weights > 0.5

    @cached_property
    def split(self) -> Split:
        search = self.driver.search("looking for outliers")
        # Few entries are hidden, since this fit also judges the others.
        problem = restarted(self.problem)
        hidden = scattered(self.mask, 0.02, problem.rng)
        values = self.stack[self.mask]
        spread = float(np.quantile(np.abs(values - np.median(values)), 0.6)) or float(np.ptp(values)) or 1.0
        miss, residual = spread, (self.stack - np.median(values)) * self.mask
        if 0 < np.count_nonzero(hidden) < len(values):
            for trial in under_each_transform(problem.without(hidden.transpose(1, 2, 0))).values():
                misfit = (self.stack - TRPCA.configured(tol=1e-4).solve(trial, search).low_rank) * self.mask
                if (median := float(np.median(np.abs(misfit[hidden])))) < miss:
                    miss, residual = median, misfit
                if miss < EXACT * spread:
                    break
        # A row or column that the fit misses throughout has a level or unit of its own, and is no string of outliers.
        residual /= np.maximum(1, line_median(np.abs(residual), self.mask) / (2 * miss + 1e-5 * spread))
        inliers = Inliers(self.stack, self.mask, miss, line_mean, least_scale=0.5 * miss + 1e-5 * spread)
        for _ in range(6):
            inliers.update(residual)
        return Split(miss / spread, residual, inliers)
