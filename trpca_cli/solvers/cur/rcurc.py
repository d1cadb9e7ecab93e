"""RCURC (Su 2025, Algorithm 3.2): robust matrix completion from cross-concentrated samples."""

from trpca_cli.solvers.cur.outliers import RobustCrossSolver


class RCURC(RobustCrossSolver):
    removes_outliers = True
    unfolds = True
    memory = 3.5

    @property
    def is_robust(self) -> bool:
        return True
