"""What `auto` finds out before it fills anything: what kind of data these are, and whether they hold outliers."""

from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_median, neighbour_mean
from trpca_cli.restoration.axes import Tubes, belies_its_order
from trpca_cli.restoration.detection.population import Evidence, is_made_of_spikes, weigh_evidence
from trpca_cli.restoration.grids.cache import Block, FitCache, OutlierModel
from trpca_cli.restoration.grids.fold import representative_part
from trpca_cli.restoration.noise.paper import is_page
from trpca_cli.solvers.admm.lowrank import EXACT, has_knee
from trpca_cli.solvers.contract import Auto

#: Median errors of a low-rank fit, over the data's spread: nearly exact, and little better than a constant's.
#: Without the first, low-rank tables with ordered rows go to the smooth judge; without the second, heavy tails are cut.
_NEARLY_EXACT, _NO_STRUCTURE = 10 * EXACT, 0.6
#: The share of one value from which data count as sparse. A scan's background is large; a table has none,
#: and under the scan's limit a sparse table lost its content.
_SPARSE, _SPARSE_TABLE = 0.93, 0.2
#: The most entries of the part on which outliers are first sought: a rate of 0.3% is then 270 spikes.
_GLANCE = 90_000
_SPIKES_ARE_CONTENT = (
    "No outliers were sought: the data look like labels, mostly one value, or plain noise, where an odd value may be "
    "the content. solver.outliers=true looks anyway."
)
_STROKES_ARE_CONTENT = "No outliers were sought: the data look like ink on paper. solver.outliers=true looks anyway."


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


def diagnose(block: Block, outliers: bool | Auto) -> Diagnosis:
    ordered = [role is not None and role.is_ordered for role in block.problem.roles]
    has_rank = min(block.problem.shape[:2]) > 2
    is_picture = all(ordered[axis] and not belies_its_order(block.problem, axis) for axis in (0, 1))
    found = Diagnosis(has_order=any(ordered), has_rank=has_rank, table_like=has_rank and not is_picture)
    if not outliers:
        return found
    forced = outliers is True
    if not forced and is_made_of_spikes(block.stack[block.mask], _SPARSE_TABLE if found.table_like else _SPARSE):
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    if not forced and all(ordered[:2]) and is_page(block.stack, block.mask):
        return replace(found, reason=_STROKES_ARE_CONTENT)
    if found.table_like and (not found.has_order or block.split.error <= _NEARLY_EXACT):
        return replace(found, outlier_model=OutlierModel.LOW_RANK) if forced else _by_low_rank(block, found)
    found = replace(found, outlier_model=OutlierModel.SMOOTHNESS) if forced else _by_smoothness(block, found)
    if (
        found.outlier_model is OutlierModel.SMOOTHNESS
        and found.has_rank
        and not found.table_like
        and _low_rank_agrees(block)
    ):
        return replace(found, outlier_model=OutlierModel.LOW_RANK, table_like=True)
    return found


def _by_low_rank(block: Block, found: Diagnosis) -> Diagnosis:
    evidence = weigh_evidence(block.split.residual, block.mask, block.split.inliers, Tubes.of(block.problem).run)
    if not evidence.is_population:
        return replace(found, reason=evidence.verdict)
    if block.split.error > _NO_STRUCTURE:
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    return replace(found, outlier_model=OutlierModel.LOW_RANK, reason=evidence.verdict)


def _by_smoothness(block: Block, found: Diagnosis) -> Diagnosis:
    """Look at a part first, since most data are clean; then the whole must confirm it."""
    part = representative_part(block.problem, min(block.stack.size // 4, _GLANCE))
    if part is not block.problem:
        evidence = _evidence(FitCache(part, block.driver.search("looking for outliers"), robust=True))
        if not evidence.is_population:
            return replace(found, reason=evidence.verdict)
    if block.driver.stops_for_time():
        return replace(found, reason="The time ran out before outliers could be sought.")
    cache = block.cache(OutlierModel.SMOOTHNESS)
    evidence = _evidence(cache)
    if not evidence.is_population:
        return replace(found, reason=evidence.verdict)
    assert cache.kriging.inliers
    if found.table_like and line_median(cache.kriging.inliers.doubted(), block.mask).any():
        return _by_low_rank(block, found)  # Smoothness took a row or column with a level of its own for outliers.
    if is_made_of_spikes(block.stack[cache.kriging.inliers.weights > 0.5], _SPARSE):
        return replace(found, reason=_SPIKES_ARE_CONTENT)
    return replace(found, outlier_model=OutlierModel.SMOOTHNESS, reason=evidence.verdict)


def _evidence(cache: FitCache) -> Evidence:
    kriging = cache.kriging
    assert kriging.inliers
    return weigh_evidence(kriging.residual, kriging.mask, kriging.inliers, kriging.tubes.run)


def _low_rank_agrees(block: Block) -> bool:
    """Let an exact low-rank fit name the outliers of smooth data, unless it would remove objects with them."""
    kriging = block.cache(OutlierModel.SMOOTHNESS).kriging
    assert kriging.inliers
    if not has_knee(kriging.estimate()):
        return False
    split = block.split
    disputed = (kriging.inliers.weights > 0.5) & (np.abs(split.residual) > split.inliers.extent / 20)
    around = neighbour_mean(disputed.astype(block.stack.dtype), kriging.tubes.run)
    company = around[disputed].sum() / block.problem.observed_share
    # Scattered outliers have few disputed neighbours; the pixels of a walker have many.
    return split.error <= EXACT and company <= 0.06 * np.count_nonzero(disputed)
