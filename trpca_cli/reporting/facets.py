"""Which results share a panel, and how their lines are told apart."""

import statistics
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from trpca_cli.reporting.results import Configuration, Results, grouped
from trpca_cli.reporting.style import DASHES, line_style, marker, panels, use_log_scale
from trpca_cli.reporting.wording import in_words, is_share

_MOST_FACETS, _MOST_TICKS = 25, 6
_FILLS = ("full", "none", "left", "bottom", "right")
#: A larger collection is averaged, where each file would have a panel.
MOST_FILES = 4
FILE_KEYS = ("data.path", "data_digest")


def file_count(results: Results) -> int:
    """The size of the collection. Files that only follow from the case or the kind of data are none."""
    return len({each.texts.get("data.path") for each in results.configurations}) if "data.path" in results.keys else 1


def facets_of(
    results: Results, configurations: list[Configuration], pools_files: bool = False
) -> tuple[dict[str, list[Configuration]], list[str]]:
    """A panel for each case and data set, and the keys that tell the lines within one apart."""
    keys = [key for key in results.keys if not (pools_files and key in FILE_KEYS)]
    outer = [key for key in keys if key in ("case", "data", "data.path")]
    inner = [key for key in keys if key not in outer]
    if not inner:
        outer, inner = [], outer
    facets = grouped(configurations, lambda each: in_words(each, outer))
    return dict(list(facets.items())[:_MOST_FACETS]), inner


def line_styles(results: Results, configurations: list[Configuration], keys: list[str]) -> dict[str, dict[str, Any]]:
    """By each line's name. A method has one colour and marker in all figures; fills and dashes tell its lines apart."""
    lines = grouped(configurations, lambda each: each.name(keys))
    owners = {name: {each.method for each in line} for name, line in lines.items()}
    is_one_method = len(set().union(*owners.values())) == 1
    if any(len(own) > 1 for own in owners.values()) or (
        is_one_method and (len(results.methods) == 1 or len(lines) > len(DASHES))
    ):
        return {name: line_style(number) | {"marker": marker(number)} for number, name in enumerate(lines)}
    styles = {}
    for method, names in grouped(lines, lambda name: lines[name][0].method).items():
        number = results.methods.index(method)
        for variant, name in enumerate(names):
            shapes = {"linestyle": DASHES[(number + variant) % len(DASHES)], "marker": marker(number)}
            styles[name] = line_style(number) | shapes | {"fillstyle": _FILLS[variant % len(_FILLS)]}
    return {name: styles[name] for name in lines}


def pooled_mean(group: list[Configuration], score: str, among: list[Configuration] | None = None) -> float:
    """NaN if the group lacks a data set that is scored `among` its rivals, as the means would not compare."""
    means = [mean for each in group if (mean := each.mean(score)) is not None]
    own, all_sets = ({each.data_set for each in part if each.values(score)} for part in (group, among or ()))
    return statistics.fmean(means) if means and own >= all_sets else np.nan


def wrapped_panels(count: int, most_across: int, size: tuple[float, float], extra: float) -> tuple[Figure, list[Axes]]:
    rows = -(-count // most_across)
    figure, grid = panels(rows, -(-count // rows), size, extra)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def is_geometric(values: Iterable[float]) -> bool:
    """Whether they span two decades, or are spaced far more evenly by their ratios than by their differences."""
    ordered = np.unique([value for value in values if np.isfinite(value)])
    if len(ordered) < 2 or ordered[0] <= 0:
        return False
    linear, logarithmic = (np.std(steps) / np.mean(steps) for steps in (np.diff(ordered), np.diff(np.log(ordered))))
    return bool(ordered[-1] >= 100 * ordered[0] or (ordered[-1] >= 4 * ordered[0] and logarithmic < linear / 2))


def scale_axis(
    axes: Axes, direction: str, key: str, values: Iterable[float], log: str | None = None, is_swept: bool = True
) -> None:
    """After plotting. `log` names the logarithmic axes, and None leaves that to the values."""
    finite, axis = sorted({value for value in values if np.isfinite(value)}), getattr(axes, f"{direction}axis")
    is_wide = bool(finite) and 0 < 100 * finite[0] <= finite[-1]
    if direction in log if log else is_geometric(finite) if is_swept else is_wide:
        use_log_scale(axes, direction)
    # Ticks at the values themselves, if those are few, round and apart.
    places = np.log(finite) if axis.get_scale() == "log" and finite[0] > 0 else np.array(finite)
    are_round = all(float(f"{value:.3g}") == value for value in finite)
    if is_swept and are_round and 1 < len(finite) <= _MOST_TICKS and np.diff(places).min() > np.ptp(places) / 10:
        axis.set_ticks(finite)
    if is_share(key):
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def label_score(axes: Axes, score: str, results: Results) -> None:
    axes.set_ylabel(results.declared[score].title)
    if score in ("rse", "holdout_rse") or (
        score.endswith(("rmse", "runtime_s")) and axes.dataLim.y1 > 20 * axes.dataLim.y0
    ):
        use_log_scale(axes, "y")
