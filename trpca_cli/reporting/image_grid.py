"""Lay pictures out as one figure, with their coordinates, colour bars and legend."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trpca_cli.flags import Flag
from trpca_cli.reporting import palettes
from trpca_cli.reporting.canvas import LETTER, LINE, TYPE, WIDEST, Box, Canvas
from trpca_cli.reporting.insets import Inset
from trpca_cli.reporting.palettes import Bar
from trpca_cli.reporting.style import figure_width
from trpca_cli.store.labels import with_unit
from trpca_cli.store.previews import Side, Slices

#: In inches: between pictures, a tick, the widest picture, and a colour bar's thickness and least length.
_GAP, _TICK, _SIDE, _BAR, _BAR_LENGTH = 0.08, 0.04, 2.6, 0.13, 2.6
#: The most panels in a row: of one slice, and of several.
_MOST_ACROSS = 5, 7
_LONGEST_TICK, _NARROWEST = 16, 1.1


@dataclass(frozen=True)
class Panel:
    title: str
    #: Slices × height × width × RGB.
    pictures: np.ndarray
    #: None for the data's own values, and for flags.
    bar: Bar | None = None
    flags: tuple[Flag, ...] | None = None

    @property
    def shows_values(self) -> bool:
        return self.bar is None and self.flags is None


def draw(columns: list[Panel], preview: Slices, insets: Sequence[Inset] = ()) -> Figure:
    """A row for each slice and a column for each panel. Many panels wrap."""
    count, height, width = columns[0].pictures.shape[:3]
    shape = float(np.clip(height / width, 0.45, 1.6))
    widest = TYPE / 8 * printed if (printed := figure_width()) else WIDEST  # In print, its type has 8 points.
    wraps = -(-len(columns) // min(_MOST_ACROSS[count > 1], int(widest / _NARROWEST)))
    across = -(-len(columns) // wraps)
    is_numbered = len(preview.slider.numbers) > 1 or bool(preview.along)
    is_labelled = preview.down.is_labelled or preview.across.is_labelled
    down_ticks = _side_ticks(preview.down, 3) if is_labelled else {}
    tick_room = _TICK + _GAP + LETTER * max(map(len, down_ticks.values())) if down_ticks else 0
    left = _GAP + tick_room + LINE * is_labelled
    side = min(_SIDE / max(1, shape**0.5), (widest - left) / across - _GAP)
    titles = [
        "\n".join(textwrap.fill(line, int(side / LETTER) + 2) for line in own.title.split("\n")) for own in columns
    ]
    headroom = _GAP + LINE * (1 + max(title.count("\n") for title in titles))
    pitch = LINE * is_numbered + side * shape + _GAP
    block = headroom + count * pitch + 2 * LINE * is_labelled
    bars = [bar for bar in dict.fromkeys(panel.bar for panel in columns) if bar]
    if preview.featured.observed.shape[3] == 1 and columns[0].shows_values:
        bars.insert(0, palettes.value_bar(preview))
    legend = palettes.legend({flag for panel in columns for flag in panel.flags or ()}, preview.flag_shares)
    wide = max(left + across * (side + _GAP), min(_BAR_LENGTH * len(bars), widest), _legend_width(legend) + 2 * _GAP)
    bar_room = (_GAP + _BAR + _TICK + 2.2 * LINE) * bool(bars)
    canvas = Canvas(wide, wraps * block + bar_room + 1.6 * LINE * bool(legend), max(1, across / _MOST_ACROSS[0]))

    names = preview.featured.names()
    for number, (panel, title) in enumerate(zip(columns, titles, strict=True)):
        wrap, column = divmod(number, across)
        x, top = left + column * (side + _GAP), wrap * block + headroom
        canvas.text(x + side / 2, top - _TICK, title, va="bottom")
        for row, picture in enumerate(panel.pictures[:count]):
            box = Box(x, top + row * pitch + LINE * is_numbered, side, side * shape)
            canvas.picture(picture, box)
            if insets and panel.shows_values:
                insets[row].draw(canvas, picture, box)
            if column == 0 and is_numbered:
                name = f"{preview.slice_word} {names[row]}"[: int((wide - x) / LETTER)]
                canvas.text(x, box.top - _TICK / 2, name, ha="left", va="bottom")
            if column == 0 and is_labelled:
                _label_left(canvas, box, down_ticks)
        if column == 0 and is_labelled:
            canvas.text(_TICK + LINE / 2, top + count * pitch / 2, _title(preview.down, count * pitch), rotation=90)
            _label_below(canvas, box, _side_ticks(preview.across, side / LETTER), _title(preview.across, side))
    room = min(wide / max(1, len(bars)), 1.5 * _BAR_LENGTH)
    for number, bar in enumerate(bars):
        start = (wide - room * len(bars)) / 2 + number * room
        _draw_bar(canvas, bar, Box(start + 0.08 * room, wraps * block + _GAP, 0.84 * room, _BAR))
    _draw_legend(canvas, legend, (wide - _legend_width(legend)) / 2, wraps * block + bar_room + 0.8 * LINE)
    return canvas.figure


def _round_values(low: float, high: float, most: int) -> dict[float, str]:
    found = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=min(most, 2)).tick_values(low, high)).tolist()
    values = [value for value in found if low <= value <= high] or [low]
    return {value: f"{value + 0:.10g}".replace("-", "−") for value in values}


def _fitting(ticks: dict[float, str], letters: float) -> dict[float, str]:
    """Those that have room, along a line that is this many letters long."""
    half = (max(map(len, ticks.values())) + 1) / letters / 2
    kept: dict[float, str] = {}
    for place, text in sorted(ticks.items()):
        if half - 0.1 <= place <= 1.1 - half and place - max(kept, default=-np.inf) >= 2 * half:
            kept[place] = text
    return kept


def _side_ticks(side: Side, letters: float) -> dict[float, str]:
    """Labels by their places from 0 to 1. Up to 3 letters stand for a column of labels, which needs no length."""
    assert side.labels is not None
    labels, places = side.labels, (np.arange(len(side.labels)) + 0.5) / len(side.labels)
    steps = np.sign(np.diff(labels.astype(float))) if labels.dtype.kind in "iuf" else np.zeros(1)
    if len(steps) and abs(steps.sum()) == len(steps):
        order = np.argsort(labels)
        values = _round_values(float(labels.min()), float(labels.max()), 4)
        ticks = {float(np.interp(value, labels[order], places[order])): text for value, text in values.items()}
    else:
        chosen = np.unique(np.array([1, 3, 5]) * len(labels) // 6)
        ticks = {float(places[at]): str(labels[at])[:_LONGEST_TICK] for at in chosen}
    return _fitting(ticks, letters) if letters > 3 else ticks


def _title(side: Side, inches: float) -> str:
    return with_unit(side.name, side.unit)[: int(inches / LETTER)]


def _label_left(canvas: Canvas, box: Box, ticks: dict[float, str]) -> None:
    heights = [box.top + place * box.height for place in ticks]
    canvas.strokes([(box.left - _TICK, y, box.left, y) for y in heights])
    for y, text in zip(heights, ticks.values(), strict=True):
        canvas.text(box.left - 1.5 * _TICK, y, text, ha="right")


def _label_below(canvas: Canvas, box: Box, ticks: dict[float, str], title: str) -> None:
    bottom, places = box.top + box.height, [box.left + place * box.width for place in ticks]
    canvas.strokes([(x, bottom, x, bottom + _TICK) for x in places])
    for x, text in zip(places, ticks.values(), strict=True):
        canvas.text(x, bottom + 1.5 * _TICK, text, va="top")
    canvas.text(box.left + box.width / 2, bottom + 1.5 * _TICK + LINE, title, va="top")


def _draw_bar(canvas: Canvas, bar: Bar, box: Box) -> None:
    canvas.picture(palettes.palette(bar.colours)[None, 1:], box)
    canvas.rectangle(box, fill=False)
    ticks = {
        (value - bar.low) / (bar.high - bar.low): text for value, text in _round_values(bar.low, bar.high, 6).items()
    }
    letters = int(box.width / LETTER)
    _label_below(canvas, box, _fitting(ticks, letters), textwrap.shorten(bar.label, letters + 10, placeholder="…"))


def _legend_width(legend: Sequence[tuple[str, palettes.Colour]]) -> float:
    return sum(2 * LINE + 0.85 * LETTER * len(text) for text, _ in legend)


def _draw_legend(canvas: Canvas, legend: list[tuple[str, palettes.Colour]], left: float, y: float) -> None:
    for number, (text, colour) in enumerate(legend):
        x = left + _legend_width(legend[:number])
        canvas.rectangle(Box(x, y - _BAR / 2, LINE, _BAR), color=np.divide(colour, 255))
        canvas.text(x + 1.3 * LINE, y, text, ha="left")
