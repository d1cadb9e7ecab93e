"""TMac (Xu, Hao, Yin and Su 2015): complete by fitting a low-rank factorisation to every unfolding at once."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm, svd
from trpca_cli.algebra.parallel import matmul
from trpca_cli.algebra.stacks import fold, unfold
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation

_LARGEST_RANK = 50
#: Iterations without a gain on the held-out entries after which the ranks stop growing.
_PATIENCE = 25
#: On colour photographs, keeping the colours' mode loses up to 10 dB at 0.6 observations a pixel, and gains 2 at 1.5.
_LEAST_PER_FIBRE = 1.25


class _Factorisations:
    def __init__(self, problem: Problem, factors: dict[int, np.ndarray], start: np.ndarray | None = None) -> None:
        #: Bₙ, by mode.
        self.factors = factors
        self._data, mask = problem.stack().reshape(problem.split_shape), problem.mask_stack()
        self._seen = np.ones(self._data.shape, bool) if mask is None else mask.reshape(self._data.shape)
        self._size = math.sqrt(squared_norm(self._data))
        self.estimate = np.zeros_like(self._data) if start is None else start
        self.weights = dict.fromkeys(factors, 1 / len(factors))
        self.errors = dict.fromkeys(factors, math.inf)
        self._decreased: set[int] = set()

    def stack(self) -> np.ndarray:
        return self.estimate.reshape(-1, *self.estimate.shape[-2:])

    def step(self, decrease: bool = False) -> float:
        filled = self._data + self.estimate * ~self._seen
        self.estimate = np.zeros_like(filled)
        for mode, factor in self.factors.items():
            matrix = unfold(filled, mode)
            # AₙBₙ is the projection on Aₙ's range; forming it from an orthonormal basis avoids squaring Aₙ's condition.
            basis, values, rotation = svd(matmul(matrix, factor.T))
            projected = matmul(basis.T, matrix)
            present = values > np.finfo(values.dtype).eps * values[0]
            self.factors[mode] = (rotation.T[:, present] / values[present]) @ projected[present]
            if decrease and mode not in self._decreased and (rank := _rank_at_gap(values)):
                self._decreased.add(mode)
                turn = svd(projected)[0][:, :rank]
                basis, projected = basis @ turn, turn.T @ projected
                self.factors[mode] = projected
            product = fold(matmul(basis, projected), mode, filled.shape)
            self.errors[mode] = max(math.sqrt(squared_norm((product - self._data) * self._seen)), 1e-30)
            product *= self.weights[mode]
            self.estimate += product
        total = sum(error**-2 for error in self.errors.values())
        self.weights = {mode: error**-2 / total for mode, error in self.errors.items()}
        return sum(self.weights[mode] * error for mode, error in self.errors.items()) / self._size

    def grow(self, earlier_errors: dict[int, float], rng: np.random.Generator) -> None:
        """Add directions to each mode whose fit has stopped improving."""
        for mode, factor in self.factors.items():
            rank, rows = len(factor), self._data.size // factor.shape[1]
            room = min(_LARGEST_RANK, max(1, min(rows, factor.shape[1]) * 2 // 3)) - rank
            if room > 0 and self.errors[mode] > 0.99 * earlier_errors[mode]:
                fresh = rng.standard_normal((min(room, max(1, rank // 4)), factor.shape[1])).astype(factor.dtype)
                self.factors[mode] = np.linalg.qr(np.vstack([factor, fresh]).T)[0].T


def _rank_at_gap(values: np.ndarray) -> int | None:
    """Where one ratio of consecutive eigenvalues of AᵀA is over ten times the mean of the others."""
    ratios = (values[:-1] / np.maximum(values[1:], np.finfo(values.dtype).eps * values[0])) ** 2
    if len(ratios) < 2 or len(ratios) * ratios.max() <= 10 * (ratios.sum() - ratios.max()):
        return None
    return int(ratios.argmax()) + 1


class TMac(Solver):
    memory = 9

    #: One rank for all modes, or one for each. `auto` raises them from 1 while held-out entries gain.
    rank: Annotated[list[Count], Field(min_length=3)] | Count | Auto
    #: Cut a given rank, once for each mode, where the spectrum has a gap.
    decrease: bool
    tol: NonNegative
    max_iter: Count

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if not isinstance(self.rank, list):
            return
        if len(self.rank) != len(lengths):
            raise InputError(f"solver.rank={self.rank} needs one rank for each of the {len(lengths)} axes")
        if any(rank > length for rank, length in zip(self.rank, lengths, strict=True)):
            raise InputError(f"solver.rank={self.rank} exceeds the shape {list(lengths)}")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return unseen_by_unfoldings(mask, range(mask.ndim))

    def start(self, problem: Problem, ranks: dict[int, int]) -> dict[int, np.ndarray]:
        size = math.prod(problem.shape)
        shapes = {mode: (rank, size // problem.lengths[mode]) for mode, rank in ranks.items()}
        return {mode: problem.rng.standard_normal(shape).astype(problem.dtype) for mode, shape in shapes.items()}

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        sides = [min(length, math.prod(problem.shape) // length) for length in problem.lengths]
        ranks = self.rank if isinstance(self.rank, list) else [1 if self.rank == "auto" else self.rank] * len(sides)
        # A mode of full rank fits anything exactly, would take all the weight, and would fill nothing in.
        kept = {
            mode: min(rank, side - 1) for mode, (rank, side) in enumerate(zip(ranks, sides, strict=True)) if side > 1
        }
        if not isinstance(self.rank, list):
            # So does any rank, if the mode's fibres have hardly an observation each, as colours at a low rate do.
            seen = [length * problem.observed_share for length in problem.lengths]
            kept = {mode: rank for mode, rank in kept.items() if seen[mode] >= _LEAST_PER_FIBRE} or kept
        factors, start, stop = self.start(problem, kept or {0: 1}), None, None
        if self.rank == "auto":
            factors, start, stop = self._grown(problem, factors, driver.search("choosing the ranks"))
        fit = _Factorisations(problem, factors, start)

        def steps() -> Iterator[float]:
            still, earlier, done = 0, math.inf, 0
            while still < 3 and done != stop:
                residual = fit.step(self.decrease)
                yield residual
                still, earlier, done = (still + 1) * (abs(residual - earlier) < self.tol * residual), residual, done + 1

        driver.run(steps(), self.tol, self.max_iter, fit.stack)
        return Estimate(fit.stack(), chosen={"rank": [len(fit.factors.get(mode, [0])) for mode in range(len(sides))]})

    def _grown(
        self, problem: Problem, factors: dict[int, np.ndarray], search: Driver
    ) -> tuple[dict[int, np.ndarray], np.ndarray, int | None]:
        """The factors and estimate that did best on held-out entries, and how many more iterations they can take."""
        validation = Validation.of(problem)
        fit = _Factorisations(validation.training, factors)
        best, stop = (dict(fit.factors), fit.estimate), None

        def steps() -> Iterator[float]:
            nonlocal best, stop
            lowest, waited = math.inf, 0
            while waited < _PATIENCE:
                earlier = dict(fit.errors)
                residual = fit.step()
                error, waited = validation.error(fit.estimate), waited + 1
                if error < 0.998 * lowest:
                    lowest, waited, best = error, 0, (dict(fit.factors), fit.estimate)
                yield residual
                fit.grow(earlier, problem.rng)
            stop = 10

        search.run(steps(), max(self.tol, 1e-3), self.max_iter)
        return *best, stop
