"""t-CUR: C ∗ U⁺ ∗ R from completely observed rows and columns, with U cut to a tubal rank."""

from typing import Literal

import numpy as np

from trpca_cli.algebra.lapack import adjoint, svd
from trpca_cli.algebra.truncation import reciprocal
from trpca_cli.errors import NotApplicableError
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Count, Estimate, Solver
from trpca_cli.solvers.cur.cross import Cross, require_cross
from trpca_cli.solvers.cur.cross_fit import assemble
from trpca_cli.solvers.cur.cross_solver import EXACT, HeldOutRows
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import search_count


class TCUR(Solver):
    needs_cross = True
    most_axes = 3
    needs_full_strips = True
    transforms = ANY_TRANSFORM

    rank: Count | Auto

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        cross = require_cross(problem, self.rank)
        tall, tall_mask = problem.block(np.arange(problem.shape[0]), cross.columns)
        wide, wide_mask = problem.block(cross.rows, np.arange(problem.shape[1]))
        if not (tall_mask.all() and wide_mask.all()):
            raise NotApplicableError(
                "solver=tcur needs its rows and columns complete; for gaps in them use itcurc or tstc"
            )
        return join_strips(problem, cross, tall, wide, self.rank, driver)


def join_strips(
    problem: Problem, cross: Cross, tall: np.ndarray, wide: np.ndarray, rank: int | Literal["auto"], driver: Driver
) -> Estimate:
    """C ∗ U⁺ ∗ R from complete stacks of the column strip and the row strip, with U taken from the column strip."""
    columns, rows = problem.transform.forward(tall), problem.transform.forward(wide)

    def factors(kept_rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        left, values, right = svd(columns[:, kept_rows])
        inverted = reciprocal(values[:, :most], 20 * float(np.finfo(values.dtype).eps))
        strip = rows[:, np.searchsorted(cross.rows, kept_rows)]
        return columns @ adjoint(right[:, :most]), inverted[..., None] * (adjoint(left[..., :most]) @ strip)

    if rank == "auto":
        held = HeldOutRows(problem, cross)
        largest = held.training.largest_rank
        left, right = factors(held.training.rows, largest)
        rank = search_count(lambda r: held.error(left[..., :r], right[:, :r]), largest, driver.search("rank"), EXACT)
    return Estimate(assemble(*factors(cross.rows, rank), problem.transform), chosen={"rank": rank})
