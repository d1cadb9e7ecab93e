"""The best recovery without tuning: find out what the data and their damage are like, then fit what suits them."""

import numpy as np

from trpca_cli.solvers.contract import Auto, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.spikes import count_spikes
from trpca_cli.solvers.tctv import TCTV


def _is_rough(stack: np.ndarray, mask: np.ndarray) -> bool:
    """Whether neighbouring rows are no more alike than distant ones."""
    near, far = (
        np.abs(stack - np.roll(stack, lag, 1))[mask & np.roll(mask, lag, 1)].sum() for lag in (1, stack.shape[1] // 2)
    )
    return bool(near > 0.85 * far)


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    memory = 11

    #: Whether to remove outliers. `auto` does so only if the data show a population of them.
    outliers: bool | Auto = "auto"

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        stack, mask = problem.stack(), problem.mask_stack()
        mask = np.ones(stack.shape, bool) if mask is None else mask
        outliers = self.outliers
        if outliers == "auto":
            outliers = _is_rough(stack, mask) or count_spikes(stack, mask, problem.rng).is_population
        if not outliers and problem.mask is None:
            return Estimate(stack, chosen={"model": "none", "outliers": False}, notes=["Nothing needed repair."])
        estimate = TCTV(outliers=outliers).solve(problem, driver)
        if not outliers:
            np.copyto(estimate.low_rank, stack, where=mask)
        estimate.chosen = {"model": "tctv", "outliers": outliers}
        return estimate
