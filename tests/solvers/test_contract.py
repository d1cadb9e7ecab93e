import numpy as np
import pytest

from trpca_cli.checks import (
    CHECKS,
    handles_a_matrix,
    handles_four_axes,
    ignores_values_under_the_mask,
    recovers_a_planted_problem,
)
from trpca_cli.solvers.admm.tnn import TNN
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.registry import solver_names


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", solver_names())
def test_contract(installed, name, check):
    check(installed(name))


class DoesNothing(Solver):
    def solve(self, problem, driver):
        return Estimate(problem.stack())


class ReadsTheGaps(Solver):
    def solve(self, problem, driver):
        return Estimate(problem.values.transpose(2, 0, 1) / problem.scale)


class PeeksAtHeldOutEntries(Solver):
    def solve(self, problem, driver):
        return Estimate(np.nan_to_num(problem.values).transpose(2, 0, 1) / problem.scale)


class StaticButHalved(Solver):
    model = "static"

    def solve(self, problem, driver):
        return Estimate(problem.stack() / 2)


class AssumesThreeAxes(TNN):
    def solve(self, problem, driver):
        _, _, _ = problem.lengths
        return super().solve(problem, driver)


@pytest.mark.parametrize(
    ("solver", "check", "message"),
    [
        (DoesNothing, recovers_a_planted_problem, "its error"),
        (ReadsTheGaps, ignores_values_under_the_mask, "leaked"),
        (PeeksAtHeldOutEntries, ignores_values_under_the_mask, "under the mask"),
        (StaticButHalved, handles_a_matrix, "its error is 0.5"),
        (DoesNothing, handles_four_axes, "its error on four axes"),
        (AssumesThreeAxes, handles_four_axes, "most_axes = 3"),
    ],
)
def test_the_checks_catch_a_broken_solver(solver, check, message):
    with pytest.raises(AssertionError, match=message):
        check(solver)
