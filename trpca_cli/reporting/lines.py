"""One key or column against another, with a line for each method."""

import math
from typing import Any

from trpca_cli.errors import InputError
from trpca_cli.notes import counted
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.facets import line_styles, scale_axis, wrapped_panels
from trpca_cli.reporting.points import Arrangement, axis_labels, log_axes, number, score_of
from trpca_cli.reporting.results import Results, grouped
from trpca_cli.reporting.style import MOST_LINES, add_legend, legend_width
from trpca_cli.reporting.wording import describes_method, key_words

_MOST_PANELS, _MOST_MARKERS = 24, 40


def lines(results: Results, name: str, x: str, y: str, log: str | None) -> Drawing:
    arranged = Arrangement.of(results, [x])
    series = [own for own in arranged.series if any(number(e, y) is not None for p in own.points for e in p.members)]
    if not series:
        raise InputError(f"no result has both {x} and a number for {y}")
    firsts = [own.first for own in series]
    # Rivals share a panel. A lone method's cases may share one too.
    inner = [key for key in arranged.keys if describes_method(key)]
    inner = inner or (arranged.keys if len(series) <= MOST_LINES else [])
    outer = [key for key in arranged.keys if key not in inner]
    facets = grouped(series, lambda own: arranged.title(own, outer))
    styles, handles = line_styles(results, firsts, inner), {}
    if len(facets) > _MOST_PANELS or len(styles) > MOST_LINES:
        raise InputError(
            f"it would have {counted(len(facets), 'panel')} and {counted(len(styles), 'line')}; narrow it with only"
        )
    everywhere = [point for own in series for point in own.points]
    categories = axis_labels(everywhere, 0) if any(point.places[0] is None for point in everywhere) else []
    figure, grid = wrapped_panels(len(facets), 3, (3.6, 2.6), legend_width(list(styles)))
    for (title, members), axes in zip(facets.items(), grid, strict=True):
        drawn: list[tuple[float, float]] = []
        for own in members:
            places = [categories.index(p.labels[0]) if categories else p.places[0] or 0 for p in own.points]
            pairs = sorted(zip(places, (p.mean(lambda each: number(each, y)) for p in own.points), strict=True))
            style: Any = styles[own.first.name(inner)] | {"markevery": math.ceil(len(pairs) / _MOST_MARKERS)}
            handles[arranged.title(own, inner)] = axes.plot(*zip(*pairs, strict=True), **style)[0]
            drawn += pairs
        axes.set(xlabel=score_of(results, x).title, ylabel=score_of(results, y).title, title=title)
        if categories:
            axes.set_xticks(range(len(categories)), categories, rotation=30, ha="right", rotation_mode="anchor")
        else:
            scale_axis(axes, "x", x, [place for place, _ in drawn], log_axes(results, [x, y], log))
        scale_axis(axes, "y", y, [value for _, value in drawn], log, is_swept=False)
    add_legend(figure, handles)
    return Drawing(name, f"{score_of(results, y).title} against {key_words(x)}, averaged over {arranged.over}.", figure)
