"""Stable PCP (Zhou et al. 2010): minimise ½‖L + S − X‖² + λ_L(‖L‖∗ + λ‖S‖₁), for a matrix with dense noise too."""

import math
from typing import Literal

import numpy as np

from trpca_cli.algebra.shrinkage import soft
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, SpectralStep, theoretical_lam
from trpca_cli.solvers.contract import Auto, Estimate, NonNegative, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.matrix_pilot import rank_and_noise
from trpca_cli.solvers.problem import Problem


class HuberShrinkage(EntryShrinkage):
    """Minimising over the split of X − L into outliers and noise leaves Huber's function of it as g."""

    def __init__(self, lam: float, lam_low_rank: float) -> None:
        super().__init__(lam)
        self._lam_low_rank = lam_low_rank

    def split(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        return super().split(part, argument * (threshold / (threshold + self._lam_low_rank)), threshold)


class SPCP(AdmmSolver):
    removes_outliers = True
    unfolds = True
    most_axes = 3
    memory = 6.5

    #: λ_S/λ_L.
    lam: Positive | Literal["theory"]
    #: λ_L, in the data's units. `auto` is σ√(m + n), with the noise level σ estimated from the data.
    lam_low_rank: NonNegative | Auto

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        lam = theoretical_lam(problem) if self.lam == "theory" else self.lam
        if self.lam_low_rank == "auto":
            weight = rank_and_noise(problem, driver)[1] * math.sqrt(sum(problem.shape[:2]))
        else:
            weight = self.lam_low_rank / problem.scale
        estimate = self.iterate(problem, driver, SpectralStep(problem), HuberShrinkage(lam, weight))
        assert estimate.sparse is not None
        estimate.sparse = soft(estimate.sparse, lam * weight)
        estimate.chosen |= {"lam": lam, "lam_low_rank": weight * problem.scale}
        return estimate
