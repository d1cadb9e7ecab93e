"""Line and scatter plots: convergence, scores per slice, sweeps, and quality against time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.style import (
    MOST_LINES,
    add_legend,
    legend_room,
    line_style,
    marker,
    panels,
    use_log_scale,
)
from trpca_cli.scoring.table import deviation

_MOST_FACETS = 25
_SLICE_SCORES = {"psnr": "PSNR (dB)", "rse": "RSE", "motion": "Share of pixels that move"}


def _facets(results: Results, configurations: list[Configuration]) -> tuple[dict[str, list[Configuration]], list[str]]:
    """A panel for each case and data set, and the keys that tell the lines within one apart."""
    outer = [key for key in results.keys if key in ("case", "data", "data.path")]
    inner = [key for key in results.keys if key not in outer]
    if not inner:
        outer, inner = [], outer
    facets = grouped(configurations, lambda each: each.name(outer))
    return dict(list(facets.items())[:_MOST_FACETS]), inner


def _numbered(configurations: list[Configuration], keys: list[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(each.name(keys) for each in configurations))}


def _few(results: Results, configurations: list[Configuration]) -> list[Configuration]:
    """All of them if their lines can be told apart; otherwise those that have pictures, if these can."""
    for candidates in (configurations, [each for each in configurations if each in results.with_previews]):
        facets, keys = _facets(results, candidates)
        if len(facets) <= 4 and len(_numbered(candidates, keys)) <= MOST_LINES:
            return candidates
    return candidates[:MOST_LINES] or configurations[:MOST_LINES]


def _padded(series: list[list[float]]) -> np.ndarray:
    """Trials × iterations. A trial that has stopped keeps its last value."""
    longest = max(map(len, series))
    return np.array([values + values[-1:] * (longest - len(values)) for values in series])


def convergence(results: Results) -> Iterator[Drawing]:
    shown = _few(results, [each for each in results.configurations if _histories(each, "residual")])
    measure = "error" if all(_histories(each, "error") for each in shown) else "residual"
    # Alone, the residuals of whichever models `auto` chose leave the user nothing to adjust.
    if not shown or (len(shown) == 1 and measure == "residual" and shown[0].texts["solver"] == "auto"):
        return
    facets, keys = _facets(results, shown)
    numbers, handles = _numbered(shown, keys), {}
    figure, grid = panels(len(facets), 2, extra=legend_room(list(numbers)))
    for (title, members), pair in zip(facets.items(), grid, strict=True):
        for each in members:
            histories = _histories(each, measure)
            values, seconds = (_padded([history[name] for history in histories]) for name in (measure, "seconds"))
            style = line_style(numbers[each.name(keys)]) | ({"marker": "o"} if values.shape[1] == 1 else {})
            for axes, x in zip(pair, (np.arange(1, values.shape[1] + 1), np.median(seconds, axis=0)), strict=True):
                handles[each.name(keys)] = axes.plot(x, np.median(values, axis=0), **style)[0]
                if len(values) > 1:
                    axes.fill_between(x, values.min(axis=0), values.max(axis=0), color=style["color"], alpha=0.15, lw=0)
        for axes, label in zip(pair, ("Iteration", "Time (s)"), strict=True):
            axes.set(xlabel=label, ylabel="RSE" if measure == "error" else "Relative residual", title=title)
            use_log_scale(axes, "y")
        pair[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    add_legend(figure, handles)
    yield Drawing("convergence", "Convergence: the median over trials, in a band from the least to the most.", figure)


def _histories(each: Configuration, measure: str) -> list[dict[str, list[float]]]:
    histories = [record.history for record in each.records if record.history.get(measure)]
    return [history for history in histories if len(history[measure]) == len(history["seconds"])]


def per_slice(results: Results) -> Iterator[Drawing]:
    shown = _few(results, [each for each in results.configurations if each.records[0].slices])
    names = [name for name in _SLICE_SCORES if any(name in each.records[0].slices for each in shown)]
    if not names:
        return
    facets, keys = _facets(results, shown)
    numbers, handles = _numbered(shown, keys), {}
    figure, grid = panels(len(facets), len(names), extra=legend_room(list(numbers)))
    for (title, members), row in zip(facets.items(), grid, strict=True):
        for name, axes in zip(names, row, strict=True):
            for each in members:
                if series := [r.slices[name] for r in each.records if name in r.slices]:
                    style = line_style(numbers[each.name(keys)]) | ({"marker": "o"} if len(series[0]) < 12 else {})
                    handles[each.name(keys)] = axes.plot(np.mean(series, axis=0), **style)[0]
            axes.set(xlabel="Frontal slice", ylabel=_SLICE_SCORES[name], title=title)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            if name == "rse" and axes.dataLim.y1 > 2:  # Nearly empty slices have huge relative errors.
                use_log_scale(axes, "y")
    add_legend(figure, handles)
    yield Drawing("scores_per_slice", "Scores of each frontal slice, averaged over trials.", figure)


def _label_score(axes: Axes, score: str, results: Results) -> None:
    axes.set_ylabel(results.declared[score].title)
    if score.endswith("rse") or (score == "runtime_s" and axes.dataLim.y1 > 20 * axes.dataLim.y0):
        use_log_scale(axes, "y")


def sweeps(results: Results) -> Iterator[Drawing]:
    scores = [score for score in (results.quality, "runtime_s") if score and score in results.scores]
    for key in (key for key in results.keys if results.is_numeric(key) and scores):
        shown = [each for each in results.configurations if type(each.settings.get(key)) in (int, float)]
        facets, keys = _facets(results, shown)
        keys = [other for other in keys if other != key]
        pooled = []
        while len(_numbered(shown, keys)) > MOST_LINES:
            pooled.append(keys.pop())
        numbers, handles = _numbered(shown, keys), {}
        figure, grid = panels(len(facets), len(scores), extra=legend_room(list(numbers)))
        for (title, members), row in zip(facets.items(), grid, strict=True):
            for score, axes in zip(scores, row, strict=True):
                for name, line in grouped(members, lambda each: each.name(keys)).items():  # noqa: B023
                    handles[name] = _plot_sweep(axes, line, key, score, numbers[name])
                axes.set(xlabel=key, title=title)
                _label_score(axes, score, results)
                if 0 < 100 * axes.dataLim.x0 <= axes.dataLim.x1:
                    use_log_scale(axes, "x")
        add_legend(figure, handles)
        over = " and ".join(["trials", *pooled])
        name = "".join(letter if letter.isalnum() else "_" for letter in key)
        yield Drawing(
            f"sweep_{name}", f"Quality and time against {key}: mean ± standard deviation over {over}.", figure
        )


def _plot_sweep(axes: Axes, line: list[Configuration], key: str, score: str, number: int) -> Any:
    at = dict(sorted(grouped(line, lambda each: each.settings[key]).items()))
    values = [[value for each in group for value in each.values(score)] for group in at.values()]
    means = np.array([np.mean(group) if group else np.nan for group in values])
    spreads = np.array([deviation(group) or 0 for group in values])
    style = line_style(number)
    if spreads.any():
        axes.fill_between(list(at), means - spreads, means + spreads, color=style["color"], alpha=0.15, lw=0)
    if score == "psnr" and any(each.values("psnr_ceiling") for each in line):
        ceiling = [group[0].mean("psnr_ceiling") or np.nan for group in at.values()]
        axes.plot(list(at), ceiling, color="grey", linestyle=":", marker="_", label="Ceiling of the transform")
        axes.legend(*(entries[:1] for entries in axes.get_legend_handles_labels()))
    return axes.plot(list(at), means, marker=marker(number) if len(at) < 40 else None, **style)[0]


def quality_against_time(results: Results) -> Iterator[Drawing]:
    score = results.quality
    shown = [each for each in results.configurations if score and each.values(score)]
    if len(shown) < 2 or score is None:
        return
    facets, keys = _facets(results, shown)
    keys = [key for key in distinguishing_keys(shown) if key in keys]
    while len(keys) > 1 and len(_numbered(shown, keys)) > MOST_LINES:
        keys.pop()
    keys = keys if len(_numbered(shown, keys)) <= 2 * MOST_LINES else []
    numbers, handles = _numbered(shown, keys), {}
    columns = len(facets) if len(facets) <= 3 else len({each.texts.get("data") for each in shown} | {""}) - 1
    columns = columns if 1 < columns <= 5 or len(facets) == 1 else 3
    size = (4.6, max(3.4, 0.19 * len(numbers))) if len(facets) <= columns else (3.0, 2.5)
    figure, grid = panels(-(-len(facets) // columns), columns, size, legend_room(list(numbers)))
    for axes in grid.flat[len(facets) :]:
        axes.remove()
    for (title, members), axes in zip(facets.items(), grid.flat, strict=False):
        for name, points in grouped(members, lambda each: each.name(keys)).items():
            x, y = ([each.mean(measure) for each in points] for measure in ("runtime_s", score))
            style = {"color": line_style(numbers[name])["color"], "marker": marker(numbers[name])}
            handles[name] = axes.plot(x, y, linestyle="", markersize=6, **style)[0]
        axes.set(xlabel="Time (s)", title=title)
        use_log_scale(axes, "x")
        _label_score(axes, score, results)
    add_legend(figure, handles)
    yield Drawing("quality_against_time", "Quality against time, averaged over trials.", figure)
