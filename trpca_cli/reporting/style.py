"""What all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from trpca_cli.reporting.fonts import font_settings

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    # Finding a title's place would measure both axes again, at each drawing.
    "axes.titley": 1.0,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    # Users' names may hold dollar signs.
    "text.parse_math": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "pdf.compression": 1,
}
#: At its printed size, a figure has the type of a journal's captions.
_PRINTED: Any = {"font.size": 8, "axes.titlesize": 8, "lines.linewidth": 1.1, "lines.markersize": 3.5}
#: In inches: a column and a page of a two-column journal, and the narrowest panel that can be read.
_WIDTHS, _NARROWEST = {"column": 3.4, "page": 7.0}, 1.6
_width: ContextVar[float | None] = ContextVar("width", default=None)
#: In inches: a colour bar's width, and the height that titles and labels take from the panels beside it.
_BAR, _MARGINS = 0.13, 0.7
#: More lines than this cannot be told apart.
MOST_LINES = 16
DASHES = ("-", "--", ":", "-.")
#: The ten usual colours, and then darker and lighter ones.
_COLOURS = [*colormaps["tab10"](range(10)), *colormaps["tab20b"](range(0, 20, 4)), *colormaps["tab20"](range(1, 20, 2))]


@contextmanager
def figure_style(width: str | float | None, is_draft: bool = False) -> Iterator[None]:
    """Within it, `panels` makes figures of this width."""
    token = _width.set(_WIDTHS[width] if isinstance(width, str) else width)
    try:
        with rc_context(RC | (_PRINTED if width else {}) | ({"pdf.fonttype": 3} if is_draft else font_settings())):
            yield
    finally:
        _width.reset(token)


def figure_width() -> float | None:
    return _width.get()


def line_style(number: int) -> dict[str, Any]:
    return {"color": tuple(_COLOURS[number % len(_COLOURS)]), "linestyle": DASHES[number % len(DASHES)]}


def marker(number: int) -> str:
    return "os^DvP*X<>h"[number % 11]


def panels(
    rows: int, columns: int, size: tuple[float, float] = (3.6, 2.8), extra: float = 0
) -> tuple[Figure, np.ndarray]:
    """`size` is each panel's, in inches, and `extra` the width for a legend or a colour bar."""
    if (width := figure_width()) is None:
        figure = Figure((columns * size[0] + extra, rows * size[1]), layout="constrained")
        return figure, figure.subplots(rows, columns, squeeze=False)
    across = min(columns, int(width / _NARROWEST))
    down = -(-rows * columns // across)
    figure = Figure(
        (width, down * np.clip(width / across * size[1] / size[0], 1.5, max(size[1], 1.5))), layout="constrained"
    )
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for spare in grid[rows * columns :]:
        spare.remove()
    return figure, grid[: rows * columns].reshape(rows, columns)


def add_colour_bar(figure: Figure, colours: ScalarMappable, label: str, shrink: float, **style: Any) -> None:
    """Beside all panels. Matplotlib makes its width a share of its height, which is a hairline in a low figure."""
    height = shrink * (figure.get_figheight() - _MARGINS)
    figure.colorbar(colours, ax=figure.axes, label=label, shrink=shrink, aspect=height / _BAR, **style)


def legend_width(names: list[str]) -> float:
    return 0.6 + 0.065 * max(map(len, names)) if len(names) > 1 else 0


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    if len(handles) < 2:
        return
    # The space keeps a name that starts with an underscore from being taken for a hidden line.
    entries = list(handles.values()), [f" {name}" for name in handles]
    if (width := figure_width()) is None:
        figure.legend(*entries, loc="outside right upper", handlelength=3)
        return
    rows = next((n for n in range(1, len(handles)) if _legend_width(list(handles), n) <= width), len(handles))
    spacing: Any = {"handlelength": 2.6, "handletextpad": 0.2, "columnspacing": 1, "labelspacing": 0.3, "borderpad": 0}
    figure.legend(*entries, loc="outside lower center", ncols=-(-len(handles) // rows), **spacing)
    figure.set_figheight(figure.get_figheight() + 0.16 * rows)


def _legend_width(names: list[str], rows: int) -> float:
    """In inches, at the printed size. Matplotlib fills the first columns first."""
    columns = np.array_split(np.array(list(map(len, names))), -(-len(names) // rows))
    return sum(0.45 + 0.064 * column.max() for column in columns)


def use_log_scale(axes: Axes, direction: str) -> None:
    """After plotting. Labels are plain numbers, and fall between the decades if there are few of those."""
    axis: Axis = getattr(axes, f"{direction}axis")
    if not np.isfinite(axis.get_minpos()):
        return
    getattr(axes, f"set_{direction}scale")("log")
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick_text(value)))
    axis.set_minor_formatter(NullFormatter())
    if high > 1e3 * low:
        axis.set_ticks([], minor=True)


def _tick_text(value: float) -> str:
    mantissa, _, power = f"{value:.3g}".partition("e")
    if not power or 1e3 <= value < 1e5:
        return f"{value:g}"
    return (
        f"{mantissa}×".removeprefix("1×")
        + "10"
        + str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    )
