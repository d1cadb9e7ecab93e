"""`auto` on a table, whose series are each weighed, warped and screened on their own."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.axes import Axes
from trpca_cli.restoration.detection.screening import Outliers
from trpca_cli.restoration.grids.cache import Block, OutlierModel
from trpca_cli.restoration.grids.diagnosis import diagnose
from trpca_cli.restoration.tables.completion import choose_box_cox, complete
from trpca_cli.restoration.tables.suspects import find_suspects, outlying
from trpca_cli.restoration.tables.table import Table, table_axes
from trpca_cli.roles import Role
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.units import Ranked

#: The fewest cells that can show a population of outliers, and its least share in the calmer half of the series.
_JUDGED, _EVEN = 500, 0.1


def as_table(problem: Problem, axes: Axes) -> Axes | None:
    """The axes in a table's order, those of length 1 last; None if these data are no table."""
    found = tuple(axes.roles[place] for place in np.argsort(axes.order))
    order = table_axes(problem.lengths, problem.roles, found)
    # The corner that a cross leaves in a plain matrix is best filled from its rank.
    if order is None or (set(found) == {Role.ITEM} and find_cross(problem.mask)):
        return None
    order += [axis for axis in range(len(found)) if axis not in order]
    return Axes(tuple(order), tuple(found[axis] for axis in order))


def repair_table(problem: Problem, driver: Driver, outliers: Outliers) -> Estimate:
    """`problem` is arranged by `as_table`. Suspects are replaced on request, or if `auto` finds a population."""
    whole, search = _table(problem), driver.unmonitored().search("looking for outliers")
    # A stream of their own, so that one more round of screening does not change what the trials hide.
    seen, trials = ~np.isnan(whole.rows), problem.rng.spawn(1)[0]
    wanted = ~seen if problem.domain is None else ~seen & problem.domain.reshape(seen.shape)
    # Series that were never observed have nothing to say; as items they are filled with an average.
    wanted &= np.resize(whole.ranked.counts > 0, seen.shape[1])
    suspects, population, notes = np.zeros_like(seen), False, []
    if outliers or wanted.any():
        box_cox = choose_box_cox(whole.without(outlying(whole)), search)
        warped = whole.holding(box_cox.forward(whole.values))
        suspects = find_suspects(whole, box_cox, search)
        if outliers and (crowd := _population(warped.without(outlying(warped) & suspects), search)) is not None:
            suspects, population = crowd | (suspects & outlying(warped)), True
    replaces = outliers is True or (outliers == "auto" and population)
    values, model = whole.rows, "none"
    if (wanted | suspects).any():
        completed = complete(replace(whole.without(suspects), rng=trials), wanted | suspects, box_cox, driver)
        values, model = np.nan_to_num(completed.values), completed.model
        notes.append(completed.note)
    if driver.out_of_time:
        driver.record(Status.TIME_LIMIT)

    def stack(rows: np.ndarray) -> np.ndarray:
        return to_stack(rows.reshape(problem.shape) / problem.scale, problem.dtype)

    excess = stack(np.where(suspects, whole.rows - values, 0))
    kept = seen & ~suspects if replaces else seen
    return Estimate(
        stack(np.where(kept, whole.rows, np.nan_to_num(values))),
        sparse=excess if replaces else None,
        doubts=excess if suspects.any() and not replaces else None,
        chosen={"model": model, "outliers": outliers if outliers == "flag" else replaces},
        notes=[_verdict(int(suspects.sum()), replaces)] * bool(outliers or suspects.any()) + notes,
        keeps_observations=True,
    )


def _table(problem: Problem) -> Table:
    values = problem.values if problem.mask is None else np.where(problem.mask, problem.values, np.nan)
    long = [(length, role) for length, role in zip(problem.lengths, problem.roles, strict=True) if length > 1]
    return Table(
        values.astype(np.float64).reshape([length for length, _ in long]),
        ordered=sum(1 for _, role in long if role and role.is_ordered),
        variables=math.prod(length for length, role in long if role is Role.VARIABLE),
        dtype=problem.dtype,
        rng=problem.rng,
    )


def _population(table: Table, driver: Driver) -> np.ndarray | None:
    """Outliers that are too many to stand out one by one, in the shape of `table.rows`."""
    if table.values.size < _JUDGED:
        return None
    if not table.ordered:
        # Robust PCA takes a row that dwarfs the others for outliers. Shrinking it changes no rank.
        sizes = Ranked(np.abs(table.rows.T)).ends(0.25)[1]
        table = table.holding(table.rows / np.fmax(sizes, np.nanmedian(sizes) or 1.0)[:, None])
    block = Block(table.problem(table.values, table.ordered), driver)
    judge = diagnose(block, "auto").outlier_model
    if judge is OutlierModel.NONE:
        return None
    inliers = block.split.inliers if judge is OutlierModel.LOW_RANK else block.cache(judge).kriging.inliers
    assert inliers
    crowd = (block.mask & (inliers.weights < 0.5)).transpose(1, 2, 0).reshape(table.rows.shape)
    # Outliers strike all series alike. Where a few series hold most of them, those are merely rougher than the rest.
    counts = np.sort(crowd.sum(axis=0))
    return crowd if len(counts) > 2 and counts[: len(counts) // 2].sum() >= _EVEN * counts.sum() else None


def _verdict(count: int, replaced: bool) -> str:
    if not count:
        return "No observation is far from what the rest of the table predicts."
    found = f"{count:,} observation{'s are' if count > 1 else ' is'} far from what the rest of the table predicts"
    if replaced:
        return f"{found}, and {'were' if count > 1 else 'was'} replaced."
    return f"{found}: kept, but left out of the fit. solver.outliers=true replaces such values."
