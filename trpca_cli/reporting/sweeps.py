"""Scores against the keys that were swept, and over a collection of files."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.facets import (
    FILE_KEYS,
    MOST_FILES,
    facets_of,
    file_count,
    label_score,
    line_styles,
    pooled_mean,
    scale_axis,
)
from trpca_cli.reporting.main_table import main_scores
from trpca_cli.reporting.maps import heat
from trpca_cli.reporting.results import Configuration, Results, grouped
from trpca_cli.reporting.style import MOST_LINES, add_legend, legend_width, panels
from trpca_cli.reporting.wording import describes_method, key_title, key_words
from trpca_cli.scoring.table import deviation

_MOST_SCORES, _MOST_NAMED_FILES = 4, 40


def swept_keys(results: Results) -> list[str]:
    return [key for key in results.keys if results.is_numeric(key) and _having(results, key)]


def _having(results: Results, *keys: str) -> list[Configuration]:
    """The configurations that ran, with a number for each of these keys."""
    ran = [each for each in results.configurations if any(record.is_finished for record in each.records)]
    return [each for each in ran if all(type(each.settings.get(key)) in (int, float) for key in keys)]


def _file_name(key: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in key)


def sweeps(results: Results) -> Iterator[Drawing]:
    scores = [score for score in (results.quality, "runtime_s") if score and score in results.scores]
    files = file_count(results)
    for key in swept_keys(results):
        if scores and files <= MOST_FILES:
            figure, over = _against(results, key, scores, pools_files=False)
            caption = f"Quality and time against {key_words(key)}: mean ± standard deviation over {over}."
            yield Drawing(f"sweep_{_file_name(key)}", caption, figure)
        if files > 1 and (shown := main_scores(results)[:_MOST_SCORES]):
            figure, over = _against(results, key, shown, pools_files=True)
            caption = f"Scores against {key_words(key)}: the mean over {files} files and their {over}."
            yield Drawing(f"mean_{_file_name(key)}", caption, figure)


def _against(results: Results, key: str, scores: list[str], pools_files: bool) -> tuple[Figure, str]:
    """Also says what else was averaged."""
    shown = _having(results, key)
    facets, keys = facets_of(results, shown, pools_files)
    keys = [other for other in keys if other != key]
    pooled = []
    while len({each.name(keys) for each in shown}) > MOST_LINES:
        pooled.append(keys.pop())
    styles, handles = line_styles(results, shown, keys), {}
    figure, grid = panels(len(facets), len(scores), extra=legend_width(list(styles)))
    for (title, members), row in zip(facets.items(), grid, strict=True):
        for score, axes in zip(scores, row, strict=True):
            for name, line in grouped(members, lambda each: each.name(keys)).items():
                handles[name] = _plot_sweep(axes, line, key, score, styles[name], members if pools_files else None)
            axes.set(xlabel=key_title(key), title=title)
            label_score(axes, score, results)
            scale_axis(axes, "x", key, [each.settings[key] for each in members])
    add_legend(figure, handles)
    return figure, " and ".join(["trials", *map(key_words, pooled)])


def _plot_sweep(
    axes: Axes,
    line: list[Configuration],
    key: str,
    score: str,
    style: dict[str, Any],
    among: list[Configuration] | None,
) -> Any:
    """With `among`, the line is a mean over their files. It has no band, as files differ far more than methods."""
    at = dict(sorted(grouped(line, lambda each: each.settings[key]).items()))
    means = np.array([pooled_mean(group, score, among) for group in at.values()])
    spreads = np.array([deviation([v for each in group for v in each.values(score)]) or 0 for group in at.values()])
    if among is None and spreads.any():
        axes.fill_between(list(at), means - spreads, means + spreads, color=style["color"], alpha=0.15, lw=0)
    if score == "psnr" and any(each.values("psnr_ceiling") for each in line):
        ceiling = [pooled_mean(group, "psnr_ceiling") for group in at.values()]
        axes.plot(list(at), ceiling, color="grey", linestyle=":", marker="_", label="Ceiling of the transform")
        axes.legend(*(entries[:1] for entries in axes.get_legend_handles_labels()))
    return axes.plot(list(at), means, markevery=-(-len(at) // 40), **style)[0]


def collection(results: Results) -> Iterator[Drawing]:
    """Each file's score beside the mean, which shows whether a lead is steady or owed to a few files."""
    score = results.quality
    if score is None or file_count(results) < 2:
        return
    shown = [each for each in results.configurations if each.values(score)]
    keys = [key for key in results.keys if describes_method(key)]
    while len({each.name(keys) for each in shown}) > MOST_LINES:
        keys.pop()
    files = list(dict.fromkeys(each.texts.get("data.path", "") for each in shown))
    styles, handles = line_styles(results, shown, keys), {}
    # Only damage that every method met, or a method that skipped the hard cases would look the best.
    damage = [key for key in results.keys if not describes_method(key)]
    cases = grouped(shown, lambda each: each.text(damage)).values()
    shown = [each for case in cases if len({each.name(keys) for each in case}) == len(styles) for each in case]
    if not shown:
        return
    width = float(np.clip(1.6 + 0.5 * len(files), 4, 10))
    figure, grid = panels(1, 1, (width, 3.6), legend_width(list(styles)))
    axes, gap = grid[0, 0], max(1, len(files) // 15)
    for number, (name, line) in enumerate(grouped(shown, lambda each: each.name(keys)).items()):
        by_file = grouped(line, lambda each: each.texts.get("data.path", ""))
        means = [pooled_mean(by_file.get(file, []), score) for file in files] + [pooled_mean(line, score)]
        shift = 0.6 * ((number + 0.5) / len(styles) - 0.5)
        places = np.append(np.arange(len(files)) + shift, len(files) - 0.8 + gap * (1 + shift))
        handles[name] = axes.plot(places, means, **styles[name] | {"linestyle": "", "markersize": 5})[0]
    axes.axvspan(len(files) - 0.8 + 0.5 * gap, len(files) - 0.8 + 1.5 * gap, color="0.92", zorder=0)
    named = files if len(files) <= _MOST_NAMED_FILES else []
    ticks, labels = [*range(len(named)), len(files) - 0.8 + gap], [*(name[-24:] for name in named), "Mean"]
    axes.set_xticks(ticks, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.margins(x=0.01)
    label_score(axes, score, results)
    add_legend(figure, handles)
    over = " and ".join(["trials", *(key_words(key) for key in damage if key not in FILE_KEYS)])
    yield Drawing("collection", f"Each of the {len(files)} files, averaged over {over}, and their mean.", figure)


def heat_map(results: Results) -> Iterator[Drawing]:
    score, pair = results.quality, swept_keys(results)[:2]
    if score and len(pair) == 2 and not results.experiment.get("success"):  # A phase transition is its own map.
        with suppress(InputError):  # The two keys may belong to different methods.
            yield heat(results, "heat_map", pair, score)
