"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

import statistics
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from trpca_cli.restoration.estimation import estimate
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.noise.denoising import denoised
from trpca_cli.restoration.noise.hint import noise_hint
from trpca_cli.restoration.noise.models import Kind
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.restoration.policy import Outliers, Policy
from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.contract import Auto, Estimate, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    finds_units = True
    works_in_tiles = True
    adapts = True
    memory = 14
    memory_in_slices = 0

    #: Whether to remove outliers. `Policy` says what `auto` removes; `flag` only lists them.
    outliers: Outliers
    #: Whether to reduce dense noise too. `auto` does so only if the noise's kind or level is stated.
    denoise: bool | Auto
    noise_kind: Kind | Auto
    noise_level: Positive | Annotated[list[Positive], Field(min_length=1)] | Auto

    _is_restoring: bool = False
    _fitted: FittedModel | None = None

    def for_restoring(self, fitted: FittedModel | None = None) -> Self:
        """The solver under a restore's policy, which keeps what it learned on another part of the data."""
        solver = self.model_copy()
        solver._is_restoring, solver._fitted = True, fitted
        return solver

    def for_dense_noise(self) -> Self:
        return self.model_copy(update={"denoise": True}) if self.denoise == "auto" else self

    def policy(self, roles: Roles) -> Policy:
        return Policy(self.outliers, roles, self._is_restoring, denoising=self._noise() is not None)

    def settled_keys(self, chosen: list[dict[str, Any]]) -> dict[str, Any]:
        if not (measured := [one for one in chosen if one["denoise"] is True and one["noise_level"] != "auto"]):
            return {}
        kind = statistics.mode(one["noise_kind"] for one in measured)
        levels = np.broadcast_arrays(*(one["noise_level"] for one in measured if one["noise_kind"] == kind))
        level = np.median(levels, axis=0)
        return {"noise_kind": kind, "noise_level": level.tolist()} if np.all(level > 0) else {}

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        if noise := self._noise():
            return denoised(problem, driver, self.policy(problem.roles), noise, estimate)
        result = estimate(problem, driver, self.policy(problem.roles), self._fitted)
        # What a table's other cells do not explain is as likely the weather as noise.
        if not (driver.out_of_time or self._fitted or Role.VARIABLE in problem.roles):
            result.notes += noise_hint(problem, result)
        return result

    def _noise(self) -> Stated | None:
        """What is known of the noise, or None if it is to stay."""
        if not self.denoise or self.denoise == self.noise_kind == self.noise_level == "auto":
            return None
        return Stated(self.noise_kind, None if self.noise_level == "auto" else np.ravel(self.noise_level))


def policy_of(solver: Solver, roles: Roles) -> Policy:
    """Another solver decides for itself, and nothing is replaced on its behalf."""
    return solver.policy(roles) if isinstance(solver, Automatic) else Policy(False)
