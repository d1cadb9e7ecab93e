"""IRTPCA (Liu, Chen and Zhu 2018): TRPCA that also thresholds the matrix of the t-SVD's diagonal tubes.

The authors' low-rank step is a heuristic, not a proximal map.
"""

import math
from typing import Literal

import numpy as np

from trpca_cli.algebra.lapack import svd
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, SpectralStep, theoretical_lam
from trpca_cli.solvers.contract import Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The authors' constant penalty for colour images, at which their core threshold is λ₁.
_PUBLISHED_MU = 0.5


def shrink_core(spectrum: np.ndarray, multiplicity: np.ndarray, core_threshold: float, threshold: float) -> None:
    """Threshold the singular values of the core matrix, then those of each slice."""
    triplets = parallel_map(svd, list(spectrum))
    # The core's rows are inverse DFTs of these rows, which changes its singular values only by a known factor.
    weights = np.sqrt(multiplicity / multiplicity.sum())
    left, values, right = svd(np.array([values for _, values, _ in triplets]).T * weights)
    lowered = soft((left * soft(values, core_threshold) @ right / weights).T, threshold).astype(spectrum.real.dtype)
    parallel_map(
        lambda k: np.matmul(triplets[k][0] * lowered[k], triplets[k][2], out=spectrum[k]), range(len(spectrum))
    )


class IRTPCA(AdmmSolver):
    removes_outliers = True
    transforms = ("dft",)
    memory = 6

    #: λ₂; the authors' is three times TRPCA's, against a doubled threshold on the slices.
    lam: Positive | Literal["paper"]
    #: λ₁; the authors' is 1/√max(min(n1, n2), n3).
    lam_core: Positive | Literal["paper"]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        n1, n2, n3 = problem.shape
        lam = 3 * theoretical_lam(problem) if self.lam == "paper" else self.lam
        lam_core = 1 / math.sqrt(max(min(n1, n2), n3)) if self.lam_core == "paper" else self.lam_core
        # The core threshold falls with τ, so that a growing penalty and other units leave its balance unchanged.
        core_weight = lam_core * (_PUBLISHED_MU if self.mu == "auto" else self.mu)

        def shrink(spectrum: np.ndarray, threshold: float) -> None:
            shrink_core(spectrum, problem.transform.multiplicity, core_weight * threshold, 2 * threshold)

        estimate = self.iterate(problem, driver, SpectralStep(problem, shrink), EntryShrinkage(lam))
        estimate.chosen |= {"lam": lam, "lam_core": lam_core}
        return estimate
