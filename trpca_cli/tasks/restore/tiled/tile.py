"""Restore one tile, and store what it changed: a list of entries for each core that it overlaps."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Dataset, float_type
from trpca_cli.errors import InputError
from trpca_cli.formats.regions import Region, region_shape
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.store.flags import Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.assessment import assess, half_widths
from trpca_cli.tasks.restore.repair import expected_values, flags_of
from trpca_cli.tasks.restore.tiled.coarse import Seeds, seeds_in
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.lines import lines_that_end
from trpca_cli.tasks.restore.tiled.sampling import Ruling
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.storage import replacing, to_text


@dataclass(frozen=True)
class Summary:
    status: Status = Status.CONVERGED
    iterations: int = 0
    seconds: float = 0
    denoised: bool = False
    #: The value really used for each of the solver's parameters.
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Restored:
    flags: np.ndarray
    #: The solver's values, and the half-widths of their intervals.
    values: np.ndarray
    widths: np.ndarray
    summary: Summary


def result_type(job: Job, directory: WorkDirectory) -> np.dtype:
    return np.promote_types(float_type(directory.scratch_copy.values.dtype), PRECISIONS[job.settings.precision])


def change_type(dtype: np.dtype) -> np.dtype:
    """A flat index into a core; and a tile's flag, value, half-width and share there."""
    return np.dtype([("entry", "u4"), ("flag", "u1"), ("value", dtype), ("width", dtype), ("weight", "f2")])


def restore_tile(
    directory: WorkDirectory, ruling: Ruling, number: int, job: Job, threads: int, progress: Progress | None
) -> None:
    if directory.tile_path(number).exists():  # The worker of a killed command may have finished it since.
        return
    survey, tile = directory.survey(), directory.tiling.tile(number)
    hidden = gaps_of(dataset := survey.dataset(directory.scratch_copy, tile))
    seeds = seeds_in(tile, hidden & dataset.domain, directory, survey, ruling)
    if hidden.all() and (seeds is None or np.array_equal(seeds.is_deep, hidden & dataset.domain)):
        restored = _without_observations(dataset, seeds)
    else:
        restored = _solved(directory, ruling.imposed_on(job), ruling, tile, dataset, seeds, threads, progress)
    if restored.summary.status is Status.DIVERGED:
        raise InputError(f"the iteration diverged in tile {number}; try another solver")
    # Outside the domain nothing changes, and the copy tells what stays empty.
    listed = ((restored.flags != Flag.TRUSTED) | restored.summary.denoised) & dataset.domain
    members = {"summary": np.array(to_text(restored.summary))}
    for other in directory.tiling.neighbours(number):
        # A mean of two tiles' classes would be no class.
        offered = np.zeros_like(listed) if ruling.are_classes and other != number else listed
        members[str(other)] = _changes(
            directory, number, other, restored, offered, change_type(result_type(job, directory))
        )
    with replacing(directory.tile_path(number)) as file:
        np.savez(file, allow_pickle=False, **members)


def _without_observations(dataset: Dataset, seeds: Seeds | None) -> _Restored:
    flags = np.full(dataset.values.shape, Flag.EMPTY, np.uint8)
    values, widths = np.zeros((2, *flags.shape), float_type(dataset.values))
    if seeds:
        flags[seeds.is_deep], values[seeds.is_deep], widths[seeds.is_deep] = Flag.FILLED, seeds.values, seeds.widths
    return _Restored(flags, values, widths, Summary())


def _solved(
    directory: WorkDirectory,
    job: Job,
    ruling: Ruling,
    tile: Region,
    dataset: Dataset,
    seeds: Seeds | None,
    threads: int,
    progress: Progress | None,
) -> _Restored:
    bench = directory.bench(job, dataset, threads, progress)
    seen = bench.observed
    if seeds:
        bench.layout.to_input(seen := seen.copy())[seeds.is_deep] = seeds.values
    outcome = Outcome.of(bench, bench.solve(seen, bench.solver))
    flags, result = flags_of(bench, outcome), outcome.fit.result
    outcome.flags = bench.layout.to_input(flags)
    # The sample may have had nothing to repair, and then a tile that has is on its own.
    widths = half_widths(bench, outcome, flags, ruling.intervals) if ruling.intervals else assess(bench, outcome, flags)
    if seeds:
        widths[seeds.is_deep] = np.fmax(widths[seeds.is_deep], seeds.widths)
    summary = Summary(result.status, result.iterations, result.runtime_s, result.denoised, result.solver_parameters)
    values = expected_values(bench, outcome)
    if (content := lines_that_end(outcome.flags, tile, directory, job)) is not None:
        outcome.flags[content], values[content], widths[content] = Flag.TRUSTED, outcome.observed[content], 0
    return _Restored(outcome.flags, values, widths, summary)


def _changes(
    directory: WorkDirectory, number: int, other: int, restored: _Restored, listed: np.ndarray, kind: np.dtype
) -> np.ndarray:
    """What a tile has to say about the core of another, or its own."""
    tile, core = directory.tiling.tile(number), directory.tiling.core(other)
    starts, stops = (
        [max(a.start, b.start) for a, b in zip(tile, core, strict=True)],
        [min(a.stop, b.stop) for a, b in zip(tile, core, strict=True)],
    )
    shared = tuple(
        slice(start - own.start, stop - own.start) for start, stop, own in zip(starts, stops, tile, strict=True)
    )
    chosen = listed[shared]
    changes = np.empty(np.count_nonzero(chosen), kind)
    shape = region_shape(core)
    offsets = [
        (np.arange(start, stop, dtype=np.uint32) - np.uint32(own.start)) * np.uint32(np.prod(shape[axis + 1 :]))
        for axis, (start, stop, own) in enumerate(zip(starts, stops, core, strict=True))
    ]
    shares = [
        weights[part].astype(np.float32) for weights, part in zip(directory.tiling.weights(number), shared, strict=True)
    ]
    changes["entry"] = functools.reduce(np.add.outer, offsets)[chosen]
    changes["weight"] = functools.reduce(np.multiply.outer, shares)[chosen]
    for name, array in ("flag", restored.flags), ("value", restored.values), ("width", restored.widths):
        changes[name] = array[shared][chosen]
    return changes
