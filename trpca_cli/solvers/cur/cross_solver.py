"""Choose the rank and the stopping point of a fit on a cross, from rows that a trial fit does not see."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.cur.cross import Cross, require_cross
from trpca_cli.solvers.cur.cross_fit import CrossData, CrossFit, assemble
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import search_count

#: A relative error under which data count as exactly low-rank, so that no higher rank or early stop can help.
EXACT = 1e-3
_TRIAL_ITERATIONS = 60
_PATIENCE = 4
#: Ill-conditioned tensors stall at residuals of up to 4e-3; scans, which are not of low rank, stay above 3e-2.
_NEARLY_EXACT = 0.01
#: Sound fits are 2 to 3 residuals from the truth. Two that lie further apart than this many cannot both be sound.
_DISAGREEMENT = 4


class HeldOutRows:
    """The observations of some rows of I outside J: like the unobserved corner, they are known only through U⁺."""

    def __init__(self, problem: Problem, cross: Cross, robust: bool = False) -> None:
        self.training, self._rows = cross.holding_out(problem.rng)
        self._columns, self._transform, self._robust = cross.other_columns, problem.transform, robust
        values, mask = problem.block(self._rows, self._columns)
        self._seen = np.flatnonzero(mask)
        self._values = values.ravel()[self._seen]
        self._size = self._measure(self._values[self._values != 0] if robust else self._values) or 1.0

    def _measure(self, values: np.ndarray) -> float:
        return float(np.median(np.abs(values)) if self._robust and values.size else np.linalg.norm(values))

    def error(self, left: np.ndarray, right: np.ndarray) -> float:
        estimate = self._transform.inverse(left[:, self._rows] @ right[:, :, self._columns])
        error = self._measure(estimate.ravel()[self._seen] - self._values) / self._size
        return error if math.isfinite(error) else math.inf


@dataclass
class _Trial:
    error: float = math.inf
    #: The iteration with that error; None if the error was still falling.
    stop: int | None = None


class CrossSolver(Solver):
    defaults_file = "solver/family/cross"
    needs_cross = True
    most_axes = 3
    memory = 2.5

    rank: Count | Auto
    #: On ‖residual‖/‖observations‖, the square root of the dissertation's eₖ.
    tol: NonNegative
    max_iter: Count
    #: `holdout` also stops where the error on held-out rows is lowest; `residual` only at `tol`, as published.
    stop: Literal["holdout", "residual"]
    #: Step lengths for the column arm, the row arm and U; one number for all three; or adaptive ones.
    step: Annotated[list[Positive], Field(min_length=3, max_length=3)] | Positive | Auto

    def lengths(self) -> list[float] | None:
        if self.step == "auto":
            return None
        return self.step if isinstance(self.step, list) else [self.step] * 3

    @abstractmethod
    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        """Step the fit without end, yielding its residual."""

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        return Estimate(assemble(*fit.factors(), problem.transform))

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        cross = require_cross(problem, self.rank)
        if isinstance(self.rank, int):
            # Where the rank leaves too few unknowns to overfit, a residual that falls straight to 0 proves the fit.
            data = CrossData(problem, cross)
            if self.stop == "residual" or max(data.load(self.rank)) < 0.5:
                fit = self._fit(problem, data, self.rank, driver, while_fast=self.stop == "holdout")
                reached = driver.history.residual[-1] < max(self.tol, EXACT)
                if self.stop == "residual" or driver.history.residual[-1] < self.tol:
                    return self.finish(fit, problem)
                if reached or driver.status is not Status.CONVERGED:
                    return self._second_attempt(problem, fit, self.rank, driver) or self.finish(fit, problem)
                driver.forget()
                del fit
            del data
        rank, trial = self._validate(problem, cross, driver.search("choosing the rank and the stopping point"))
        stop = trial.stop if self.stop == "holdout" else None
        fit = self._fit(problem, CrossData(problem, cross), rank, driver, stop)
        is_proved = trial.error < EXACT and driver.history.residual[-1] < self.tol
        most = min(rank + (self.rank == "auto"), cross.largest_rank)
        if not is_proved and self.stop == "holdout" and (second := self._second_attempt(problem, fit, most, driver)):
            return second
        estimate = self.finish(fit, problem)
        estimate.chosen["rank"] = rank
        measure = "median relative error" if self.removes_outliers else "relative error"
        estimate.notes.insert(0, f"At rank {rank} the {measure} on held-out rows was {trial.error:.2g}.")
        return estimate

    def _second_attempt(self, problem: Problem, first: CrossFit, rank: int, driver: Driver) -> Estimate | None:
        """A gradual fit, if the first stalled near the observations and this one fits as well but differs elsewhere."""
        stalled = driver.history.residual[-1]
        if self.removes_outliers or not stalled < _NEARLY_EXACT or driver.out_of_time:
            return None
        trial = driver.search("checking the fit")
        fit = self._fit(problem, first.data, rank, trial, gradual=True)
        residual = trial.history.residual[-1]
        if residual > max(self.tol, 1.5 * stalled) or first.distance_to(fit) < _DISAGREEMENT * max(residual, self.tol):
            return None
        driver.forget()
        estimate = self.finish(self._fit(problem, first.data, rank, driver, gradual=True), problem)
        estimate.chosen["rank"] = fit.rank
        estimate.notes.append("The first fit stalled on noise, so weak directions were admitted gradually instead.")
        return estimate

    def _fit(
        self,
        problem: Problem,
        data: CrossData,
        rank: int,
        driver: Driver,
        stop: int | None = None,
        while_fast: bool = False,
        gradual: bool = False,
    ) -> CrossFit:
        fit = CrossFit(data, rank, gradual)

        def steps() -> Iterator[float]:
            residuals: list[float] = []
            for residual in self.steps(fit, problem):
                yield residual
                residuals.append(residual)
                ratio = residual / residuals[-1 - _PATIENCE] if len(residuals) > _PATIENCE else 0
                stationary = abs(ratio - 1) < (0.02 if gradual else 1e-3) or residual < 4 * np.finfo(problem.dtype).eps
                is_late = stop is not None and len(residuals) >= stop
                if not fit.is_tightening and (is_late or stationary or (while_fast and ratio > 0.7)):
                    return

        driver.run(steps(), self.tol, self.max_iter, lambda: assemble(*fit.factors(), problem.transform))
        return fit

    def _validate(self, problem: Problem, cross: Cross, search: Driver) -> tuple[int, _Trial]:
        held = HeldOutRows(problem, cross, robust=self.removes_outliers)
        data = CrossData(problem, held.training)
        trials: dict[int, _Trial] = {}

        def steps(rank: int, trial: _Trial) -> Iterator[float]:
            fit, improved, best = CrossFit(data, rank), 0, 1
            for iteration, _ in enumerate(self.steps(fit, problem), 1):
                error = held.error(*fit.factors())
                improved = iteration if error < 0.998 * trial.error or fit.is_tightening else improved
                trial.error, best = min((trial.error, best), (error, iteration))
                if iteration - improved >= _PATIENCE:
                    trial.stop = best
                    return
                yield min(error, 1.0)

        def error_of(rank: int) -> float:
            trial = trials[rank] = _Trial()
            search.run(
                steps(min(rank, held.training.largest_rank), trial), EXACT, min(self.max_iter, _TRIAL_ITERATIONS)
            )
            return trial.error

        if isinstance(self.rank, int):
            error_of(self.rank)
            return self.rank, trials[self.rank]
        # A median is noisy, and blind to the outliers that a spare rank takes in, so that rank must gain clearly.
        margin = {"worthwhile": 0.12} if self.removes_outliers else {}
        rank = search_count(error_of, held.training.largest_rank, search, EXACT, **margin)
        return rank, trials[rank]
