"""The contract that every solver must keep, as checks that also run on a solver of your own.

@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    check(MySolver)
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import khatri_rao

from trpca_cli.api import recover
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.engine import Result
from trpca_cli.solvers.problem import Problem

#: The relative error that default settings must reach on an easy planted problem.
RECOVERY = 0.01


@dataclass(frozen=True)
class Planted:
    truth: np.ndarray
    observed: np.ndarray
    #: The entries on which an estimate is judged.
    judged: np.ndarray

    def error(self, estimate: np.ndarray) -> float:
        return float(np.linalg.norm((estimate - self.truth)[self.judged]) / np.linalg.norm(self.truth[self.judged]))


def plant(solver: type[Solver], lengths: tuple[int, ...] = (48, 44, 30), seed: int = 0) -> Planted:
    """Signed data of CP rank 2, which every model here finds low-rank, with the damage that the solver is made for."""
    rng = np.random.default_rng(seed)
    factors = [rng.uniform(0.5, 1.5, (length, 2)) * rng.choice([-1, 1], (length, 2)) for length in lengths]
    if solver.model == "smooth":
        factors = [np.cos(np.outer(range(length), (0.1, 0.23)) + rng.uniform(0, 6, 2)) for length in lengths]
    rows, columns, depth = *factors[:2], functools.reduce(khatri_rao, factors[2:])
    shape = (*lengths[:2], len(depth))
    truth = np.einsum("ir,jr,kr->ijk", rows, columns, np.ones_like(depth) if solver.model == "static" else depth)
    observed, judged = truth.copy(), np.ones(shape, bool)
    if solver.removes_outliers:
        hit = rng.random(shape) < 0.03
        if solver.model == "samples":
            hit = np.broadcast_to(np.arange(shape[1])[:, None] % 15 == 4, shape)
            judged = ~hit
        observed[hit] += rng.uniform(2, 5, hit.sum()) * rng.choice([-1, 1], hit.sum())
    if solver.needs_cross:
        seen_shape = (shape[0] * shape[1], shape[2], 1) if solver.unfolds and shape[2] > 1 else shape
        in_rows, in_columns = (rng.permutation(length) < 0.7 * length for length in seen_shape[:2])
        seen = (in_rows[:, None] | in_columns)[..., None] & (solver.needs_full_strips | (rng.random(seen_shape) < 0.9))
        observed[~np.broadcast_to(seen, seen_shape).reshape(shape)] = np.nan
    elif not solver.removes_outliers:
        observed[rng.random(shape) < 0.25] = np.nan
    return Planted(truth.reshape(lengths), observed.reshape(lengths), judged.reshape(lengths))


def _run(solver: type[Solver], array: np.ndarray, threads: int = 1, **options: Any) -> Result:
    return recover(array, solver, threads=threads, **options)


def _require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def recovers_a_planted_problem(solver: type[Solver]) -> None:
    planted = plant(solver)
    result = _run(solver, planted.observed.astype(np.float32))
    _require(result.status is Status.CONVERGED, f"it ended with status {result.status}")
    _require(planted.error(result.low_rank) < RECOVERY, f"its error is {planted.error(result.low_rank):.2g}")
    _require(result.low_rank.dtype == np.float32, f"it returned {result.low_rank.dtype}, not the problem's dtype")
    _require(not result.sparse[np.isnan(planted.observed)].any(), "its sparse part is not 0 in the gaps")


def is_unchanged_by_units(solver: type[Solver]) -> None:
    observed = plant(solver).observed
    expected = _run(solver, observed, precision="double").low_rank
    for factor in (3e-7, 7e8):
        scaled = _run(solver, observed * factor, precision="double").low_rank / factor
        _require(np.linalg.norm(scaled - expected) < 1e-5 * np.linalg.norm(expected), f"× {factor} changed the result")


def repeats_under_a_seed(solver: type[Solver]) -> None:
    observed = plant(solver).observed
    first, second = (_run(solver, observed, seed=3, threads=threads).low_rank for threads in (1, 2))
    _require(np.array_equal(first, second, equal_nan=True), "one seed gave two results, on one thread and on two")


def leaves_its_input_untouched(solver: type[Solver]) -> None:
    observed = plant(solver).observed.astype(np.float32)
    given = observed.copy()
    result = _run(solver, given)
    _require(np.array_equal(given, observed, equal_nan=True), "it changed its input")
    _require(not np.shares_memory(result.low_rank, given), "its result is a view of its input")


def _with_gaps_holding(filler: float, solver: type[Solver]) -> type[Solver]:
    """Gaps arrive as NaN, but entries that a trial fit holds out keep their values under the mask."""

    def solve(self: Solver, problem: Problem, driver: Driver) -> Estimate:
        assert problem.mask is not None
        return solver.solve(self, replace(problem, values=np.where(problem.mask, problem.values, filler)), driver)

    return type(solver.__name__, (solver,), {"solve": solve, "__module__": __name__})


def ignores_values_under_the_mask(solver: type[Solver]) -> None:
    observed = plant(solver).observed
    if not solver.handles_gaps:
        return
    if not solver.needs_cross:
        observed[np.random.default_rng(1).random(observed.shape) < 0.1] = np.nan
    first, second = (_run(_with_gaps_holding(filler, solver), observed).low_rank for filler in (np.nan, 7.0))
    _require(np.isfinite(first).all(), "the gaps leaked into the result")
    _require(np.array_equal(first, second), "values under the mask changed the result")


def handles_a_matrix(solver: type[Solver]) -> None:
    planted = plant(solver, (110, 100, 1))
    # A tube of one entry cannot outvote its outlier, so a static model must only leave a clean matrix intact.
    result = _run(solver, (planted.truth if solver.model == "static" else planted.observed)[..., 0])
    _require(result.low_rank.shape == (110, 100), f"it returned shape {result.low_rank.shape}")
    error = planted.error(result.low_rank[..., None])
    _require(error < RECOVERY, f"its error is {error:.2g}")


def handles_tall_and_flat_shapes(solver: type[Solver]) -> None:
    for shape in ((1500, 7, 7), (7, 1500, 7), (7, 7, 600)):
        limit = {"max_iter": 15} if "max_iter" in solver.model_fields else {}
        result = _run(solver, plant(solver, shape).observed, **limit)
        _require(result.status is not Status.DIVERGED, f"it diverged on shape {shape}")
        is_answered = np.isfinite(result.low_rank) | (False if result.unrecovered is None else result.unrecovered)
        _require(result.low_rank.shape == shape and is_answered.all(), f"it failed on shape {shape}")


def handles_four_axes(solver: type[Solver]) -> None:
    if solver.most_axes < 4:
        return
    planted = plant(solver, (48, 44, 4, 4))
    try:
        error = planted.error(_run(solver, planted.observed).low_rank)
    except (ValueError, IndexError) as failure:
        raise AssertionError(f"four axes raised {failure!r}; to refuse them, set most_axes = 3") from failure
    _require(error < RECOVERY, f"its error on four axes is {error:.2g}; to refuse them, set most_axes = 3")


CHECKS: list[Callable[[type[Solver]], None]] = [
    recovers_a_planted_problem,
    is_unchanged_by_units,
    repeats_under_a_seed,
    leaves_its_input_untouched,
    ignores_values_under_the_mask,
    handles_a_matrix,
    handles_tall_and_flat_shapes,
    handles_four_axes,
]
