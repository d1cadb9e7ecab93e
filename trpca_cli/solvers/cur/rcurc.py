"""RCURC (Su 2025, Algorithm 3.2): robust matrix completion from cross-concentrated samples.

Residuals above a decaying threshold are outliers and take no part in the step.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import blocks, spread
from trpca_cli.solvers.contract import Auto, Estimate, Positive
from trpca_cli.solvers.cur.cross_fit import CrossFit
from trpca_cli.solvers.cur.cross_solver import CrossSolver
from trpca_cli.solvers.problem import Problem

#: The threshold starts at, and never falls under, this many median residuals. Starting at the largest observation
#: lets gross outliers in; decaying without a floor takes the residual to 0 whether or not the estimate is right.
_MEDIANS = 8


class RCURC(CrossSolver):
    removes_outliers = True
    unfolds = True
    memory = 3.5

    #: The first threshold ζ₀, in the data's units.
    zeta: Positive | Auto
    gamma: Annotated[float, Field(gt=0, lt=1)]

    def _first_limit(self, fit: CrossFit, problem: Problem) -> float:
        if self.zeta != "auto":
            return self.zeta / problem.scale
        magnitudes = np.abs(fit.data.core.values[fit.data.core.values != 0])
        return _MEDIANS * float(np.median(magnitudes)) if magnitudes.size else 1.0

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        limit = self._first_limit(fit, problem)
        while True:
            yield fit.step(self.lengths(), limit)
            floor = _noise_limit(fit)
            fit.is_tightening = floor < self.gamma * limit
            limit = max(self.gamma * limit, min(limit, floor))

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        estimate = super().finish(fit, problem)
        matrix, limit = estimate.low_rank[0], _noise_limit(fit)
        sparse = np.empty_like(matrix)

        def split(rows: slice) -> None:
            part = problem.part(rows, slice(None))
            residual = part.stack()[0] - matrix[rows]
            sparse[rows] = residual * (np.abs(residual) > limit) * (part.mask is None or part.mask[..., 0])

        spread(split, blocks(*matrix.shape))
        return Estimate(estimate.low_rank, sparse[None], {"zeta": self._first_limit(fit, problem) * problem.scale})


def _noise_limit(fit: CrossFit) -> float:
    residuals = fit.core_residual()
    if not residuals.size:
        return 0.0
    sample = residuals[:: max(1, residuals.size // 50_000)]
    return _MEDIANS * max(float(np.median(np.abs(sample))), float(np.finfo(sample.dtype).eps))
