"""Line and scatter plots: convergence, scores per slice, and quality against time."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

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
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.style import MOST_LINES, add_legend, legend_width, panels, use_log_scale
from trpca_cli.reporting.wording import case_name, describes_method, key_words

_SLICE_SCORES = {"psnr": "PSNR (dB)", "rse": "RSE", "motion": "Share of pixels that move"}


def _few(results: Results, configurations: list[Configuration]) -> list[Configuration]:
    """All of them if their lines can be told apart; otherwise those that have pictures, or the first case."""
    pictured = [each for each in configurations if each in results.with_previews]
    for candidates in (configurations, pictured):
        facets, keys = facets_of(results, candidates)
        if 0 < len(facets) <= 4 and len({each.name(keys) for each in candidates}) <= MOST_LINES:
            return candidates
    damage = [key for key in results.keys if not describes_method(key)]
    cases = list(grouped(pictured or configurations, lambda each: each.text(damage)).values())
    return (cases[0] if cases and len(cases[0]) > 1 else pictured or configurations)[:MOST_LINES]


def _lines(results: Results, shown: list[Configuration]) -> tuple[dict[str, list[Configuration]], list[str], str]:
    """Panels, the keys that name their lines, and for a caption the case if there is only one."""
    facets, keys = facets_of(results, shown)
    keys = [key for key in keys if len({each.texts.get(key) for each in shown}) > 1]
    cases = {case_name(each, results.keys) for each in shown}
    return facets, keys, f" ({cases.pop()})" if len(cases) == 1 else ""


def _few_markers(points: int) -> dict[str, int]:
    """They tell curves apart in grey print."""
    return {"markevery": 1 if points < 12 else points // 6}


def _padded(series: list[list[float]]) -> np.ndarray:
    """Trials × iterations. A trial that has stopped keeps its last value."""
    longest = max(map(len, series))
    return np.array([values + values[-1:] * (longest - len(values)) for values in series])


def convergence(results: Results) -> Iterator[Drawing]:
    shown = _few(results, [each for each in results.configurations if _histories(each, "residual")])
    measure = "error" if all(_histories(each, "error") for each in shown) else "residual"
    if all(len(history[measure]) == 1 for each in shown for history in _histories(each, measure)):
        return
    # Alone, the residuals of whichever models `auto` chose leave the user nothing to adjust.
    if len(shown) == 1 and measure == "residual" and shown[0].texts["solver"] == "auto":
        return
    facets, keys, case = _lines(results, shown)
    styles, handles = line_styles(results, shown, keys), {}
    figure, grid = panels(len(facets), 2, extra=legend_width(list(styles)))
    for (title, members), pair in zip(facets.items(), grid, strict=True):
        for each in members:
            histories = _histories(each, measure)
            values, seconds = (_padded([history[name] for history in histories]) for name in (measure, "seconds"))
            style = styles[each.name(keys)] | _few_markers(values.shape[1])
            for axes, x in zip(pair, (np.arange(1, values.shape[1] + 1), np.median(seconds, axis=0)), strict=True):
                handles[each.name(keys)] = axes.plot(x, np.median(values, axis=0), **style)[0]
                if len(values) > 1:
                    axes.fill_between(x, values.min(axis=0), values.max(axis=0), color=style["color"], alpha=0.15, lw=0)
        for axes, label in zip(pair, ("Iteration", "Time (s)"), strict=True):
            axes.set(xlabel=label, ylabel="RSE" if measure == "error" else "Relative residual", title=title)
            use_log_scale(axes, "y")
        pair[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    add_legend(figure, handles)
    caption = f"Convergence{case}: the median over trials, in a band from the least to the most."
    yield Drawing("convergence", caption, figure)


def _histories(each: Configuration, measure: str) -> list[dict[str, list[float]]]:
    histories = [record.history for record in each.records if record.history.get(measure)]
    return [history for history in histories if len(history[measure]) == len(history["seconds"])]


def per_slice(results: Results) -> Iterator[Drawing]:
    shown = _few(results, [each for each in results.configurations if each.records[0].slices])
    names = [name for name in _SLICE_SCORES if any(len(each.records[0].slices.get(name, ())) > 1 for each in shown)]
    if not names:
        return
    facets, keys, case = _lines(results, shown)
    styles, handles = line_styles(results, shown, keys), {}
    figure, grid = panels(len(facets), len(names), extra=legend_width(list(styles)))
    for (title, members), row in zip(facets.items(), grid, strict=True):
        for name, axes in zip(names, row, strict=True):
            for each in members:
                if series := [r.slices[name] for r in each.records if name in r.slices]:
                    style = styles[each.name(keys)] | _few_markers(len(series[0]))
                    handles[each.name(keys)] = axes.plot(np.mean(series, axis=0), **style)[0]
            axes.set(xlabel="Frontal slice", ylabel=_SLICE_SCORES[name], title=title)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            if name == "rse" and axes.dataLim.y1 > 2:  # Nearly empty slices have huge relative errors.
                use_log_scale(axes, "y")
    add_legend(figure, handles)
    yield Drawing("scores_per_slice", f"Scores of each frontal slice{case}, averaged over trials.", figure)


def quality_against_time(results: Results) -> Iterator[Drawing]:
    score, files = results.quality, file_count(results)
    shown = [each for each in results.configurations if score and each.values(score) and each.values("runtime_s")]
    if len(shown) < 2 or score is None:
        return
    pools_files = files > MOST_FILES
    facets, keys = facets_of(results, shown, pools_files)
    point_keys = [key for key in results.keys if not (pools_files and key in FILE_KEYS)]
    keys = [key for key in distinguishing_keys(shown) if key in keys]
    while len(keys) > 1 and len({each.name(keys) for each in shown}) > (
        len(results.methods) if pools_files else MOST_LINES
    ):
        keys.pop()
    keys = keys if len({each.name(keys) for each in shown}) <= 2 * MOST_LINES else []
    styles, handles = line_styles(results, shown, keys), {}
    columns = len(facets) if len(facets) <= 3 else len({each.texts.get("data") for each in shown} | {""}) - 1
    columns = columns if 1 < columns <= 5 or len(facets) == 1 else 3
    size = (4.6, max(3.4, 0.19 * len(styles))) if len(facets) <= columns else (3.0, 2.5)
    figure, grid = wrapped_panels(len(facets), columns, size, legend_width(list(styles)))
    for (title, members), axes in zip(facets.items(), grid, strict=True):
        for name, line in grouped(members, lambda each: each.name(keys)).items():
            points = grouped(line, lambda each: each.text(point_keys)).values()
            among = members if pools_files else None
            x, y = ([pooled_mean(point, measure, among) for point in points] for measure in ("runtime_s", score))
            handles[name] = axes.plot(x, y, **styles[name], lw=0, ms=6)[0]
        axes.set(xlabel="Time (s)", title=title)
        use_log_scale(axes, "x")
        label_score(axes, score, results)
    add_legend(figure, handles)
    over = f"{files} files and their trials" if pools_files else "trials"
    each_point = "".join(
        f" A point for each value of {key_words(key)}."
        for key in point_keys
        if key not in keys and results.is_numeric(key)
    )
    cut = f" Only the first {len(facets)} cases are shown." * (sum(map(len, facets.values())) < len(shown))
    yield Drawing("quality_against_time", f"Quality against time, averaged over {over}.{each_point}{cut}", figure)
