"""What ITCURC, ICURC and RCURC share: their keys, and the way from trial fits to the fit that is returned."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.cur.cross import Cross, require_cross
from trpca_cli.solvers.cur.cross_fit import CrossData, CrossFit, assemble
from trpca_cli.solvers.cur.held_out import EXACT, HeldOut
from trpca_cli.solvers.cur.interpolation import interpolated_start
from trpca_cli.solvers.cur.selection import PATIENCE, PLATEAU, Choice, Trials
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.problem import Problem

#: A plateau at over this many times `tol` is a stall.
_FAR = 10
#: Held-out errors of the ridge between which interpolation shows U's spectrum, and no exact fit is likely.
_NEARLY_EXACT, _INFORMATIVE = 0.05, 0.5
_UNTRIED = "The cross has a single row, so none could be held out, and the error is unknown."


class CrossSolver(Solver):
    defaults_file = "solver/family/cross"
    needs_cross = True
    most_axes = 3

    rank: Count | Auto
    start: Literal["zero", "interpolated", "auto"]
    #: λ in U⁺, in units of each slice's median singular value.
    ridge: NonNegative | Auto
    #: On ‖residual‖/‖observations‖, the square root of the dissertation's eₖ.
    tol: NonNegative
    max_iter: Count
    #: `holdout` also stops where the error on held-out rows is lowest; `residual` only at `tol`, as published.
    stop: Literal["holdout", "residual"]
    #: Step lengths for the column arm, the row arm and U; one number for all three; or adaptive ones.
    step: Annotated[list[Positive], Field(min_length=3, max_length=3)] | Positive | Auto

    @model_validator(mode="after")
    def _ridge_has_its_start(self) -> Self:
        if self.start == "zero" and self.ridge not in ("auto", 0):
            raise ValueError(f"solver.ridge={self.ridge} needs the interpolated start, but solver.start is zero")
        if self.is_robust and self.ridge not in ("auto", 0):
            raise ValueError(f"solver.ridge={self.ridge} takes a single step, which cannot remove outliers")
        return self

    @property
    def _is_published(self) -> bool:
        """One fit from zero at the given rank. At most its stopping point is chosen."""
        return self.start == "zero" and self.rank != "auto"

    @property
    @abstractmethod
    def is_robust(self) -> bool:
        """Whether the steps leave outliers out."""

    def lengths(self) -> list[float] | None:
        if self.step == "auto":
            return None
        return self.step if isinstance(self.step, list) else [self.step] * 3

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        """Step the fit without end, yielding its residual."""
        while True:
            yield fit.step(self.lengths())

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        return fit.estimate()

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        cross = require_cross(problem, self.rank)
        rank = cross.largest_rank if self.rank == "auto" else self.rank
        if self.ridge != "auto" and self.ridge > 0:
            choice = Choice("interpolated", rank, ridge=self.ridge)
            return self._estimate(problem, self._fit(problem, CrossData(problem, cross), choice, driver), choice)
        choice = Choice("interpolated" if self.start == "interpolated" else "zero", rank)
        if self.rank != "auto":
            # Where the rank leaves too few unknowns to overfit, a residual that falls straight to 0 proves the fit.
            data = CrossData(problem, cross)
            if self.stop == "residual" or max(data.load(rank)) < 0.5:
                fit = self._fit(problem, data, choice, driver, while_fast=self.stop == "holdout")
                is_proved = driver.history.residual[-1] < max(self.tol, EXACT * self._is_published, _rounding(problem))
                if self.stop == "residual" or is_proved or driver.status not in (Status.CONVERGED, Status.STALLED):
                    return self._estimate(problem, fit, choice)
                driver.forget()
                del fit
            del data
        choice = self._choose(problem, cross, choice, driver.search("choosing the start, the rank and when to stop"))
        estimate = self._estimate(problem, self._fit(problem, CrossData(problem, cross), choice, driver), choice)
        estimate.notes.insert(0, self._account(choice) if len(cross.rows) > 1 else _UNTRIED)
        return estimate

    def _choose(self, problem: Problem, cross: Cross, first: Choice, search: Driver) -> Choice:
        """Each other way to iterate is tried at one rank, and gets a search of its own only if it leads there."""
        in_strips = not (self.is_robust or self._is_published)
        held = HeldOut(problem, cross, self.is_robust, in_strips, centred=self.start != "zero")
        trials = Trials(held, lambda fit, start: self._steps_from(start, fit, problem), search, self.max_iter)
        is_free = self.rank == "auto"
        if self.is_robust or self._is_published:
            # A median is noisy, and blind to the outliers that a spare rank takes in, so that rank must gain clearly.
            best = trials.at_best_rank(first, worthwhile=0.12) if is_free else trials.iterated(first)
            return replace(best, exact=None)
        ridged = None
        if is_free and self.start != "zero" and self.ridge == "auto" and self.stop == "holdout":
            ridged, has_knee = trials.with_ridge(first.rank)
            if not has_knee and _NEARLY_EXACT < ridged.error < _INFORMATIVE:  # No rank could compete.
                return ridged
        best = plain = trials.at_best_rank(first) if is_free else trials.iterated(first)
        if ridged and not best.exact:
            best = min(best, ridged, key=lambda choice: choice.error)
        # A gradual fit can use a weak direction that the plain one lost to noise.
        others = [replace(plain, gradual=True, rank=min(plain.rank + is_free, held.cross.largest_rank))]
        if self.start == "auto":
            others.append(replace(plain, start="interpolated"))
        for other in others:
            if best.exact or search.out_of_time:
                break
            if (tried := trials.iterated(other if is_free else replace(other, rank=first.rank))).error < best.error:
                searched = trials.at_best_rank(other) if is_free else tried
                best = searched if searched.exact or searched.error <= tried.error else tried
        return best

    def _steps_from(self, start: CrossData | None, fit: CrossFit, problem: Problem) -> Iterator[float]:
        if start:
            yield fit.start_from(start)
            del start
        yield from self.steps(fit, problem)

    def _start(self, problem: Problem, cross: Cross, choice: Choice) -> CrossData | None:
        # Only the trial's own estimate has been validated. A fresh fit could lose a direction to noise unseen.
        if choice.exact:
            left, right = choice.exact
            return CrossData(
                problem, cross, lambda rows, columns: problem.transform.inverse(left[:, rows] @ right[:, :, columns])
            )
        return None if choice.start == "zero" else CrossData(problem, cross, interpolated_start(problem, cross))

    def _fit(
        self, problem: Problem, data: CrossData, choice: Choice, driver: Driver, while_fast: bool = False
    ) -> CrossFit:
        fit = CrossFit(data, choice.rank, choice.gradual)
        stop = 1 if choice.ridge else choice.stop if self.stop == "holdout" else None

        def steps() -> Iterator[float]:
            residuals: list[float] = []
            for residual in self._steps_from(self._start(problem, data.cross, choice), fit, problem):
                yield residual
                residuals.append(residual)
                ratio = residual / residuals[-1 - PATIENCE] if len(residuals) > PATIENCE else 0
                stationary = abs(ratio - 1) < (PLATEAU if choice.gradual else 1e-3) or residual < _rounding(problem)
                is_late = stop is not None and len(residuals) >= stop
                if not fit.is_tightening and (is_late or stationary or (while_fast and ratio > 0.7)):
                    is_far = residual > _FAR * max(self.tol, _rounding(problem))
                    if is_far and (stationary or (is_late and choice.is_plateau)):
                        driver.record(Status.STALLED)
                    return

        driver.run(steps(), self.tol, self.max_iter, lambda: assemble(*fit.factors(choice.ridge), problem.transform))
        return fit

    def _estimate(self, problem: Problem, fit: CrossFit, choice: Choice) -> Estimate:
        estimate = fit.estimate(choice.ridge) if choice.ridge else self.finish(fit, problem)
        estimate.chosen |= {"rank": choice.rank, "start": choice.start, "ridge": choice.ridge}
        return estimate

    def _account(self, choice: Choice) -> str:
        model = f"With a ridge of {choice.ridge:.2g}" if choice.ridge else f"At rank {choice.rank}"
        start = ", from the interpolated start," if choice.start == "interpolated" else ""
        measure = "median relative error" if self.is_robust else "relative error"
        gradual = " Weak directions were admitted gradually." if choice.gradual else ""
        error = f"the {measure} on held-out rows was {choice.error:.2g}, where a constant scores 1"
        return f"{model}{start} {error}.{gradual}"


def _rounding(problem: Problem) -> float:
    return 4 * float(np.finfo(problem.dtype).eps)
