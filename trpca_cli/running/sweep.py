"""A whole command: plan, run what is missing, and report on whatever finished."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from trpca_cli.config.applicable_keys import tailor
from trpca_cli.config.cell import Cell
from trpca_cli.config.experiment import Experiment
from trpca_cli.config.job import settings_of
from trpca_cli.config.named_data import needed_entries
from trpca_cli.config.settings import Settings
from trpca_cli.data.catalogue import Entry
from trpca_cli.data.fetching import fetch
from trpca_cli.errors import InputError
from trpca_cli.machine import usable_cores
from trpca_cli.running.dispatch import Launcher, ended_count, scatter
from trpca_cli.running.export import export_observations
from trpca_cli.running.plan import Plan, make_plan
from trpca_cli.running.provenance import describe_run
from trpca_cli.running.reports import current_report
from trpca_cli.running.tiles import Watcher
from trpca_cli.running.worker import Worker, is_done
from trpca_cli.solvers.driver import Progress
from trpca_cli.store.folder import Folder, unique_name
from trpca_cli.store.records import Record
from trpca_cli.tasks.registry import all_tasks, product_names, sheet_names, task_named
from trpca_cli.validation import validated

_CLUSTER_JOBS = 32


class Console(Watcher, Protocol):
    """Where a sweep shows how far it is."""

    def trials(self, total: int, done: int, ended: Callable[[], int]) -> AbstractContextManager[None]:
        """Follow `ended`, the number of trials that have ended since."""

    def iterations(self) -> AbstractContextManager[Progress | None]: ...

    def download(self, entry: Entry) -> AbstractContextManager[Callable[[int], object]]:
        """Gives a function to call with the size of each piece that arrives."""


@dataclass(frozen=True)
class Ending:
    folder: Path
    #: The table of scores, as text.
    summary: str
    #: None if the user interrupted the sweep.
    records: list[Record] | None
    #: A line for each file that the user came for.
    announcements: list[str] = field(default_factory=list)


def is_dry(cells: list[Cell]) -> bool:
    return validated(Settings, {"mode": "benchmark", "dry_run": cells[0].config.get("dry_run", False)}).dry_run


def prepare(cells: list[Cell], launcher: Launcher | None) -> tuple[list[str], int, int | None]:
    """Settle the cells' keys in place. Returns notes for the user, the workers, and the threads of each."""
    notes = [*dict.fromkeys(note for cell in cells for note in task_named(cell.config["mode"]).overrule(cell))]
    notes += tailor(cells)
    settings = settings_of(cells[0])
    for key in ("output_dir", "threads", "jobs", "scale", "scores", "export", "dry_run"):
        if any(cell.config[key] != cells[0].config[key] for cell in cells):
            raise InputError(f"{key} cannot be swept: it holds for the whole command")
    if settings.jobs and not launcher:
        notes.append("jobs is ignored without a launcher, such as hydra/launcher=joblib.")
    return notes, *_share_out(settings, launcher, sum(settings_of(cell).trials for cell in cells))


def run_sweep(
    cells: list[Cell], experiment: Experiment | None, launcher: Launcher | None, arguments: list[str], console: Console
) -> Ending:
    notes, workers, threads = prepare(cells, launcher)
    settings = settings_of(cells[0])
    for entry in needed_entries(cells):
        fetch(entry, console.download)
    plan = make_plan(cells, experiment, notes, workers if launcher is None or launcher.is_local else 0)
    if settings.export:
        return Ending(Path(settings.export), export_observations(plan, Path(settings.export)), [])
    folder = Folder(Path(settings.output_dir or Path("outputs") / unique_name()))
    folder.require_safe(plan.inputs, "output_dir", product_names() + sheet_names())
    if any(cell.config["data"].get("path") == settings.output_dir is not None for cell in cells):
        raise InputError("output_dir is data.path, where the results would be taken for data. Choose another folder")
    is_new = not folder.path.exists()
    with folder.writing():
        folder.write_command(describe_run(arguments, plan, folder))
        try:
            records = _run(plan, folder, launcher, workers, threads, console)
        except KeyboardInterrupt:
            return Ending(folder.path, current_report(folder), None)
        first = records[0]
        if len(records) == 1 and not (first.is_finished or first.traceback or first.files):
            if (
                is_new
                and not folder.has_tiles(first.key)
                and folder.trial_keys() == [first.key]
                and len(folder.command_paths()) == 1
            ):
                shutil.rmtree(folder.path)
            raise InputError(first.row["reason"])
        folder.show_at_top(None if plan.is_sweep else first.key, product_names())
        return Ending(folder.path, current_report(folder), records, _announcements(records, folder, plan.is_sweep))


def _announcements(records: list[Record], folder: Folder, is_sweep: bool) -> list[str]:
    is_sweep = is_sweep or folder.is_shared(record.key for record in records)
    return [
        f"{words}: {(folder.files_path(record.key) if is_sweep or record.trial else folder.path) / name}"
        + (f" (only {record.part})" if record.part else "")
        for record in records
        for name in sorted({file.partition("/")[0] for file in record.files})
        for words, pattern in (task.announced for task in all_tasks() if task.announced)
        if Path(name).match(pattern)
    ]


def _share_out(settings: Settings, launcher: Launcher | None, trials: int) -> tuple[int, int | None]:
    """Workers, and threads for each; None lets a worker on another machine count its own cores."""
    if launcher and not launcher.is_local:
        return settings.jobs or _CLUSTER_JOBS, settings.threads
    cores = usable_cores()
    workers = min(trials, settings.jobs or launcher.workers or cores // (settings.threads or 1) or 1) if launcher else 1
    return workers, settings.threads or max(1, cores // workers)


def _run(
    plan: Plan, folder: Folder, launcher: Launcher | None, workers: int, threads: int | None, console: Console
) -> list[Record]:
    records = {trial.key: folder.record(trial.key) for trial in plan.trials}
    pending = [trial for trial in plan.trials if not is_done(trial, records[trial.key], folder)]
    # A command may have been killed between storing a trial and clearing up.
    for key in (records.keys() - {trial.key for trial in pending}) & folder.keys_with_tiles():
        folder.remove_tiles(key)
    if others := sorted(folder.keys_with_tiles() - records.keys()):
        homes = ", ".join(str(folder.tiles_path(key)) for key in others)
        console.say(f"Unfinished tiles of other inputs or keys take up room. Delete them to give them up: {homes}")
    if done := len(plan.trials) - len(pending):
        console.say(f"{done} of {len(plan.trials)} trials are already in {folder.path}.")
    if damaged := sum(folder.is_damaged(trial.key) for trial in pending):
        console.say(f"The files of {damaged} of {len(plan.trials)} trials are damaged or missing, so they run again.")
    if launcher:
        with console.trials(len(plan.trials), done, lambda: ended_count(folder)):
            scatter(pending, folder, launcher, workers, threads)
        records |= {trial.key: folder.record(trial.key) for trial in pending}
    else:
        ended: dict[str, Record] = {}
        with console.trials(len(plan.trials), done, ended.__len__), console.iterations() as progress:
            worker = Worker(folder, threads or 1, progress, console)
            for trial in pending:
                ended[trial.key] = worker.work(trial)
        records |= ended
    return [record for record in records.values() if record]
