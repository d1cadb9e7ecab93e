"""Completion by the tensor nuclear norm (Zhang and Aeron 2017; Lu et al. 2018): minimise TNN(L) with L = X on Ω.

With p < n3, L is confined to the transform's range and seldom can equal X on Ω. The model is then the square-root
form, TNN(L) + λ‖L − X‖ on Ω, which fits exactly where it can and otherwise treats the rest as noise of any level.
"""

import math

from trpca_cli.solvers.admm.iteration import AdmmSolver, SparseStep, SpectralStep
from trpca_cli.solvers.admm.ortpca import SampleShrinkage
from trpca_cli.solvers.contract import ANY_TRANSFORM, Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: λ over the value at which white noise would just be thresholded away.
_FIT = 2.0


class TNN(AdmmSolver):
    transforms = ANY_TRANSFORM
    memory = 5.5

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        n1, n2, n3 = problem.shape
        misfit = SparseStep()
        if problem.transform.p < n3:
            lam = _FIT * math.sqrt(n1 * n2 * n3 / problem.transform.gain) / (math.sqrt(n1) + math.sqrt(n2))
            misfit = SampleShrinkage(lam, 1, problem.dtype)
        return self.iterate(problem, driver, SpectralStep(problem), misfit)
