"""A table's series with their fills and intervals, and the singular values of restored data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trpca_cli.flags import Flag
from trpca_cli.reporting.canvas import LETTER, TYPE, WIDEST
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.markup import one_line
from trpca_cli.reporting.palettes import FLAG_LEGEND
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import use_log_scale
from trpca_cli.store.labels import with_unit
from trpca_cli.store.previews import Series
from trpca_cli.tasks.restore.previews import Spectra

_MOST_FIGURES = 4
#: A figure has all series up to the first number. Of more, it has the second number of the most changed.
_MOST_SERIES, _FEW_SERIES = 24, 8
#: About a panel's width in pixels. A longer series is drawn as its range over that many runs of steps.
_MOST_POINTS = 1500
#: In inches: all panels, the tallest one, a panel's title, and the margins at the left and below.
_HEIGHT, _TALLEST, _TITLE, _LEFT, _FOOT = 11.5, 2.4, 0.22, 0.75, 0.8
_FILL_COLOUR = "#0072b2"
_COLOURS = {flag: tuple(np.divide(colour, 255)) for flag, (_, colour) in FLAG_LEGEND.items()}
_TEXT: dict[str, Any] = {"fontsize": TYPE, "parse_math": False}


def series(results: Results) -> Iterator[Drawing]:
    shown = results.pictured(Series)[:_MOST_FIGURES]
    for number, each in enumerate(shown, 1):
        preview = results.preview(each, Series)
        suffix, owner = (f"_{number}", f" ({each.name(results.keys)})") if len(shown) > 1 else ("", "")
        count, length = preview.series_flags.shape
        parts = [f"The restored series{owner}.", preview.left_out(_drawn(count))]
        if (step := _step(length)) > 1:
            parts.append(f"Grey is the range of the kept values, and one fill in {step:,} is drawn.")
        yield Drawing(f"series{suffix}", " ".join(filter(None, parts)), series_figure(preview))


def _drawn(count: int) -> int:
    return count if count <= _MOST_SERIES else _FEW_SERIES


def _step(length: int) -> int:
    return -(-length // _MOST_POINTS)


def series_figure(preview: Series) -> Figure:
    """Laid out by hand, since measuring the labels would take longer than drawing them."""
    changes = np.count_nonzero(preview.series_flags % Flag.EMPTY, axis=1)
    rows = np.sort(np.argsort(-changes, kind="stable")[: _drawn(len(changes))])
    shares_steps = len(preview.series_steps) == 1
    pitch, below = min(_TALLEST, _HEIGHT / len(rows), max(1.1, 4 / len(rows))), 0 if shares_steps else _TITLE
    tall, units = len(rows) * pitch + _FOOT, preview.units()
    figure, handles = Figure((WIDEST, tall)), dict[str, Any]()
    for place, row in enumerate(rows):
        bottom, height = tall - (place + 1) * pitch + below, pitch - _TITLE - below
        axes = figure.add_axes((_LEFT / WIDEST, bottom / tall, 1 - (_LEFT + 0.15) / WIDEST, height / tall))
        handles |= _draw_series(axes, preview, row)
        share = np.mean(preview.series_flags[row] == Flag.FILLED)
        title = f"{with_unit(one_line(preview.series_names[row])[:70], one_line(units[row]))}, {share:.1%} filled"
        axes.set_title(title, loc="left", y=1, pad=3, **_TEXT)
        axes.spines[["top", "right"]].set_visible(False)
        _label_values(axes, 3 if height > 0.6 else 2)
        axes.xaxis.set_visible(row == rows[-1] or not shares_steps)
        if axes.xaxis.get_visible():
            _label_steps(axes, preview.series_steps[0 if shares_steps else row])
    axes.set_xlabel(one_line(str(preview.series_along or "")), **_TEXT)
    figure.legend(handles.values(), handles, loc="lower center", ncols=len(handles), fontsize=TYPE, frameon=False)
    return figure


def _label_values(axes: Axes, bins: int) -> None:
    low, high = axes.get_ylim()
    found = np.asarray(MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high))
    values = found[(low <= found) & (found <= high)]
    texts = [f"{value + 0:.12g}".replace("-", "−") for value in values]
    if max(map(len, texts), default=0) * LETTER < _LEFT - 0.1:
        axes.set_yticks(values, texts, **_TEXT)
    else:  # Matplotlib then takes out an offset or a power of ten, which it writes where the title would be.
        axes.locator_params("y", nbins=bins)
        axes.set_title(axes.get_title("left"), loc="right", y=1, pad=3, **_TEXT)
        axes.set_title("", loc="left", y=1)
    axes.yaxis.set_label_coords(0, 0.5)  # Otherwise each drawing measures the ticks, to place a label that is empty.


def _label_steps(axes: Axes, labels: np.ndarray) -> None:
    longest = min(24, max(len(labels[0]), len(labels[-1])))
    count = min(len(labels), 8, int((WIDEST - _LEFT) / (LETTER * (longest + 3))))
    ticks = (2 * np.arange(count) + 1) * len(labels) // (2 * count)
    axes.set_xticks(ticks, [one_line(label[:24]) for label in labels[ticks]], **_TEXT)


def _draw_series(axes: Axes, preview: Series, row: int) -> dict[str, Any]:
    restored, flags = preview.series_restored[row].astype(float), preview.series_flags[row]
    widths, step = preview.series_half_widths[row], _step(len(restored))
    is_changed = (flags == Flag.FILLED) | (flags == Flag.REPLACED)
    sound = np.where(flags == Flag.SUSPECT, np.nan, restored)
    axes.set_xlim(-0.5 - 0.004 * len(flags), 1.004 * len(flags) - 0.5)
    axes.set_ylim(0, 1)
    if np.isfinite(sound).any():
        low, high = np.nanmin(sound - np.nan_to_num(widths)), np.nanmax(sound + np.nan_to_num(widths))
        margin = 0.06 * (high - low) or 0.06 * abs(high) or 1
        axes.set_ylim(low - margin, high + margin)
    handles = {"Kept": _draw_kept(axes, np.where(is_changed, np.nan, restored), step, bool(preview.series_are_ordered))}
    if len(at := np.flatnonzero(is_changed)[::step]):
        (handles["Fill"],) = axes.plot(at, restored[at], ".", color=_FILL_COLOUR, ms=3, mew=0, zorder=3)
        ends = restored[at, None] + widths[at, None] * [-1, 1, np.nan]
        style: dict[str, Any] = {"color": _COLOURS[Flag.FILLED], "linewidth": 0.8, "alpha": 0.6, "zorder": 1}
        (handles["90% interval"],) = axes.plot(at.repeat(3), ends.ravel(), **style)
    observed = restored if preview.series_observed is None else preview.series_observed[row]
    for flag in (Flag.REPLACED, Flag.SUSPECT):
        if len(at := np.flatnonzero(flags == flag)):  # At the edge of the panel if they are far off.
            at = at[:: _step(len(at))]
            style = {"color": _COLOURS[flag], "mec": "k", "mew": 0.5, "ms": 5, "clip_on": False, "zorder": 4}
            (handles[FLAG_LEGEND[flag][0]],) = axes.plot(at, observed[at].clip(*axes.get_ylim()), "X", **style)
    return handles


def _draw_kept(axes: Axes, kept: np.ndarray, step: int, is_ordered: bool) -> Any:
    if step > 1:
        starts = np.arange(0, len(kept), step)
        low, high = (extreme.reduceat(kept, starts) for extreme in (np.fmin, np.fmax))
        return axes.fill_between(starts + step / 2, low, high, color="0.45", linewidth=0.4, zorder=2)
    is_known = np.pad(np.isfinite(kept), 1)
    has_dot = is_known[1:-1] & ~((is_known[:-2] | is_known[2:]) & is_ordered)
    return axes.plot(kept, ".-" if is_ordered else ".", color="0.25", lw=0.7, ms=3, mew=0, markevery=has_dot)[0]


def spectra(results: Results) -> Iterator[Drawing]:
    for each in results.pictured(Spectra)[:1]:
        preview = results.preview(each, Spectra)
        figure = Figure((4.6, 3.2))
        axes = figure.add_axes((0.16, 0.14, 0.81, 0.83))  # Measuring the labels would take longer than drawing them.
        curves = {
            "Tubal (t-SVD)": preview.tubal_spectrum,
            "Of the unfolding (matrix solvers)": preview.unfolded_spectrum,
        }
        for label, values in curves.items():
            if values is not None:
                marker = "o" if len(values) < 40 else None
                axes.plot(np.arange(1, len(values) + 1), values.clip(1e-8), marker=marker, label=label)
        axes.set(xlabel="Rank", ylabel="Singular value over the largest")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        use_log_scale(axes, "y")
        axes.minorticks_off()
        axes.legend(loc="upper right")
        yield Drawing("spectrum", "Singular values of the restored data. A steep drop shows a low rank.", figure)
