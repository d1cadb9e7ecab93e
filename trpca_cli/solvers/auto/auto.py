"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

from dataclasses import replace
from typing import Literal

from trpca_cli.roles import Role
from trpca_cli.solvers.auto.bench import Block
from trpca_cli.solvers.auto.decision import apply, decide
from trpca_cli.solvers.auto.diagnosis import diagnose
from trpca_cli.solvers.axes import find_axes
from trpca_cli.solvers.contract import Auto, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    memory = 18

    #: Whether to remove outliers. `auto` does so only if the data show a population of them, and `flag` keeps them.
    outliers: bool | Literal["auto", "flag"]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        flags_only = self.outliers == "flag" or (self.outliers == "auto" and Role.VARIABLE in problem.roles)
        outliers: bool | Auto = "auto" if self.outliers == "flag" else self.outliers
        estimate = _repair(problem, driver, outliers)
        return _flagged(estimate) if flags_only else estimate


def _repair(problem: Problem, driver: Driver, outliers: bool | Auto) -> Estimate:
    """`axes` and `decision` may come from a sample, and then serve every block of the same data."""
    axes = find_axes(problem)
    block = Block(axes.arrange(problem), driver)
    decision = decide(block, diagnose(block, outliers))
    return axes.restore(apply(decision, block), problem)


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
