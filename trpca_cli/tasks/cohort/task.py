"""Hand the solver a cohort's views on one scale, and in an order that says nothing about the classes."""

import functools
from collections.abc import Callable

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.damage.sampling import CCS
from trpca_cli.data.cohort.model import Cohort, solver_order
from trpca_cli.data.cohort.scaling import ViewScaling
from trpca_cli.data.omics import Omics
from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Plot
from trpca_cli.solvers.joint.joint import Joint
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench


class CohortTask(Task):
    turn = 10
    needs = "data=omics"
    sheets = ("clusters.csv", "markers.csv", "views.csv", "genes.csv")
    against_validation = (
        "rewards predicting a cohort's values, not finding its clusters; use select=oracle with labels, "
        "or sweep without select and compare scores=stability"
    )

    def applies(self, job: Job) -> bool:
        return isinstance(job.data, Omics)

    def prepare(self, bench: Workbench) -> None:
        cohort, data = bench.dataset.cohort, bench.job.data
        assert cohort and isinstance(data, Omics)
        bench.damage_axes = data.damage_axes(bench.job.shape, isinstance(bench.job.sampling, CCS))
        bench.arrange(Layout(bench.job.axes, solver_order(cohort, bench.job.settings.seed)))
        bench.fit_scaling = functools.partial(_EachView, cohort, Layout(bench.job.axes))
        if isinstance(bench.solver, Joint):
            bench.solver = _for_views(bench.solver, cohort)
        # Once scaled, the views share a unit. The axes stay undeclared, as the papers' models smooth along all three.
        bench.roles = (None, None, None)

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        from trpca_cli.tasks.cohort.analysis import analyse_cohort  # Slow to import.

        analyse_cohort(bench, outcome)

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.cohort.figures import clusters, genes, markers, survival

        return [clusters, markers, survival, genes]


def _for_views(solver: Joint, cohort: Cohort) -> Joint:
    """With the views' sizes, and with their weights in order."""
    names, weights = [view.name for view in cohort.views], solver.weights
    if isinstance(weights, dict):
        if unknown := weights.keys() - set(names):
            raise InputError(f"solver.weights: there is no view {min(unknown)}. The views are {', '.join(names)}")
        weights = [weights.get(name, 1.0) for name in names]
    return solver.model_copy(update={"weights": weights, "view_sizes": [len(view.features) for view in cohort.views]})


class _EachView:
    def __init__(self, cohort: Cohort, axes: Layout, observed: np.ndarray) -> None:
        self._axes, self._parts, upright = axes, cohort.parts, axes.to_input(observed)
        pairs = zip(cohort.views, self._parts, strict=True)
        self._scalings = [ViewScaling.fit(upright[part], view.is_counts) for view, part in pairs]

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self._mapped(ViewScaling.apply, values)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return self._mapped(ViewScaling.undo, values)

    def _mapped(self, change: Callable[[ViewScaling, np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        changed = np.empty(values.shape, np.promote_types(values.dtype, np.float32))
        for scaling, part in zip(self._scalings, self._parts, strict=True):
            self._axes.to_input(changed)[part] = change(scaling, self._axes.to_input(values)[part])
        return changed
