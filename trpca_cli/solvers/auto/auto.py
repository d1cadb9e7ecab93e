"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

from dataclasses import replace

from trpca_cli.roles import Role
from trpca_cli.solvers.auto.bench import Block, Judge
from trpca_cli.solvers.auto.decision import apply, decide
from trpca_cli.solvers.auto.diagnosis import diagnose
from trpca_cli.solvers.axes import find_axes
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.outliers.screening import Outliers, Screening
from trpca_cli.solvers.problem import Problem


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    memory = 18

    #: Whether to remove outliers. `auto` removes a population of them, and clear damage to imagery; `flag` keeps all.
    outliers: Outliers

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        flags_only = self.outliers == "flag" or (self.outliers == "auto" and Role.VARIABLE in problem.roles)
        return _repair(problem, driver, "flag" if flags_only else self.outliers)


def _repair(problem: Problem, driver: Driver, outliers: Outliers) -> Estimate:
    """`axes` and `decision` may come from a sample, and then serve every block of the same data."""
    axes = find_axes(problem)
    screening = Screening.of(axes.arrange(problem), outliers, problem.roles)
    block = Block(screening.leaving_impulses().cleared(driver), driver)
    found = diagnose(block, "auto" if outliers == "flag" else outliers)
    if found.judge is not Judge.NOBODY:
        screening = screening.leaving_impulses(amid_outliers=True)
    elif len(screening.hidden) > len(screening.leaving_impulses().hidden):
        driver.forget()
        block, found = Block(screening.cleared(driver), driver), replace(found, reason="")
    estimate = apply(decide(block, found), block)
    estimate = _flagged(estimate) if outliers == "flag" else estimate
    return axes.restore(screening.account(estimate, block.problem.scale), problem)


def _flagged(estimate: Estimate) -> Estimate:
    """The estimate with its outliers put back, as doubts."""
    chosen = estimate.chosen | {"outliers": "flag"}
    if estimate.sparse is None or not estimate.sparse.any():
        return replace(estimate, sparse=None, chosen=chosen)
    note = "The outliers took no part in the fit, and were left as they are. solver.outliers=true replaces them."
    kept = estimate.low_rank + estimate.sparse
    return replace(
        estimate, low_rank=kept, sparse=None, doubts=estimate.sparse, chosen=chosen, notes=[*estimate.notes, note]
    )
