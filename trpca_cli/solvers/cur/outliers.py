"""RCURC's outlier model (Su 2025, Algorithm 3.2): residuals above a decaying threshold take no part in the step."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.solvers.contract import Auto, Estimate, Positive
from trpca_cli.solvers.cur.cross_fit import CrossFit
from trpca_cli.solvers.cur.cross_solver import CrossSolver
from trpca_cli.solvers.problem import Problem

#: The threshold starts at, and never falls under, this many median residuals. Starting at the largest observation
#: lets gross outliers in; decaying without a floor takes the residual to 0 whether or not the estimate is right.
_MEDIANS = 8
#: Entries on which the result is examined; enough for some hundred of the rows that go wrong, if one in fifty does.
_EXAMINED = 200_000


class RobustCrossSolver(CrossSolver):
    """The threshold applies wherever `is_robust` holds."""

    defaults_file = "solver/family/robust_cross"

    #: The first threshold ζ₀, in the data's units.
    zeta: Positive | Auto
    gamma: Annotated[float, Field(gt=0, lt=1)]

    def _first_limit(self, fit: CrossFit, problem: Problem) -> float:
        if self.zeta != "auto":
            return self.zeta / problem.scale
        magnitudes = np.abs(fit.data.core.values[fit.data.core.values != 0])
        return _MEDIANS * float(np.median(magnitudes)) if magnitudes.size else 1.0

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        if not self.is_robust:
            yield from super().steps(fit, problem)
        limit = self._first_limit(fit, problem)
        while True:
            yield fit.step(self.lengths(), limit)
            floor = _noise_limit(fit.core_residual())
            fit.is_tightening = floor < self.gamma * limit
            limit = max(self.gamma * limit, min(limit, floor))

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        estimate = super().finish(fit, problem)
        if not self.is_robust:
            return estimate
        sparse = _outliers(problem, estimate.low_rank, _noise_limit(fit.core_residual()))
        chosen, notes = {"zeta": self._first_limit(fit, problem) * problem.scale}, []
        if (error := _error_of_wild_lines(problem, estimate.low_rank)) > 0.1:
            notes.append(
                f"Some rows or columns follow their outliers, so expect an RSE of {error:.1f} or more. "
                "They need more observations each: raise sampling.delta or sampling.rate."
            )
        return Estimate(estimate.low_rank, sparse, chosen, notes, factors=estimate.factors)


def outliers_against(problem: Problem, low_rank: np.ndarray) -> np.ndarray:
    """The residuals over the threshold that their own median sets, and 0 elsewhere."""
    residuals = _outliers(problem, low_rank, 0)
    residuals *= np.abs(residuals) > _noise_limit(residuals[residuals != 0])
    return residuals


def _outliers(problem: Problem, low_rank: np.ndarray, limit: float) -> np.ndarray:
    """The residuals over `limit`, and 0 elsewhere."""
    sparse = np.empty_like(low_rank)

    def split(rows: slice) -> None:
        part = problem.part(rows, slice(None))
        residual = part.stack() - low_rank[:, rows]
        sparse[:, rows] = residual * (np.abs(residual) > limit) * (part.mask is None or part.mask_stack())

    parallel_map(split, blocks(problem.shape[0], low_rank[:, 0].size))
    return sparse


def _error_of_wild_lines(problem: Problem, low_rank: np.ndarray) -> float:
    """A rough RSE of the estimates that are far too large, which no median shows; 0 if chance can explain them.

    An outlier strikes whatever the true value is, so the estimates that miss should have the energy of the others.
    """
    stride = slice(None, None, -(-low_rank.size // _EXAMINED))
    lines = (stride, slice(None)) if problem.shape[0] > problem.shape[1] else (slice(None), stride)
    part = problem.part(*lines)
    assert part.mask is not None
    seen = np.flatnonzero(part.mask.transpose(2, 0, 1))
    values, estimates = part.stack().ravel()[seen], low_rank[:, *lines].ravel()[seen].astype(float)
    if not values.any():
        return 0.0
    is_missed = np.abs(estimates - values) > np.median(np.abs(values[values != 0]))
    missed, met = estimates[is_missed] ** 2, estimates[~is_missed] ** 2
    if not (missed.size and met.any()):
        return 0.0
    excess, doubt = missed.mean() - met.mean(), np.std(estimates**2) * math.sqrt(1 / missed.size + 1 / met.size)
    return math.sqrt(is_missed.mean() * excess / met.mean()) if excess > 5 * doubt else 0.0


def _noise_limit(residuals: np.ndarray) -> float:
    if not residuals.size:
        return 0.0
    sample = residuals[:: max(1, residuals.size // 50_000)]
    return _MEDIANS * max(float(np.median(np.abs(sample))), float(np.finfo(sample.dtype).eps))
