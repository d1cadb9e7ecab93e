"""Restore a few windows that are spread over the data, and rule from them how every tile is to be restored."""

import functools
import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.formats.regions import Region, region_shape, within
from trpca_cli.restoration.auto import Automatic
from trpca_cli.restoration.grids.cache import OutlierModel
from trpca_cli.restoration.intervals import Intervals
from trpca_cli.restoration.precedent import Precedent
from trpca_cli.solvers.driver import Progress
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.assessment import Evidence, gather_evidence
from trpca_cli.tasks.restore.held_out_errors import HeldOutErrors
from trpca_cli.tasks.restore.repair import flags_of
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.tiled_run import TiledRun

#: The windows for a few tiles, and for many.
_FEW_WINDOWS, _WINDOWS, _MANY_TILES = 4, 6, 16
#: `auto` compares its models on no more than a third of this.
_WINDOW_ENTRIES = 1_200_000
#: Calibrating intervals takes 400 bytes for each held-out entry of all the windows.
_WINDOW_MISSES = 20_000


@dataclass(frozen=True)
class Ruling:
    #: The solver's keys, as the windows settled them.
    keys: dict[str, Any]
    precedent: Precedent | None
    period: int | None
    intervals: Intervals | None
    errors: HeldOutErrors | None
    #: Of the window that changed most, among those with outliers if any had them.
    parameters: dict[str, Any]
    notes: list[str]

    @property
    def are_classes(self) -> bool:
        return self.precedent is not None and self.precedent.are_classes

    def imposed_on(self, job: Job) -> Job:
        solver = job.solver.model_copy(update=self.keys)
        solver = solver.following(self.precedent) if isinstance(solver, Automatic) else solver
        return replace(job, solver=solver, data=job.data.model_copy(update={"period": self.period}))


@dataclass(frozen=True)
class _Finding:
    parameters: dict[str, Any]
    precedent: Precedent | None
    period: int | None
    evidence: Evidence | None
    changed: int
    notes: list[str]


def rule(job: Job, directory: WorkDirectory, survey: Survey, run: TiledRun, at_once: int) -> Ruling:
    findings = run.spread(
        "sampling", functools.partial(_try_window, directory), _sampled_tiles(survey, directory.tiling), at_once
    )
    findings.sort(
        key=lambda one: (not (one.precedent and one.precedent.found.judge is not OutlierModel.NONE), -one.changed)
    )
    leader, evidence = findings[0], [one.evidence for one in findings if one.evidence]
    precedents = [one.precedent for one in findings if one.precedent]
    evidence = [one for one in evidence if one.errors] or evidence
    errors = [one.errors for one in evidence if one.errors]
    return Ruling(
        job.solver.settled_keys([one.parameters for one in findings]),
        precedents[0].joined_by(precedents[1:]) if precedents else None,
        leader.period,
        Intervals.calibrated(functools.reduce(operator.add, (one.misses for one in evidence))) if evidence else None,
        functools.reduce(operator.add, errors) if errors else None,
        leader.parameters,
        leader.notes,
    )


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


def _window(tile: Region, gaps: np.ndarray, seen: np.ndarray, job: Job) -> Region:
    """The part of a tile, of a window's size, that has the most of both gaps and observations."""
    tilings = list(Tiling.ever_finer(region_shape(tile), job.header.roles))
    parts = next((each for each in tilings if math.prod(each.sides) <= _WINDOW_ENTRIES), tilings[-1])

    def promise(part: Region) -> tuple[int, int]:
        observations = int(np.count_nonzero(seen[part]))
        return min(int(np.count_nonzero(gaps[part])), observations), observations

    return within(tile, max(map(parts.tile, range(len(parts))), key=promise))


def _try_window(directory: WorkDirectory, number: int, job: Job, threads: int, progress: Progress | None) -> _Finding:
    survey, tile = directory.survey(), directory.tiling.tile(number)
    hidden = gaps_of(dataset := survey.dataset(directory.scratch_copy, tile))
    dataset = survey.dataset(directory.scratch_copy, _window(tile, hidden & dataset.domain, ~hidden, job))
    bench = directory.bench(job, dataset, threads, progress)
    outcome = Outcome.of(bench, bench.solve(bench.observed, bench.solver))
    flags, result = flags_of(bench, outcome), outcome.fit.result
    precedent = result.precedent if isinstance(result.precedent, Precedent) else None
    return _Finding(
        result.solver_parameters,
        precedent,
        bench.folding.period if bench.folding else None,
        gather_evidence(bench, outcome, flags, _WINDOW_MISSES),
        int(np.count_nonzero((flags == Flag.FILLED) | (flags == Flag.REPLACED))),
        outcome.notes,
    )
