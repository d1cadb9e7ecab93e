"""A whole command: plan, run what is missing, and report on whatever finished."""

import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from trpca_cli.config.applicable_keys import tailor
from trpca_cli.config.cell import Cell
from trpca_cli.config.job import settings_of
from trpca_cli.config.settings import Experiment, Settings
from trpca_cli.errors import InputError
from trpca_cli.machine import usable_cores
from trpca_cli.running.console import following, iteration_bar, trial_bar
from trpca_cli.running.dispatch import Launch, ended_count, scatter
from trpca_cli.running.plan import Plan, make_plan
from trpca_cli.running.provenance import describe_run
from trpca_cli.running.worker import Worker, is_done
from trpca_cli.store.folder import Folder, Record, is_finished, unique_name

_CLUSTER_JOBS = 32
_INTERRUPTED = 130


@dataclass(frozen=True)
class Launcher:
    launch: Launch
    #: Whether its workers share this machine's cores and memory.
    is_local: bool
    #: The number of workers that its own settings ask for.
    workers: int | None = None


def run_sweep(cells: list[Cell], experiment: Experiment | None, launcher: Launcher | None, arguments: list[str]) -> int:
    """Returns the exit code."""
    notes = tailor(cells)
    settings = settings_of(cells[0])
    for key in ("output_dir", "threads", "jobs", "scale"):
        if any(cell.config[key] != cells[0].config[key] for cell in cells):
            raise InputError(f"{key} cannot be swept: it holds for the whole command")
    if settings.jobs and not launcher:
        notes.append("jobs is ignored without a launcher, such as hydra/launcher=joblib.")
    workers, threads = _share_out(settings, launcher, sum(settings_of(cell).trials for cell in cells))
    plan = make_plan(cells, experiment, notes, workers if launcher is None or launcher.is_local else 0)
    folder = Folder(Path(settings.output_dir or Path("outputs") / unique_name()))
    folder.require_safe(plan.inputs, "output_dir")
    if any(cell.config["data"].get("path") == settings.output_dir is not None for cell in cells):
        raise InputError("output_dir is data.path, where the results would be taken for data. Choose another folder")
    is_new = not folder.path.exists()
    with folder.writing():
        folder.write_json(folder.path / "runs" / f"{folder.run}.json", describe_run(arguments, plan, folder))
        try:
            records = _run(plan, folder, launcher, workers, threads)
        except KeyboardInterrupt:
            records = None
        if records and len(records) == 1 and not is_finished(records[0]) and "traceback" not in records[0]:
            if is_new and folder.trial_keys() == [records[0]["key"]] and len(folder.runs()) == 1:
                shutil.rmtree(folder.path)
            raise InputError(records[0]["row"]["reason"])
        if records:
            folder.show_at_top(None if plan.is_sweep else records[0]["key"])
        from trpca_cli.reporting.report import write_report  # Drawing's libraries are not needed to refuse a job.

        print(write_report(folder))
    for record in records if records and settings.restoring else ():
        home = folder.files_path(record["key"]) if plan.is_sweep or record["trial"] else folder.path
        print(*(f"Restored: {path}\n" for path in sorted(home.glob("restored*"))), sep="", end="")
    print(f"Results: {folder.path}")
    if records is None:
        print(f"Interrupted. To resume, run the same command with output_dir={folder.path}", file=sys.stderr)
        return _INTERRUPTED
    bad = Counter(status for record in records if (status := record["row"]["status"]) in ("failed", "diverged"))
    if bad:
        print(
            f"Error: {', '.join(f'{n} {status}' for status, n in bad.items())} of {len(records)} trials",
            file=sys.stderr,
        )
    return int(bool(bad) or not any(map(is_finished, records)))


def _share_out(settings: Settings, launcher: Launcher | None, trials: int) -> tuple[int, int | None]:
    """Workers, and threads for each; None lets a worker on another machine count its own cores."""
    if launcher and not launcher.is_local:
        return settings.jobs or _CLUSTER_JOBS, settings.threads
    cores = usable_cores()
    workers = min(trials, settings.jobs or launcher.workers or cores // (settings.threads or 1) or 1) if launcher else 1
    return workers, settings.threads or max(1, cores // workers)


def _run(plan: Plan, folder: Folder, launcher: Launcher | None, workers: int, threads: int | None) -> list[Record]:
    records = {trial.key: folder.record(trial.key) for trial in plan.trials}
    pending = [trial for trial in plan.trials if not is_done(trial, records[trial.key], folder)]
    if done := len(plan.trials) - len(pending):
        print(f"{done} of {len(plan.trials)} trials are already in {folder.path}.", file=sys.stderr)
    with trial_bar(len(plan.trials), done) as bar:
        if launcher:
            with following(bar, lambda: ended_count(folder)):
                scatter(pending, folder, launcher.launch, workers, threads)
            records |= {trial.key: folder.record(trial.key) for trial in pending}
        else:
            with iteration_bar() as progress:
                worker = Worker(folder, threads or 1, progress)
                for trial in pending:
                    records[trial.key] = worker.work(trial)
                    bar.update()
    return [record for record in records.values() if record]
