"""Completion by the tensor nuclear norm (Zhang and Aeron 2017; Lu et al. 2018): minimise TNN(L) with L = X on Ω."""

from trpca_cli.solvers.admm import AdmmSolver, SparseStep, SpectralStep
from trpca_cli.solvers.contract import ANY_TRANSFORM, Estimate, NonNegative
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class TNN(AdmmSolver):
    transforms = ANY_TRANSFORM

    tol: NonNegative = 1e-4

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        return self.iterate(problem, driver, SpectralStep(problem), SparseStep())
