"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.auto.bench import Block, Judge
from trpca_cli.solvers.auto.decision import apply, decide
from trpca_cli.solvers.auto.denoised import denoised_after
from trpca_cli.solvers.auto.diagnosis import diagnose
from trpca_cli.solvers.auto.tabular import as_table, repair_table
from trpca_cli.solvers.axes import find_axes
from trpca_cli.solvers.contract import Auto, Estimate, Positive, Solver
from trpca_cli.solvers.denoising.hint import noise_hint
from trpca_cli.solvers.denoising.laws import Kind
from trpca_cli.solvers.denoising.measuring import Stated
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.outliers.screening import Outliers, Screening
from trpca_cli.solvers.problem import Problem


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    finds_units = True
    memory = 18

    #: Whether to remove outliers. `auto` removes a population of them, and clear damage to imagery; `flag` keeps all.
    outliers: Outliers
    #: Whether to reduce dense noise too. `auto` does so only if the noise's kind or level is stated.
    denoise: bool | Auto
    noise_kind: Kind | Auto
    noise_level: Positive | Annotated[list[Positive], Field(min_length=1)] | Auto

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        flags_only = self.outliers == "flag" or (self.outliers == "auto" and Role.VARIABLE in problem.roles)
        return _repair(problem, driver, "flag" if flags_only else self.outliers, self._noise())

    def _noise(self) -> Stated | None:
        """What is known of the noise, or None if it is to stay."""
        if not self.denoise or self.denoise == self.noise_kind == self.noise_level == "auto":
            return None
        return Stated(self.noise_kind, None if self.noise_level == "auto" else np.ravel(self.noise_level))


def _repair(problem: Problem, driver: Driver, outliers: Outliers, noise: Stated | None) -> Estimate:
    """`axes` and `decision` may come from a sample, and then serve every block of the same data."""
    axes = find_axes(problem)
    if table := as_table(problem, axes):
        return table.restore(repair_table(table.arrange(problem), driver, outliers), problem)
    screening = Screening.of(axes.arrange(problem), outliers, problem.roles)
    declared = tuple(problem.roles[axis] for axis in axes.order)
    sought: bool | Auto = "auto" if outliers == "flag" else outliers
    if noise:
        screening, scale, estimate = denoised_after(screening, declared, driver, sought, noise)
    else:
        screening, scale, estimate = _filled_after(screening, declared, driver, sought)
    estimate = _flagged(estimate) if outliers == "flag" else estimate
    return axes.restore(screening.account(estimate, scale), problem)


def _filled_after(
    screening: Screening, declared: Roles, driver: Driver, outliers: bool | Auto
) -> tuple[Screening, float, Estimate]:
    """The findings that stand, and the scale and the estimate of the problem without them."""
    block = Block(screening.leaving_impulses().cleared(driver), driver)
    found = diagnose(block, outliers)
    if found.judge is not Judge.NOBODY:
        screening = screening.leaving_impulses(amid_outliers=True)
    elif len(screening.hidden) > len(screening.leaving_impulses().hidden):
        driver.forget()
        block, found = Block(screening.cleared(driver), driver), replace(found, reason="")
    estimate = apply(decide(block, found), block)
    estimate.notes += noise_hint(block.problem, declared, estimate)
    return screening, block.problem.scale, estimate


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
