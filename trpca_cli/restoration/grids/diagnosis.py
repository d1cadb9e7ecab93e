"""What `auto` finds out before it fills anything: what kind of data these are, and whether they hold outliers."""

from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_median, neighbour_mean
from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.axes import Tubes, belies_its_order
from trpca_cli.restoration.detection.inliers import CONTRAST
from trpca_cli.restoration.detection.population import (
    SPARSE,
    SpikeCounts,
    is_made_of_spikes,
    is_numerous,
    weigh_evidence,
)
from trpca_cli.restoration.grids.cache import FitCache, Grid, OutlierModel
from trpca_cli.restoration.grids.windows import part_of, representative_part
from trpca_cli.restoration.policy import Caution
from trpca_cli.solvers.admm.lowrank import EXACT, has_knee
from trpca_cli.solvers.contract import Auto
from trpca_cli.solvers.problem import Problem

#: Median errors of a low-rank fit, over the data's spread: nearly exact, and little better than a constant's.
#: Without the first, low-rank tables with ordered rows go to the smooth judge; without the second, heavy tails are cut.
_NEARLY_EXACT, _NO_STRUCTURE = 10 * EXACT, 0.6
#: A table has no background, and under a scan's limit for one value a sparse table lost its content.
_SPARSE_TABLE = 0.2
#: The most entries of the part on which outliers are first sought: a rate of 0.3% is then 270 spikes.
_GLANCE = 90_000
_SPIKES_ARE_CONTENT = (
    "No outliers were sought: the data look like labels, mostly one value, or plain noise, where an odd value may be "
    "the content. solver.outliers=true looks anyway."
)


@dataclass(frozen=True)
class Diagnosis:
    #: Whether any axis is ordered.
    has_order: bool
    #: Whether the slices have room for a rank below full.
    has_rank: bool
    #: Whether low rank is the likelier model: rows or columns have no order, or a low-rank fit is exact.
    table_like: bool
    outlier_model: OutlierModel = OutlierModel.NONE
    #: Why outliers are or are not taken to be there; empty if the user decided.
    reason: str = ""


def diagnose(grid: Grid, outliers: bool | Auto, caution: Caution = Caution.USUAL) -> Diagnosis:
    ordered = [role is not None and role.is_ordered for role in grid.problem.roles]
    has_rank = min(grid.problem.shape[:2]) > 2
    is_picture = all(ordered[axis] and not belies_its_order(grid.problem, axis) for axis in (0, 1))
    found = Diagnosis(has_order=any(ordered), has_rank=has_rank, table_like=has_rank and not is_picture)
    if not outliers:
        return found
    forced = outliers is True
    commonest = _SPARSE_TABLE if found.table_like else SPARSE
    if not (forced or caution is Caution.LENIENT) and is_made_of_spikes(grid.stack[grid.mask], commonest):
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    if found.table_like and (not found.has_order or grid.split.error <= _NEARLY_EXACT):
        return replace(found, outlier_model=OutlierModel.LOW_RANK) if forced else _by_low_rank(grid, found, caution)
    found = replace(found, outlier_model=OutlierModel.SMOOTHNESS) if forced else _by_smoothness(grid, found, caution)
    is_smooth = found.outlier_model is OutlierModel.SMOOTHNESS
    if is_smooth and found.has_rank and not found.table_like and _low_rank_agrees(grid):
        return replace(found, outlier_model=OutlierModel.LOW_RANK, table_like=True)
    return found


def _by_low_rank(grid: Grid, found: Diagnosis, caution: Caution) -> Diagnosis:
    evidence = weigh_evidence(grid.split.residual, grid.mask, grid.split.inliers, Tubes.of(grid.problem).run, caution)
    if not evidence.is_population:
        return replace(found, reason=evidence.verdict)
    if grid.split.error > _NO_STRUCTURE and not evidence.lenient:
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    return replace(found, outlier_model=OutlierModel.LOW_RANK, reason=evidence.verdict)


def _by_smoothness(grid: Grid, found: Diagnosis, caution: Caution) -> Diagnosis:
    """Look at a part first, since most data are clean; then the whole must confirm it."""
    size, search = min(grid.stack.size // 4, _GLANCE), grid.driver.search("looking for outliers")
    for frames in filter(None, (_spikiest_frames(grid), grid.problem)):
        part = representative_part(frames, size)
        if part is grid.problem or (evidence := _evidence(FitCache(part, search, robust=True), caution)).is_population:
            break
    else:
        return replace(found, reason=evidence.verdict)
    if grid.driver.stops_for_time():
        return replace(found, reason="The time ran out before outliers could be sought.")
    cache = grid.cache(OutlierModel.SMOOTHNESS)
    evidence = _evidence(cache, caution)
    if not evidence.is_population:
        return replace(found, reason=evidence.verdict)
    assert cache.kriging.inliers
    if found.table_like and line_median(cache.kriging.inliers.doubted(), grid.mask).any():
        return _by_low_rank(grid, found, caution)  # Smoothness took a line with a level of its own for outliers.
    if not evidence.lenient and is_made_of_spikes(grid.stack[cache.kriging.inliers.weights > 0.5], SPARSE):
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    return replace(found, outlier_model=OutlierModel.SMOOTHNESS, reason=evidence.verdict)


def _spikiest_frames(grid: Grid) -> Problem | None:
    """The frames in which far more entries jump out of their row than in the others, if there are any."""
    problem, rows = grid.problem, np.s_[:, :: grid.stack[0].size // _GLANCE + 1]
    steps, pairs = np.diff(grid.stack[rows]), grid.mask[rows][..., 1:] & grid.mask[rows][..., :-1]
    triples = pairs[..., 1:] & pairs[..., :-1]
    spikes = triples & (steps[..., 1:] * steps[..., :-1] < -np.square(np.ptp(sample(grid.stack[grid.mask])) / 8))
    counts, among = (each.sum(axis=(1, 2)).reshape(-1, problem.lengths[-1]).sum(axis=0) for each in (spikes, triples))
    usual = np.quantile(counts / np.maximum(among, 1), 0.25)
    struck = np.flatnonzero(is_numerous(counts - CONTRAST * usual * among, among))
    return part_of(problem, (*[slice(None)] * (len(problem.lengths) - 1), struck)) if len(struck) else None


def _evidence(cache: FitCache, caution: Caution) -> SpikeCounts:
    kriging = cache.kriging
    assert kriging.inliers
    return weigh_evidence(kriging.residual, kriging.mask, kriging.inliers, kriging.tubes.run, caution)


def _low_rank_agrees(grid: Grid) -> bool:
    """Let an exact low-rank fit name the outliers of smooth data, unless it would remove objects with them."""
    kriging = grid.cache(OutlierModel.SMOOTHNESS).kriging
    assert kriging.inliers
    if not has_knee(kriging.estimate()):
        return False
    split = grid.split
    disputed = (kriging.inliers.weights > 0.5) & (np.abs(split.residual) > split.inliers.extent / 20)
    around = neighbour_mean(disputed.astype(grid.stack.dtype), kriging.tubes.run)
    clustering = around[disputed].sum() / grid.problem.observed_share
    # Scattered outliers have few disputed neighbours; the pixels of a walker have many.
    return split.error <= EXACT and clustering <= 0.06 * np.count_nonzero(disputed)
