"""ITCURC (Su 2025, Algorithm 2.6): completion from t-CCS samples, as C ∗ U⁺ ∗ R."""

from dataclasses import replace

import numpy as np

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Estimate
from trpca_cli.solvers.cur.held_out import EXACT
from trpca_cli.solvers.cur.outliers import RobustCrossSolver, outliers_against
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.problem import Problem

#: The first refit still lacks the details that a low rank took for outliers. The second has them back.
_REFITS = 2


class ITCURC(RobustCrossSolver):
    transforms = ANY_TRANSFORM

    #: As for `tctv`, `auto` removes none where entries are missing, which on a cross is always.
    outliers: bool | Auto

    @property
    def is_robust(self) -> bool:
        return self.outliers is True

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        """Robust steps work only at a low rank, so data that are not exact are fitted again without their outliers."""
        estimate = super().solve(problem, driver)
        if estimate.sparse is None or self.start == "zero" or self.stop == "residual":
            return estimate
        values = sample(problem.values[problem.seen]) / problem.scale
        level, spread = np.abs(values).mean(), np.abs(values - np.median(values)).mean()
        for _ in range(0 if driver.history.residual[-1] * level < EXACT * spread else _REFITS):
            if estimate.sparse is None or driver.status is Status.DIVERGED or driver.stops_for_time():
                break
            driver.forget()
            inliers = problem.without(estimate.sparse.transpose(1, 2, 0) != 0)
            refit = self.model_copy(update={"outliers": False}).solve(inliers, driver)
            sparse = outliers_against(problem, refit.low_rank)
            estimate = replace(refit, sparse=sparse, chosen=estimate.chosen | refit.chosen)
        assert estimate.sparse is not None
        # In an exact fit, what the last iteration left stands out too.
        return replace(estimate, sparse=estimate.sparse * (np.abs(estimate.sparse) > 5 * EXACT * spread))
