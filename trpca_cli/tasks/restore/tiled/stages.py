"""Copy the input, survey it, fit a plan on a sample, restore each tile, and assemble the result.

Each stage but the last leaves its files in the run's folder, and is skipped if they are there.
"""

import functools
import math
import shutil

from trpca_cli.config.budget import size_text, tiles_at_once, tiling_within
from trpca_cli.config.job import Job
from trpca_cli.config.tiling import Tiling
from trpca_cli.data.dataset import shape_text
from trpca_cli.data.files import File
from trpca_cli.errors import InputError
from trpca_cli.restoration.pipeline import Plan
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.tiled.assembly import ARRAYS, assemble
from trpca_cli.tasks.restore.tiled.coarse import solve_coarsely
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.sampling import fit_on_windows
from trpca_cli.tasks.restore.tiled.scratch import Contents, ScratchCopy
from trpca_cli.tasks.restore.tiled.storage import is_sound, kept
from trpca_cli.tasks.restore.tiled.survey import take_survey
from trpca_cli.tasks.restore.tiled.tile import change_type, restore_tile, result_type
from trpca_cli.tasks.tiled_run import TiledRun


def restore_in_tiles(job: Job, run: TiledRun) -> Outcome:
    data = job.data
    assert isinstance(data, File)
    scratch = ScratchCopy.of(data, job.header.shape, run.folder)
    positions = [axis.positions for axis in data.labelled_axes()]
    work = WorkDirectory(run.folder, run.trial, _tiling(job, run), scratch, positions)
    tiling, at_once = work.tiling, tiles_at_once(work.tiling, job, run.budget, run.threads)
    _require_disk(job, work, run, changes=0)
    run.say(f"The data exceed the memory, and are restored in {len(tiling):,} tiles of {shape_text(tiling.sides)}.")
    if not all(array.is_there() for array in work.scratch.arrays):
        (run.folder / "contents.json").unlink(missing_ok=True)
    contents = kept(run.folder / "contents.json", Contents, lambda: run.verified(work.scratch.fill(data, run)))
    if not is_sound(work.survey_path):
        take_survey(job, work.scratch, tiling, contents, run).save(work.survey_path)
    survey = work.survey()
    plan = kept(run.folder / "plan.json", Plan, lambda: fit_on_windows(job, work, survey, run, at_once))
    is_denoised = plan.parameters.get("denoise") is True
    _require_disk(job, work, run, changes=survey.gaps.sum() + is_denoised * survey.observations.sum())
    if not is_sound(work.coarse_path):
        solve_coarsely(job, work, survey, plan, run)
    pending = [number for number in range(len(tiling)) if not is_sound(work.tile_path(number))]
    for number in pending:
        work.tile_path(number).unlink(missing_ok=True)
    if done := len(tiling) - len(pending):
        run.say(f"{done:,} of {len(tiling):,} tiles {'is' if done == 1 else 'are'} already done.")
    run.spread("tiles", functools.partial(restore_tile, work, plan), pending, at_once, done)
    return assemble(job, work, survey, plan, contents, run)


def _tiling(job: Job, run: TiledRun) -> Tiling:
    """An earlier command's, if that fits: the memory that is available is never quite the same twice."""
    fresh = tiling_within(job, run.budget)
    assert fresh
    earlier = kept(run.folder / "tiling.json", Tiling, lambda: fresh)
    if tiles_at_once(earlier, job, run.budget, 1):
        return earlier
    run.say("The earlier tiles are too large for this much memory, so the work starts again.")
    for pattern in ("tile-*", "*.npz", "plan.json", "tiling.json"):
        for path in run.folder.glob(pattern):
            path.unlink()
    return kept(run.folder / "tiling.json", Tiling, lambda: fresh)


def _require_disk(job: Job, work: WorkDirectory, run: TiledRun, changes: int) -> None:
    """The restored file is taken not to be compressed."""
    assert isinstance(job.data, File)
    source, size, dtype = job.data.source(), math.prod(job.header.shape), result_type(job, work)
    stored = sum(file.stat().st_size for file in source.files()) * size / math.prod(source.shape)
    restored = max(stored, size * source.written_dtype().itemsize)
    scratch = size * (sum(array.dtype.itemsize for array in work.scratch.arrays) + dtype.itemsize)
    overlap = math.prod(work.tiling.sides) * len(work.tiling) / size
    scratch += round(changes * overlap) * change_type(dtype).itemsize
    # Once the scratch files are gone, the restored file is copied to the top of the results.
    needed = restored + max(scratch, restored) + run.saves_arrays * size * ((len(ARRAYS) - 1) * dtype.itemsize + 1)
    free = shutil.disk_usage(run.folder).free + sum(file.stat().st_size for file in run.folder.iterdir())
    if needed > free:
        raise InputError(
            f"restoring these data in tiles needs about {size_text(needed)} of disk space, and output_dir has "
            f"{size_text(free)}. Free some, or choose another output_dir"
        )
