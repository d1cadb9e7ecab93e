"""Each feature is its mean plus loadings times factors of the samples, which all views share.

Gaps are filled by regularised iterative PCA of the z-scores (Josse and Husson 2012).
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import Loadings
from trpca_cli.solvers.joint.factors import DEPTH, Factors, leading, noise_edge, standardise
from trpca_cli.solvers.problem import Problem


class Joint(Solver):
    """The tensor is features × samples × views, or one matrix whose rows are the views' features in turn."""

    most_axes = 3
    memory = 4

    rank: Count | None
    weights: dict[str, NonNegative] | list[NonNegative] | None
    view_sizes: Annotated[list[Count], Field(min_length=1)] | None
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        features, samples = shape[0] * shape[2], shape[1]
        if self.rank and self.rank > (most := min(features, samples)):
            raise InputError(
                f"solver.rank={self.rank} does not fit {features} features of {samples} samples: at most {most}"
            )
        if self.view_sizes and sum(self.view_sizes) != features:
            raise InputError(f"solver.view_sizes={self.view_sizes} must add up to the {features} features")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return [np.logical_not(mask.any(axis=axes, keepdims=True)) for axes in ((1,), (0, 2))]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        n1, samples, n3 = problem.shape
        sizes = self.view_sizes or [n1] * n3
        weights, ends, seed = self.view_weights(len(sizes)), np.cumsum(sizes)[:-1], int(problem.rng.integers(2**32))
        table, mask = problem.stack().reshape(-1, samples), problem.mask_stack()
        seen = None if mask is None else mask.reshape(table.shape)
        means, deviations = standardise(table, seen)
        values, vectors = leading(table, self.rank or DEPTH, seed)
        rank = self.rank or max(1, int(np.count_nonzero(values > noise_edge(table))))
        fit = _Fit(table, vectors[:, :rank])

        def estimate() -> np.ndarray:
            return (fit.model() * deviations + means).reshape(n3, n1, samples)

        driver.run(fit.steps(table, seen), self.tol, self.max_iter, estimate)
        present = np.ones((len(sizes), samples), bool)
        if seen is not None:
            present = np.array([view.any(axis=0) for view in np.split(seen, ends)])
        of_views = Factors.of(np.split(table, ends), present, weights, seed)
        del table
        factors = Loadings(
            loadings=(fit.loadings * deviations).reshape(n3, n1, -1).transpose(1, 2, 0),
            scores=fit.scores,
            means=(fit.shift * deviations + means).reshape(n3, n1).T,
        )
        return Estimate(estimate(), chosen={"rank": rank}, factors=factors, view_factors=of_views)

    def view_weights(self, views: int) -> np.ndarray:
        weights = [1.0] * views if self.weights is None else self.weights
        if isinstance(weights, dict) or len(weights) != views or not any(weights):
            raise InputError(f"solver.weights={weights} needs a number for each of the {views} views, not all zero")
        return np.array(weights) / max(weights)


class _Fit:
    def __init__(self, table: np.ndarray, scores: np.ndarray) -> None:
        self.loadings, self.scores, self.shift = table @ scores, scores, np.zeros((len(table), 1), table.dtype)

    def model(self) -> np.ndarray:
        model = self.loadings @ self.scores.T
        model += self.shift
        return model

    def steps(self, table: np.ndarray, seen: np.ndarray | None) -> Iterator[float]:
        """Writes the fit into the gaps of `table`. Each step is one of subspace iteration."""
        if seen is None:
            yield 0.0
            return
        gaps, size = np.flatnonzero(~seen), float(np.linalg.norm(table)) or 1.0
        noise = 0.0
        while True:
            # The means of the observed entries are not yet those of the filled rows.
            self.shift = table.mean(axis=1, keepdims=True)
            basis = np.linalg.qr(table @ (self.scores - self.scores.mean(axis=0)))[0]
            turn, values, right = np.linalg.svd(basis.T @ table - basis.T @ self.shift, full_matrices=False)
            shrunk = (values - noise * max(table.shape) / values.clip(1e-12)).clip(0)
            self.loadings, self.scores = basis @ turn * shrunk, right.T
            model = self.model()
            fills = model.take(gaps)
            change = float(np.linalg.norm(fills - table.take(gaps)))
            table.put(gaps, fills)
            model -= table
            noise = float(np.linalg.norm(model)) ** 2 / (table.size - len(gaps))
            del model
            yield change / size
