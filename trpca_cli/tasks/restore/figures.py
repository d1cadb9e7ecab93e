"""A table's series with their fills and intervals, and the singular values of restored data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import binary_dilation

from trpca_cli.flags import Flag
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.palettes import FLAG_LEGEND
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import panels, use_log_scale
from trpca_cli.tasks.restore.previews import Series, Spectra

_MOST_FIGURES = 4


def series(results: Results) -> Iterator[Drawing]:
    shown = results.pictured(Series)[:_MOST_FIGURES]
    for number, each in enumerate(shown, 1):
        figure = series_figure(results.preview(each, Series))
        suffix, owner = (f"_{number}", f" ({each.name(results.keys)})") if len(shown) > 1 else ("", "")
        yield Drawing(f"series{suffix}", f"The most changed series, each where it changed most{owner}.", figure)


def series_figure(preview: Series) -> Figure:
    figure, grid = panels(len(preview.series_names), 1, (10, 1.55))
    handles: dict[str, Any] = {}
    for row, axes in enumerate(grid.flat):
        handles |= _draw_series(axes, preview, row)
    figure.set_figheight(figure.get_figheight() + 0.4)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(handles))
    return figure


def _draw_series(axes: Axes, preview: Series, row: int) -> dict[str, Any]:
    observed, restored = preview.series_observed[row], preview.series_restored[row]
    flags, widths, steps = preview.series_flags[row], preview.series_half_widths[row], np.arange(len(observed))
    colours = {flag: tuple(np.divide(colour, 255)) for flag, (_, colour) in FLAG_LEGEND.items()}
    changed, line = (flags == Flag.FILLED) | (flags == Flag.REPLACED), "-" if preview.series_are_ordered else ""
    kept = np.where(changed, np.nan, restored)
    handles: dict[str, Any] = {
        "Kept": axes.plot(kept, color="0.25", linestyle=line, linewidth=0.8, marker=".", markersize=2)[0]
    }
    if changed.any():
        joined = np.where(binary_dilation(changed), restored, np.nan)
        axes.plot(joined, color=colours[Flag.FILLED], linestyle=line, linewidth=0.8)
        handles["Fill"] = axes.plot(steps[changed], restored[changed], ".", color="#0072b2", markersize=3)[0]
        limits = restored[changed] - widths[changed], restored[changed] + widths[changed]
        handles["90% interval"] = axes.vlines(steps[changed], *limits, color=colours[Flag.FILLED], alpha=0.5, zorder=0)
    sound = np.where(flags == Flag.SUSPECT, np.nan, restored)
    if np.isfinite(sound).any():
        low, high = np.nanmin(sound - np.nan_to_num(widths)), np.nanmax(sound + np.nan_to_num(widths))
        margin = 0.08 * (high - low) or 1
        axes.set_ylim(low - margin, high + margin)
    for flag in (Flag.REPLACED, Flag.SUSPECT):
        if (marked := flags == flag).any():  # At the edge of the panel if they are far off.
            values = observed[marked].clip(*axes.get_ylim())
            (marks,) = axes.plot(steps[marked], values, "X", color=colours[flag], mec="k", ms=6, clip_on=False)
            handles[FLAG_LEGEND[flag][0]] = marks
    ticks = np.unique(np.linspace(0, len(steps) - 1, 7).astype(int)[1:-1])
    axes.set_xticks(ticks, [label[:24] for label in preview.series_steps[row][ticks]], parse_math=False)
    axes.set_title(str(preview.series_names[row])[:60], loc="left", parse_math=False)
    axes.margins(x=0.005)
    return handles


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
