"""Join the finished tiles into the restored file, its lists, its scores and its pictures."""

import functools
import math
import operator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Axis, shape_text
from trpca_cli.data.files import File, clipping_notes
from trpca_cli.flags import CLIPPED, Flag
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import Deferred, Region, region_shape
from trpca_cli.notes import Detail
from trpca_cli.restoration.domain import OUTSIDE, UNOBSERVED
from trpca_cli.restoration.pipeline import Plan
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.report import Totals, report
from trpca_cli.restoration.suspects import Suspects
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Status
from trpca_cli.solvers.engine import Result
from trpca_cli.tasks.axis_previews import pictures_of
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.blocks import names_of, units_of
from trpca_cli.tasks.restore.previews import add_previews
from trpca_cli.tasks.restore.sheets import add_report, add_suspects
from trpca_cli.tasks.restore.tiled.blending import Core, blended
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.sampling import SAMPLE_DETAILS
from trpca_cli.tasks.restore.tiled.scores import score
from trpca_cli.tasks.restore.tiled.scratch import Contents
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.restore.tiled.tile import Summary, result_type
from trpca_cli.tasks.tiled_run import TiledRun
from trpca_cli.tasks.workbench import Fit, Workbench

#: What `save_arrays` saves; all but the flags in the result's type.
ARRAYS = ("observed", "recovered", "sparse", "uncertainty", "flags")


@dataclass
class _Sums:
    #: For each core.
    totals: list[Totals] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    changed: int = 0
    clipped: int = 0
    suspects: Suspects | None = None

    def add(self, core: Core, region: Region, job: Job, profile: Profile) -> None:
        layout = Layout(job.axes)
        self.totals.append(Totals.of(layout.to_solver(core.flags), layout.to_solver(core.uncertainty), profile))
        self.summaries.append(core.summary)
        self.changed += core.changed
        units = layout.to_input(profile.units_over(layout.to_solver(core.flags).shape))
        found = Suspects.of(core.flags, core.observed, core.expected, units)
        places = np.unravel_index(found.entries, core.flags.shape)
        entries = np.ravel_multi_index(
            [at + part.start for at, part in zip(places, region, strict=True)], job.header.shape
        )
        found = replace(found, entries=np.asarray(entries))
        self.suspects = found if self.suspects is None else self.suspects + found


def assemble(job: Job, work: WorkDirectory, survey: Survey, plan: Plan, contents: Contents, run: TiledRun) -> Outcome:
    """The outcome's own arrays are those of the most changed core, which the pictures show."""
    data, header, dtype = job.data, job.header, result_type(job, work)
    assert isinstance(data, File)
    result = replace(work.scratch.values, file=work.folder / "result.raw", dtype=dtype).reserved()
    paths = [work.folder / f"{name}.npy" for name in ARRAYS] * run.saves_arrays
    sums, axes = _join(job, work, survey, plan, result, paths, run), data.labelled_axes()
    totals = functools.reduce(operator.add, sums.totals)
    bench, outcome = _most_changed(job, work, survey, plan, sums, axes)
    told = report(
        totals, plan, names_of(bench), outcome.fit.result.denoised, has_intervals=False, units=units_of(bench)
    )
    told.notes = [Detail(note) if note.startswith(SAMPLE_DETAILS) else note for note in told.notes]
    add_report(outcome, told, Role.VARIABLE in header.roles)
    outcome.notes += contents.notes + clipping_notes(sums.clipped)
    outcome.notes.append(
        f"The data exceed the memory, so they were restored in {len(work.tiling):,} overlapping tiles of up to "
        f"{shape_text(work.tiling.sides)} entries. The pictures show the part [{bench.job.header.part}]. "
        "flags.npy and uncertainty.npy are written only with save_arrays=true."
    )
    if survey.deep is not None:
        outcome.notes.append("The middle of the widest gaps was filled on a shrunken copy.")
    size, counts = math.prod(header.shape), totals.counts
    for reason, found in ((OUTSIDE, survey.outside), (UNOBSERVED, survey.unobserved)):
        if found is not None:
            outcome.notes.append(reason.format(share=counts[Flag.EMPTY] / size))
    assert sums.suspects
    add_suspects(outcome, sums.suspects, axes, header, int(counts[Flag.REPLACED] + counts[Flag.SUSPECT]))
    outcome.score(changed_fraction=sums.changed / size, observed_fraction=survey.observations.sum() / size)
    period = plan.profile.period
    outcome.used |= {"tiles": len(work.tiling)} | ({"data.period": period} if period else {})
    if contents.truth_extremes:
        score(job, work, result, contents.truth_extremes, outcome, run)
    if run.is_pictured:
        add_previews(bench, outcome)
        outcome.previews += pictures_of(outcome, bench.job.header, run.slices, bench.dataset.axes)

    def write(folder: Path) -> None:
        run.say("Writing the restored file.")
        data.write(Deferred(header.shape, dtype, result.read), folder, outcome.notes)
        for path in paths:
            path.replace(folder / path.name)

    outcome.writers.append(write)
    return outcome


def _join(
    job: Job, work: WorkDirectory, survey: Survey, plan: Plan, result: MappedArray, paths: list[Path], run: TiledRun
) -> _Sums:
    header, sums = job.header, _Sums()
    shape = header.shape[:2] if header.is_matrix else header.shape
    saved = [
        MappedArray.new_npy(path, shape, np.dtype("u1") if path.stem == "flags" else result.dtype) for path in paths
    ]
    for number, region in enumerate(run.follow("blending", work.tiling.cores, len(work.tiling))):
        core = blended(work, survey, number, result.dtype)
        assert isinstance(job.data, File)
        clipped = job.data.clip(core.restored, core.dataset.values, region)
        sums.clipped += int(clipped.sum())
        result.write(region, core.restored)
        sums.add(core, region, job, plan.profile)
        if saved:
            arrays = core.observed, core.restored, core.sparse, core.uncertainty, np.where(clipped, CLIPPED, core.flags)
            for file, array in zip(saved, arrays, strict=True):
                file.write(region[: len(shape)], array.reshape(region_shape(region)[: len(shape)]))
    return sums


def _most_changed(
    job: Job, work: WorkDirectory, survey: Survey, plan: Plan, sums: _Sums, axes: list[Axis]
) -> tuple[Workbench, Outcome]:
    counts, summaries = np.array([one.counts for one in sums.totals]), sums.summaries
    touched = counts[:, Flag.FILLED] + counts[:, Flag.REPLACED] + counts[:, Flag.SUSPECT]
    number = int(np.minimum(touched, counts[:, Flag.TRUSTED]).argmax())
    core, region = blended(work, survey, number, result_type(job, work)), work.tiling.core(number)
    part = job.of_part(core.flags.shape)
    ranges = ",".join(f"{each.start}:{each.stop}" for each in region[: len(axes)])
    own_axes = [axis[each] for axis, each in zip(axes, region, strict=False)]
    part = replace(part, header=replace(part.header, part=ranges))
    bench = Workbench(part, work.trial, replace(core.dataset, axes=own_axes), True, 1, None)
    result = Result(
        low_rank=core.restored,
        sparse=core.sparse,
        status=max((summary.status for summary in summaries), key=list(Status).index),
        solver_parameters=max(core.summary.parameters, plan.parameters, key=len) | plan.keys,
        iterations=sum(summary.iterations for summary in summaries),
        runtime_s=sum(summary.seconds for summary in summaries),
        separated=bool(counts[:, Flag.REPLACED].any()),
        denoised=any(summary.denoised for summary in summaries),
    )
    truth = work.scratch.truth.read(region) if work.scratch.truth else None
    outcome = Outcome(Fit(result, core.observed, result), core.observed, core.restored, result.sparse, truth)
    outcome.flags, outcome.uncertainty, outcome.is_sample = core.flags, core.uncertainty, True
    return bench, outcome
