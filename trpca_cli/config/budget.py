"""Fit a job into its memory: whole, in tiles, or not at all."""

import math

from trpca_cli.config.job import Job, peak_memory
from trpca_cli.config.tiling import Tiling
from trpca_cli.data.dataset import shape_text
from trpca_cli.data.files import File
from trpca_cli.errors import InputError
from trpca_cli.solvers.registry import name_of, solver_names

#: Larger tiles save little of their margins, and lose more work to an interruption.
_LARGEST_TILE = 8_000_000
#: From this size on, tiles leave room for a second one beside them.
_MEDIUM_TILE = 2_000_000
#: The estimate is for the usual case. Tiles leave room for the worst: `tctv` in the holes of a picture.
_SAFETY_FACTOR = 1.4


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"


def needs_tiles(job: Job, budget: float, workers: int) -> bool:
    """Raises InputError if the job fits neither way into the share of `budget` that one of `workers` has."""
    if (needed := job.memory(workers)) <= budget:
        return False
    limit = "memory allows" if budget == job.settings.memory else "what is available is"
    if budget < peak_memory(0):
        raise InputError(f"any job needs about {size_text(peak_memory(0))} of memory, and {limit} {size_text(budget)}")
    remedies = ["data.crop", "data.max_shape"] + ["precision=single"] * (job.settings.precision == "double")
    remedies += [f"fewer than jobs={workers}"] * (workers > 1)
    advice = f"Shrink it with {' or '.join(remedies)}"
    if job.settings.restoring and isinstance(job.data, File) and job.header.piece_bytes is not None:
        if not job.solver.works_in_tiles:
            able = ", ".join(solver_names(lambda solver: solver.works_in_tiles))
            advice += f". solver={name_of(type(job.solver))} cannot work in tiles; these can: {able}"
        elif tiling_within(job, budget / workers):
            return True
        elif (least := workers * _least_memory(job)) < needed:
            advice = f"Even in tiles it needs {size_text(least)}. {advice}"
    raise InputError(
        f"this job needs about {size_text(needed)} of memory for {shape_text(job.header.shape)} entries, and {limit} "
        f"{size_text(budget)}. {advice}"
    )


def _tilings(job: Job) -> list[Tiling]:
    return list(Tiling.ever_finer(job.header.shape, job.header.roles))[1:]


def _memory_in(tiling: Tiling, job: Job, at_once: int = 1) -> float:
    working = at_once * _SAFETY_FACTOR * job.of_part(tiling.sides).working_memory()
    return peak_memory(max(working, job.header.piece_bytes or 0))


def _least_memory(job: Job) -> float:
    return min((_memory_in(tiling, job) for tiling in _tilings(job)), default=math.inf)


def tiling_within(job: Job, budget: float) -> Tiling | None:
    """It does not depend on the cores or the scheduler, so that the result does not either."""
    fitting = [tiling for tiling in _tilings(job) if _memory_in(tiling, job) <= budget]
    for tiling in fitting:
        entries = math.prod(tiling.sides)
        if entries <= _MEDIUM_TILE or (entries <= _LARGEST_TILE and _memory_in(tiling, job, 2) <= budget):
            return tiling
    return fitting[-1] if fitting else None


def tiles_at_once(tiling: Tiling, job: Job, budget: float, threads: int) -> int:
    """0 if not even one fits."""
    return max((count for count in range(1, threads + 1) if _memory_in(tiling, job, count) <= budget), default=0)
