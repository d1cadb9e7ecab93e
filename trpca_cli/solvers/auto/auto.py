"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.roles import Role
from trpca_cli.solvers.auto.bench import Block, Judge
from trpca_cli.solvers.auto.decision import apply, decide
from trpca_cli.solvers.auto.denoised import denoised
from trpca_cli.solvers.auto.diagnosis import diagnose
from trpca_cli.solvers.auto.tabular import as_table, repair_table
from trpca_cli.solvers.axes import find_axes
from trpca_cli.solvers.contract import Auto, Estimate, Positive, Solver
from trpca_cli.solvers.denoising.hint import noise_hint
from trpca_cli.solvers.denoising.laws import Kind
from trpca_cli.solvers.denoising.stated import Stated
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
        outliers: Outliers = "flag" if flags_only else self.outliers
        if noise := self._noise():
            return denoised(problem, driver, outliers, noise, _repair)
        estimate = _repair(problem, driver, outliers)
        estimate.notes += [] if driver.out_of_time else noise_hint(problem, estimate)
        return estimate

    def _noise(self) -> Stated | None:
        """What is known of the noise, or None if it is to stay."""
        if not self.denoise or self.denoise == self.noise_kind == self.noise_level == "auto":
            return None
        return Stated(self.noise_kind, None if self.noise_level == "auto" else np.ravel(self.noise_level))


def _repair(problem: Problem, driver: Driver, outliers: Outliers) -> Estimate:
    """`axes` and `decision` may come from a sample, and then serve every block of the same data."""
    axes = find_axes(problem)
    if table := as_table(problem, axes):
        return table.restore(repair_table(table.arrange(problem), driver, outliers), problem)
    screening = Screening.of(axes.arrange(problem), outliers, problem.roles)
    block = Block(screening.leaving_impulses().cleared(driver), driver)
    found = diagnose(block, "auto" if outliers == "flag" else outliers)
    if found.judge is not Judge.NOBODY:
        screening = screening.leaving_impulses(amid_outliers=True)
    elif len(screening.hidden) > len(screening.leaving_impulses().hidden):
        driver.forget()
        block, found = Block(screening.cleared(driver), driver), replace(found, reason="")
    estimate = apply(decide(block, found), block)
    estimate = estimate.flagged() if outliers == "flag" else estimate
    return axes.restore(screening.account(estimate, block.problem.scale), problem)
