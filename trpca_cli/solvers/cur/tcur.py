"""t-CUR: C ∗ U⁺ ∗ R from completely observed rows and columns, with U cut to a tubal rank or a ridge in U⁺."""

import functools

import numpy as np

from trpca_cli.algebra.lapack import adjoint, svd
from trpca_cli.algebra.truncation import Triplets
from trpca_cli.errors import NotApplicableError
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.cur.cross import Cross, require_cross
from trpca_cli.solvers.cur.cross_fit import CrossFactors, cur_estimate
from trpca_cli.solvers.cur.held_out import EXACT, HeldOut
from trpca_cli.solvers.cur.ridge import damped, inverted, search_ridge
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import search_count


class TCUR(Solver):
    needs_cross = True
    most_axes = 3
    needs_full_strips = True
    transforms = ANY_TRANSFORM

    rank: Count | Auto
    ridge: NonNegative | Auto

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        cross = require_cross(problem, self.rank)
        tall, tall_mask = problem.block(np.arange(problem.shape[0]), cross.columns)
        wide, wide_mask = problem.block(cross.rows, np.arange(problem.shape[1]))
        if not (tall_mask.all() and wide_mask.all()):
            raise NotApplicableError(
                "solver=tcur needs its rows and columns complete; for gaps in them use itcurc or tstc"
            )
        return join_strips(problem, cross, tall, wide, self.rank, self.ridge, driver)


def join_strips(
    problem: Problem,
    cross: Cross,
    tall: np.ndarray,
    wide: np.ndarray,
    rank: int | Auto,
    ridge: float | Auto,
    driver: Driver,
) -> Estimate:
    """C ∗ U⁺ ∗ R from complete stacks of the column strip and the row strip, with U taken from the column strip."""
    columns, rows = problem.transform.forward(tall), problem.transform.forward(wide)

    def decomposed(kept_rows: np.ndarray, most: int) -> tuple[Triplets, CrossFactors]:
        left, values, right = svd(columns[:, kept_rows])
        left, values, right = left[..., :most], values[:, :most], right[:, :most]
        strip = rows[:, np.searchsorted(cross.rows, kept_rows)]
        return (left, values, right), (columns @ adjoint(right), inverted(values)[..., None] * (adjoint(left) @ strip))

    if rank == "auto" and ridge in ("auto", 0):
        held = HeldOut(problem, cross, centred=ridge == "auto")
        (_, values, _), (left, right) = decomposed(held.cross.rows, held.cross.largest_rank)
        error_at = functools.cache(lambda rank: held.error(left[..., :rank], right[:, :rank]))
        rank = search_count(error_at, held.cross.largest_rank, driver.search("rank"), EXACT)
        if ridge == "auto" and error_at(rank) > EXACT:
            best, error = search_ridge(lambda ridge: held.error(left, damped(right, values, ridge)))
            rank, ridge = (cross.largest_rank, best) if error < error_at(rank) else (rank, 0)
    rank, ridge = cross.largest_rank if rank == "auto" else rank, 0 if ridge == "auto" else ridge
    estimate = cur_estimate(problem.transform, cross, *decomposed(cross.rows, rank), ridge)
    estimate.chosen |= {"rank": rank, "ridge": ridge}
    return estimate
