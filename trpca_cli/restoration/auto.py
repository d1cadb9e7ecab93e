"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

import functools
import statistics
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from trpca_cli.restoration.axes import find_axes
from trpca_cli.restoration.detection.screening import Outliers, Screening
from trpca_cli.restoration.grids.cache import Block, OutlierModel
from trpca_cli.restoration.grids.classes import fill_classes
from trpca_cli.restoration.grids.diagnosis import diagnose
from trpca_cli.restoration.grids.selection import apply, decide
from trpca_cli.restoration.noise.denoising import denoised
from trpca_cli.restoration.noise.hint import noise_hint
from trpca_cli.restoration.noise.models import Kind
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.restoration.precedent import Precedent
from trpca_cli.restoration.tables.outliers import as_table, repair_table
from trpca_cli.roles import Role
from trpca_cli.solvers.contract import Auto, Estimate, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    finds_units = True
    works_in_tiles = True
    memory = 14
    memory_in_slices = 0

    #: Whether to remove outliers. `auto` removes a population of them, and clear damage to imagery; `flag` keeps all.
    outliers: Outliers
    #: Whether to reduce dense noise too. `auto` does so only if the noise's kind or level is stated.
    denoise: bool | Auto
    noise_kind: Kind | Auto
    noise_level: Positive | Annotated[list[Positive], Field(min_length=1)] | Auto

    _precedent: Precedent | None = None
    _is_map: bool = False

    def for_a_map(self) -> Self:
        """The solver that takes no cell for a sensor's faulty pixel."""
        solver = self.model_copy()
        solver._is_map = True
        return solver

    def following(self, precedent: Precedent | None) -> Self:
        """The solver that decides as was decided on another part of the same data."""
        follower = self.model_copy()
        follower._precedent = precedent
        return follower

    def settled_keys(self, chosen: list[dict[str, Any]]) -> dict[str, Any]:
        if not (measured := [one for one in chosen if one["denoise"] is True and one["noise_level"] != "auto"]):
            return {}
        kind = statistics.mode(one["noise_kind"] for one in measured)
        levels = np.broadcast_arrays(*(one["noise_level"] for one in measured if one["noise_kind"] == kind))
        level = np.median(levels, axis=0)
        return {"noise_kind": kind, "noise_level": level.tolist()} if np.all(level > 0) else {}

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        flags_only = self.outliers == "flag" or (self.outliers == "auto" and Role.VARIABLE in problem.roles)
        outliers: Outliers = "flag" if flags_only else self.outliers
        if noise := self._noise():
            return denoised(problem, driver, outliers, noise, functools.partial(_repair, is_map=self._is_map))
        estimate = _repair(problem, driver, outliers, self._precedent, self._is_map)
        # What a table's other cells do not explain is as likely the weather as noise.
        if not (driver.out_of_time or self._precedent or Role.VARIABLE in problem.roles):
            estimate.notes += noise_hint(problem, estimate)
        return estimate

    def _noise(self) -> Stated | None:
        """What is known of the noise, or None if it is to stay."""
        if not self.denoise or self.denoise == self.noise_kind == self.noise_level == "auto":
            return None
        return Stated(self.noise_kind, None if self.noise_level == "auto" else np.ravel(self.noise_level))


def _repair(
    problem: Problem, driver: Driver, outliers: Outliers, precedent: Precedent | None = None, is_map: bool = False
) -> Estimate:
    axes = precedent.axes if precedent else find_axes(problem)
    if table := as_table(problem, axes):
        return table.restore(repair_table(table.arrange(problem), driver, outliers), problem)
    arranged = axes.arrange(problem)
    surely = precedent is not None and precedent.are_classes
    if (surely or not (outliers is True or precedent)) and (classes := fill_classes(arranged, surely)):
        classes.precedent = Precedent.of_classes(axes)
        return axes.restore(classes, problem)
    screening = replace(Screening.of(arranged, outliers, problem.roles, driver), is_map=is_map)
    block = Block(screening.leaving_impulses().cleared(driver), driver)
    sought: bool | Auto = "auto" if outliers == "flag" else outliers
    found = precedent.diagnosis(block, sought) if precedent else diagnose(block, sought)
    if found.outlier_model is not OutlierModel.NONE:
        screening = screening.leaving_impulses(amid_outliers=True)
    elif len(screening.hidden) > len(screening.leaving_impulses().hidden):
        driver.forget()
        block, found = Block(screening.cleared(driver), driver), replace(found, reason="")
    decision = precedent.decision(block, found) if precedent else decide(block, found)
    estimate = apply(decision, block)
    estimate.precedent = Precedent.of(axes, decision, was_fitted=estimate.chosen["model"] != "none")
    estimate = estimate.flagged() if outliers == "flag" else estimate
    return axes.restore(screening.account(estimate, block.problem.scale), problem)
