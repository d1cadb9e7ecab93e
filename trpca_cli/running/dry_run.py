"""`dry_run=true`: what a command would run, download, hold in memory and take in time."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from trpca_cli.config.budget import size_text
from trpca_cli.config.cell import Cell
from trpca_cli.config.experiment import Experiment
from trpca_cli.config.job import Job, peak_memory, settings_of
from trpca_cli.config.named_data import entries_of, needed_entries
from trpca_cli.data.dataset import shape_text
from trpca_cli.data.fetching import check
from trpca_cli.data.stand_in import write_stand_in
from trpca_cli.notes import counted
from trpca_cli.running.dispatch import Launcher
from trpca_cli.running.plan import Plan, Trial, make_plan
from trpca_cli.running.sweep import prepare
from trpca_cli.running.timing import Timing, time_methods
from trpca_cli.running.worker import is_done
from trpca_cli.store.folder import Folder
from trpca_cli.tasks.registry import streaming_task

#: Seconds for planning and timing, and the least of them that timing gets.
_BUDGET, _LEAST_TIMING = 65.0, 20.0
#: Rough seconds to start and to draw a report, and for each pictured trial's share of its figures.
_REPORT_SECONDS, _PICTURE_SECONDS = 6.0, 0.2
_MOST_LINES = 40


def dry_run(
    cells: list[Cell], experiment: Experiment | None, launcher: Launcher | None, say: Callable[[str], None]
) -> str:
    """The forecast, as text. Nothing is downloaded, and nothing is written outside a temporary folder."""
    started = time.monotonic()
    cells, notes, workers, threads = prepare(cells, launcher)
    entries = needed_entries(cells)
    for entry in entries:
        if entry.path.exists():
            check(entry)
    downloads = [f"{entry.name}, {size_text(entry.size)}" for entry in entries if not entry.is_available]
    with tempfile.TemporaryDirectory() as scratch:
        if [cell for cell in cells if use_stand_in(cell, Path(scratch))]:
            notes.append("Data that are not here yet were timed on built-in data of their shape.")
        is_local = launcher is None or launcher.is_local
        plan = make_plan(cells, experiment, notes, workers * is_local)
        pending = _pending(plan, settings_of(cells[0]).output_dir)
        timings = _by_method(pending)
        if settings_of(cells[0]).export:
            notes.append("export solves nothing; the times are those of solving.")
        say("Timing trials on parts of the data, for up to about a minute.")
        time_methods(timings, max(_BUDGET - (time.monotonic() - started), _LEAST_TIMING), threads or 1)
        jobs = {trial.identity.configuration: (trial, job) for timing in timings for trial, job in timing.trials}
        memory = max((_memory(*pair, workers if is_local else 1) for pair in jobs.values()), default=peak_memory(0))
    lines = [
        f"Runs: {_runs_text(plan, pending)}",
        f"Downloads: {'; '.join(downloads) or 'none'}",
        f"Peak memory: about {size_text(memory)}{'' if is_local else ' for each job'}",
        f"Estimated time: {_time_text(timings, pending, workers)}",
    ]
    refusals = Counter(trial.refusal for trial in plan.trials if trial.refusal)
    remarks = [f"{count:,} would be {status}: {why}" for (status, why), count in refusals.most_common(_MOST_LINES)]
    remarks += [f"{timing.name} could not be timed: {timing.failure}" for timing in timings if timing.failure]
    blocks = [_table(timings), lines, [*remarks, *plan.notes, *plan.caveats, "Dry run: no results were written."]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def use_stand_in(cell: Cell, scratch: Path) -> bool:
    """Change the cell in place, if its data have yet to be fetched."""
    if all(entry.path.exists() for entry in entries_of(cell)):
        return False
    data, (*views, last) = cell.config["data"], entries_of(cell)
    if views:
        data |= {"path": None, "shape": [sum(view.shape[0] for view in views), last.shape[0], 1]}
    else:
        data |= {"path": str(write_stand_in(last, scratch)), "variable": None}
    data["sample"] = None
    return True


def _pending(plan: Plan, output_dir: str | None) -> list[Trial]:
    trials = [trial for trial in plan.trials if not trial.refusal]
    if output_dir is None:
        return trials
    folder = Folder(Path(output_dir))
    if folder.path.is_file():
        folder.require_safe([], "output_dir", [])
    return [trial for trial in trials if not is_done(trial, folder.record(trial.key), folder)]


def _by_method(trials: list[Trial]) -> list[Timing]:
    jobs: dict[str, Job] = {}
    methods: dict[str, list[tuple[Trial, Job]]] = {}
    for trial in trials:
        if (key := trial.identity.configuration) not in jobs:
            jobs[key] = Job.of(trial.cell)
        name = trial.cell.method
        methods.setdefault(name, []).append((trial, jobs[key]))
    return [Timing(name, own) for name, own in methods.items()]


def _memory(trial: Trial, job: Job, workers: int) -> float:
    if trial.budget:
        return trial.budget * workers
    return peak_memory(0, workers) if streaming_task(job) else job.memory(workers)


def duration_text(seconds: float) -> str:
    """In the largest unit of which there are at least one and a half."""
    unit, size = next((pair for pair in (("h", 3600), ("min", 60)) if seconds >= 1.5 * pair[1]), ("s", 1))
    return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"


def _runs_text(plan: Plan, pending: list[Trial]) -> str:
    configurations = len({trial.identity.configuration for trial in plan.trials})
    text = f"{len(plan.trials):,}, of {counted(configurations, 'configuration')}"
    done = sum(not trial.refusal for trial in plan.trials) - len(pending)
    return f"{text}; {done:,} {'is' if done == 1 else 'are'} done already" if done else text


def _time_text(timings: list[Timing], pending: list[Trial], workers: int) -> str:
    clock, cpu = (sum(timing.totals()[which] for timing in timings) for which in (0, 1))
    report = _REPORT_SECONDS + _PICTURE_SECONDS * sum(trial.is_pictured for trial in pending)
    bound = "at least" if any(timing.is_cut or not timing.samples for timing in timings) else "about"
    spread = f" on {workers} workers" if workers > 1 else ""
    return f"{bound} {duration_text(clock / workers + report)}{spread}, with {duration_text(cpu + report)} of CPU time"


def _table(timings: list[Timing]) -> list[str]:
    rows = [("Method", "Runs", "Largest data", "Time")]
    for timing in timings:
        shape = max((job.header.shape for _, job in timing.trials), key=math.prod)
        total = duration_text(timing.totals()[0]) + " or more" * timing.is_cut if timing.samples else "not timed"
        rows.append((timing.name, f"{len(timing.trials):,}", shape_text(shape), total))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if timings else []
