"""Heat maps and phase transitions over any two keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.facets import scale_axis, wrapped_panels
from trpca_cli.reporting.points import Arrangement, Measure, Point, axis_labels, log_axes, number, score_of
from trpca_cli.reporting.results import Configuration, Results
from trpca_cli.reporting.style import figure_width
from trpca_cli.reporting.wording import key_words
from trpca_cli.scoring.table import Score, number_text

_MOST_MAPS = 12
#: A map with more cells along a side has no room for their numbers.
_MOST_LABELLED = 8
#: The RSE up to which a trial succeeds, unless the experiment says otherwise.
_SUCCESS = 1e-3
SUCCESS_RATE = Score("Success rate", ".0%", 1)


def success_rate(each: Configuration, limit: float) -> float | None:
    """A trial that failed is no success, but one that was skipped says nothing."""
    tried = [record for record in each.records if record.status != "skipped"]
    return sum(error <= limit for error in each.values("rse")) / len(tried) if tried else None


def phase(results: Results, name: str, pair: Sequence[str], log: str | None = None) -> Drawing:
    if "rse" not in results.scores:
        raise InputError("no result has an rse to judge its success by")
    limit = results.experiment.get("success") or _SUCCESS
    figure, over = _maps(results, pair, lambda each: success_rate(each, limit), SUCCESS_RATE, log)
    return Drawing(name, f"How often the RSE is at most {limit:g}, over {_both(pair)}, in {over}.", figure)


def heat(results: Results, name: str, pair: Sequence[str], column: str, log: str | None = None) -> Drawing:
    score = score_of(results, column)
    figure, over = _maps(results, pair, lambda each: number(each, column), score, log)
    return Drawing(name, f"{score.title} over {_both(pair)}, averaged over {over}.", figure)


def _both(pair: Sequence[str]) -> str:
    return " and ".join(map(key_words, pair))


def _maps(results: Results, pair: Sequence[str], measure: Measure, score: Score, log: str | None) -> tuple[Figure, str]:
    """Also says what was averaged."""
    arranged = Arrangement.of(results, pair)
    whole = [own for own in arranged.series if all(len(axis_labels(own.points, axis)) > 1 for axis in (0, 1))]
    if not whole:
        raise InputError(f"no method was run over several values of both {' and '.join(pair)}")
    shown = whole[:_MOST_MAPS]
    keys = [key for key in arranged.keys if len({own.first.texts.get(key) for own in whole}) > 1]
    means = [np.array([point.mean(measure) for point in own.points]) for own in shown]
    if not (finite := [value for own in means for value in own[np.isfinite(own)]]):
        raise InputError(f"no result over {' and '.join(pair)} has a value for {score.title}")
    low, high = (0, 1) if score is SUCCESS_RATE else (min(finite), max(finite))
    norm = LogNorm(low, high) if score.direction < 0 < 100 * low < high else Normalize(low, high)
    colours = ScalarMappable(norm, "viridis_r" if score.direction < 0 else "viridis")
    figure, grid = wrapped_panels(len(shown), 3, (3.7, 3.0), 0.9)
    for own, values, axes in zip(shown, means, grid, strict=True):
        labels = [axis_labels(own.points, axis) for axis in (0, 1)]
        is_numeric = all(None not in point.places for point in own.points)
        if is_numeric and 2 * len(own.points) <= len(labels[0]) * len(labels[1]):  # As a search leaves them.
            across, up = np.array([point.places for point in own.points]).T
            axes.scatter(
                across, up, c=values.clip(low, high), cmap=colours.cmap, norm=norm, s=40, edgecolors="0.3", lw=0.4
            )
            for direction, key, places in zip("xy", pair, (across, up), strict=True):
                scale_axis(axes, direction, key, places, log_axes(results, pair, log))
        else:
            _draw_grid(axes, own.points, values, labels, colours, score, room=(figure_width() or 9) / min(len(grid), 3))
        titles = [score_of(results, key).title for key in pair]
        axes.set(xlabel=titles[0], ylabel=titles[1], title=arranged.title(own, keys))
    figure.colorbar(colours, ax=grid, label=score.title, shrink=0.9, aspect=20 + 5 * len(grid))
    cut = f"; only the first {len(shown)} of {len(whole)} maps are shown" * (len(shown) < len(whole))
    return figure, arranged.over + cut


def _draw_grid(
    axes: Axes,
    points: list[Point],
    values: np.ndarray,
    labels: list[list[str]],
    colours: ScalarMappable,
    score: Score,
    room: float,
) -> None:
    """Cells of one size, so that a geometric grid has a logarithmic axis. `room` is the panel's width in inches."""
    norm: Any = colours.norm
    means = np.full((len(labels[1]), len(labels[0])), np.nan)
    for point, value in zip(points, values, strict=True):
        means[labels[1].index(point.labels[1]), labels[0].index(point.labels[0])] = value
    clipped = means.clip(norm.vmin, norm.vmax)
    axes.imshow(clipped, colours.cmap, norm, origin="lower", aspect="auto")
    inches = max(min(room, 3.7) - 1, 0.9)
    fitting = min(_MOST_LABELLED, max(2, int(inches / (0.07 * max(map(len, labels[0])) + 0.06))))
    for axis, texts, most in zip((axes.xaxis, axes.yaxis), labels, (fitting, _MOST_LABELLED), strict=True):
        step = -(-len(texts) // most)
        axis.set_ticks(range(0, len(texts), step), texts[::step])
    if score is not SUCCESS_RATE and len(means) <= _MOST_LABELLED and means.shape[1] <= inches / 0.33:
        for row, column, text in _numbers(means, score):
            is_light = (norm(clipped[row, column]) > 0.5) == (score.direction >= 0)
            axes.text(column, row, text, ha="center", va="center", color="black" if is_light else "white", size=7)


def _numbers(means: np.ndarray, score: Score) -> Iterator[tuple[int, int, str]]:
    return ((row, column, number_text(score, means[row, column])) for row, column in np.argwhere(~np.isnan(means)))
