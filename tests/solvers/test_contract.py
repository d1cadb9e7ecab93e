import pytest

from trpca_cli.checks import CHECKS, ignores_values_under_the_mask, recovers_a_planted_problem
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.registry import solver_class, solver_names


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", solver_names())
def test_contract(name, check):
    check(solver_class(name))


class DoesNothing(Solver):
    def solve(self, problem, driver):
        return Estimate(problem.stack())


class ReadsTheGaps(Solver):
    def solve(self, problem, driver):
        return Estimate(problem.values.transpose(2, 0, 1) / problem.scale)


@pytest.mark.parametrize(
    ("solver", "check"), [(DoesNothing, recovers_a_planted_problem), (ReadsTheGaps, ignores_values_under_the_mask)]
)
def test_the_checks_catch_a_broken_solver(solver, check):
    with pytest.raises(AssertionError):
        check(solver)
