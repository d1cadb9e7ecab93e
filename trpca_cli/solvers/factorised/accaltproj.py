"""AccAltProj (Cai, Cai and Wei 2019): alternate hard thresholding with a rank-r step on L's tangent space."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm, svd
from trpca_cli.algebra.parallel import blocks, matmul, parallel_map
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.matrix_pilot import resolved_rank
from trpca_cli.solvers.factors import TSVD
from trpca_cli.solvers.problem import Problem


class AccAltProj(Solver):
    handles_gaps = False
    removes_outliers = True
    unfolds = True
    most_axes = 3
    memory = 5

    rank: Count | Auto
    tol: NonNegative
    max_iter: Count
    gamma: Annotated[float, Field(gt=0, lt=1)]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        rank = resolved_rank(self.rank, problem, driver)
        data = problem.stack()[0]
        beta, size = 1 / (2 * data.size**0.25), squared_norm(data)
        inliers = data * (np.abs(data) <= 4 * beta * leading_triplets(data, 1)[1][0])
        left, values, right = leading_triplets(inliers, rank)

        def separate(limit: float) -> float:
            """Set `inliers` to X − S, and return ‖X − L − S‖/‖X‖."""

            def update(rows: slice) -> float:
                low_rank = np.dot(left[rows] * values, right)
                residual = data[rows] - low_rank
                residual *= np.abs(residual) <= limit
                np.add(low_rank, residual, out=inliers[rows])
                return squared_norm(residual)

            return math.sqrt(sum(parallel_map(update, blocks(*data.shape))) / size)

        def steps() -> Iterator[float]:
            nonlocal left, values, right
            separate(beta * values[0])
            for iteration in range(1, self.max_iter + 1):
                along, across = matmul(inliers, right.T), matmul(left.T, inliers)
                core = left.T @ along
                new_left, left_triangle = np.linalg.qr(along - left @ core)
                new_right, right_triangle = np.linalg.qr((across - core @ right).T)
                middle = np.block([[core, right_triangle.T], [left_triangle, np.zeros_like(core)]])
                turn_left, spectrum, turn_right = svd(middle)
                left = np.hstack([left, new_left]) @ turn_left[:, :rank]
                values, right = spectrum[:rank], turn_right[:rank] @ np.vstack([right, new_right.T])
                yield separate(beta * (spectrum[rank] + self.gamma**iteration * spectrum[0]))

        def estimate() -> np.ndarray:
            return np.dot(left * values, right)[None]

        driver.run(steps(), self.tol, self.max_iter, estimate)
        data -= inliers
        return Estimate(estimate(), data[None], {"rank": rank}, factors=TSVD((left[None], values[None], right[None])))
