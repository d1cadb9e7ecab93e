"""`report.html`, which holds all its pictures, and links to the files that lie beside it."""

import base64
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from trpca_cli.reporting.brief import brief
from trpca_cli.reporting.palettes import FLAG_LEGEND
from trpca_cli.reporting.results import Configuration, Results
from trpca_cli.reporting.table import Table
from trpca_cli.reporting.viewers import Pack, viewers
from trpca_cli.reporting.wording import case_name
from trpca_cli.store.folder import ARRAYS

_MOST_OWNERS, _MOST_NAMED = 16, 3


@dataclass(frozen=True)
class SavedFigure:
    name: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class _Files:
    owner: str
    #: Which part of the input they hold, if not all.
    part: str
    #: Names and addresses.
    links: list[tuple[str, str]]


def _has_content(path: Path) -> bool:
    """A table's header alone is none."""
    if path.is_dir():
        return any(path.iterdir())
    if path.suffix != ".csv":
        return path.stat().st_size > 0
    with path.open("rb") as file:
        return len(list(islice(file, 2))) > 1 or path.stem == "restored"


def _files(each: Configuration, results: Results) -> _Files:
    record, folder = each.records[0], results.folder
    names = sorted({name.partition("/")[0] for name in record.files} - set(ARRAYS)) if folder.is_whole(record) else []
    links = [
        (name, quote(f"files/{record.key}/{name}", errors="surrogateescape"))
        for name in names
        if not (path := folder.files_path(record.key) / name).exists() or _has_content(path)
    ]
    return _Files(each.name(results.keys), record.part, links)


def _listed(names: list[str], plural: str) -> str:
    *others, last = dict.fromkeys(names)
    if len(others) >= _MOST_NAMED:
        return f"{len(others) + 1} {plural}"
    return f"{', '.join(others)} and {last}" if others else last


def _title(results: Results) -> str:
    """The experiment's own, or else what was done to which data."""
    if title := results.experiment.get("title"):
        return str(title)
    data = _listed(
        [each.texts.get("data.sample") or case_name(each, []) for each in results.configurations], "data sets"
    )
    methods = _listed([each.method for each in results.configurations], "methods")
    if all(each.settings["mode"] == "restore" for each in results.configurations):
        return f"Restore of {data}" + f" with {methods}" * (methods != "auto")
    return f"{methods} on {data}"


def to_html(results: Results, main: Table | None, summary: Table, figures: list[SavedFigure], sheets: list[str]) -> str:
    """`sheets` are the names of the tables' files."""
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    slices, series = viewers(results, pack := Pack())
    return environment.get_template("report.html").render(
        title=_title(results),
        brief=brief(results),
        main=main,
        # An experiment that lays out its summary, as a paper did, has come for that.
        main_leads=main and not (results.experiment.get("columns") or results.experiment.get("published")),
        summary=summary,
        sheets=[name for name in sheets if _has_content(results.folder.path / name)],
        files=[files for each in results.with_previews[:_MOST_OWNERS] if (files := _files(each, results)).links],
        figures=[(figure, base64.b64encode(figure.png).decode()) for figure in figures],
        slices=slices,
        series=series,
        arrays=pack.arrays,
        flags={int(flag): entry for flag, entry in FLAG_LEGEND.items()},
        runs=list({run.command: run for run in results.runs}.values()),
    )
