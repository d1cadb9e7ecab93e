"""Scores against the keys that were swept, and over a collection of files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.facets import (
    FILE_KEYS,
    MOST_FILES,
    facets_of,
    file_count,
    label_score,
    line_styles,
    pooled_mean,
    wrapped_panels,
)
from trpca_cli.reporting.main_table import main_scores
from trpca_cli.reporting.results import Configuration, Results, grouped
from trpca_cli.reporting.style import MOST_LINES, add_legend, legend_room, panels, use_log_scale
from trpca_cli.reporting.wording import describes_method, in_words, is_share, key_title, key_words, value_text
from trpca_cli.scoring.table import deviation, number_text

_MOST_SCORES, _MOST_MAPS, _MOST_NAMED_FILES = 4, 12, 40
#: A heat map with more cells along a side has no room for their numbers.
_MOST_LABELLED = 8


def _swept(results: Results) -> list[str]:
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
    for key in _swept(results):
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
    figure, grid = panels(len(facets), len(scores), extra=legend_room(list(styles)))
    for (title, members), row in zip(facets.items(), grid, strict=True):
        for score, axes in zip(scores, row, strict=True):
            for name, line in grouped(members, lambda each: each.name(keys)).items():
                handles[name] = _plot_sweep(axes, line, key, score, styles[name], members if pools_files else None)
            axes.set(xlabel=key_title(key), title=title)
            label_score(axes, score, results)
            if 0 < 100 * axes.dataLim.x0 <= axes.dataLim.x1:
                use_log_scale(axes, "x")
            elif len(values := {each.settings[key] for each in members}) <= 6:
                axes.set_xticks(sorted(values))
            if is_share(key) and axes.get_xscale() == "linear":
                axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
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
    figure, grid = panels(1, 1, (width, 3.6), legend_room(list(styles)))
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
    score, pair = results.quality, _swept(results)[:2]
    if score is None or len(pair) < 2 or results.experiment.get("success"):  # A phase transition is its own map.
        return
    files, shown = file_count(results), _having(results, *pair)
    others = [key for key in results.keys if key not in pair and not (files > MOST_FILES and key in FILE_KEYS)]
    facets = grouped(shown, lambda each: in_words(each, others))
    maps = {title: _grid(members, pair, score) for title, members in facets.items()}
    maps = dict([(title, own) for title, own in maps.items() if min(own[1].shape) > 1][:_MOST_MAPS])
    finite = [value for _, means in maps.values() for value in means[np.isfinite(means)]]
    if not finite:
        return
    declared, low, high = results.declared[score], min(finite), max(finite)
    norm = LogNorm(low, high) if declared.direction < 0 < 100 * low < high else Normalize(low, high)
    figure, grid = wrapped_panels(len(maps), 3, (3.7, 3.0), 0.9)
    for (title, (labels, means)), axes in zip(maps.items(), grid, strict=True):
        colours = "viridis" if declared.direction > 0 else "viridis_r"
        drawn = axes.imshow(means.clip(low, high), colours, norm, origin="lower", aspect="auto")
        axes.set(xlabel=key_title(pair[0]), ylabel=key_title(pair[1]), title=title)
        for axis, texts in zip((axes.xaxis, axes.yaxis), labels, strict=True):
            step = -(-len(texts) // _MOST_LABELLED)
            axis.set_ticks(range(0, len(texts), step), texts[::step])
        for row, column in np.argwhere(~np.isnan(means)) if max(means.shape) <= _MOST_LABELLED else ():
            is_light = (norm(min(means[row, column], high)) > 0.5) == (declared.direction > 0)
            text, ink = number_text(declared, means[row, column]), "black" if is_light else "white"
            axes.text(column, row, text, ha="center", va="center", color=ink, size=8 if means.shape[1] < 5 else 6)
    figure.colorbar(drawn, ax=grid, label=declared.title, shrink=0.9)
    over = f"{files} files and their trials" if files > MOST_FILES else "trials"
    yield Drawing(
        "heat_map", f"{declared.title} over {' and '.join(map(key_words, pair))}, averaged over {over}.", figure
    )


def _grid(members: list[Configuration], pair: list[str], score: str) -> tuple[list[list[str]], np.ndarray]:
    """The labels of the two keys' values, and the means with the first key across."""
    across, up = (dict(sorted({each.settings[k]: value_text(each, k) for each in members}.items())) for k in pair)
    cells = grouped(members, lambda each: tuple(each.settings[key] for key in pair))
    means = [[pooled_mean(cells.get((x, y), []), score) for x in across] for y in up]
    return [list(across.values()), list(up.values())], np.array(means)
