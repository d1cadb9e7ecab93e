"""ScaledGD under the t-product (Wu 2026): preconditioned gradient steps on L = A ∗ Bᴴ, for gaps and for outliers.

With E the residual X − L on the observed entries, over their share, each transformed slice takes the step

    A ← A + η·E·B(BᴴB)⁻¹,   B ← B + η·Eᴴ·A(AᴴA)⁻¹.

The outliers are S = soft(X − L, ζ) for a decaying ζ, so that E is then the residual clipped to ±ζ.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import adjoint, squared_norm
from trpca_cli.algebra.order_statistics import sample
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.algebra.truncation import Truncator
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import TProduct
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation, search_count

#: The first threshold, in median magnitudes of the observations. It should be about L's largest.
_MEDIANS = 4
#: A misfit that grows by less than this factor may be only rounding.
_RISE = 1.001
_TRIAL_ITERATIONS, _PATIENCE = 60, 8
#: Trial fits must get as far in fewer iterations.
_TRIAL_DECAY = 0.88
#: A held-out error under which no higher rank can help.
_EXACT = 2e-3


def _preconditioned(factors: np.ndarray) -> np.ndarray:
    """F(FᴴF)⁻¹ for each slice. A slice may have a lower rank than the tensor, so rounding sets a least eigenvalue."""
    wide = factors.astype(np.result_type(factors, np.float64))
    grams, precision = adjoint(wide) @ wide, np.finfo(factors.dtype)
    least = precision.eps * np.abs(grams).max() + precision.tiny
    return (wide @ np.linalg.inv(grams + least * np.eye(grams.shape[1]))).astype(factors.dtype)


class _Fit:
    def __init__(self, problem: Problem, rank: int, limit: float) -> None:
        """`limit` is the first ζ, which is infinite if there are no outliers."""
        self._data, self._mask, self._transform = problem.stack(), problem.mask_stack(), problem.transform
        self._share, self.limit = problem.observed_share, limit
        inliers = self._data.clip(-limit, limit)
        self._size = math.sqrt(squared_norm(inliers)) or 1.0
        self._spectrum = self._transform.forward(inliers)
        left, values, right = Truncator(rank)(self._spectrum)
        roots = np.sqrt(values / self._share)[:, None]
        self._parts = blocks(len(self._spectrum), self._spectrum[0].size)
        self._move_to(left * roots, adjoint(right) * roots)

    def _move_to(self, left: np.ndarray, right: np.ndarray) -> None:
        parallel_map(lambda part: np.matmul(left[part], adjoint(right[part]), out=self._spectrum[part]), self._parts)
        self.left, self.right, self.estimate = left, right, self._transform.inverse(self._spectrum)

    def residual(self) -> np.ndarray:
        residual = self._data - self.estimate
        return residual if self._mask is None else np.multiply(residual, self._mask, out=residual)

    def _directions(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        errors, left, right = self._spectrum[part], self.left[part], self.right[part]
        return errors @ _preconditioned(right), adjoint(adjoint(_preconditioned(left)) @ errors)

    def steps(self, step: float, decay: float, tol: float) -> Iterator[float]:
        """Yields ‖X − L − S‖/‖X‖, which without outliers may come to a standstill; the steps then end."""
        accepted, earlier, moves = math.inf, (self.left, self.right), [np.zeros(0)] * 2
        while True:
            residual = self.residual()
            if self.limit < math.inf:
                residual.clip(-self.limit, self.limit, out=residual)
            misfit = math.sqrt(squared_norm(residual)) / self._size
            yield min(misfit, _RISE * accepted, 1.0)
            if self.limit == math.inf and abs(accepted - misfit) <= tol * misfit:
                return
            if misfit < _RISE * accepted:
                accepted, earlier = misfit, (self.left, self.right)
                self._transform.forward(residual, self._spectrum)
                moves = [
                    np.concatenate(each) for each in zip(*parallel_map(self._directions, self._parts), strict=True)
                ]
            else:  # η over the observed share overshoots where a few rows or columns dominate.
                step /= 2
            self._move_to(*(old + step / self._share * move for old, move in zip(earlier, moves, strict=True)))
            self.limit *= decay


class ScaledGD(Solver):
    removes_outliers = True
    transforms = ANY_TRANSFORM
    memory = 7

    rank: Count | Auto
    #: Whether to remove outliers. `auto` does so when nothing is missing, and only completes otherwise.
    outliers: bool | Auto
    step: Positive
    #: The first threshold ζ, in the data's units.
    zeta: Positive | Auto
    gamma: Annotated[float, Field(gt=0, lt=1)]
    tol: NonNegative
    max_iter: Count

    def _first_limit(self, problem: Problem) -> float:
        if self.zeta != "auto":
            return self.zeta / problem.scale
        magnitudes = np.abs(problem.stack())
        return min(1.0, _MEDIANS * float(np.median(sample(magnitudes[magnitudes > 0]))))

    def _choose(self, problem: Problem, limit: float, search: Driver) -> tuple[int, int | None]:
        """The rank that does best on held-out entries, and the iteration from which it overfits, if it does."""
        validation, tol, stops = Validation.of(problem), self.for_trials().tol, dict[int, int]()

        def error_of(rank: int) -> float:
            fit, errors = _Fit(validation.training, rank, limit), list[float]()

            def steps() -> Iterator[float]:
                for misfit in fit.steps(self.step, min(self.gamma, _TRIAL_DECAY), tol):
                    errors.append(validation.error(fit.estimate, order=1 if limit < math.inf else 2))
                    yield misfit
                    if limit == math.inf and len(errors) - (best := int(np.argmin(errors)) + 1) >= _PATIENCE:
                        stops[rank] = best
                        return

            search.run(steps(), tol, min(self.max_iter, _TRIAL_ITERATIONS))
            return min(errors)

        rank = search_count(error_of, min(problem.shape[:2]), search, _EXACT)
        return rank, stops.get(rank)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        outliers = problem.mask is None if self.outliers == "auto" else self.outliers
        limit = self._first_limit(problem) if outliers else math.inf
        if self.rank == "auto":
            rank, stop = self._choose(problem, limit, driver.search("choosing the rank"))
        else:
            rank, stop = self.rank, None
        fit = _Fit(problem, rank, limit)
        steps = itertools.islice(fit.steps(self.step, self.gamma, self.tol), stop)
        driver.run(steps, self.tol, self.max_iter, lambda: fit.estimate)
        chosen = {"rank": rank, "outliers": outliers, "zeta": limit * problem.scale if outliers else None}
        sparse = soft(fit.residual(), fit.limit) if outliers else None
        return Estimate(fit.estimate, sparse, chosen, factors=TProduct(fit.left, fit.right, problem.transform))
