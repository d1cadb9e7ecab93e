"""ADMM for: minimise f(L) + g(S) subject to L + S = X on the observed entries.

The methods of this family differ only in their two proximal steps. With τ = 1/μ and U = Y/μ, an iteration is

    L = prox_f(X − S + U),   T = X − L + U,   C = T − prox_g(T),   R = C − U,   U = C·τ′/τ

and the next argument of prox_f is L + R + U. So neither S nor L is stored, and all the elementwise work, with both
tube transforms, is done in one pass over blocks that fit the cache.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import spread
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import tube_blocks, tubes
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.penalty import Penalty
from trpca_cli.solvers.problem import Problem


class LowRankStep(ABC):
    """prox_f. It receives its argument and hands out its result in blocks of tubes."""

    @abstractmethod
    def receive(self, part: slice, argument: np.ndarray) -> None: ...

    @abstractmethod
    def apply(self, threshold: float) -> None: ...

    @abstractmethod
    def block(self, part: slice) -> np.ndarray:
        """Tubes of the result. The caller may overwrite them if it then calls `receive`."""

    @abstractmethod
    def vanishing_threshold(self) -> float:
        """About the least threshold that takes the argument to zero."""


class SpectralStep(LowRankStep):
    """A step that changes the transformed slices in place; by default, singular value thresholding."""

    def __init__(self, problem: Problem, shrink: Callable[[np.ndarray, float], None] | None = None) -> None:
        self._transform = problem.transform
        self._shrink = shrink or SingularValueShrinker()
        self.spectrum = problem.transform.empty_spectrum(problem.shape[:2], problem.dtype)
        self._columns = tubes(self.spectrum)

    def receive(self, part: slice, argument: np.ndarray) -> None:
        self._transform.forward_tubes(argument, self._columns[:, part])

    def apply(self, threshold: float) -> None:
        self._shrink(self.spectrum, threshold)

    def block(self, part: slice) -> np.ndarray:
        return self._transform.inverse_tubes(self._columns[:, part])

    def vanishing_threshold(self) -> float:
        return largest_singular_value(self.spectrum)


class StackStep(LowRankStep):
    """A step that changes the whole untransformed `stack` in place."""

    def __init__(self, problem: Problem) -> None:
        self.stack = np.empty((problem.shape[2], *problem.shape[:2]), problem.dtype)

    def receive(self, part: slice, argument: np.ndarray) -> None:
        tubes(self.stack)[:, part] = argument

    def block(self, part: slice) -> np.ndarray:
        return tubes(self.stack)[:, part].copy()


class SparseStep:
    """prox_g, given as the part C of its argument that it does not assign to S. Here g allows no outliers."""

    def prepare(self, target_of: Callable[[slice], np.ndarray], parts: list[slice]) -> None:
        """A look at the whole argument, for steps that couple entries of different blocks."""

    def keep(self, part: slice, target: np.ndarray, threshold: float) -> None:
        """Turn T into C, in place."""


class EntryShrinkage(SparseStep):
    """g = λ‖S‖₁."""

    def __init__(self, lam: float) -> None:
        self._lam = lam

    def keep(self, part: slice, target: np.ndarray, threshold: float) -> None:
        target.clip(-self._lam * threshold, self._lam * threshold, out=target)


class _Iteration:
    def __init__(self, problem: Problem, low_rank: LowRankStep, sparse: SparseStep) -> None:
        self._low_rank, self._sparse = low_rank, sparse
        self._data = problem.stack()
        self._multiplier = np.zeros_like(self._data)
        mask = problem.mask_stack()
        self._mask = None if mask is None else tubes(mask)
        self._parts = tube_blocks(self._data)
        # Large tensors measure their change on a sample of tubes, at a stride that does not follow the columns.
        strides = (stride for stride in (13, 17, 19, 23) if problem.shape[1] % stride)
        self._stride = next(strides, 29) if self._data[0].size > 8192 else 1
        self._earlier: dict[int, np.ndarray] = {}
        self._size = math.sqrt(sum(spread(self._start, self._parts)))

    def _start(self, part: slice) -> float:
        block = tubes(self._data)[:, part]
        self._low_rank.receive(part, block)
        return squared_norm(block)

    def steps(self, penalty: Penalty) -> Iterator[float]:
        self._threshold = penalty.threshold
        self._low_rank.apply(self._threshold)
        yield 1.0
        while True:
            self._ratio = penalty.advance()
            self._sparse.prepare(self._observed_target, self._parts)
            mismatch, change, size, multiplier = np.sqrt(np.sum(spread(self._sweep, self._parts), axis=0))
            self._threshold = penalty.threshold
            self._low_rank.apply(self._threshold)
            penalty.observe(change, multiplier)
            # Against the smaller of ‖X‖ and ‖L‖, since gross outliers inflate ‖X‖. L = 0 can be the true answer.
            yield min(1.0, max(mismatch, change) / np.clip(size, 1e-3 * self._size, self._size))

    def _target(self, part: slice, low_rank: np.ndarray) -> np.ndarray:
        target = tubes(self._data)[:, part] - low_rank
        target += tubes(self._multiplier)[:, part]
        if self._mask is not None:
            target *= self._mask[:, part]
        return target

    def _observed_target(self, part: slice) -> np.ndarray:
        return self._target(part, self._low_rank.block(part))

    def _sweep(self, part: slice) -> tuple[float, float, float, float]:
        """Update a block. Returns its ‖R‖², and estimates of its ‖ΔL‖², ‖L‖² and ‖C‖²."""
        low_rank, multiplier = self._low_rank.block(part), tubes(self._multiplier)[:, part]
        sample = low_rank[:, :: self._stride].copy()
        change = squared_norm(sample - self._earlier.get(part.start, 0))
        self._earlier[part.start] = sample
        kept = self._target(part, low_rank)
        self._sparse.keep(part, kept, self._threshold)
        kept_size = squared_norm(kept)
        mismatch = kept - multiplier
        low_rank += mismatch
        np.multiply(kept, self._ratio, out=multiplier)
        low_rank += multiplier
        self._low_rank.receive(part, low_rank)
        return squared_norm(mismatch), change * self._stride, squared_norm(sample) * self._stride, kept_size

    def low_rank(self) -> np.ndarray:
        stack = np.empty_like(self._data)
        spread(lambda part: np.copyto(tubes(stack)[:, part], self._low_rank.block(part)), self._parts)
        return stack

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """L and S, written over X and U."""

        def write(part: slice) -> None:
            low_rank = self._low_rank.block(part)
            target = self._target(part, low_rank)
            kept = target.copy()
            self._sparse.keep(part, kept, self._threshold)
            np.subtract(target, kept, out=tubes(self._multiplier)[:, part])
            tubes(self._data)[:, part] = low_rank

        self._sparse.prepare(self._observed_target, self._parts)
        spread(write, self._parts)
        return self._data, self._multiplier


class AdmmSolver(Solver):
    tol: NonNegative = 3e-4
    max_iter: Count = 500
    #: The first penalty μ, per unit of the data. `auto` is 1.25/σ₁.
    mu: Positive | Auto = "auto"
    #: The penalty's growth per iteration. `auto` grows it quickly, but only while the estimate keeps up.
    rho: Annotated[float, Field(ge=1)] | Auto = "auto"

    def penalty(self, problem: Problem, vanishing_threshold: float) -> Penalty:
        start = vanishing_threshold / 1.25 if self.mu == "auto" else 1 / (self.mu * problem.scale)
        return Penalty(start or 1.0, None if self.rho == "auto" else self.rho, problem.dtype)

    def iterate(self, problem: Problem, driver: Driver, low_rank: LowRankStep, sparse: SparseStep) -> Estimate:
        iteration = _Iteration(problem, low_rank, sparse)
        penalty = self.penalty(problem, low_rank.vanishing_threshold())
        chosen = {"mu": 1 / (penalty.threshold * problem.scale)}
        driver.run(iteration.steps(penalty), self.tol, self.max_iter, iteration.low_rank)
        stack, outliers = iteration.finish()
        return Estimate(stack, outliers if self.removes_outliers else None, chosen | {"rho": penalty.mean_growth})


def theoretical_lam(problem: Problem) -> float:
    """1/√(ℓ·max(n1, n2)), under which recovery is proved exact (Lu et al. 2020), raised for the share missing."""
    observed = 1.0 if problem.mask is None else np.count_nonzero(problem.mask) / problem.mask.size
    return 1 / math.sqrt(problem.transform.gain * max(problem.shape[:2]) * observed)
