"""Which results share a panel, and how their lines are told apart."""

import statistics
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trpca_cli.reporting.results import Configuration, Results, grouped
from trpca_cli.reporting.style import DASHES, line_style, marker, panels, use_log_scale
from trpca_cli.reporting.wording import in_words

_MOST_FACETS = 25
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
    """By each line's name. A method has one colour in all figures, and dashes and markers tell its lines apart."""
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
            shapes = {"linestyle": DASHES[variant % len(DASHES)], "marker": marker(number + variant)}
            styles[name] = line_style(number) | shapes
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


def label_score(axes: Axes, score: str, results: Results) -> None:
    axes.set_ylabel(results.declared[score].title)
    if score in ("rse", "holdout_rse") or (
        score.endswith(("rmse", "runtime_s")) and axes.dataLim.y1 > 20 * axes.dataLim.y0
    ):
        use_log_scale(axes, "y")
