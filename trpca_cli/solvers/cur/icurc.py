"""ICURC (Cai, Huang, Li and Needell 2023): matrix completion from cross-concentrated samples."""

from collections.abc import Iterator

from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.cur.cross_fit import CrossFit
from trpca_cli.solvers.cur.cross_solver import CrossSolver
from trpca_cli.solvers.problem import Problem

#: A step of length 1 writes the observations into the blocks, which is how ICURC starts and ends.
_WRITE_BACK = [1.0, 1.0, 1.0]


class ICURC(CrossSolver):
    unfolds = True

    def steps(self, fit: CrossFit, problem: Problem) -> Iterator[float]:
        yield fit.step(_WRITE_BACK)
        while True:
            yield fit.step(self.lengths())

    def finish(self, fit: CrossFit, problem: Problem) -> Estimate:
        fit.step(_WRITE_BACK)
        return super().finish(fit, problem)
