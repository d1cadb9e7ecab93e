"""The shared ADMM iteration, and one short file for each model that uses it."""

from trpca_cli.solvers.admm.iteration import (
    AdmmSolver,
    EntryShrinkage,
    SparseStep,
    SpectralStep,
    StackStep,
    theoretical_lam,
)

__all__ = ["AdmmSolver", "EntryShrinkage", "SparseStep", "SpectralStep", "StackStep", "theoretical_lam"]
