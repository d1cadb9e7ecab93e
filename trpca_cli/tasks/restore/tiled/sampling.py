"""Validate on a few windows that are spread over the data, and fit the plan that every tile follows."""

import functools
import math
from dataclasses import replace

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.formats.regions import Region, region_shape, within
from trpca_cli.notes import Detail
from trpca_cli.restoration.block import hidden
from trpca_cli.restoration.detection.gross import beyond
from trpca_cli.restoration.pipeline import Evidence, Plan, describe, fit, validate
from trpca_cli.restoration.profile import Profile
from trpca_cli.roles import Role, axes_with
from trpca_cli.solvers.driver import Progress
from trpca_cli.tasks.restore.blocks import method_of, period_of
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.tiled_run import TiledRun

#: The windows for a few tiles, and for many.
_FEW_WINDOWS, _WINDOWS, _MANY_TILES = 4, 6, 16
#: `auto` compares its models on no more than a third of this.
_WINDOW_ENTRIES = 1_200_000
#: Calibrating intervals takes 400 bytes for each held-out entry of all the windows.
_WINDOW_HELD = 20_000
#: A plan is stored as plain text, so its details are known by these first words.
SAMPLE_DETAILS = "In the sample that decided for all tiles:"


def fit_on_windows(job: Job, work: WorkDirectory, survey: Survey, run: TiledRun, at_once: int) -> Plan:
    windows = [_window(work, survey, number, job) for number in _sampled_tiles(survey, work.tiling)]
    bench, block = work.part(job, windows[0], run.threads, None)
    overview = work.scratch.overview(axes_with(job.header.roles, Role.VARIABLE, Role.BAND, Role.COLOUR))
    if survey.fence is not None:
        overview = hidden(overview, beyond(overview, (survey.fence[0], survey.fence[1])), None)
    method = method_of(bench)
    profile = describe(block, job.roles, method, period_of(job), bench.layout.to_solver(overview))
    return fit(run.spread("sampling", functools.partial(_validate, work, profile), windows, at_once), profile, method)


def _validate(
    work: WorkDirectory, profile: Profile, window: Region, job: Job, threads: int, progress: Progress | None
) -> Evidence:
    bench, block = work.part(job, window, threads, progress)
    result, evidence = validate(block, profile, method_of(bench))
    notes = [
        f"{SAMPLE_DETAILS if isinstance(note, Detail) else 'In a sample of the data:'} {note}" for note in result.notes
    ]
    held_out = evidence.held_out.thinned(_WINDOW_HELD) if evidence.held_out else None
    return replace(evidence, held_out=held_out, notes=evidence.notes + notes)


def _sampled_tiles(survey: Survey, tiling: Tiling) -> list[int]:
    """Half are spread evenly over the gaps that lie among observations. The others lie as far from them as can be."""
    count = _WINDOWS if len(tiling) >= _MANY_TILES else _FEW_WINDOWS
    places = np.array(np.unravel_index(np.arange(len(tiling)), tiling.counts))
    order = np.argsort(places[np.argmax(tiling.counts)], kind="stable")
    weights = np.minimum(survey.gaps, survey.observations)
    weights = (weights if weights.any() else survey.observations)[order].cumsum()
    marks = (np.arange(count // 2) + 0.5) / (count // 2) * weights[-1]
    chosen = np.unique(order[np.searchsorted(weights, marks)]).tolist()
    while len(chosen) < count:
        distances = np.linalg.norm(places[:, :, None] - places[:, None, chosen], axis=0).min(axis=1)
        if not (promise := distances * survey.observations).any():
            break
        chosen.append(int(promise.argmax()))
    return chosen


def _window(work: WorkDirectory, survey: Survey, number: int, job: Job) -> Region:
    """The part of a tile, of a window's size, that has the most of both gaps and observations."""
    dataset = survey.dataset(work.scratch, tile := work.tiling.tile(number))
    seen = ~gaps_of(dataset)
    gaps, tilings = ~seen & dataset.domain, list(Tiling.ever_finer(region_shape(tile), job.header.roles))
    parts = next((each for each in tilings if math.prod(each.sides) <= _WINDOW_ENTRIES), tilings[-1])

    def promise(part: Region) -> tuple[int, int]:
        observations = int(np.count_nonzero(seen[part]))
        return min(int(np.count_nonzero(gaps[part])), observations), observations

    return within(tile, max(map(parts.tile, range(len(parts))), key=promise))
