"""BCPF (Zhao, Zhang and Cichocki 2015): variational Bayes for a CP model that prunes its own components."""

import functools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from trpca_cli.algebra.batched import inverse_factors
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.stacks import unfold
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import CP
from trpca_cli.solvers.problem import Problem, observations

#: Shape and rate of the Gamma priors.
_PRIOR = 1e-6
#: The authors start from the longest side, but an iteration costs the square of this.
_DEFAULT_COMPONENTS = 40
#: The misfit is a difference of nearly equal sums. Under this share of the energy, it needs all digits.
_SMALL_MISFIT = 1e-3
#: Entries of the products that are held at a time.
_PRODUCT_ENTRIES = 1 << 20


def _products(slices: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Each slice times `factor`, in the factor's precision."""
    return (slices.reshape(-1, len(factor)).astype(factor.dtype, copy=False) @ factor).reshape(*slices.shape[:2], -1)


class _Posterior:
    """In double precision, but for the sums over the entries while the misfit is large."""

    def __init__(self, problem: Problem, components: int) -> None:
        data, seen = observations(problem)
        self._count = np.count_nonzero(seen)
        mean = float(data.sum(dtype=np.float64)) / self._count
        self.unit = math.sqrt(np.sum((data - mean) ** 2, dtype=np.float64) / self._count) / 3
        data /= self.unit
        self._energy, self._dtype = float(np.einsum("kij,kij->", data, data, dtype=np.float64)), problem.dtype
        filled = np.where(seen, data, np.float64(mean / self.unit))
        self.means = [_spectral_start(unfold(filled, mode), components, problem.rng) for mode in range(3)]
        del filled
        #: For modes 0 and 1, the slices at each of their indices, with the tubes' index first.
        self._seen, self._data = (
            [np.ascontiguousarray(stack.transpose(axes)) for axes in ((1, 0, 2), (2, 0, 1))] for stack in (seen, data)
        )
        #: The upper triangle of each row's second moment.
        self._moments = [np.tile(np.eye(components)[np.triu_indices(components)], (n, 1)) for n in problem.shape]
        self._precisions, self._noise_precision = np.ones(components), 1.0

    def _rows(self, sums: np.ndarray, projections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and second moments of some rows, given the sums over their slices."""
        size = len(self._precisions)
        rows, columns, places = _triangle(size)
        precision = np.multiply(sums, self._noise_precision, dtype=np.float64).take(places, axis=1)
        precision += np.diag(self._precisions)
        try:
            factors = inverse_factors(precision.copy())
            covariance = factors.mT @ factors
        except np.linalg.LinAlgError:  # Rounding in the sums has outweighed the prior.
            covariance = np.linalg.inv(precision)
        mean = self._noise_precision * (covariance @ projections[..., None])[..., 0]
        covariance += np.einsum("ir,is->irs", mean, mean)
        return mean, covariance.reshape(len(mean), -1).take(rows * size + columns, axis=1)

    def _update(self, mode: int) -> list[np.ndarray]:
        """Update the rows of mode 0 or 1. The dear products for mode 1 also give the sums for mode 2, as returned."""
        stacks = self._seen[mode], self._data[mode]
        across, along = (
            [self._moments[other].astype(self._dtype), self.means[other].astype(self._dtype)] for other in (1 - mode, 2)
        )
        means, moments = np.empty_like(self.means[mode]), np.empty_like(self._moments[mode])

        def of_rows(part: slice) -> list[np.ndarray]:
            products = [_products(stack[part], factor) for stack, factor in zip(stacks, across, strict=True)]
            sums = (np.einsum("ikr,kr->ir", *pair) for pair in zip(products, along, strict=True))
            means[part], moments[part] = self._rows(*sums)
            own = moments[part].astype(self._dtype), means[part].astype(self._dtype)
            return [np.einsum("ikr,ir->kr", *pair) for pair in zip(products, own, strict=True)] if mode else []

        def of_run(run: slice) -> list[np.ndarray]:
            parts = blocks(run.stop - run.start, along[0].size, _PRODUCT_ENTRIES)
            return _totals(of_rows(slice(run.start + part.start, run.start + part.stop)) for part in parts)

        runs = blocks(len(means), along[0].size, max(_PRODUCT_ENTRIES, len(means) * along[0].size // 8))
        totals = _totals(parallel_map(of_run, runs))
        self.means[mode], self._moments[mode] = means, moments
        return totals

    def step(self, prune: bool) -> None:
        upper = _triangle(len(self._precisions))
        self._update(0)
        sums, projections = self._update(1)
        self.means[2], self._moments[2] = self._rows(sums, projections)
        diagonal, stacked = upper[0] == upper[1], np.vstack(self.means)
        squares = np.vstack([moments[:, diagonal] for moments in self._moments]).sum(axis=0)
        self._precisions = (_PRIOR + len(stacked) / 2) / (_PRIOR + squares / 2)
        fitted = np.sum(sums * self._moments[2] * np.where(diagonal, 1, 2))
        misfit = self._energy - 2 * np.sum(projections * self.means[2]) + fitted
        if misfit < _SMALL_MISFIT * self._energy:
            self._dtype = np.dtype(np.float64)
        self._noise_precision = (_PRIOR + self._count / 2) / (_PRIOR + max(misfit, 1e-14 * self._energy) / 2)
        alive = np.sum(stacked**2, axis=0) > len(stacked) * np.spacing(np.linalg.norm(stacked))
        if prune and alive.any() and not alive.all():
            self.means, self._precisions = [mean[:, alive] for mean in self.means], self._precisions[alive]
            self._moments = [moments.compress(alive[upper[0]] & alive[upper[1]], axis=1) for moments in self._moments]

    def estimate(self, dtype: np.dtype) -> np.ndarray:
        rows, columns, depth = self.means
        return np.array([((rows * (self.unit * weights)) @ columns.T).astype(dtype) for weights in depth])


def _totals(groups: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """The sum of the groups' first arrays, that of their second, and so on, in double precision."""
    return functools.reduce(
        lambda sums, group: [np.add(*pair, dtype=np.float64) for pair in zip(sums, group, strict=True)], groups
    )


@functools.lru_cache(4)
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of an upper triangle's entries, and the place among them of each entry of the square."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), int)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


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
        return Estimate(posterior.estimate(problem.dtype), chosen=chosen, factors=CP(posterior.means, posterior.unit))
