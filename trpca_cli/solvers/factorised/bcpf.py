"""BCPF (Zhao, Zhang and Cichocki 2015): variational Bayes for a CP model that prunes its own components."""

import math
from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.stacks import unfold
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: Shape and rate of the Gamma priors.
_PRIOR = 1e-6
#: The authors start from the longest side, but an iteration costs the square of this.
_DEFAULT_COMPONENTS = 40


def _contract(stack: np.ndarray, factors: list[np.ndarray], mode: int) -> np.ndarray:
    """For each index of `mode`, the sum over its slice of the entry times the other two factors' rows."""
    rows, columns, depth = factors

    def of_slices(part: slice) -> np.ndarray:
        total = np.zeros_like(depth[part] if mode == 2 else factors[mode])
        for index in range(part.start, part.stop):
            matrix = stack[index].astype(np.float64, copy=False)
            product = matrix.T @ rows if mode == 1 else matrix @ columns
            if mode == 2:
                total[index - part.start] = np.einsum("ir,ir->r", product, rows)
            else:
                total += product * depth[index]
        return total

    parts = parallel_map(of_slices, blocks(len(stack), 1, -(-len(stack) // 8)))
    return np.concatenate(parts) if mode == 2 else np.sum(parts, axis=0)


class _Posterior:
    """Always in double precision: the noise precision comes from a difference of nearly equal sums."""

    def __init__(self, problem: Problem, components: int) -> None:
        self._data, mask = problem.stack().astype(np.float64), problem.mask_stack()
        self._seen = np.ones(self._data.shape, bool) if mask is None else mask
        self._count = np.count_nonzero(self._seen)
        mean = self._data.sum() / self._count
        self._unit = math.sqrt(np.sum((self._data - mean) ** 2) / self._count) / 3
        self._data /= self._unit
        self._energy = float(np.sum(self._data**2))
        filled = np.where(self._seen, self._data, mean / self._unit)
        self.means = [_spectral_start(unfold(filled, mode), components, problem.rng) for mode in range(3)]
        #: The upper triangle of each row's second moment.
        self._moments = [np.tile(np.eye(components)[np.triu_indices(components)], (n, 1)) for n in problem.shape]
        self._precisions, self._noise_precision = np.ones(components), 1.0

    def step(self, prune: bool) -> None:
        size = len(self._precisions)
        upper = np.triu_indices(size)
        for mode in range(3):
            sums, projections = _contract(self._seen, self._moments, mode), _contract(self._data, self.means, mode)
            precision = np.empty((len(sums), size, size))
            precision[:, upper[0], upper[1]] = precision[:, upper[1], upper[0]] = self._noise_precision * sums
            covariance = np.linalg.inv(precision + np.diag(self._precisions))
            mean = self.means[mode] = self._noise_precision * np.einsum("irs,is->ir", covariance, projections)
            self._moments[mode] = covariance[:, upper[0], upper[1]] + mean[:, upper[0]] * mean[:, upper[1]]
        diagonal, stacked = upper[0] == upper[1], np.vstack(self.means)
        squares = np.vstack([moments[:, diagonal] for moments in self._moments]).sum(axis=0)
        self._precisions = (_PRIOR + len(stacked) / 2) / (_PRIOR + squares / 2)
        fitted = np.sum(sums * self._moments[2] * np.where(diagonal, 1, 2))
        misfit = self._energy - 2 * np.sum(projections * mean) + fitted
        self._noise_precision = (_PRIOR + self._count / 2) / (_PRIOR + max(misfit, 1e-14 * self._energy) / 2)
        alive = np.sum(stacked**2, axis=0) > len(stacked) * np.spacing(np.linalg.norm(stacked))
        if prune and alive.any() and not alive.all():
            self.means, self._precisions = [mean[:, alive] for mean in self.means], self._precisions[alive]
            self._moments = [moments[:, alive[upper[0]] & alive[upper[1]]] for moments in self._moments]

    def estimate(self, dtype: np.dtype) -> np.ndarray:
        rows, columns, depth = self.means
        return np.array([((rows * (self._unit * weights)) @ columns.T).astype(dtype) for weights in depth])


def _spectral_start(matrix: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
    left, values, _ = leading_triplets(matrix, min(components, *matrix.shape))
    # A fixed sign for each direction, so that rounding cannot change the start.
    left = left * np.sign(left[np.abs(left).argmax(axis=0), np.arange(len(values))])
    return np.hstack([left * np.sqrt(values), rng.standard_normal((len(matrix), components - len(values)))])


def _inner_product(first: list[np.ndarray], second: list[np.ndarray]) -> float:
    return float(np.prod([a.T @ b for a, b in zip(first, second, strict=True)], axis=0).sum())


class BCPF(Solver):
    memory = 8.5
    most_axes = 3

    #: The number of components to start from. The number left at the end is reported.
    rank: Count | Auto
    #: On the relative change of the estimate.
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        """A CP rank may exceed every side."""

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        components = min(sorted(problem.shape)[1], _DEFAULT_COMPONENTS) if self.rank == "auto" else self.rank
        posterior = _Posterior(problem, components)

        def steps() -> Iterator[float]:
            posterior.step(prune=False)
            yield 1.0
            while True:
                earlier = list(posterior.means)
                posterior.step(prune=True)
                size = _inner_product(posterior.means, posterior.means)
                change = size - 2 * _inner_product(posterior.means, earlier) + _inner_product(earlier, earlier)
                yield min(1.0, math.sqrt(max(change, 0) / size)) if size > 0 else 0.0

        driver.run(steps(), self.tol, self.max_iter, lambda: posterior.estimate(problem.dtype))
        chosen = {"rank": posterior.means[0].shape[1], "start_rank": components}
        return Estimate(posterior.estimate(problem.dtype), chosen=chosen)
