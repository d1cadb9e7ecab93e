"""`report.html`, which holds all its pictures, and links to the files that lie beside it."""

import base64
import io
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from trpca_cli.reporting import palettes
from trpca_cli.reporting.pictures import case_title, cases
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys
from trpca_cli.reporting.table import Table
from trpca_cli.store.folder import ARRAYS
from trpca_cli.store.previews import Layers, Slices

_MOST_METHODS, _MOST_OWNERS = 24, 16
#: Once the slices take this much of the page, further cases are left to the figures.
_MOST_BYTES = 16_000_000


@dataclass(frozen=True)
class SavedFigure:
    name: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class _Film:
    """One result's slices."""

    #: Each layer's title, and the number of its strip.
    layers: list[tuple[str, int]]
    slices: list[str]
    start: int
    aspect: float
    #: Words and their colours.
    legend: list[tuple[str, tuple[int, int, int]]]


@dataclass(frozen=True)
class _Files:
    owner: str
    #: Which part of the input they hold, if not all.
    part: str
    #: Names and addresses.
    links: list[tuple[str, str]]


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _film_strip(pictures: np.ndarray, is_exact: bool) -> str:
    """The slices one below the other. The slider shifts this one picture."""
    strip, file = Image.fromarray(np.concatenate(pictures)), io.BytesIO()
    # JPEG would smear slices that are then enlarged.
    kind = "png" if is_exact or pictures[0].size < 3 * 64 * 64 else "jpeg"
    strip.save(file, kind, compress_level=3, quality=88, subsampling=0)
    return _data_address(file.getvalue(), kind)


def _layers(preview: Slices, layers: Layers) -> dict[str, np.ndarray]:
    values = {
        "Reference": layers.reference,
        "Observed": layers.observed,
        "Result": layers.recovered,
        "Foreground": layers.foreground,
    }
    shown = {title: palettes.in_colour(preview, levels) for title, levels in values.items() if levels is not None}
    if layers.flags is not None:
        shown["Change"] = palettes.flags_in_colour(layers.flags, layers.recovered)
    if layers.removed is not None:
        title = f"Removed, from purple at +{preview.largest_removed:.3g} to orange at as much below 0"
        shown[title] = palettes.on_scale(layers.removed, palettes.REMOVED_MAP)
    if layers.uncertainty is not None:
        title = f"Uncertainty, from blue at 0 to yellow at ± {preview.largest_uncertainty:.3g}"
        shown[title] = palettes.uncertainty_in_colour(layers.uncertainty)
    return shown


def _film(preview: Slices, strips: dict[str, int], is_compared: bool) -> _Film:
    """Adds its pictures to `strips`, which the films share."""
    # A photograph's one slice is also kept large, and zooming in on two methods needs that.
    is_large = is_compared and np.array_equal(preview.featured.numbers, preview.slider.numbers)
    shown = preview.featured if is_large else preview.slider
    numbers, flags = shown.numbers.tolist(), shown.flags
    layers = [
        (title, strips.setdefault(_film_strip(pictures, is_exact=title == "Change"), len(strips)))
        for title, pictures in _layers(preview, shown).items()
    ]
    height, width = shown.observed.shape[1:3]
    most_changed = int(preview.featured.numbers[0])
    start = numbers.index(most_changed) if flags is not None and most_changed in numbers else len(numbers) // 2
    legend = [entry for flag, entry in palettes.FLAG_LEGEND.items() if flags is not None and (flags == flag).any()]
    return _Film(layers, shown.names(), start, float(np.clip(width / height, 0.5, 2.5)), legend)


def _cases(results: Results, strips: dict[str, int]) -> Iterator[dict[str, object]]:
    """For the page's script."""
    for case in cases(results):
        if sum(map(len, strips)) > _MOST_BYTES:
            return
        members = case[:_MOST_METHODS]
        keys = distinguishing_keys(members)
        films = [
            asdict(_film(results.preview(each, Slices), strips, len(members) > 1))
            | {"name": each.name(keys) or each.method, "isChosen": each.method == results.against}
            for each in members
        ]
        yield {"name": case_title(results, members), "films": films}


def _files(each: Configuration, results: Results) -> _Files:
    record = each.records[0]
    names = sorted({name.partition("/")[0] for name in record.files} - set(ARRAYS))
    links = [(name, quote(f"files/{record.key}/{name}", errors="surrogateescape")) for name in names]
    return _Files(each.name(results.keys), record.part, links if results.folder.is_whole(record) else [])


def to_html(results: Results, main: Table | None, summary: Table, figures: list[SavedFigure], sheets: list[str]) -> str:
    """`sheets` are the names of the tables' files."""
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    strips: dict[str, int] = {}
    shown = list(_cases(results, strips))
    return environment.get_template("report.html").render(
        main=main,
        # An experiment that lays out its summary, as a paper did, has come for that.
        main_leads=main and not (results.experiment.get("columns") or results.experiment.get("published")),
        summary=summary,
        sheets=sheets,
        files=[files for each in results.with_previews[:_MOST_OWNERS] if (files := _files(each, results)).links],
        figures=[(figure, _data_address(figure.png, "png")) for figure in figures],
        cases=shown,
        strips=list(strips),
        runs=list({run.command: run for run in results.runs}.values()),
    )
