"""LRMF (Liu and Li 2021): minimise Σ√(r² + ε²) over the residuals r of X − UVᵀ, by alternating gradient steps.

Only the paper's abstract was available; the start and the falling ε are this project's choices.
"""

from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.matrix_pilot import resolved_rank
from trpca_cli.solvers.factors import TProduct
from trpca_cli.solvers.problem import Problem

_BACKTRACKS = 12


def _descend(data: np.ndarray, mask: np.ndarray | None, factor: np.ndarray, basis: np.ndarray, epsilon: float) -> None:
    """A gradient step on each row of `factor`, with its own backtracking line search. `basis` has orthonormal rows."""

    def update(rows: slice) -> None:
        seen = np.ones(data[rows].shape, bool) if mask is None else mask[rows]
        residual = (data[rows] - factor[rows] @ basis) * seen
        losses = np.sqrt(residual**2 + epsilon**2)
        direction = (residual / losses) @ basis.T
        move = (direction @ basis) * seen
        # Twice the step that minimises the quadratic upper bound along this direction.
        slope, curvature = np.sum(direction**2, axis=1), np.sum(move**2 / losses, axis=1)
        lengths = 2 * slope / np.maximum(curvature, np.finfo(data.dtype).tiny)
        pending, before = np.arange(len(residual)), losses.sum(axis=1)
        for _ in range(_BACKTRACKS):
            after = np.sqrt((residual[pending] - lengths[pending, None] * move[pending]) ** 2 + epsilon**2).sum(axis=1)
            pending = pending[after > before[pending] * (1 + 1e-6) - 0.3 * (lengths * slope)[pending]]
            if not pending.size:
                break
            lengths[pending] /= 2
        factor[rows] += lengths[:, None] * direction

    parallel_map(update, blocks(*data.shape))


class LRMF(Solver):
    removes_outliers = True
    unfolds = True
    most_axes = 3
    memory = 5

    rank: Count | Auto
    #: On the relative change of the estimate.
    tol: NonNegative
    max_iter: Count

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        rank = resolved_rank(self.rank, problem, driver)
        data, mask = problem.stack()[0], None if problem.mask is None else problem.mask[..., 0]
        transposed = np.ascontiguousarray(data.T), None if mask is None else np.ascontiguousarray(mask.T)
        nonzero = np.flatnonzero(data)
        rows, columns = np.unravel_index(problem.rng.choice(nonzero, 20_000), data.shape)
        del nonzero
        epsilon = float(np.median(np.abs(data[rows, columns])))
        left, values, basis = leading_triplets(data.clip(-4 * epsilon, 4 * epsilon), rank)
        factor = left * values

        def steps() -> Iterator[float]:
            nonlocal factor, basis, epsilon
            earlier = np.zeros(len(rows), data.dtype)
            while True:
                for matrix, seen in ((data, mask), transposed):
                    _descend(matrix, seen, factor, basis, epsilon)
                    # An orthonormal fixed factor keeps the next plain gradient step well conditioned.
                    orthonormal, triangle = np.linalg.qr(factor)
                    factor, basis = basis.T @ triangle.T, orthonormal.T
                sample = np.sum(factor[rows] * basis.T[columns], axis=1)
                epsilon = max(
                    0.7 * epsilon, min(epsilon, float(np.median(np.abs(data[rows, columns] - sample)))), 1e-15
                )
                yield float(np.linalg.norm(sample - earlier) / np.linalg.norm(sample))
                earlier = sample

        driver.run(steps(), self.tol, self.max_iter, lambda: (factor @ basis)[None])
        low_rank = factor @ basis
        data -= low_rank
        sparse = data if mask is None else data * mask
        return Estimate(low_rank[None], sparse[None], {"rank": rank}, factors=TProduct(factor[None], basis.T[None]))
