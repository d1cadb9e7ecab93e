"""Fill wide gaps on a shrunken copy of the data, and lend the tiles those fills as if they had been observed."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.formats.regions import Region
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.assessment import assess
from trpca_cli.tasks.restore.repair import flags_of
from trpca_cli.tasks.restore.tiled.pooling import Pooling
from trpca_cli.tasks.restore.tiled.site import Site
from trpca_cli.tasks.restore.tiled.storage import replacing
from trpca_cli.tasks.restore.tiled.survey import Survey, coarse_dataset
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


def solve_coarsely(job: Job, site: Site, survey: Survey, run: TiledRun) -> Survey:
    """Returns the survey, without deep cells if they all lie outside the domain."""
    if survey.deep is None or survey.deep_factors is None:
        return survey
    dataset = coarse_dataset(
        site.spool, survey, Pooling(site.tiling.shape, tuple(survey.deep_factors)), site.tiling, run
    )
    if not (survey.deep & dataset.domain).any():
        return Survey(survey.gaps, survey.observations, survey.outside, survey.outside_factors)
    run.say("Filling the widest gaps on a shrunken copy.")
    bench = site.bench(job, dataset, run.threads, None)
    outcome = Outcome.of(bench, bench.solve(bench.observed, bench.solver))
    coarse = _Coarse(outcome.recovered, assess(bench, outcome, flags_of(bench, outcome)))
    with replacing(site.coarse_path) as file:
        np.savez(file, allow_pickle=False, **coarse.members())
    return survey


def seeds_in(region: Region, gaps: np.ndarray, site: Site, survey: Survey) -> Seeds | None:
    """`gaps` are the region's entries that are to be filled."""
    if survey.deep is None or survey.deep_factors is None:
        return None
    pooling = Pooling(site.tiling.shape, tuple(survey.deep_factors))
    if not (is_deep := gaps & pooling.nearest(survey.deep, region)).any():
        return None
    with np.load(site.coarse_path) as members:
        coarse = _Coarse.read(members)
    return Seeds(is_deep, *(pooling.interpolated(grid, region)[is_deep] for grid in (coarse.values, coarse.widths)))
