"""Lay pictures out as one figure. Their sizes are known, and a layout engine would take a tenth of a small restore."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from trpca_cli.flags import Flag
from trpca_cli.reporting import palettes
from trpca_cli.reporting.insets import Inset
from trpca_cli.store.previews import Slices

#: In inches: between pictures, a line of text, a digit, and a colour bar without its text.
_GAP, _LINE, _DIGIT, _BAR = 0.08, 0.17, 0.082, 0.17


@dataclass(frozen=True)
class Bar:
    """A colour scale."""

    label: str
    colours: str
    low: float
    high: float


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
    """A row for each slice and a column for each panel; panels of a single slice wrap instead."""
    count, height, width = columns[0].pictures.shape[:3]
    shape = float(np.clip(height / width, 0.45, 1.6))
    wraps = -(-len(columns) // 5) if count == 1 else 1
    across = -(-len(columns) // wraps)
    side = min(2.6, 15 / across) / max(1, shape**0.5)
    headroom = _GAP + _LINE * (1 + max(panel.title.count("\n") for panel in columns))
    flags = sorted({flag for panel in columns for flag in panel.flags or ()})
    is_numbered = len(preview.slider.numbers) > 1
    left, foot, pitch = _GAP + _LINE * is_numbered, 2 * _LINE * bool(flags), side * shape + _GAP
    bars = [bar for bar in dict.fromkeys(panel.bar for panel in columns) if bar]
    if preview.featured.observed.shape[3] == 1 and columns[0].shows_values:
        bars.insert(0, Bar("Value", palettes.value_map(preview), *preview.range))
    ticks = [_ticks(bar) for bar in bars]
    rooms = [_BAR + 2.5 * _LINE + _DIGIT * max(map(len, own.values())) for own in ticks]
    edges = np.cumsum([left + across * (side + _GAP) + _GAP * bool(bars), *rooms])
    tall = foot + wraps * (headroom + count * pitch)
    figure = Figure((edges[-1], tall))

    def add_axes(*inches: float) -> Axes:
        """From the left, from the top, the width and the height."""
        x, y, across, down = np.divide(inches, (edges[-1], tall) * 2)
        return figure.add_axes((x, 1 - y - down, across, down))

    names = preview.featured.names()
    for number, panel in enumerate(columns):
        wrap, column = divmod(number, across)
        for row, picture in enumerate(panel.pictures[:count]):
            top = headroom * (wrap + 1) + pitch * (wrap + row)
            axes = add_axes(left + column * (side + _GAP), top, side, side * shape)
            axes.imshow(picture, aspect="auto")
            axes.set_axis_off()
            if row == 0:
                axes.set_title(panel.title)
            if number == 0 and is_numbered:
                label = f"{'Inline' if preview.look == 'survey' else 'Slice'} {names[row]}"
                axes.text(-0.03 / side, 0.5, label, transform=axes.transAxes, rotation=90, ha="right", va="center")
            if insets and panel.shows_values:
                insets[row].draw(axes, picture)
    span = tall - foot - headroom - _GAP
    for bar, edge, own in zip(bars, edges, ticks, strict=False):
        scale = ScalarMappable(Normalize(bar.low, bar.high), bar.colours)
        place = add_axes(edge, headroom + 0.05 * span, _BAR, 0.9 * span)
        key = figure.colorbar(scale, cax=place, extend="max" if bar.low == 0 else "both")
        key.set_ticks(list(own), labels=list(own.values()))
        key.set_label(bar.label, fontsize=min(9, 125 * span / len(bar.label)))
    if flags:
        legend = [palettes.FLAG_LEGEND[flag] for flag in flags]
        handles = [Patch(color=tuple(np.divide(colour, 255)), label=label) for label, colour in legend]
        figure.legend(handles=handles, loc="lower center", ncols=len(handles))
    return figure


def _ticks(bar: Bar) -> dict[float, str]:
    """Round values on the bar, and their labels."""
    round_ones = np.asarray(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(bar.low, bar.high))
    values = [value for value in round_ones.tolist() if bar.low <= value <= bar.high] or [bar.low]
    return {value: f"{value + 0:.10g}".replace("-", "−") for value in values}
