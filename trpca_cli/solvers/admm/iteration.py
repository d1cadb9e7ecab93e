"""ADMM for: minimise f(L) + g(S) subject to L + S = X on the observed entries.

The methods of this family differ only in their two proximal steps. With τ = 1/μ, the one array W = S + τY holds both S
and the scaled multiplier U, since U = W − prox_g(W). An iteration with over-relaxation α is

    L = prox_f(X − S + U),   W ← W + α(X − L − S),   split W into S and U,   scale U by the change in τ.

L is not stored either: all the elementwise work, with both tube transforms, is one pass over blocks that fit the cache.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import tube_blocks, tubes
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.admm.penalty import Penalty, fastest_growth
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import TSVD, Factors
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.problem import Problem


class LowRankStep(ABC):
    """prox_f. It receives its argument and hands out its result in blocks of tubes."""

    #: How many times as slowly μ must grow, for a step that is held near its last result.
    lag = 1.0

    @abstractmethod
    def receive(self, part: slice, argument: np.ndarray) -> None: ...

    @abstractmethod
    def apply(self, penalty: Penalty) -> None: ...

    @abstractmethod
    def block(self, part: slice) -> np.ndarray:
        """Tubes of the result. The caller may overwrite them if it then calls `receive`."""

    @abstractmethod
    def vanishing_threshold(self) -> float:
        """About the least threshold that takes the argument to zero."""

    def factors(self) -> Factors | None:
        """Those of the last result, if it has a low rank."""
        return None


class SpectralStep(LowRankStep):
    """A step that changes the transformed slices in place; by default, singular value thresholding."""

    def __init__(self, problem: Problem, shrink: Callable[[np.ndarray, float], None] | None = None) -> None:
        self._transform = problem.transform
        self._shrink = shrink or SingularValueShrinker()
        self.spectrum = problem.transform.empty_spectrum(problem.shape[:2], problem.dtype)
        self._columns = tubes(self.spectrum)

    def receive(self, part: slice, argument: np.ndarray) -> None:
        self._transform.forward_tubes(argument, self._columns[:, part])

    def apply(self, penalty: Penalty) -> None:
        self._shrink(self.spectrum, penalty.threshold)

    def block(self, part: slice) -> np.ndarray:
        return self._transform.inverse_tubes(self._columns[:, part])

    def vanishing_threshold(self) -> float:
        return largest_singular_value(self.spectrum)

    def factors(self) -> Factors | None:
        return TSVD(self.spectrum, self._transform)


class StackStep(LowRankStep):
    """A step that changes the whole untransformed `stack` in place."""

    def __init__(self, problem: Problem) -> None:
        self.stack = np.empty((problem.shape[2], *problem.shape[:2]), problem.dtype)

    def receive(self, part: slice, argument: np.ndarray) -> None:
        tubes(self.stack)[:, part] = argument

    def block(self, part: slice) -> np.ndarray:
        return tubes(self.stack)[:, part].copy()


class SparseStep:
    """prox_g, given as the part U of its argument W that it does not assign to S. Here g allows no outliers."""

    def prepare(self, argument_of: Callable[[slice], np.ndarray], parts: list[slice], threshold: float) -> None:
        """A look at the whole of the next argument, for steps that couple entries of different blocks."""

    def split(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        """U, as a new array."""
        return argument.copy()

    def resplit(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        """U again, from the W that the last iteration left."""
        return self.split(part, argument, threshold)


class EntryShrinkage(SparseStep):
    """g = λ‖S‖₁."""

    def __init__(self, lam: float) -> None:
        self._lam = lam

    def split(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        return argument.clip(-self._lam * threshold, self._lam * threshold)


class _Blocks:
    """A tensor whose memory holds each run of tubes as one contiguous n3 × m block, until `release` turns it back."""

    def __init__(self, tensor: np.ndarray) -> None:
        self.stack = tensor.transpose(2, 0, 1)
        self._tubes = tensor.reshape(-1, tensor.shape[2])

    def __getitem__(self, part: slice) -> np.ndarray:
        return self._tubes[part].reshape(len(self.stack), -1)

    def arrange(self, part: slice) -> np.ndarray:
        self[part][...] = self._tubes[part].T.copy()
        return self[part]

    def release(self, part: slice, block: np.ndarray) -> None:
        """Leave these values in the same tubes of `stack`."""
        self._tubes[part] = block.T


class _Iteration:
    def __init__(self, problem: Problem, low_rank: LowRankStep, sparse: SparseStep) -> None:
        self._low_rank, self._sparse = low_rank, sparse
        self._data, self._state = _Blocks(problem.tensor()), _Blocks(np.zeros(problem.shape, problem.dtype))
        self._mask = None if problem.mask is None else _Blocks(problem.mask.copy())
        self._parts = tube_blocks(self._data.stack)
        self._size = math.sqrt(sum(parallel_map(self._start, self._parts)))

    def _start(self, part: slice) -> float:
        if self._mask is not None:
            self._mask.arrange(part)
        block = self._data.arrange(part)
        self._low_rank.receive(part, block)
        return squared_norm(block)

    def steps(self, penalty: Penalty) -> Iterator[float]:
        self._threshold = penalty.threshold
        self._low_rank.apply(penalty)
        yield 1.0
        while True:
            penalty.advance()
            self._prepare(penalty.relaxation)
            sums = np.sum(parallel_map(lambda part: self._sweep(part, penalty), self._parts), axis=0)
            step, size, multiplier, mismatch = np.sqrt(sums)
            self._threshold = penalty.threshold
            self._low_rank.apply(penalty)
            # Against the smaller of ‖X‖ and ‖L‖, since gross outliers inflate ‖X‖. L = 0 can be the true answer.
            residual = min(1.0, step / np.clip(size, 1e-3 * self._size, self._size))
            penalty.observe(residual, step, mismatch, multiplier)
            yield residual

    def _observed(self, part: slice, values: np.ndarray) -> np.ndarray:
        """In the gaps S is free, so U is 0."""
        if self._mask is not None:
            values *= self._mask[part]
        return values

    def _step(self, part: slice, low_rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X − L − S, written over `low_rank`, and U."""
        state = self._state[part]
        multiplier = self._observed(part, self._sparse.resplit(part, state, self._threshold))
        step = np.subtract(self._data[part], low_rank, out=low_rank)
        step -= state
        step += multiplier
        return step, multiplier

    def _next_state(self, part: slice, relaxation: float) -> np.ndarray:
        step = self._step(part, self._low_rank.block(part))[0]
        return self._observed(part, self._state[part] + relaxation * step)

    def _prepare(self, relaxation: float) -> None:
        self._sparse.prepare(lambda part: self._next_state(part, relaxation), self._parts, self._threshold)

    def _sweep(self, part: slice, penalty: Penalty) -> tuple[float, float, float, float]:
        """Update a block. Returns the squared norms of its X − L − S, L, U and change in U."""
        low_rank, state = self._low_rank.block(part), self._state[part]
        size = squared_norm(low_rank)
        work, earlier = self._step(part, low_rank)
        step = squared_norm(work)
        work *= penalty.relaxation
        work += state
        multiplier = self._observed(part, self._sparse.split(part, work, self._threshold))
        earlier -= multiplier
        sums = step, size, squared_norm(multiplier), squared_norm(earlier)
        work -= multiplier
        multiplier *= penalty.ratio
        np.add(work, multiplier, out=state)
        multiplier -= work
        multiplier += self._data[part]
        self._low_rank.receive(part, multiplier)
        return sums

    def low_rank(self) -> np.ndarray:
        stack = np.empty(self._data.stack.shape, self._data.stack.dtype)
        parallel_map(lambda part: np.copyto(tubes(stack)[:, part], self._low_rank.block(part)), self._parts)
        return stack

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """L and S, written over X and W."""

        def write(part: slice) -> None:
            state = self._next_state(part, 1.0)
            self._state.release(part, state - self._sparse.split(part, state, self._threshold))
            self._data.release(part, self._low_rank.block(part))

        self._prepare(1.0)
        parallel_map(write, self._parts)
        return self._data.stack, self._state.stack


class PenaltySolver(Solver):
    defaults_file = "solver/family/admm"

    tol: NonNegative
    max_iter: Count
    #: The first penalty μ, per unit of the data. `auto` is 1.25/σ₁.
    mu: Positive | Auto
    #: The penalty's growth per iteration. `auto` grows it quickly, but only while the estimate keeps up.
    rho: Annotated[float, Field(ge=1)] | Auto

    def penalty(self, problem: Problem, vanishing_threshold: float, lag: float = 1.0) -> Penalty:
        start = vanishing_threshold / 1.25 if self.mu == "auto" else 1 / (self.mu * problem.scale)
        fastest = 1 + (fastest_growth(self.tol, problem.observed_share, has_large_gaps(problem.mask)) - 1) / lag
        return Penalty(start or 1.0, None if self.rho == "auto" else self.rho, problem.dtype, fastest)


class AdmmSolver(PenaltySolver):
    defaults_file = ""

    def iterate(self, problem: Problem, driver: Driver, low_rank: LowRankStep, sparse: SparseStep) -> Estimate:
        iteration = _Iteration(problem, low_rank, sparse)
        penalty = self.penalty(problem, low_rank.vanishing_threshold(), low_rank.lag)
        chosen = {"mu": 1 / (penalty.threshold * problem.scale)}
        driver.run(iteration.steps(penalty), self.tol, self.max_iter, iteration.low_rank)
        stack, outliers = iteration.finish()
        chosen["rho"] = penalty.mean_growth
        return Estimate(stack, outliers if self.removes_outliers else None, chosen, factors=low_rank.factors())


def theoretical_lam(problem: Problem) -> float:
    """1/√(ℓ·max(n1, n2)), under which recovery is proved exact (Lu et al. 2020), raised for the share missing."""
    return 1 / math.sqrt(problem.transform.gain * max(problem.shape[:2]) * problem.observed_share)
