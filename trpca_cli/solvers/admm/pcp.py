"""Principal component pursuit (Candès et al. 2011): minimise ‖L‖∗ + λ‖S‖₁ subject to L + S = X, for a matrix."""

from typing import Literal

from trpca_cli.solvers.admm import AdmmSolver, EntryShrinkage, SpectralStep, theoretical_lam
from trpca_cli.solvers.contract import Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class PCP(AdmmSolver):
    removes_outliers = True
    unfolds = True
    most_axes = 3
    memory = 6.5

    lam: Positive | Literal["theory"]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        lam = theoretical_lam(problem) if self.lam == "theory" else self.lam
        estimate = self.iterate(problem, driver, SpectralStep(problem), EntryShrinkage(lam))
        estimate.chosen["lam"] = lam
        return estimate
