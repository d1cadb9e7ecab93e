"""Restore one tile, and store what it changed: a list of entries for each core that it overlaps."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import float_type
from trpca_cli.errors import InputError
from trpca_cli.flags import Flag
from trpca_cli.formats.regions import Region, region_shape
from trpca_cli.restoration.auto import policy_of
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.pipeline import Plan, Restoration, apply, fit, validate, with_codes
from trpca_cli.restoration.policy import Kind
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.solvers.engine import Result
from trpca_cli.tasks.restore.blocks import method_of
from trpca_cli.tasks.restore.tiled.coarse import Seeds, seeds_in
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.extent import unconfirmed
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.restore.tiled.storage import replacing, to_text
from trpca_cli.tasks.workbench import Workbench


@dataclass(frozen=True)
class Summary:
    status: Status = Status.CONVERGED
    iterations: int = 0
    seconds: float = 0
    denoised: bool = False
    #: The value really used for each of the solver's parameters.
    parameters: dict[str, Any] = field(default_factory=dict)


def result_type(job: Job, work: WorkDirectory) -> np.dtype:
    return np.promote_types(float_type(work.scratch.values.dtype), PRECISIONS[job.settings.precision])


def change_type(dtype: np.dtype) -> np.dtype:
    """A flat index into a core; and a tile's flag, value, half-width and share there."""
    return np.dtype([("entry", "u4"), ("flag", "u1"), ("value", dtype), ("width", dtype), ("weight", "f2")])


def restore_tile(
    work: WorkDirectory, plan: Plan, number: int, job: Job, threads: int, progress: Progress | None
) -> None:
    if work.tile_path(number).exists():  # The worker of a killed command may have finished it since.
        return
    tile = work.tiling.tile(number)
    bench, block = work.part(job, tile, threads, progress)
    seeds = seeds_in(tile, gaps_of(bench.dataset) & bench.dataset.domain, work, work.survey(), plan)
    restoration = _restored(bench, block, plan, seeds, work, tile)
    result = restoration.result
    if result.status is Status.DIVERGED:
        raise InputError(f"the iteration diverged in tile {number}; try another solver")
    arrays = restoration.flags, restoration.expected, restoration.half_widths
    layers = dict(zip(("flag", "value", "width"), map(bench.layout.to_input, arrays), strict=True))
    # Outside the domain nothing changes, and the copy tells what stays empty.
    listed = (((layers["flag"] != Flag.TRUSTED) | result.denoised) & bench.dataset.domain) | (
        layers["flag"] == Flag.SUSPECT
    )
    summary = Summary(result.status, result.iterations, result.runtime_s, result.denoised, result.solver_parameters)
    members = {"summary": np.array(to_text(summary))}
    for other in work.tiling.neighbours(number):
        offered = listed if other == number or plan.profile.quantities.can_be_averaged else np.zeros_like(listed)
        members[str(other)] = _changes(work, number, other, layers, offered, change_type(result_type(job, work)))
    with replacing(work.tile_path(number)) as file:
        np.savez(file, allow_pickle=False, **members)


def _restored(
    bench: Workbench, block: Block, plan: Plan, seeds: Seeds | None, work: WorkDirectory, tile: Region
) -> Restoration:
    method, to_input = method_of(bench).following(plan.model, plan.keys), bench.layout.to_input
    seeded, result = replace(block, codes=None, observed=block.observed.copy() if seeds else block.observed), None
    if seeds:
        to_input(seeded.observed)[seeds.is_deep] = seeds.values
    if np.isnan(seeded.observed).all():
        result = Result(seeded.observed, np.zeros_like(seeded.observed), unrecovered=np.ones(block.shape, bool))
    elif plan.intervals is None:  # The windows had nothing to repair, so a tile that has is on its own.
        result, evidence = validate(seeded, plan.profile, method)
        plan = fit([evidence], plan.profile, method)
    restoration = apply(plan, seeded, method, result)
    policy = policy_of(method.solver, plan.profile.roles)
    if method.solver.adapts and not (restoration.result.denoised or policy.replaces(Kind.STRIPE)):
        kept = unconfirmed(to_input(restoration.flags), tile, work, bench.job.header.roles)
        to_input(restoration.flags)[kept], to_input(restoration.half_widths)[kept] = Flag.SUSPECT, 0
    if seeds:
        to_input(restoration.flags)[seeds.is_deep] = Flag.FILLED
        to_input(restoration.half_widths)[seeds.is_deep] = seeds.widths
        for values in (restoration.values, restoration.expected):
            to_input(values)[seeds.is_deep] = seeds.values
    return restoration if block.codes is None else with_codes(restoration, block, policy)


def _changes(
    work: WorkDirectory, number: int, other: int, layers: dict[str, np.ndarray], listed: np.ndarray, kind: np.dtype
) -> np.ndarray:
    """What a tile has to say about the core of another, or its own."""
    tile, core = work.tiling.tile(number), work.tiling.core(other)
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
        weights[part].astype(np.float32) for weights, part in zip(work.tiling.weights(number), shared, strict=True)
    ]
    changes["entry"] = functools.reduce(np.add.outer, offsets)[chosen]
    changes["weight"] = functools.reduce(np.multiply.outer, shares)[chosen]
    for name, array in layers.items():
        changes[name] = array[shared][chosen]
    return changes
