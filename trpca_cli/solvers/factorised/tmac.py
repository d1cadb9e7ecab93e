"""TMac (Xu, Hao, Yin and Su 2015): complete by fitting a low-rank factorisation to every unfolding at once."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm, svd
from trpca_cli.algebra.parallel import blocks, matmul, parallel_map
from trpca_cli.algebra.stacks import unfold
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import Unfoldings
from trpca_cli.solvers.problem import Problem, observations
from trpca_cli.solvers.search import Validation

_LARGEST_RANK = 50
#: Iterations without a gain on the held-out entries after which the ranks stop growing.
_PATIENCE = 13
#: Fewer are enough once no rank can grow.
_PATIENCE_AT_LARGEST = 3
#: The share of its last change by which the search extrapolates the estimate. That takes under half of the iterations.
_MOMENTUM = 0.6
#: A mode's rank grows when an iteration leaves this share of its misfit.
_STALL = 0.98
#: Power iterations on a new direction. What a random one writes into the gaps stays there, and costs 0.3 to 5 dB.
_POWER_STEPS = 4
#: A relative error on held-out entries. Scans that are fitted exactly on the others stay at 0.04 or more.
_NEARLY_EXACT = 0.02
#: Observations on which each mode's misfit is measured. It only sets the weights and the pace.
_MOST_SAMPLED = 200_000
#: On colour photographs, keeping the colours' mode loses up to 10 dB at 0.6 observations a pixel, and gains 2 at 1.5.
_LEAST_PER_FIBRE = 1.25


class _Unfolding:
    """Products with one unfolding of a stack, which is never formed: its columns lie in runs, one after another."""

    def __init__(self, stack: np.ndarray, mode: int) -> None:
        axis = (mode - 2) % stack.ndim
        self._runs = stack.reshape(math.prod(stack.shape[:axis]), stack.shape[axis], -1)
        self._parts = blocks(len(self._runs), self._runs[0].size)
        #: A view of the matrix, where one exists.
        self._matrix = unfold(stack, mode) if 1 in self._runs.shape[::2] else None

    def _in_runs(self, wide: np.ndarray) -> np.ndarray:
        return wide.reshape(len(wide), len(self._runs), -1).swapaxes(0, 1)

    def times_transposed(self, wide: np.ndarray) -> np.ndarray:
        if self._matrix is not None:
            return matmul(self._matrix, wide.T)
        runs = self._in_runs(wide).swapaxes(1, 2)
        return np.sum(parallel_map(lambda part: (self._runs[part] @ runs[part]).sum(axis=0), self._parts), axis=0)

    def projected(self, basis: np.ndarray) -> np.ndarray:
        if self._matrix is not None:
            return matmul(basis.T, self._matrix)
        wide = np.empty((basis.shape[1], self._runs.size // len(basis)), basis.dtype)
        parallel_map(lambda part: np.matmul(basis.T, self._runs[part], out=self._in_runs(wide)[part]), self._parts)
        return wide

    def assign(self, left: np.ndarray, right: np.ndarray) -> None:
        if self._matrix is None:
            parallel_map(lambda part: np.matmul(left, self._in_runs(right)[part], out=self._runs[part]), self._parts)
        elif len(self._runs) == 1:
            matmul(left, right, out=self._matrix)
        else:
            matmul(right.T, left.T, out=self._matrix.T)

    def leading_rows(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Turn `rows` towards the leading right singular vectors of the part that the orthonormal `basis` misses."""
        for _ in range(_POWER_STEPS):
            left = self.times_transposed(rows)
            for _ in range(2):  # One projection leaves rounding errors along the far larger directions.
                left -= basis @ (basis.T @ left)
            rows = self.projected(np.linalg.qr(left)[0])
        return rows


class _Factorisations:
    def __init__(self, problem: Problem, factors: dict[int, np.ndarray], start: np.ndarray | None = None) -> None:
        #: By mode, a matrix with the rows' span of Bₙ. Bₙ itself is its entry in `_mixes`, if any, times that.
        self.factors = factors
        self._mixes: dict[int, np.ndarray] = {}
        data, seen = observations(problem)
        self._seen = np.flatnonzero(seen)
        self._values = data.take(self._seen)
        self._sample = self._seen[:: -(-len(self._seen) // _MOST_SAMPLED)].copy()
        self._sampled_values = data.take(self._sample)
        self._size = math.sqrt(squared_norm(self._sampled_values)) or 1.0
        self.estimate = np.zeros(problem.split_shape, data.dtype) if start is None else start
        self._spare, self._product = data.reshape(problem.split_shape), np.empty_like(self.estimate)
        self.weights = dict.fromkeys(factors, 1 / len(factors))
        self.errors = dict.fromkeys(factors, math.inf)
        #: By mode, the two matrices whose product is its share of the estimate.
        self.terms: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._bases = {mode: np.empty((problem.lengths[mode], 0), data.dtype) for mode in factors}
        self._decreased: set[int] = set()

    def stack(self) -> np.ndarray:
        return self.estimate.reshape(-1, *self.estimate.shape[-2:])

    def _factorise(self, matrix: _Unfolding, mode: int, decrease: bool) -> tuple[np.ndarray, np.ndarray]:
        """AₙBₙ is the projection on Aₙ's range; forming it from an orthonormal basis avoids squaring Aₙ's condition."""
        left = matrix.times_transposed(self.factors[mode])
        basis, values, rotation = svd(left @ self._mixes.pop(mode).T if mode in self._mixes else left)
        present = values > np.finfo(values.dtype).eps * values[0]
        projected = matrix.projected(basis)
        if decrease and mode not in self._decreased and (rank := _rank_at_gap(values)):
            self._decreased.add(mode)
            turn = svd(projected)[0][:, :rank]
            basis, projected = basis @ turn, turn.T @ projected
        else:
            self._mixes[mode] = rotation.T * np.divide(1, values, out=np.zeros_like(values), where=present)
        self.factors[mode], self._bases[mode] = projected, basis
        return basis, projected

    def step(self, decrease: bool = False) -> float:
        """It overwrites the last estimate."""
        filled, self.estimate, self._spare = self.estimate, self._spare, self.estimate
        filled.ravel()[self._seen] = self._values
        for number, (mode, weight) in enumerate(self.weights.items()):
            basis, projected = self._factorise(_Unfolding(filled, mode), mode, decrease)
            self.terms[mode] = weight * basis, projected
            product = self._product if number else self.estimate
            _Unfolding(product, mode).assign(*self.terms[mode])
            misses = product.take(self._sample) / weight - self._sampled_values
            self.errors[mode] = max(math.sqrt(squared_norm(misses)), 1e-30)
            if number:
                self.estimate += product
        total = sum(error**-2 for error in self.errors.values())
        self.weights = {mode: max(error**-2 / total, 1e-20) for mode, error in self.errors.items()}
        return sum(self.weights[mode] * error for mode, error in self.errors.items()) / self._size

    def rebuilt(self, terms: dict[int, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """The estimate of an earlier step, from its terms."""
        total = np.zeros_like(self.estimate)
        for mode, term in terms.items():
            _Unfolding(self._product, mode).assign(*term)
            total += self._product
        return total

    def unfoldings(self, lengths: tuple[int, ...]) -> Unfoldings:
        """With the columns of each Bₙ in the order of the tensor's axes, not of the stack's."""

        def reordered(right: np.ndarray, mode: int) -> np.ndarray:
            others = [axis for axis in np.roll(range(len(lengths)), -2) if axis != mode]
            split = right.reshape(len(right), *(lengths[axis] for axis in others))
            return split.transpose(0, *(np.argsort(others) + 1)).reshape(right.shape)

        return Unfoldings({mode: (left, reordered(right, mode)) for mode, (left, right) in self.terms.items()}, lengths)

    def _new_rows(self, mode: int, rows: np.ndarray) -> np.ndarray:
        return _Unfolding(self._spare, mode).leading_rows(rows, self._bases[mode])

    def align(self) -> None:
        """Before the first step, turn the factors towards the leading directions of the observations."""
        self.factors = {mode: self._new_rows(mode, factor) for mode, factor in self.factors.items()}

    def extrapolate(self, earlier: np.ndarray) -> None:
        """Move the estimate on, away from the `earlier` one, which then takes the values that it had."""
        now, before = self.estimate.ravel(), earlier.ravel()

        def advance(part: slice) -> None:
            change = _MOMENTUM * (now[part] - before[part])
            before[part] = now[part]
            now[part] += change

        parallel_map(advance, blocks(now.size, entries=1 << 16))

    def grow(self, earlier_errors: dict[int, float], rng: np.random.Generator) -> bool:
        """Add directions to each mode whose fit has stopped improving. Returns whether any mode had room for more."""
        has_room = False
        for mode, factor in self.factors.items():
            rank, rows = len(factor), self.estimate.size // factor.shape[1]
            room = min(_LARGEST_RANK, max(1, min(rows, factor.shape[1]) * 2 // 3)) - rank
            has_room |= room > 0
            if room > 0 and self.errors[mode] > _STALL * earlier_errors[mode]:
                fresh = rng.standard_normal((min(room, max(1, rank // 4)), factor.shape[1]), np.float32)
                stacked = np.vstack([factor, self._new_rows(mode, fresh.astype(factor.dtype, copy=False))])
                stacked /= np.maximum(np.sqrt(np.vecdot(stacked, stacked)), np.finfo(stacked.dtype).tiny)[:, None]
                self.factors[mode] = stacked
                self._mixes.pop(mode, None)
        return has_room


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
        chosen = {"rank": [len(fit.factors.get(mode, [0])) for mode in range(len(sides))]}
        return Estimate(fit.stack(), chosen=chosen, factors=fit.unfoldings(problem.lengths))

    def _grown(
        self, problem: Problem, factors: dict[int, np.ndarray], search: Driver
    ) -> tuple[dict[int, np.ndarray], np.ndarray, int | None]:
        """The factors and estimate that did best on held-out entries, and how many more iterations they can take."""
        validation = Validation.of(problem)
        fit = _Factorisations(validation.training, factors)
        fit.align()
        best, waited, lowest = dict(fit.terms), 0, math.inf

        def steps() -> Iterator[float]:
            nonlocal best, waited, lowest
            can_grow, last = True, None
            while waited < (_PATIENCE if can_grow else _PATIENCE_AT_LARGEST):
                earlier = dict(fit.errors)
                residual = fit.step()
                error, waited = validation.error(fit.estimate), waited + 1
                if error < 0.996 * lowest:
                    lowest, waited, best = error, 0, dict(fit.terms)
                yield residual
                can_grow = fit.grow(earlier, problem.rng)
                last = fit.estimate.copy() if last is None else last
                fit.extrapolate(last)

        search.run(steps(), max(self.tol, 1e-3), self.max_iter)
        best = best or fit.terms
        # Only a fit that is becoming exact on the held-out entries too gains from more than taking those in.
        stop = None if waited < _PATIENCE_AT_LARGEST and lowest < _NEARLY_EXACT else 10
        return {mode: right for mode, (_, right) in best.items()}, fit.rebuilt(best), stop
