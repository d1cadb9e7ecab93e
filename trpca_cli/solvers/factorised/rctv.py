"""RCTV (Peng et al. 2022): total variation on the r coefficient images U of the pixels × bands matrix D.

    minimise τ(‖∇₁U‖₁ + ‖∇₂U‖₁) + λ‖S‖₁ + β‖E‖²   subject to   D = UVᵀ + S + E on the observed entries, VᵀV = I.

The ADMM is the authors', except that S and E take one joint step, that of the Huber function which they add up to.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.differences import Smoother, add_difference_adjoint, difference
from trpca_cli.algebra.lapack import squared_norm, svd
from trpca_cli.algebra.parallel import matmul
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.errors import InputError
from trpca_cli.roles import Role
from trpca_cli.solvers.admm.penalty import fastest_growth
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import Tucker
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation, central_part, search_count

_AXES = (1, 2)
_LARGEST_RANK = 40
#: Trial fits take every k-th pixel, up to this many a side. A central part lacks materials, which cost 13 dB.
_TRIAL_SIDE = 100
#: Held-out entries are noisy, so that a rank which gains decibels lowers their error by little.
_WORTHWHILE = 0.001
#: The Huber function's corner λ/(2β), over the dense noise. The authors' demo has 0.01 for a mean σ of 0.0375.
_CORNER = 0.27


def _dense_noise(problem: Problem) -> float:
    """The robust deviation of the finest diagonal details; 0 if the gaps leave none."""
    stack, mask = problem.stack(), problem.mask_stack()
    stack = stack if mask is None else np.where(mask, stack, np.nan)
    for axis in _AXES:
        stack = np.diff(stack, axis=axis) / math.sqrt(2) if stack.shape[axis] > 1 else stack
    details = np.abs(stack[~np.isnan(stack)])
    return float(np.median(details)) / 0.6745 if details.size else 0.0


class _Fit:
    def __init__(self, problem: Problem, rank: int) -> None:
        self._data, self._seen = problem.stack(), problem.mask_stack()
        if self._seen is not None:  # Each band's gaps start at its mean.
            counts = np.maximum(self._seen.sum(axis=_AXES, keepdims=True), 1).astype(problem.dtype)
            self._data += ~self._seen * (self._data.sum(axis=_AXES, keepdims=True) / counts)
        self._basis, values, _ = leading_triplets(self._data.reshape(len(self._data), -1), rank)
        self._threshold = float(values[0])
        self.estimate = self._data

    def steps(self, tau: float, lam: float, beta: float, growth: float) -> Iterator[float]:
        """Multipliers are kept divided by μ, and `threshold` is 1/μ."""
        data, basis, threshold = self._data, self._basis, self._threshold
        size, least = squared_norm(data), threshold * float(np.finfo(data.dtype).eps) ** 2
        target, multiplier = data.reshape(len(data), -1), np.zeros_like(data)
        images = matmul(basis.T, target).reshape(-1, *data.shape[1:])
        smoother, slopes = Smoother(images, _AXES, 1), {axis: np.zeros_like(images) for axis in _AXES}
        while True:
            total, gradients = matmul(basis.T, target).reshape(images.shape), {}
            for axis in _AXES:
                gradients[axis] = soft(difference(images, axis) + slopes[axis], tau * threshold)
                add_difference_adjoint(total, gradients[axis] - slopes[axis], axis)
            images = np.ascontiguousarray(smoother(total))
            coefficients = images.reshape(len(images), -1)
            left, _, right = svd(matmul(target, coefficients.T))
            basis = left @ right
            self.estimate = matmul(basis, coefficients).reshape(data.shape)
            self.factors = Tucker(images.transpose(1, 2, 0), {2: basis})
            pull = data - self.estimate
            pull += multiplier
            pull *= 1 / (1 + 1 / (2 * beta * threshold))
            np.clip(pull, -lam * threshold, lam * threshold, out=pull)
            if self._seen is not None:
                pull *= self._seen
            misfit = np.subtract(pull, multiplier, out=multiplier)
            residual, ratio = squared_norm(misfit), max(1 / growth, least / threshold)
            for axis in _AXES:
                slip = difference(images, axis) - gradients[axis]
                slopes[axis], residual = (slopes[axis] + slip) * ratio, max(residual, squared_norm(slip))
            multiplier, threshold = np.multiply(pull, ratio, out=pull), threshold * ratio
            # D − S − E + Y/μ.
            misfit += self.estimate
            target = np.add(misfit, multiplier, out=misfit).reshape(target.shape)
            yield math.sqrt(residual / size)

    def outliers(self, corner: float) -> np.ndarray:
        sparse = soft(self._data - self.estimate, corner)
        return sparse if self._seen is None else sparse * self._seen


class RCTV(Solver):
    removes_outliers = True
    interpolates = (0, 1)
    model = "smooth"
    memory = 7

    rank: Count | Auto
    tau: NonNegative
    lam: Positive
    #: Per unit of the data.
    beta: Positive | Auto
    rho: Annotated[float, Field(gt=1)] | Auto
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        most = min(shape[:2]) if shape[2] == 1 else min(shape[0] * shape[1], shape[2])
        if (rank := self.fixed_rank()) and rank > most:
            raise InputError(f"solver.rank={rank} does not fit the matrix of pixels × bands: at most {most}")

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        if problem.shape[2] > 1 or problem.roles[:2] == (Role.SPACE, Role.SPACE):
            return self._solve_cube(problem, driver)
        # A matrix that is no picture is D itself: a line of pixels, with a band in each column.
        mask = None if problem.mask is None else problem.mask.swapaxes(1, 2)
        estimate = self._solve_cube(
            replace(problem, values=problem.values.swapaxes(1, 2), mask=mask, domain=None), driver.unmonitored()
        )
        assert estimate.sparse is not None and estimate.factors is not None
        factors = Tucker(estimate.factors["core"][:, 0], {1: estimate.factors["factor_2"]})
        return replace(estimate, low_rank=estimate.low_rank.T, sparse=estimate.sparse.T, factors=factors)

    def _solve_cube(self, problem: Problem, driver: Driver) -> Estimate:
        if self.beta == "auto":
            beta = self.lam / (2 * _CORNER * max(_dense_noise(central_part(problem, _TRIAL_SIDE)), 1e-4))
        else:
            beta = self.beta * problem.scale
        growth = self.rho
        if growth == "auto":
            growth = min(fastest_growth(1e-3, problem.observed_share, has_large_gaps(problem.mask)), 1.5)

        def fitted(given: Problem, rank: int, tol: float, own: Driver) -> _Fit:
            fit = _Fit(given, rank)
            own.run(fit.steps(self.tau, self.lam, beta, growth), tol, self.max_iter, lambda: fit.estimate)
            return fit

        rank = self.rank if self.rank == "auto" else min(self.rank, problem.shape[2])
        if rank == "auto":
            part = problem.part(*(slice(None, None, -(-length // _TRIAL_SIDE)) for length in problem.shape[:2]))
            validation, search = Validation.of(part), driver.search("choosing the rank")

            def error_of(count: int) -> float:
                return validation.error(fitted(validation.training, count, self.for_trials().tol, search).estimate, 1)

            n1, n2, n3 = part.shape
            rank = search_count(error_of, min(n1 * n2, n3, _LARGEST_RANK), search, worthwhile=_WORTHWHILE)
        fit = fitted(problem, rank, self.tol, driver)
        chosen = {"rank": rank, "beta": beta / problem.scale, "rho": growth}
        return Estimate(fit.estimate, fit.outliers(self.lam / (2 * beta)), chosen, denoised=True, factors=fit.factors)
