"""Results as the points of a figure whose axes are any keys or columns."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trpca_cli.errors import InputError
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.wording import describes_method, in_words, key_title, value_text
from trpca_cli.scoring.table import Score

#: A figure averages over these.
_POOLED = ("data", "data.path", "data_digest", "seed")
Measure = Callable[[Configuration], float | None]


def score_of(results: Results, column: str) -> Score:
    """How any key or column is named and printed."""
    return results.declared.get(column) or Score(key_title(column), ".3g", 0)


def number(each: Configuration, key: str) -> float | None:
    """A setting, or else the mean of that column over the trials."""
    if type(setting := each.settings.get(key)) in (int, float):
        return setting
    values = [value for value in each.values(key) if type(value) in (int, float)]
    return statistics.fmean(values) if values else None


@dataclass(frozen=True)
class Point:
    #: Along each axis: where it lies, or None if its value is no number; and its value in words.
    places: tuple[float | None, ...]
    labels: tuple[str, ...]
    members: list[Configuration]

    def mean(self, measure: Measure) -> float:
        """NaN if a member lacks it, since that mean would not compare with those of its rivals."""
        return statistics.fmean(math.nan if (value := measure(each)) is None else value for each in self.members)


@dataclass(frozen=True)
class Series:
    """The points of one line or map."""

    points: list[Point]

    @property
    def first(self) -> Configuration:
        return self.points[0].members[0]


@dataclass(frozen=True)
class Arrangement:
    series: list[Series]
    #: The keys that tell the series apart.
    keys: list[str]
    #: What each point is averaged over, in words.
    over: str

    @classmethod
    def of(cls, results: Results, axes: Sequence[str]) -> "Arrangement":
        """Raises InputError if no result has all these axes."""
        shown = [each for each in results.configurations if all(_has(each, key) for key in axes)]
        if not shown:
            raise InputError(f"no result has {' and '.join(axes)}")
        along = [_key_along(shown, key) for key in axes]
        keys = [key for key in distinguishing_keys(shown, first=along) if key not in along]
        if len({each.method for each in shown}) > 1 and not {"method", "solver"} & {*keys, *along}:
            keys.insert(0, "method" if "method" in shown[0].texts else "solver")
        pooled = [key for key in keys if key in _POOLED]
        series = _series(shown, [key for key in keys if key not in pooled], axes, along)
        # A search tries other values on each file, so that a mean over the files would mix unlike things.
        if any(len({frozenset(e.text(pooled) for e in point.members) for point in own.points}) > 1 for own in series):
            pooled, series = [], _series(shown, keys, axes, along)
        files = max(len(point.members) for own in series for point in own.points)
        kind = "seeds" if pooled == ["seed"] else "data sets"
        over = f"{files} {kind} and their trials" if files > 1 else "trials"
        return cls(series, [key for key in keys if key not in pooled], over)

    def title(self, series: Series, keys: Sequence[str] | None = None) -> str:
        keys = self.keys if keys is None else keys
        return in_words(series.first, sorted(keys, key=lambda key: not describes_method(key)))


def _has(each: Configuration, key: str) -> bool:
    return key == "method" or bool(each.texts.get(key)) or number(each, key) is not None


def _key_along(shown: list[Configuration], column: str) -> str:
    """A setting stands for itself, and a measured column for the swept key that explains it best."""
    if column == "method" and "method" not in shown[0].texts:
        return "solver"
    if any(each.texts.get(column) for each in shown):
        return column
    values = {each: number(each, column) or 0.0 for each in shown}
    values = {each: math.log(value) for each, value in values.items()} if min(values.values()) > 0 else values

    def unexplained(key: str) -> float:
        groups = grouped(shown, lambda each: (each.method, each.texts.get(key))).values()
        return sum(len(own) * statistics.pvariance([values[each] for each in own]) for own in groups)

    keys = [key for key in distinguishing_keys(shown) if key not in ("method", "solver")]
    return min(keys, key=unexplained, default=column)


def _series(shown: list[Configuration], keys: list[str], axes: Sequence[str], along: list[str]) -> list[Series]:
    def point(members: list[Configuration]) -> Point:
        numbers = [[value for each in members if (value := number(each, key)) is not None] for key in axes]
        places = tuple(statistics.mean(own) if own else None for own in numbers)
        labels = tuple(
            members[0].method if key == "method" else value_text(members[0], key) or f"{place:.3g}"
            for key, place in zip(axes, places, strict=True)
        )
        return Point(places, labels, members)

    groups = grouped(shown, lambda each: each.text(keys)).values()
    return [Series(list(map(point, grouped(own, lambda each: each.text(along)).values()))) for own in groups]


def log_axes(results: Results, keys: Sequence[str], log: str | None) -> str | None:
    """Those that were asked for, or else those of the keys that were searched on a logarithmic scale."""
    searched = {key for own in results.ranges.values() for key, span in own.items() if span.is_log}
    return log or "".join(direction for direction, key in zip("xy", keys, strict=True) if key in searched) or None


def axis_labels(points: Sequence[Point], axis: int) -> list[str]:
    """Numbers in order, and then the other values as they came."""
    ordered = sorted(points, key=lambda point: (point.places[axis] is None, point.places[axis] or 0))
    return list(dict.fromkeys(point.labels[axis] for point in ordered))
