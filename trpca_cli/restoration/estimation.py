"""One estimate by `auto`: arrange the axes, detect outliers, select models, complete, and apply the policy.

Grids and tables have their own models. They share the splitter, the stacker and the policy. With a `FittedModel`,
nothing is selected again.
"""

from dataclasses import replace

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.notes import Detail
from trpca_cli.restoration.axes import find_axes
from trpca_cli.restoration.detection.findings import Findings
from trpca_cli.restoration.detection.pictures import examine
from trpca_cli.restoration.fitted import FittedModel
from trpca_cli.restoration.grids import completion as grids
from trpca_cli.restoration.grids.cache import Grid, OutlierModel, restarted
from trpca_cli.restoration.grids.classes import NEAREST, fill_classes, looks_like_classes
from trpca_cli.restoration.grids.diagnosis import Diagnosis, diagnose
from trpca_cli.restoration.grids.selection import select
from trpca_cli.restoration.policy import Policy
from trpca_cli.restoration.stacking import Ensemble
from trpca_cli.restoration.tables import completion as tables
from trpca_cli.restoration.tables.box_cox import box_cox_of
from trpca_cli.restoration.tables.suspects import find_outliers, outlying
from trpca_cli.restoration.tables.table import Table, as_table
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

_NOTHING = "There is nothing to fill or to replace."


def estimate(problem: Problem, driver: Driver, policy: Policy, fitted: FittedModel | None = None) -> Estimate:
    is_new = fitted is None
    if fitted is None:
        axes = find_axes(restarted(problem))
        table = as_table(problem, axes)
        fitted = FittedModel(table or axes, table is not None)
    arranged = fitted.axes.arrange(problem)
    if fitted.is_table:
        result = _of_table(arranged, driver, policy, fitted)
    elif fitted.are_classes or (is_new and policy.outliers is not True and looks_like_classes(arranged)):
        result = replace(fill_classes(arranged), fitted=replace(fitted, ensemble=Ensemble.single(NEAREST)))
    else:
        result = _of_grid(arranged, driver, policy, fitted)
    return fitted.axes.restore(result, problem)


def _of_grid(problem: Problem, driver: Driver, policy: Policy, fitted: FittedModel) -> Estimate:
    findings = examine(problem, policy, driver)
    grid = Grid(findings.for_diagnosis().cleared(driver), driver)
    found, ensemble = _diagnosis(grid, policy, fitted), fitted.ensemble
    if fitted.is_contested and found.outlier_model is not fitted.outlier_model:
        ensemble = None
    hidden = findings.for_diagnosis().hidden_count
    findings = findings if found.outlier_model is OutlierModel.NONE else findings.amid_outliers()
    if findings.hidden_count > hidden:
        driver.forget()
        grid = Grid(findings.cleared(driver), driver)
    cache, note = grid.cache(found.outlier_model), ""
    if cache.robust or cache.problem.has_gaps:
        if ensemble is None:
            ensemble, note = select(cache, found)
        result = grids.complete(grid, found, ensemble)
    else:
        result, note = Estimate(grid.stack, chosen={"model": "none"}, keeps_observations=True), _NOTHING
    result.notes[:0] = filter(None, [found.reason, note])
    result.fitted = replace(fitted, diagnosis=found, ensemble=ensemble)
    return findings.settled(result, grid.problem.scale)


def _diagnosis(grid: Grid, policy: Policy, fitted: FittedModel) -> Diagnosis:
    if fitted.diagnosis is None or (fitted.is_contested and policy.outliers):
        return diagnose(grid, policy.robust_fit, policy.caution)
    return fitted.diagnosis if policy.outliers else replace(fitted.diagnosis, outlier_model=OutlierModel.NONE)


def _of_table(problem: Problem, driver: Driver, policy: Policy, fitted: FittedModel) -> Estimate:
    table, ensemble = Table.of(restarted(problem)), fitted.ensemble
    search = driver.unmonitored().search("looking for outliers")
    # Variables that were never observed have nothing to say; items are filled with an average.
    wanted = problem.gaps.reshape(table.rows.shape) & np.resize(table.ranked.counts > 0, table.rows.shape[1])
    findings, values, model, notes = Findings(problem, policy, ()), table.rows, "none", list[str]()
    if policy.outliers or wanted.any():
        inliers = table.without(outlying(table))
        box_cox = box_cox_of(inliers, ensemble.power) if ensemble else tables.choose_box_cox(inliers, search)
        del inliers  # With its sorted copy, it would add to the peak.
        # A validation fit is given no outliers, and need not look again.
        if policy.outliers or not ensemble:
            findings = Findings.of(problem, policy, [find_outliers(table, box_cox, policy, search)])
    if policy.outliers and not findings.items:
        notes.append(Detail("No observation is far from what the rest of the table predicts."))
    for one in findings.items:
        wanted.ravel()[one.entries] = True
    if wanted.any():
        table = replace(table.without(wanted), rng=restarted(problem).rng)
        if ensemble is None:
            ensemble, note = tables.select(table, wanted, box_cox.power, driver.search("comparing models"))
            notes.append(note)
        values, model = tables.complete(table, wanted, ensemble, driver)
    driver.stops_for_time()
    stack = to_stack(np.nan_to_num(values).reshape(problem.shape) / problem.scale, problem.dtype)
    result = Estimate(stack, None, {"model": model}, notes, keeps_observations=True)
    return findings.settled(replace(result, fitted=replace(fitted, ensemble=ensemble)), problem.scale)
