"""Fill wide gaps on a shrunken copy of the data, and lend the tiles those fills as if they had been observed."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Dataset, float_type
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.pipeline import Plan, restore
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.restore.blocks import block_of, method_of
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.pooling import Pooling
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.storage import replacing
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.tiled_run import TiledRun


@dataclass(frozen=True)
class Seeds:
    """For the deep entries of a region, in its order: the coarse fills and their half-widths."""

    is_deep: np.ndarray
    values: np.ndarray
    widths: np.ndarray


@dataclass(frozen=True)
class _Coarse(Preview):
    values: np.ndarray
    widths: np.ndarray


def solve_coarsely(job: Job, work: WorkDirectory, survey: Survey, plan: Plan, run: TiledRun) -> None:
    if survey.deep_factors is None:
        return
    pooling = Pooling(work.tiling.shape, tuple(survey.deep_factors))
    run.say("Filling the widest gaps on a shrunken copy.")
    is_discrete = not plan.profile.quantities.can_be_averaged
    bench = work.bench(job, _shrunken(work, survey, pooling, is_discrete, run), run.threads, None)
    method = method_of(bench).following(plan.model if plan.model and plan.model.are_classes else None, {})
    restoration = restore(block_of(bench), job.roles, method, period=None).restoration
    # Interpolation must not meet a NaN beside a coast.
    values = np.where(np.isnan(restoration.values), restoration.result.low_rank, restoration.values)
    coarse = _Coarse(bench.layout.to_input(values), bench.layout.to_input(restoration.half_widths))
    with replacing(work.coarse_path) as file:
        np.savez(file, allow_pickle=False, **coarse.members())


def _shrunken(work: WorkDirectory, survey: Survey, pooling: Pooling, is_discrete: bool, run: TiledRun) -> Dataset:
    """The mean of each cell's observations or, of classes, one of them."""
    empty, how = (np.nan, np.fmax) if is_discrete else (0, np.add)
    totals, counts = np.full(pooling.shape, empty, float), np.zeros(pooling.shape, np.int32)
    inside = np.zeros(pooling.shape, bool)
    for core in run.follow("shrinking", work.tiling.cores, len(work.tiling)):
        gaps = gaps_of(dataset := survey.dataset(work.scratch, core))
        assert dataset.domain is not None
        pooling.add(totals, np.where(gaps, empty, dataset.values), core, how)
        pooling.add(counts, ~gaps, core)
        pooling.add(inside, np.broadcast_to(dataset.domain, gaps.shape), core)
    with np.errstate(invalid="ignore"):
        values = totals if is_discrete else totals / counts
    return Dataset(values.astype(float_type(work.scratch.values.dtype)), domain=inside)


def seeds_in(region: Region, gaps: np.ndarray, work: WorkDirectory, survey: Survey, plan: Plan) -> Seeds | None:
    """`gaps` are the region's entries that are to be filled."""
    if survey.deep is None or survey.deep_factors is None:
        return None
    pooling = Pooling(work.tiling.shape, tuple(survey.deep_factors))
    if not (is_deep := gaps & pooling.nearest(survey.deep, region)).any():
        return None
    with np.load(work.coarse_path) as members:
        coarse = _Coarse.read(members)
    enlarged = pooling.interpolated if plan.profile.quantities.can_be_averaged else pooling.nearest
    return Seeds(is_deep, *(enlarged(grid, region)[is_deep] for grid in (coarse.values, coarse.widths)))
