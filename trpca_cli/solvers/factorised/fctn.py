"""FCTN (Zheng et al. 2021): complete by a fully connected tensor network, with proximal alternating least squares.

Axis k has a factor Gₖ, and each pair of factors shares an index of length Rⱼₖ. With Mₖ the contraction of the others:

    Gₖ ← argmin ‖Z₍ₖ₎ − GₖMₖ‖² + ρ‖Gₖ − Gₖ,old‖²,   and in the gaps   Z ← (contraction + ρZ)/(1 + ρ).
"""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import matmul
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation

#: The most columns of a factor that `auto` allows. The authors' demo ends at 6³ = 216.
_WIDEST = 256
#: Given ranks are refused past this, where one least-squares system alone takes seconds.
_WIDEST_GIVEN = 4096
#: Iterations without a gain on the held-out entries after which the ranks stop growing.
_PATIENCE = 20
#: The ranks grow when an iteration lowers the misfit by less than this share.
_SETTLED = 0.02


def _columns(shapes: np.ndarray) -> int:
    return int((shapes.prod(axis=1) // shapes.diagonal()).max())


def _shapes(lengths: tuple[int, ...], rank: int | list[int]) -> np.ndarray:
    """Row k is the shape of Gₖ: the axis's own length at k, and Rⱼₖ at j. One rank for all is cut to fit each pair."""
    shapes = np.diag(lengths)
    for number, (j, k) in enumerate(itertools.combinations(range(len(lengths)), 2)):
        shapes[j, k] = shapes[k, j] = rank[number] if isinstance(rank, list) else min(rank, lengths[j], lengths[k])
    return shapes


class _Network:
    def __init__(self, problem: Problem, factors: list[np.ndarray], rho: float, start: np.ndarray | None) -> None:
        self.factors, self._rho, self._shape = factors, rho, problem.shape
        self._tensor = problem.tensor().reshape(problem.lengths)
        seen = np.ones(problem.shape, bool) if problem.mask is None else problem.mask
        self._gaps, self._size = (~seen).reshape(problem.lengths).astype(problem.dtype), squared_norm(self._tensor) or 1
        mean = float(self._tensor.sum(dtype=np.float64)) / max(int(np.count_nonzero(seen)), 1)
        self.estimate = np.full_like(self._tensor, mean) if start is None else start
        self._tensor += self._gaps * self.estimate
        self.misfit = math.inf

    def stack(self) -> np.ndarray:
        return self.estimate.reshape(self._shape).transpose(2, 0, 1)

    def _others(self, axis: int) -> np.ndarray:
        """Mₖ, with a row for each column of Gₖ."""
        order = len(self.factors)
        others = [other for other in range(order) if other != axis]

        def index(j: int, k: int) -> int:
            return min(j, k) * order + max(j, k)

        operands: list[Any] = []
        for other in others:
            operands += [self.factors[other], [index(other, each) for each in range(order)]]
        result = [index(axis, other) for other in others] + [index(other, other) for other in others]
        product = np.einsum(*operands, result, optimize=("greedy", sys.maxsize))
        return np.ascontiguousarray(product).reshape(-1, self._tensor.size // self._tensor.shape[axis])

    def step(self) -> float:
        """Returns the estimate's change, over the norm of the observations."""
        for axis, factor in enumerate(self.factors):
            others, old = self._others(axis), np.moveaxis(factor, axis, 0)
            unfolding = np.moveaxis(self._tensor, axis, 0)
            gram, rows = matmul(others, others.T).astype(np.float64), old.reshape(len(old), -1)
            # ρ must outweigh the rounding of the Gram matrix, whose rank may be short.
            damping = max(self._rho, float(np.finfo(factor.dtype).eps * np.trace(gram)))
            target = matmul(unfolding.reshape(len(old), -1), others.T) + damping * rows
            rows = np.linalg.solve(gram + damping * np.eye(len(gram)), target.T).T.astype(factor.dtype)
            self.factors[axis] = np.moveaxis(rows.reshape(old.shape), 0, axis)
        estimate = np.ascontiguousarray(np.moveaxis(matmul(rows, others).reshape(unfolding.shape), 0, axis))
        change, self.estimate = squared_norm(estimate - self.estimate), estimate
        misses = estimate - self._tensor
        in_gaps = misses * self._gaps
        self._tensor += in_gaps / (1 + self._rho)
        self.misfit = math.sqrt(squared_norm(misses - in_gaps) / self._size)
        return min(math.sqrt(change / self._size), 1.0)

    def grow(self, shapes: np.ndarray, rng: np.random.Generator) -> None:
        """New entries are small, so that the fit carries on from where it is."""
        for axis, factor in enumerate(self.factors):
            grown = (0.1 * factor.std() * rng.standard_normal(shapes[axis])).astype(factor.dtype)
            grown[tuple(map(slice, factor.shape))] = factor
            self.factors[axis] = grown


class FCTN(Solver):
    memory = 9

    #: One rank for all pairs of axes, or one for each, in the order (1,2), (1,3), …, (2,3), ….
    rank: list[Count] | Count | Auto
    rho: Positive
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        """A rank is cut to fit each pair of axes."""

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if isinstance(self.rank, list) and len(self.rank) != (pairs := math.comb(len(lengths), 2)):
            raise InputError(f"solver.rank={self.rank} needs one rank for each of the {pairs} pairs of axes")
        if self.rank != "auto" and _columns(_shapes(lengths, self.rank).astype(object)) > _WIDEST_GIVEN:
            raise InputError(f"solver.rank={self.rank}: the ranks of one axis may multiply to {_WIDEST_GIVEN} at most")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return unseen_by_unfoldings(mask, range(mask.ndim))

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        shapes = _shapes(problem.lengths, 1 if self.rank == "auto" else self.rank)
        factors = [problem.rng.random(tuple(shape)).astype(problem.dtype) for shape in shapes]
        start, stop = None, None
        if self.rank == "auto":
            factors, start, stop = self._grown(problem, factors, driver.search("choosing the ranks"))
        fit = _Network(problem, factors, self.rho, start)
        driver.run(itertools.islice(iter(fit.step, None), stop), self.tol, self.max_iter, fit.stack)
        ranks = [factors[j].shape[k] for j, k in itertools.combinations(range(len(factors)), 2)]
        return Estimate(fit.stack(), chosen={"rank": ranks})

    def _grown(
        self, problem: Problem, factors: list[np.ndarray], search: Driver
    ) -> tuple[list[np.ndarray], np.ndarray, int | None]:
        """The factors and estimate that did best on held-out entries, and how many more iterations they can take."""
        validation = Validation.of(problem)
        fit = _Network(validation.training, factors, self.rho, None)
        best, stop = (list(factors), fit.estimate), None

        def steps() -> Iterator[float]:
            nonlocal best, stop
            rank, lowest, waited = 1, math.inf, 0
            while waited < _PATIENCE:
                earlier = fit.misfit
                fit.step()
                error, waited = validation.error(fit.stack()), waited + 1
                if error < 0.998 * lowest:
                    lowest, waited, best = error, 0, (list(fit.factors), fit.estimate)
                yield fit.misfit
                wider = _shapes(problem.lengths, larger := rank + max(1, rank // 4))
                if fit.misfit > (1 - _SETTLED) * earlier and _columns(wider) <= _WIDEST:
                    rank = min(larger, max(problem.lengths))
                    fit.grow(wider, problem.rng)
            stop = 10

        search.run(steps(), max(self.tol, 1e-3), self.max_iter)
        return *best, stop
