"""Write a folder's report, unless it already says what a new one would."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trpca_cli
from trpca_cli.data.opening import forget_sources, stamp
from trpca_cli.machine import release_memory
from trpca_cli.reporting.selection import Selection
from trpca_cli.store.folder import REPORTS, Folder
from trpca_cli.tasks.registry import all_tasks, sheet_names


def report_on(folder: Folder, show: Callable[[str], None], selection: Selection | None = None) -> list[str]:
    """Write every task's tables and figures, and return any warnings. `show` gets the summary before any drawing."""
    from trpca_cli.reporting.report import write_report  # Drawing's libraries are not needed to refuse a job.

    plots = (plot for task in all_tasks() for plot in task.plots())
    return write_report(folder, plots, sheet_names(), selection or Selection(), show)


def current_report(folder: Folder, show: Callable[[str], None]) -> list[str]:
    """As `report_on`, but a command that changed nothing draws nothing."""
    memo, sources = folder.path / "runs" / ".reported", _sources(folder)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        earlier = json.loads(memo.read_bytes())
        if (earlier["sources"], earlier["report"]) == (sources, _report(folder)):
            warnings = list(earlier["warnings"])
            show(str(earlier["summary"]))
            return warnings
    forget_sources()
    release_memory()
    shown: list[str] = []

    def show_and_keep(text: str) -> None:
        shown.append(text)
        show(text)

    warnings = report_on(folder, show_and_keep)
    folder.write_json(memo, {"sources": sources, "report": _report(folder), "summary": shown[0], "warnings": warnings})
    return warnings


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _sources(folder: Folder) -> str:
    """Everything that a report is made from. The latest command counts most, and repeating it adds nothing."""
    commands = dict.fromkeys(run.model_dump_json(exclude={"name", "started"}) for run in folder.commands()[::-1])
    drawing = Path(trpca_cli.__file__).parent / "reporting"
    code = [stamp(path) for path in sorted(drawing.rglob("*.*")) if path.suffix != ".pyc"]
    files = [sorted(folder.file_sizes(path.name).items()) for path in sorted(folder.path.glob("files/*/"))]
    return _digest([list(commands), code, stamp(folder.path / "trials"), files])


def _report(folder: Folder) -> str:
    return _digest([stamp(folder.path / name) for name in (*REPORTS, *sheet_names())])
