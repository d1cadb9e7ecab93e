"""ICURC (Cai, Huang, Li and Needell 2023): matrix completion from cross-concentrated samples.

It starts and ends by writing the observations into the blocks.
"""

from collections.abc import Iterator

from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.cur.cross_fit import WRITE_BACK, CrossFit
from trpca_cli.solvers.cur.cross_solver import CrossSolver
from trpca_cli.solvers.problem import Problem


class ICURC(CrossSolver):
    unfolds = True

    @property
    def is_robust(self) -> bool:
        return False

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        yield fit.step(WRITE_BACK)
        yield from super().steps(fit, problem)

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        fit.step(WRITE_BACK)
        return super().finish(fit, problem)
