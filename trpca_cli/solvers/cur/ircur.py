"""IRCUR (Cai, Hamm, Huang, Li and Wang 2021): robust PCA that iterates on a few rows and columns only."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.transforms import DFT
from trpca_cli.algebra.truncation import leading_triplets
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.cur.cur_factors import CUR
from trpca_cli.solvers.cur.ridge import inverted
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.matrix_pilot import resolved_rank
from trpca_cli.solvers.problem import Problem


class IRCUR(Solver):
    handles_gaps = False
    removes_outliers = True
    unfolds = True
    most_axes = 3
    memory = 3

    rank: Count | Auto
    tol: NonNegative
    max_iter: Count
    gamma: Annotated[float, Field(gt=0, lt=1)]
    #: Draw new rows and columns at every iteration (IRCUR-R), or once (IRCUR-F).
    resample: bool
    #: c: draw ⌈c·r·ln n⌉ of n rows or columns, with replacement.
    oversampling: Positive
    #: Draw this share of the rows and of the columns instead.
    fraction: Annotated[float, Field(gt=0, le=1)] | None

    def draws(self, problem: Problem, rank: int) -> Iterator[list[np.ndarray]]:
        def draw(length: int) -> np.ndarray:
            count = self.fraction * length if self.fraction else self.oversampling * rank * math.log(length)
            indices = np.unique(problem.rng.integers(length, size=math.ceil(count)))
            return indices if len(indices) >= rank else np.sort(problem.rng.permutation(length)[:rank])

        while True:
            yield [draw(length) for length in problem.shape[:2]]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        rank, (height, width, _) = resolved_rank(self.rank, problem, driver), problem.shape
        left, right = np.zeros((height, rank), problem.dtype), np.zeros((rank, width), problem.dtype)
        limit, factors = 1.0, None

        def steps() -> Iterator[float]:
            nonlocal left, right, limit, factors
            draws, strips = self.draws(problem, rank), None
            while True:
                if strips is None or self.resample:
                    rows, columns = next(draws)
                    strips = [
                        problem.part(*index).stack()[0] for index in ((rows, slice(None)), (slice(None), columns))
                    ]
                wide, tall = np.dot(left[rows], right), np.dot(left, right[:, columns])
                error = 0.0
                for strip, estimate in zip(strips, (wide, tall), strict=True):
                    residual = strip - estimate
                    residual *= np.abs(residual) <= limit
                    estimate += residual
                    error += float(np.linalg.norm(residual))
                core_left, values, core_right = leading_triplets(tall[rows], rank)
                left, right = tall @ core_right.T, inverted(values)[:, None] * (core_left.T @ wide)
                core = core_left[None], values[None], core_right[None]
                factors = CUR(DFT(1), (rows, columns), core, (left[None], right[None]))
                yield error / (sum(float(np.linalg.norm(strip)) for strip in strips) or 1)
                limit *= self.gamma

        driver.run(steps(), self.tol, self.max_iter, lambda: np.dot(left, right)[None])
        low_rank, sparse = np.dot(left, right)[None], problem.stack()
        sparse -= low_rank
        sparse *= (sparse > limit) | (sparse < -limit)
        return Estimate(low_rank, sparse, {"rank": rank}, factors=factors)
