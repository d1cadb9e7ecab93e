"""Join the finished tiles into the restored file, its lists, its scores and its pictures."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Axis, float_type, shape_text
from trpca_cli.data.files import File, clipping_notes
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import Deferred, Region, region_shape
from trpca_cli.solvers.driver import History, Status
from trpca_cli.solvers.engine import Result
from trpca_cli.store.flags import CLIPPED, Flag
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore import repair
from trpca_cli.tasks.restore.sheets import Suspects
from trpca_cli.tasks.restore.tiled.blending import Core, blended
from trpca_cli.tasks.restore.tiled.ruling import Ruling
from trpca_cli.tasks.restore.tiled.scores import score
from trpca_cli.tasks.restore.tiled.site import Site
from trpca_cli.tasks.restore.tiled.spool import Contents, thinned
from trpca_cli.tasks.restore.tiled.survey import Survey
from trpca_cli.tasks.restore.tiled.tile import Summary, result_type
from trpca_cli.tasks.restore.variables import count_by_variable, usual_deviations, variable_axes, variable_names
from trpca_cli.tasks.slice_previews import slices_of
from trpca_cli.tasks.tiled_run import TiledRun
from trpca_cli.tasks.workbench import Fit, Workbench

#: What `save_arrays` saves; all but the flags in the result's type.
ARRAYS = ("observed", "recovered", "sparse", "uncertainty", "flags")


@dataclass
class _Totals:
    #: For each core, the entries with each flag.
    counts: list[np.ndarray] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    filled: np.ndarray = field(default_factory=lambda: np.zeros(1, int))
    changed: int = 0
    clipped: int = 0
    outside: int = 0
    suspects: Suspects | None = None

    def add(self, core: Core, region: Region, job: Job, units: np.ndarray) -> None:
        assert core.dataset.domain is not None
        self.counts.append(repair.count_flags(core.flags))
        self.summaries.append(core.summary)
        self.filled = self.filled + count_by_variable((core.flags == Flag.FILLED).transpose(job.axes), job.roles)
        self.changed += core.changed
        self.outside += int(np.count_nonzero(~core.dataset.domain))
        found = Suspects.among(core.flags, core.observed, core.expected, units)
        places = np.unravel_index(found.entries, core.flags.shape)
        entries = np.ravel_multi_index(
            [at + part.start for at, part in zip(places, region, strict=True)], job.header.shape
        )
        found = replace(found, entries=np.asarray(entries))
        self.suspects = found if self.suspects is None else self.suspects + found


def assemble(job: Job, site: Site, survey: Survey, ruling: Ruling, contents: Contents, run: TiledRun) -> Outcome:
    """The outcome's own arrays are those of the most changed core, which the pictures show."""
    data, header, dtype = job.data, job.header, result_type(job, site)
    assert isinstance(data, File)
    result = replace(site.spool.values, file=site.folder / "result.raw", dtype=dtype).reserved()
    paths = [site.folder / f"{name}.npy" for name in ARRAYS] * run.saves_arrays
    totals = _join(job, site, survey, result, paths, run)
    counts, axes = np.sum(totals.counts, axis=0), data.labelled_axes()
    bench, outcome = _most_changed(job, site, survey, ruling, totals, axes)
    outcome.notes += contents.notes + clipping_notes(totals.clipped)
    outcome.notes.append(
        f"The data exceed the memory, so they were restored in {len(site.tiling):,} overlapping tiles of up to "
        f"{shape_text(site.tiling.sides)} entries. The pictures show the part [{bench.job.header.part}], counted "
        "from its corner. flags.npy and uncertainty.npy are written only with save_arrays=true."
    )
    outcome.notes += ["The middle of the widest gaps was filled on a shrunken copy."] * (survey.deep is not None)
    outcome.notes += [f"In the sample that decided for all tiles: {' '.join(ruling.notes)}"] * bool(ruling.notes)
    assert totals.suspects
    totals.suspects.report(outcome, axes, header, int(counts[Flag.REPLACED] + counts[Flag.SUSPECT]))
    size = math.prod(header.shape)
    found = totals.outside / size if survey.outside is not None else None
    repair.describe_changes(outcome, counts, 0 if site.spool.domain else found)
    if ruling.errors:
        ruling.errors.report(outcome, variable_names(bench), totals.filled)
    outcome.score(changed_fraction=totals.changed / size, observed_fraction=survey.observations.sum() / size)
    outcome.used |= {"tiles": len(site.tiling)} | ({"data.period": ruling.period} if ruling.period else {})
    if contents.truth_extremes:
        score(job, site, result, contents.truth_extremes, outcome, run)
    if run.is_pictured:
        repair.add_previews(bench, outcome)
        outcome.previews.append(slices_of(outcome, bench.job.header, run.slices))

    def write(folder: Path) -> None:
        run.say("Writing the restored file.")
        data.write(Deferred(header.shape, dtype, result.read), folder, outcome.notes)
        for path in paths:
            path.replace(folder / path.name)

    outcome.writers.append(write)
    return outcome


def _join(job: Job, site: Site, survey: Survey, result: MappedArray, paths: list[Path], run: TiledRun) -> _Totals:
    header, totals = job.header, _Totals()
    shape = header.shape[:2] if header.is_matrix else header.shape
    saved = [
        MappedArray.new_npy(path, shape, np.dtype("u1") if path.stem == "flags" else result.dtype) for path in paths
    ]
    sample = thinned(site.spool.values, whole_axes=variable_axes(header.roles))
    units = usual_deviations(sample.astype(float_type(sample)), header.roles)
    for number, region in enumerate(run.follow("blending", site.tiling.cores, len(site.tiling))):
        core = blended(site, survey, number, result.dtype)
        assert isinstance(job.data, File)
        clipped = job.data.clip(core.restored, core.dataset.values, region)
        totals.clipped += int(clipped.sum())
        result.write(region, core.restored)
        totals.add(core, region, job, units)
        if saved:
            arrays = core.observed, core.restored, core.sparse, core.uncertainty, np.where(clipped, CLIPPED, core.flags)
            for file, array in zip(saved, arrays, strict=True):
                file.write(region[: len(shape)], array.reshape(region_shape(region)[: len(shape)]))
    return totals


def _most_changed(
    job: Job, site: Site, survey: Survey, ruling: Ruling, totals: _Totals, axes: list[Axis]
) -> tuple[Workbench, Outcome]:
    counts, summaries = np.array(totals.counts), totals.summaries
    touched = counts[:, Flag.FILLED] + counts[:, Flag.REPLACED] + counts[:, Flag.SUSPECT]
    number = int(np.minimum(touched, counts[:, Flag.TRUSTED]).argmax())
    core, region = blended(site, survey, number, result_type(job, site)), site.tiling.core(number)
    part = job.of_part(core.flags.shape)
    ranges = ",".join(f"{each.start}:{each.stop}" for each in region[: len(axes)])
    own_axes = [Axis(axis.name, axis.labels[each]) for axis, each in zip(axes, region, strict=False)]
    part = replace(part, header=replace(part.header, part=ranges))
    bench = Workbench(part, site.trial, replace(core.dataset, axes=own_axes), True, 1, None)
    result = Result(
        low_rank=core.restored,
        sparse=core.sparse,
        status=max((summary.status for summary in summaries), key=list(Status).index),
        solver_parameters=max(core.summary.parameters, ruling.parameters, key=len) | ruling.keys,
        iterations=sum(summary.iterations for summary in summaries),
        runtime_s=sum(summary.seconds for summary in summaries),
        history=History(),
        unrecovered=None,
        separated=bool(counts[:, Flag.REPLACED].any()),
        transform=None,
        denoised=any(summary.denoised for summary in summaries),
    )
    truth = site.spool.truth.read(region) if site.spool.truth else None
    outcome = Outcome(Fit(result, core.observed, result), core.observed, core.restored, result.sparse, truth)
    outcome.flags, outcome.uncertainty, outcome.is_sample = core.flags, core.uncertainty, True
    return bench, outcome
