"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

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
#: More lines than this cannot be told apart.
MOST_LINES = 16
DASHES = ("-", "--", ":", "-.")
#: The ten usual colours, and then darker and lighter ones.
_COLOURS = [*colormaps["tab10"](range(10)), *colormaps["tab20b"](range(0, 20, 4)), *colormaps["tab20"](range(1, 20, 2))]


def line_style(number: int) -> dict[str, Any]:
    return {"color": tuple(_COLOURS[number % len(_COLOURS)]), "linestyle": DASHES[number // 10 % 3]}


def marker(number: int) -> str:
    return "os^DvP*X<>h"[number % 11]


def panels(
    rows: int, columns: int, size: tuple[float, float] = (3.6, 2.8), extra: float = 0
) -> tuple[Figure, np.ndarray]:
    """`size` is each panel's, in inches, and `extra` the width for a legend or a colour bar."""
    figure = Figure((columns * size[0] + extra, rows * size[1]), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def legend_room(names: list[str]) -> float:
    return 0.6 + 0.065 * max(map(len, names)) if len(names) > 1 else 0


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    if len(handles) > 1:
        # The space keeps a name that starts with an underscore from being taken for a hidden line.
        figure.legend(list(handles.values()), [f" {name}" for name in handles], loc="outside right upper")


def use_log_scale(axes: Axes, direction: str) -> None:
    """After plotting. Labels are plain numbers, and fall between the decades if there are few of those."""
    axis: Axis = getattr(axes, f"{direction}axis")
    if not np.isfinite(axis.get_minpos()):
        return
    getattr(axes, f"set_{direction}scale")("log")
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))
    axis.set_minor_formatter(NullFormatter())
    if high > 1e3 * low:
        axis.set_ticks([], minor=True)
