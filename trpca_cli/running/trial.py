"""One trial: load, let the tasks prepare, solve, and let them conclude."""

from pathlib import Path

import numpy as np

from trpca_cli.algebra.parallel import blocks
from trpca_cli.api import PRECISIONS
from trpca_cli.config.imported import Imported, exchange_name
from trpca_cli.config.job import Job
from trpca_cli.config.plug_ins import own_scores
from trpca_cli.config.tuning import VALIDATION_ERROR
from trpca_cli.data.dataset import Dataset
from trpca_cli.running.plan import Trial
from trpca_cli.running.validating import validation_error
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.solvers.registry import solver_names
from trpca_cli.streams import stream
from trpca_cli.tasks.axis_previews import pictures_of
from trpca_cli.tasks.exchange import imported_fit
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.registry import task_named, tasks_for
from trpca_cli.tasks.tiled_run import TiledRun
from trpca_cli.tasks.workbench import Fit, Workbench


class Loader:
    """Keeps the last data set, which the next trial usually needs too."""

    def __init__(self) -> None:
        self._kept: dict[object, Dataset] = {}

    def load(self, job: Job, trial: Trial) -> Dataset:
        settings = job.settings
        draw = (trial.index, settings.precision) if job.header.is_random else None
        key = trial.identity.source, job.header.shape, draw
        if key not in self._kept:
            self._kept.clear()
            rng = stream(settings.seed, trial.index, "data")
            self._kept[key] = job.data.load(settings.restoring, PRECISIONS[settings.precision], rng)
        return self._kept[key]


def prepared(job: Job, trial: Trial, dataset: Dataset, threads: int, progress: Progress | None) -> Workbench:
    """The observations and the solver, as the tasks leave them."""
    bench = Workbench(job, trial.index, dataset, trial.is_pictured, threads, progress)
    bench.observations_key = f"{trial.identity.observations}-{trial.index}-{job.settings.precision}-{job.split_axis}"
    bench.own_scores = own_scores(trial.cell.plug_ins)
    for task in tasks_for(job):
        task.prepare(bench)
    return bench


def _fit(bench: Workbench, trial: Trial) -> Fit:
    if isinstance(solver := bench.solver, Imported):
        name = exchange_name(trial.cell.config, trial.identity.observations, trial.index)
        return imported_fit(bench, Path(str(solver.path), name))
    tracked = bench.reference if bench.job.settings.track_error else None
    return task_named(bench.job.settings.mode).solve(
        bench, None if tracked is None else bench.layout.to_solver(tracked)
    )


def run_trial(job: Job, trial: Trial, dataset: Dataset, threads: int, progress: Progress | None) -> Outcome:
    tasks, bench = tasks_for(job), prepared(job, trial, dataset, threads, progress)
    validation = {VALIDATION_ERROR: validation_error(bench, trial.folds)} if trial.folds else {}
    outcome = Outcome.of(bench, fit := _fit(bench, trial))
    outcome.score(**validation)
    _record_facts(bench, outcome)
    if fit.result.status is not Status.DIVERGED:
        for task in tasks:
            task.conclude(bench, outcome)
        if trial.is_pictured:
            outcome.previews += pictures_of(outcome, job.header, trial.slices, dataset.axes)
    return outcome


def run_in_tiles(job: Job, run: TiledRun) -> Outcome:
    outcome = task_named(job.settings.mode).run_in_tiles(job, run)
    _record_parameters(job, outcome)
    outcome.score(runtime_s=outcome.fit.result.runtime_s, iterations=outcome.fit.result.iterations)
    return outcome


def _record_parameters(job: Job, outcome: Outcome) -> None:
    """The value really used for each."""
    result = outcome.fit.result
    roles = job.header.roles[:2] if job.header.is_matrix else job.header.roles
    outcome.used["data.roles"] = [str(role or "inferred") for role in roles]
    outcome.used |= {"transform.p": result.p} if result.transform else {}
    outcome.used |= {f"solver.{key}": value for key, value in result.solver_parameters.items()}
    outcome.used |= {f"sampling.{key}": value for key, value in job.sampling.used().items()}


def _record_facts(bench: Workbench, outcome: Outcome) -> None:
    result, observed = outcome.fit.result, bench.observed
    _record_parameters(bench.job, outcome)
    gaps = sum(np.count_nonzero(np.isnan(observed[rows])) for rows in blocks(len(observed), observed[0].size))
    outcome.score(observed_fraction=1 - gaps / observed.size, runtime_s=result.runtime_s)
    if not isinstance(bench.solver, Imported):
        outcome.score(iterations=result.iterations)
    if result.unrecovered is not None:
        lost = result.unrecovered if bench.domain is None else result.unrecovered & bench.domain
        if share := np.count_nonzero(lost) / lost.size:
            outcome.score(unrecovered_fraction=share)
            able = ", ".join(solver_names(lambda solver: len(solver.interpolates) >= 3))
            outcome.notes.append(
                f"{share:.1%} of the entries are not recovered: the observations tell this solver nothing about them. "
                f"Solvers that fill wholly missing slices: {able}."
            )
