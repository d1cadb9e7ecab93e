"""Completion by a non-convex penalty on the singular values of every transformed slice.

The penalty's proximal map is the garrote, σ ← max(σ − τ²/σ, 0), which spares large values and so needs fewer samples
than the nuclear norm. ADMM lowers τ for as long as that lowers the error on a few held-out entries.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.neighbourhoods import by_pieces
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.transforms import DFT, Transform, dct_along
from trpca_cli.algebra.truncation import largest_singular_value, singular_values
from trpca_cli.solvers.contract import Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import TSVD
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.problem import Problem, observations

#: The held-out error, over the data's spread, under which a fit counts as exact.
EXACT = 2e-3
_KNEE_SIDE = 96
_STEP = 1.7
#: The most that τ falls in one iteration.
_FALL = 0.2
_HELD_SHARE, _MOST_HELD = 0.03, 3000
#: How far τ may fall without lowering the held-out error, once that exceeds the misfit.
_PATIENCE = 2.5
_REFIT_STEPS = 6


class Garrote(SingularValueShrinker):
    def __init__(self, slices: int) -> None:
        super().__init__(np.zeros(slices, int))

    def _lowered(self, values: np.ndarray, index: int, threshold: float) -> np.ndarray:
        return np.where(values > threshold, values - threshold**2 / np.maximum(values, threshold), 0)


class LowRankFit:
    def __init__(self, problem: Problem, shrink: Callable[[np.ndarray, float], None] | None = None) -> None:
        self._transform, self._shrink = problem.transform, shrink or Garrote(problem.transform.slices)
        self._values, self._mask = observations(problem)
        seen = np.flatnonzero(self._mask)
        self._held = problem.rng.choice(seen, min(int(_HELD_SHARE * len(seen)), _MOST_HELD), replace=False)
        self._pace = 0.5 if has_large_gaps(problem.mask) else 1.2
        self._count = len(seen) - len(self._held)
        # Errors are relative to the spread, so that a large offset does not pass for a good fit.
        self._spread = float(self._values.ravel()[seen].std()) or 1.0
        self._mask.ravel()[self._held] = False
        self._input = self._values * self._mask
        self._spectrum = self._transform.forward(self._input)
        self._threshold = 0.7 * largest_singular_value(self._spectrum) or 1.0
        self.estimate = np.zeros_like(self._values)
        #: The root-mean-square error on the held-out entries, over the standard deviation of the observations.
        self.error = math.inf

    def _step(self, ratio: float) -> tuple[float, float]:
        """Multiply τ by `ratio` and iterate. Returns the squared norms of the misfit and of the change."""
        self._threshold *= ratio
        self._shrink(self._spectrum, self._threshold)
        earlier, self.estimate = self.estimate, self._transform.inverse(self._spectrum)

        def advance(part: tuple[slice, slice]) -> tuple[float, float]:
            values, source, estimate = self._values[part], self._input[part], self.estimate[part]
            seen = self._mask[part].astype(values.dtype)
            misfit = seen * (values - estimate)
            source += _STEP * (misfit + (1 - seen) * (estimate - source))
            source += (ratio - 1) * seen * (source - values)  # The scaled multiplier follows τ.
            return squared_norm(misfit), squared_norm(estimate - earlier[part])

        misfit, change = np.sum(by_pieces(advance, earlier), axis=0).tolist()
        self._transform.forward(self._input, self._spectrum)
        return misfit, change

    def steps(self, tol: float) -> Iterator[float]:
        ratio, progress = 1.0, self._threshold
        best = self.estimate, self._threshold
        floor = 30 * float(np.finfo(self._values.dtype).eps) / self._spread
        while self._threshold > progress / _PATIENCE:
            misfit, change = self._step(ratio)
            residual = math.sqrt(misfit / self._count) / self._spread
            held = self.estimate.ravel()[self._held] - self._values.ravel()[self._held]
            error = math.sqrt(squared_norm(held) / len(held)) / self._spread if len(held) else residual
            if error < 0.99 * self.error or residual > 0.8 * error:
                progress = self._threshold
            if error < self.error:
                self.error, best = error, (self.estimate, self._threshold)
            yield min(residual, 1.0)
            if max(residual, 0.1 * error) < max(tol, floor):
                return
            # A τ that falls while the estimate still moves would freeze it short of the answer.
            ratio = 1 - _FALL * min(max(self._pace * misfit / change if change else 1.0, 0.05), 1.0)
        self.estimate, self._threshold = best
        self._mask.ravel()[self._held] = True
        self._input = np.where(self._mask, self._values, self.estimate)
        self._transform.forward(self._input, self._spectrum)
        for _ in range(_REFIT_STEPS):
            yield min(math.sqrt(self._step(1.0)[0] / self._count) / self._spread, 1.0)


class LowRank(Solver):
    transforms = ("dft", "dct", "learned", "matrix")
    memory = 8

    #: On the misfit over the standard deviation of the observations.
    tol: NonNegative
    max_iter: Count

    def fit(self, problem: Problem, driver: Driver) -> LowRankFit:
        fit = LowRankFit(problem)
        driver.run(fit.steps(self.tol), 0, self.max_iter, lambda: fit.estimate)
        return fit

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        fit = self.fit(problem, driver)
        note = f"The error on held-out entries was {fit.error:.2g} of the data's spread."
        factors = TSVD(problem.transform.forward(fit.estimate), problem.transform)
        return Estimate(fit.estimate, notes=[note], factors=factors)


def under_each_transform(problem: Problem) -> dict[str, Problem]:
    return {name: replace(problem, transform=one) for name, one in _fixed_transforms(*problem.lengths[2:]).items()}


def _fixed_transforms(*lengths: int) -> dict[str, Transform]:
    """Up to two slices, the DCT is the DFT."""
    return {"dft": DFT(*lengths)} | ({"dct": dct_along(lengths)} if max(lengths) > 2 else {})


def has_knee(estimate: np.ndarray) -> bool:
    """Whether the slices' singular values drop at some rank, as those of pictures, scans and surveys do not."""
    rows, columns = (slice(max(0, n - _KNEE_SIDE) // 2, (n + _KNEE_SIDE) // 2) for n in estimate.shape[1:])
    centre = np.ascontiguousarray(estimate[:, rows, columns])
    for transform in _fixed_transforms(len(centre)).values():
        values = np.linalg.norm(singular_values(transform.forward(centre)), axis=0)
        values = values[: max(3, len(values) // 3)]
        # Any offset makes the first value large.
        if values[1] < 0.003 * values[0] or (values[2:] < 0.3 * values[1:-1]).any():
            return True
    return False
