"""A whole command: plan, run what is missing, and report on whatever finished."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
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
from trpca_cli.notes import counted
from trpca_cli.reporting.results import Results, grouped
from trpca_cli.reporting.tuning import best_of, is_lost
from trpca_cli.running.dispatch import Launcher, ended_count, scatter
from trpca_cli.running.export import export_observations
from trpca_cli.running.plan import Plan, Trial, make_plan, method_and_case
from trpca_cli.running.provenance import Origin, describe_run
from trpca_cli.running.reports import current_report
from trpca_cli.running.search import first_design, searches_of
from trpca_cli.running.tiles import Watcher
from trpca_cli.running.worker import Worker, is_done, store_failure
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.store.folder import Folder, unique_name
from trpca_cli.store.records import Command, Record
from trpca_cli.tasks.registry import all_tasks, product_names, sheet_names, task_named
from trpca_cli.validation import validated

_CLUSTER_JOBS = 32
_OF_THE_COMMAND = (
    *("output_dir", "input_dir", "threads", "jobs", "scale", "scores", "export", "dry_run"),
    *("select", "search_budget"),
)


class Console(Watcher, Protocol):
    """Where a sweep shows how far it is."""

    def trials(self, total: int, done: int, ended: Callable[[], int]) -> AbstractContextManager[None]:
        """Follow `ended`, the number of trials that have ended since."""

    def show(self, summary: str, announcements: Sequence[str] = ()) -> None:
        """The results, as soon as they are known, with a line for each file that the user came for."""

    def iterations(self) -> AbstractContextManager[Progress | None]: ...

    def download(self, entry: Entry) -> AbstractContextManager[Callable[[int], object]]:
        """Gives a function to call with the size of each piece that arrives."""


@dataclass(frozen=True)
class Ending:
    folder: Path
    #: None if the user interrupted the sweep.
    records: list[Record] | None
    #: The keys of the candidates whose lack of a result is a finding, and no failure of the command.
    passed_over: set[str] = field(default_factory=set)


def is_dry(cells: list[Cell]) -> bool:
    return validated(Settings, {"mode": "benchmark", "dry_run": cells[0].config.get("dry_run", False)}).dry_run


def prepare(cells: list[Cell], launcher: Launcher | None) -> tuple[list[Cell], list[str], int, int | None]:
    """Settle the cells' keys. Returns the cells to plan, notes for the user, the workers, and the threads of each."""
    notes = [*dict.fromkeys(note for cell in cells for note in task_named(cell.config["mode"]).overrule(cell))]
    notes += tailor(cells)
    settings = settings_of(cells[0])
    for key in _OF_THE_COMMAND:
        if any(cell.config.get(key) != cells[0].config.get(key) for cell in cells):
            raise InputError(f"{key} cannot be swept: it holds for the whole command")
    if settings.jobs and not launcher:
        notes.append("jobs is ignored without a launcher, such as hydra/launcher=joblib.")
    if settings.select == "oracle" and any(_lacks_truth(cell) for cell in cells):
        raise InputError("select=oracle chooses by the truth, which a restore lacks; use select=validation")
    cells, on_ranges = first_design(cells, whole_budget=settings.dry_run)
    return cells, notes + on_ranges, *_share_out(settings, launcher, sum(settings_of(cell).trials for cell in cells))


def _lacks_truth(cell: Cell) -> bool:
    return cell.config["mode"] == "restore" and not any(map(cell.config["data"].get, ("truth", "labels")))


def run_sweep(
    cells: list[Cell], experiment: Experiment | None, launcher: Launcher | None, origin: Origin, console: Console
) -> Ending:
    cells, notes, workers, threads = prepare(cells, launcher)
    settings = settings_of(cells[0])
    for entry in needed_entries(cells):
        fetch(entry, console.download)
    plan = make_plan(cells, experiment, notes, workers if launcher is None or launcher.is_local else 0)
    if settings.export:
        console.show(export_observations(plan, Path(settings.export)))
        return Ending(Path(settings.export), [])
    folder = Folder(Path(settings.output_dir or Path("outputs") / unique_name()))
    folder.require_safe(plan.inputs, "output_dir", product_names() + sheet_names())
    if any(cell.config["data"].get("path") == settings.output_dir is not None for cell in cells):
        raise InputError("output_dir is data.path, where the results would be taken for data. Choose another folder")
    is_new = not folder.path.exists()
    with folder.writing():
        command = describe_run(origin, plan, folder)
        try:
            records = _run(plan, command, folder, launcher, workers, threads, console)
        except KeyboardInterrupt:
            current_report(folder, console.show)
            return Ending(folder.path, None)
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
        shown, passed_over = records, set[str]()
        if settings.select:
            chosen = {record.key for record in best_of(Results(folder)).records}
            shown = [record for record in records if record.key in chosen]
            passed_over = _passed_over(plan.trials, records)
        if announcements := _announcements(shown, folder, plan.is_sweep):
            announcements.append(f"Report: {folder.path / 'report.html'}")
        for warning in current_report(folder, lambda summary: console.show(summary, announcements)):
            console.say(warning)
        return Ending(folder.path, records, passed_over)


def _passed_over(trials: list[Trial], records: list[Record]) -> set[str]:
    """The candidates that diverged or were refused, where their method has a usable one."""
    record_of = {record.key: record for record in records}
    contests = grouped(trials, lambda trial: (method_and_case(trial.cell), trial.index)).values()
    return {
        record.key
        for candidates in ([record_of[trial.key] for trial in own] for own in contests)
        if not all(map(is_lost, candidates))
        for record in candidates
        if record.is_refused or record.status == "diverged"
    }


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
    plan: Plan,
    command: Command,
    folder: Folder,
    launcher: Launcher | None,
    workers: int,
    threads: int | None,
    console: Console,
) -> list[Record]:
    """In rounds, since a search adds trials to the plan as its earlier ones end."""
    ended: dict[str, Record] = {}
    searches = searches_of(plan)

    def result_of(trial: Trial) -> Record | None:
        if trial.key not in ended and (record := folder.record(trial.key)) and is_done(trial, record, folder):
            ended[trial.key] = record
        return ended.get(trial.key)

    def next_round() -> list[Trial]:
        plan.trials += [trial for search in searches for trial in search.advance(result_of)]
        command.configurations = list(dict.fromkeys(trial.identity.configuration for trial in plan.trials))
        folder.write_command(command)
        return [trial for trial in plan.trials if result_of(trial) is None]

    pending = next_round()
    total, done = len(plan.trials) + sum(search.fits_left for search in searches), len(ended)
    _say_what_is_there(folder, pending, set(ended), total, console)
    count = (lambda: ended_count(folder)) if launcher else (lambda: len(ended) - done)
    with console.trials(total, done, count), nullcontext() if launcher else console.iterations() as progress:
        worker = Worker(folder, threads or 1, progress, console)
        while pending:
            if launcher:
                scatter(pending, folder, launcher, workers, threads)
            for trial in pending:
                ended[trial.key] = _stored(trial, folder) if launcher else worker.work(trial)
            pending = next_round() if searches else []
    return [ended[trial.key] for trial in plan.trials]


def _stored(trial: Trial, folder: Folder) -> Record:
    return folder.record(trial.key) or store_failure(trial, folder, Status.FAILED, "its worker left no result")


def _say_what_is_there(folder: Folder, pending: list[Trial], done: set[str], total: int, console: Console) -> None:
    # A command may have been killed between storing a trial and clearing up.
    for key in done & folder.keys_with_tiles():
        folder.remove_tiles(key)
    if others := sorted(folder.keys_with_tiles() - {trial.key for trial in pending}):
        homes = ", ".join(str(folder.tiles_path(key)) for key in others)
        console.say(f"Unfinished tiles of other inputs or keys take up room. Delete them to give them up: {homes}")
    if done:
        console.say(
            f"{len(done)} of {counted(total, 'trial')} {'is' if len(done) == 1 else 'are'} already in {folder.path}."
        )
    if damaged := sum(folder.is_damaged(trial.key) for trial in pending):
        console.say(f"Trials whose files are damaged or missing, and which run again: {damaged} of {total}.")
