"""HaLRTC (Liu et al. 2013): minimise the mean nuclear norm of the unfoldings subject to L = X on the observed entries.

Each axis k has a copy Lₖ of the tensor Z, and a multiplier Yₖ. The loop is that of Chen, Yang and Sun (2020):

    μ ← ρμ,   Lₖ ← shrink(unfoldₖ(Z − Yₖ/μ), 1/(dμ)),   Z ← meanₖ(Lₖ + Yₖ/μ) in the gaps,   Yₖ ← Yₖ + μ(Lₖ − Z).
"""

import functools
import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The first threshold over the least σ₁ of the unfoldings. From 1 to 3 the results agree; at 0.6, with
#: 70% of the days missing, `lrtc` kept some of the zeros that it starts from.
_FIRST_THRESHOLD = 1.5


def _unfolding(tensor: np.ndarray, axis: int) -> np.ndarray:
    """As a stack of one slice."""
    return np.ascontiguousarray(np.moveaxis(tensor, axis, 0)).reshape(1, tensor.shape[axis], -1)


class _Consensus:
    def __init__(self, tensor: np.ndarray, gaps: np.ndarray, shrinkers: dict[int, SingularValueShrinker]) -> None:
        self._tensor, self._gaps, self._shrinkers = tensor, gaps.astype(tensor.dtype), shrinkers
        #: Yₖ/μ.
        self._multipliers = {axis: np.zeros_like(tensor) for axis in shrinkers}
        self.estimate = tensor.copy()

    def _shrunk(self, axis: int, threshold: float) -> np.ndarray:
        shape = self._tensor.shape
        matrix = _unfolding(self._tensor - self._multipliers[axis], axis)
        self._shrinkers[axis](matrix, threshold)
        copy = np.moveaxis(matrix.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)
        self._multipliers[axis] += copy
        return copy

    def steps(self, threshold: float, growth: float) -> Iterator[float]:
        size, least = squared_norm(self._tensor) or 1.0, threshold * float(np.finfo(self._tensor.dtype).eps)
        while True:
            earlier, threshold = threshold, max(threshold / growth, least)
            for multiplier in self._multipliers.values():
                multiplier *= threshold / earlier
            copies = parallel_map(functools.partial(self._shrunk, threshold=threshold), list(self._shrinkers))
            mean = np.zeros_like(self._tensor)
            for copy in copies:
                mean += copy
            mean /= len(copies)
            change, self.estimate = squared_norm(mean - self.estimate), mean
            # In the gaps the multipliers sum to zero, so Z is the mean of the copies.
            misfit = mean - self._tensor
            step = misfit * self._gaps
            self._tensor += step
            for multiplier in self._multipliers.values():
                multiplier -= self._tensor
            # The estimate also stands still while the next singular value waits under the threshold.
            yield min(math.sqrt(max(change, squared_norm(misfit - step)) / size), 1.0)


class HaLRTC(Solver):
    memory = 16

    tol: NonNegative
    max_iter: Count
    #: The first penalty μ, per unit of the data.
    mu: Positive | Auto
    rho: Annotated[float, Field(ge=1)]

    def shrinker(self, length: int) -> SingularValueShrinker:
        """The proximal step for the unfolding with this many rows."""
        return SingularValueShrinker()

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        tensor = problem.tensor().reshape(problem.lengths)
        gaps = np.zeros(tensor.shape, bool) if problem.mask is None else ~problem.mask.reshape(tensor.shape)
        axes = [axis for axis, length in enumerate(tensor.shape) if length > 1]
        if self.mu == "auto":
            threshold = _FIRST_THRESHOLD * min(largest_singular_value(_unfolding(tensor, axis)) for axis in axes)
        else:
            threshold = 1 / (len(axes) * self.mu * problem.scale)
        fit = _Consensus(tensor, gaps, {axis: self.shrinker(tensor.shape[axis]) for axis in axes})

        def stack() -> np.ndarray:
            return fit.estimate.reshape(problem.shape).transpose(2, 0, 1)

        driver.run(fit.steps(threshold, self.rho), self.tol, self.max_iter, stack)
        return Estimate(stack(), chosen={"mu": 1 / (len(axes) * threshold * problem.scale)})
