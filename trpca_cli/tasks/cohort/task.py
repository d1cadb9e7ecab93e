"""Hand the solver a cohort's views on one scale, and in an order that says nothing about the classes."""

import functools

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.cohort.model import solver_order
from trpca_cli.data.cohort.scaling import ViewScaling
from trpca_cli.data.omics import Omics
from trpca_cli.reporting.drawing import Plot
from trpca_cli.roles import Role
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench


class CohortTask(Task):
    turn = 10
    needs = "data=omics"
    sheets = ("clusters.csv", "genes.csv")

    def applies(self, job: Job) -> bool:
        return isinstance(job.data, Omics)

    def prepare(self, bench: Workbench) -> None:
        assert bench.dataset.cohort
        bench.arrange(Layout(bench.job.axes, solver_order(bench.dataset.cohort, bench.job.settings.seed)))
        bench.fit_scaling = functools.partial(_AlongViews, axis=bench.roles.index(Role.VARIABLE))
        # Once scaled, the views share a unit. The axes stay undeclared, as the papers' models smooth along all three.
        bench.roles = (None, None, None)

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        from trpca_cli.tasks.cohort.analysis import analyse_cohort  # Slow to import.

        analyse_cohort(bench, outcome)

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.cohort.figures import clusters, genes

        return [clusters, genes]


class _AlongViews:
    def __init__(self, observed: np.ndarray, axis: int) -> None:
        self._axis, self._views = axis, ViewScaling.fit(np.moveaxis(observed, axis, 2))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.moveaxis(self._views.apply(np.moveaxis(values, self._axis, 2)), 2, self._axis)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return np.moveaxis(self._views.undo(np.moveaxis(values, self._axis, 2)), 2, self._axis)
