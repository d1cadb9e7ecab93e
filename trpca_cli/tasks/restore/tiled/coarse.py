"""Fill wide gaps on a shrunken copy of the data, and lend the tiles those fills as if they had been observed."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Dataset, float_type
from trpca_cli.formats.regions import Region
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.assessment import assess
from trpca_cli.tasks.restore.repair import flags_of
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.pooling import Pooling
from trpca_cli.tasks.restore.tiled.sampling import Ruling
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


def solve_coarsely(job: Job, directory: WorkDirectory, survey: Survey, ruling: Ruling, run: TiledRun) -> None:
    if survey.deep_factors is None:
        return
    pooling = Pooling(directory.tiling.shape, tuple(survey.deep_factors))
    run.say("Filling the widest gaps on a shrunken copy.")
    dataset = _shrunken(directory, survey, pooling, ruling.are_classes, run)
    bench = directory.bench(ruling.imposed_on(job) if ruling.are_classes else job, dataset, run.threads, None)
    outcome = Outcome.of(bench, bench.solve(bench.observed, bench.solver))
    coarse = _Coarse(outcome.recovered, assess(bench, outcome, flags_of(bench, outcome)))
    with replacing(directory.coarse_path) as file:
        np.savez(file, allow_pickle=False, **coarse.members())


def _shrunken(directory: WorkDirectory, survey: Survey, pooling: Pooling, are_classes: bool, run: TiledRun) -> Dataset:
    """The mean of each cell's observations or, of classes, one of them."""
    empty, how = (np.nan, np.fmax) if are_classes else (0, np.add)
    totals, counts = np.full(pooling.shape, empty, float), np.zeros(pooling.shape, np.int32)
    inside = np.zeros(pooling.shape, bool)
    for core in run.follow("shrinking", directory.tiling.cores, len(directory.tiling)):
        gaps = gaps_of(dataset := survey.dataset(directory.scratch_copy, core))
        assert dataset.domain is not None
        pooling.add(totals, np.where(gaps, empty, dataset.values), core, how)
        pooling.add(counts, ~gaps, core)
        pooling.add(inside, np.broadcast_to(dataset.domain, gaps.shape), core)
    with np.errstate(invalid="ignore"):
        values = totals if are_classes else totals / counts
    return Dataset(values.astype(float_type(directory.scratch_copy.values.dtype)), domain=inside)


def seeds_in(
    region: Region, gaps: np.ndarray, directory: WorkDirectory, survey: Survey, ruling: Ruling
) -> Seeds | None:
    """`gaps` are the region's entries that are to be filled."""
    if survey.deep is None or survey.deep_factors is None:
        return None
    pooling = Pooling(directory.tiling.shape, tuple(survey.deep_factors))
    if not (is_deep := gaps & pooling.nearest(survey.deep, region)).any():
        return None
    with np.load(directory.coarse_path) as members:
        coarse = _Coarse.read(members)
    enlarged = pooling.nearest if ruling.are_classes else pooling.interpolated
    return Seeds(is_deep, *(enlarged(grid, region)[is_deep] for grid in (coarse.values, coarse.widths)))
