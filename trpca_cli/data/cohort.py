"""An omics cohort: genes × samples × views, read from one table per view or generated. The omics data interface."""

from trpca_cli.data.cohort_files import read_cohort, write_cohort
from trpca_cli.data.cohort_generator import generate_cohort
from trpca_cli.data.cohort_model import Cohort, solver_order
from trpca_cli.data.cohort_scaling import ViewScaling

__all__ = ["Cohort", "ViewScaling", "generate_cohort", "read_cohort", "solver_order", "write_cohort"]
