"""TSTC (Su 2025, Algorithm 2.7): complete each strip with any completion solver, then join them by t-CUR."""

from dataclasses import replace
from typing import Any

import numpy as np

from trpca_cli.algebra.transforms import DFT
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.cur.cross import require_cross
from trpca_cli.solvers.cur.tcur import join_strips
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.registry import solver_class, solvers_for_any_gaps
from trpca_cli.validation import validated


class TSTC(Solver):
    needs_cross = True
    most_axes = 3
    transforms = ANY_TRANSFORM

    rank: Count | Auto
    ridge: NonNegative | Auto
    inner: str
    #: The inner solver's keys.
    inner_options: dict[str, Any] | None
    #: For the inner solver; None keeps its default.
    tol: NonNegative | None
    max_iter: Count | None

    def _inner_solver(self) -> Solver:
        inner = solver_class(self.inner, "solver.inner")
        if inner.needs_cross or not inner.handles_gaps:
            raise InputError(f"solver.inner={self.inner} cannot complete a strip; choose from {solvers_for_any_gaps()}")
        shared = self.model_dump(include={"tol", "max_iter"} & set(inner.model_fields), exclude_none=True)
        return validated(inner, shared | (self.inner_options or {}), "solver.inner_options")

    def check(self, shape: tuple[int, ...]) -> None:
        super().check(shape)
        self._inner_solver()

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        cross, inner = require_cross(problem, self.rank), self._inner_solver()

        def complete(strip: Problem) -> np.ndarray:
            n1, n2, n3 = strip.shape
            if strip.mask is None or strip.mask.all():
                return strip.stack()
            if inner.unfolds:
                strip = strip.unfolded()
            elif set(inner.transforms) != set(ANY_TRANSFORM):
                strip = replace(strip, transform=DFT(n3))
            inner.check(strip.shape)
            stack = inner.solve(strip, driver.unmonitored()).low_rank
            return stack.reshape(n1, n2, n3).transpose(2, 0, 1) if inner.unfolds else stack

        tall, wide = complete(problem.part(slice(None), cross.columns)), complete(problem.part(cross.rows, slice(None)))
        estimate = join_strips(problem, cross, tall, wide, self.rank, self.ridge, driver)
        estimate.chosen |= inner.model_dump(include={"tol", "max_iter"})
        return estimate
