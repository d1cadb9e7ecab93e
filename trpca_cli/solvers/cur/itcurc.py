"""ITCURC (Su 2025, Algorithm 2.6): completion from t-CCS samples, as C ∗ U⁺ ∗ R."""

from collections.abc import Iterator

from trpca_cli.solvers.contract import ANY_TRANSFORM
from trpca_cli.solvers.cur.cross_fit import CrossFit
from trpca_cli.solvers.cur.cross_solver import CrossSolver
from trpca_cli.solvers.problem import Problem


class ITCURC(CrossSolver):
    transforms = ANY_TRANSFORM

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        while True:
            yield fit.step(self.lengths())
