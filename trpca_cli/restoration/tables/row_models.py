"""Models of a table's rows that are learned once and then fill other rows, and their stack."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np
from sklearn import config_context
from sklearn.impute import KNNImputer

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.algebra.parallel import use_threads
from trpca_cli.restoration.geometry import DEPTH_GROUPS
from trpca_cli.restoration.quantities import natural_bounds
from trpca_cli.restoration.stacking import Residuals
from trpca_cli.restoration.tables.autoregression import Autoregression
from trpca_cli.restoration.tables.box_cox import BoxCox, box_cox_of
from trpca_cli.restoration.tables.completion import gap_groups, geometry_of, stacked_by_row, worth_their_time
from trpca_cli.restoration.tables.suspects import outlying
from trpca_cli.restoration.tables.table import LARGE_TABLE, Table
from trpca_cli.restoration.validation import LEAST_HELD, Splitter, scattered

#: Each fold learns from all rows but this share, and hides values in those. Folds end once they have hidden so many.
_FOLDS, _ENOUGH = 5, 20_000
#: New rows may have gaps where these have none, so this share of every column is hidden too.
_SCATTERED = 0.1
#: The most rows that are kept as neighbours, and how many fill a gap.
_KEPT_ROWS, _NEIGHBOURS = 4000, 7
#: The distances that are held at once. With scikit-learn's default, 100,000 rows took 2.6 GB.
_DISTANCES_MB = 8
#: On a large table the neighbours take most of the time, so they must save this share of the squared error.
_NEIGHBOURS_MARGIN = 0.02
#: The share of each variance that is added as a ridge, for tables with few rows for their columns.
_SHRINKAGE = 0.15
#: Rows of the past, and the most values in a window of them.
_ORDER, _WIDEST = 4, 128
#: A model with less weight than this in every blend is dropped.
_NEGLIGIBLE = 0.03


class _Model(Protocol):
    def fill(self, table: np.ndarray) -> np.ndarray:
        """Of standardised columns; NaN where it cannot tell."""


class _Means:
    def __init__(self, table: np.ndarray) -> None:
        self._means = np.nanmean(table, axis=0)

    def fill(self, table: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self._means, table.shape)


class _Lines:
    def __init__(self, table: np.ndarray) -> None:
        pass

    def fill(self, table: np.ndarray) -> np.ndarray:
        return interpolated(table, 0)


class _Neighbours:
    def __init__(self, table: np.ndarray) -> None:
        self._imputer = KNNImputer(n_neighbors=_NEIGHBOURS, keep_empty_features=True)
        self._imputer.fit(table[:: len(table) // _KEPT_ROWS + 1])

    def fill(self, table: np.ndarray) -> np.ndarray:
        with config_context(working_memory=_DISTANCES_MB):
            return np.asarray(self._imputer.transform(table))


class _Regression:
    """The columns of a wide table are taken in groups, so that the time grows no faster than the table."""

    def __init__(self, table: np.ndarray, rng: np.random.Generator, shrinkage: float = 0) -> None:
        self._groups = -(-table.shape[1] // _WIDEST)
        self._models = [Autoregression.learn(own, 0, rng, shrinkage) for own in np.array_split(table, self._groups, 1)]

    def fill(self, table: np.ndarray) -> np.ndarray:
        return np.hstack(
            [model.fill(own) for model, own in zip(self._models, np.array_split(table, self._groups, 1), strict=True)]
        )


@dataclass(frozen=True)
class _OnRoots:
    box_cox: BoxCox
    model: _Regression

    @classmethod
    def learn(cls, table: np.ndarray, rng: np.random.Generator) -> Self:
        box_cox = box_cox_of(_table(table, False, rng), 0.5)
        return cls(box_cox, _Regression(box_cox.forward(table), rng))

    def fill(self, table: np.ndarray) -> np.ndarray:
        return self.box_cox.inverse(self.model.fill(self.box_cox.forward(table)))


def _table(values: np.ndarray, is_ordered: bool, rng: np.random.Generator) -> Table:
    return Table(values, int(is_ordered), values.shape[1], values.dtype, rng)


def _learners(
    shape: tuple[int, ...], is_ordered: bool, rng: np.random.Generator
) -> dict[str, Callable[[np.ndarray], _Model]]:
    learners: dict[str, Callable[[np.ndarray], _Model]] = {
        "mean": _Means,
        "regression": partial(_Regression, rng=rng),
        "ridge": partial(_Regression, rng=rng, shrinkage=_SHRINKAGE),
        "regression-roots": partial(_OnRoots.learn, rng=rng),
        "neighbours": _Neighbours,
    }
    if is_ordered:
        learners["linear"] = _Lines
        if (order := min(_ORDER, min(_WIDEST, shape[0] // 3) // shape[1] - 1)) > 0:
            learners["autoregression"] = partial(Autoregression.learn, order=order, rng=rng)
    return learners


@dataclass(frozen=True)
class RowEnsemble:
    is_ordered: bool
    #: For each column.
    centres: np.ndarray
    scales: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray]
    models: dict[str, _Model]
    #: Groups of gaps × columns × models.
    weights: np.ndarray
    #: What stands in where a model cannot tell.
    fallback: _Model

    @classmethod
    def learn(cls, values: np.ndarray, is_ordered: bool, rng: np.random.Generator) -> Self:
        """Every column has an observation."""
        whole = _table(values, is_ordered, rng)
        values = whole.without(outlying(whole)).rows
        centres, deviations = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        scales = np.where(deviations > 0, deviations, 1)
        bounds = natural_bounds(values)
        table, learners = (values - centres) / scales, _learners(values.shape, is_ordered, rng)
        with use_threads(1):
            weights = _stacked(_table(table, is_ordered, rng), learners)
            is_used = weights.max(axis=(0, 1)) >= _NEGLIGIBLE
            models = {name: learn(table) for (name, learn), used in zip(learners.items(), is_used, strict=True) if used}
        weights = weights[..., is_used] + 1e-12
        fallback = models.get("regression") or models.get("ridge") or _Means(table)
        return cls(is_ordered, centres, scales, bounds, models, weights / weights.sum(axis=2, keepdims=True), fallback)

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(self.models, self.weights[0].mean(axis=0).tolist(), strict=True))

    def fill(self, values: np.ndarray) -> np.ndarray:
        filled = np.array(values, order="C")
        if not len(gaps := np.flatnonzero(np.isnan(filled))):
            return filled
        table, columns = (filled - self.centres) / self.scales, gaps % filled.shape[1]
        with use_threads(1):
            fills = _predictions(list(self.models.values()), self.fallback, table, gaps)
        groups = gap_groups(_table(table, self.is_ordered, np.random.default_rng(0)), gaps)
        blend = np.sum(fills * self.weights[groups, columns], axis=1) * self.scales[columns] + self.centres[columns]
        filled.ravel()[gaps] = blend.clip(self.bounds[0][columns], self.bounds[1][columns])
        return filled


def _predictions(models: list[_Model], fallback: _Model, table: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Gaps × models."""
    fills = np.transpose([model.fill(table).ravel()[gaps] for model in models])
    return (
        fills
        if np.isfinite(fills).all()
        else np.where(np.isfinite(fills), fills, fallback.fill(table).ravel()[gaps, None])
    )


def _stacked(table: Table, learners: dict[str, Callable[[np.ndarray], _Model]]) -> np.ndarray:
    """By cross-validation over rows, since a model will fill rows that it has not met."""
    rows, rng, seen = table.rows, table.rng, ~np.isnan(table.rows)
    fold = Splitter(geometry_of(table), {1: 0}).split(seen, ~seen, rng)
    hidden = fold.held | scattered(seen, _SCATTERED, rng)
    order = np.arange(len(rows)) if table.ordered else rng.permutation(len(rows))
    parts: list[tuple[np.ndarray, ...]] = []
    for own in np.array_split(order, _FOLDS):
        training = np.delete(rows, own, axis=0)
        own = own[: np.searchsorted(hidden[own].sum(axis=1).cumsum(), _ENOUGH) + 1]
        held = np.flatnonzero(hidden[own])
        if len(held) and not np.isnan(training).all(axis=0).any() and sum(len(part[0]) for part in parts) < _ENOUGH:
            models = [learn(training) for learn in learners.values()]
            test = _table(np.where(hidden[own], np.nan, rows[own]), bool(table.ordered), rng)
            errors = _predictions(models, models[1], test.rows, held) - rows[own].ravel()[held, None]
            parts.append((errors, gap_groups(test, held), held % rows.shape[1]))
    if sum(len(part[0]) for part in parts) < LEAST_HELD:
        return np.broadcast_to(
            np.equal(list(learners), "ridge") * 1.0, (2 * DEPTH_GROUPS, rows.shape[1], len(learners))
        )
    errors, groups, columns = map(np.concatenate, zip(*parts, strict=True))
    residuals, kept = Residuals(errors, groups, columns, 1), np.ones(len(learners), bool)
    if rows.size > LARGE_TABLE:
        margins = np.equal(list(learners), "neighbours") * _NEIGHBOURS_MARGIN
        kept = worth_their_time(residuals, margins, rows.shape[1])
    return stacked_by_row(residuals, rows.shape[1], kept)
