"""Complete a table: choose a transform, compare the models on hidden observations, and blend them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.restoration.tables.box_cox import NAMES, BoxCox, box_cox_of
from trpca_cli.restoration.tables.models import Model, models_for, pilot
from trpca_cli.restoration.tables.table import Table
from trpca_cli.restoration.tables.weighing import hidden_like_the_gaps, keep_the_obvious, kinds_of_gaps, weigh
from trpca_cli.solvers.driver import Driver

#: Trials are repeated until they have covered this many cells, up to this many times.
_TRIAL_CELLS, _MOST_TRIALS = 250_000, 8
#: The cells and the series on which warps are compared, and the share by which one must beat a milder one.
_PILOT_CELLS, _PILOT_SERIES, _WORTH_A_WARP = 60_000, 24, 0.015
#: How much a transform may raise the squared misses.
_TOLERATED = 1.05
#: Fewer hidden cells than this cannot rank the models.
_LEAST_HELD = 12
#: A model with less weight than this in every gap's blend is not fitted.
_NEGLIGIBLE = 0.03
#: An extreme that this share of a variable's observations have, such as the night's zero sunlight, is a bound.
_SHARED = 0.005


@dataclass(frozen=True)
class Completed:
    values: np.ndarray
    #: The models and their mean shares.
    model: str
    note: str


def choose_box_cox(table: Table, driver: Driver) -> BoxCox:
    """The transform under which a cheap model misses hidden observations by the least.

    The roots of the misses are averaged, so that neither the few largest values nor the many smallest decide. That
    alone would favour any box_cox that pulls fills toward the commonest value, so the squares must not grow much.
    """
    cycles = table.cycles[..., : _PILOT_CELLS // len(table.rows) if table.is_wide else _PILOT_SERIES]
    cycles = cycles[~np.isnan(cycles).all(axis=(1, 2))][: max(_PILOT_CELLS // cycles[0].size, 1)]
    series = cycles.shape[2]
    part = replace(table, values=cycles if table.ordered > 1 else cycles[:, 0], ordered=min(table.ordered, 2))
    hidden = (table.rng.random(part.rows.shape) < 0.15) & ~np.isnan(part.rows)
    spread = np.resize(table.ranked.spread, series)
    warps, losses = [box_cox_of(table, power) for power in NAMES], []
    for box_cox in (box_cox.of_series(series) for box_cox in warps):
        guesses = pilot(part.holding(box_cox.forward(part.without(hidden).rows)), driver).reshape(hidden.shape)
        misses = np.nan_to_num(np.abs(box_cox.inverse(guesses) - part.rows)) * hidden
        losses.append([np.sqrt(misses).sum(), np.square(np.minimum(misses, spread)).sum()])
    roots, squares = np.transpose(losses)
    roots *= 1 + _WORTH_A_WARP * np.arange(len(warps))
    return warps[int(np.argmin(np.where(squares <= _TOLERATED * squares[0], roots, np.inf)))]


def complete(table: Table, wanted: np.ndarray, box_cox: BoxCox, driver: Driver) -> Completed:
    """`wanted` marks the gaps that matter, in the shape of `table.rows`."""
    models = models_for(table)
    # Series in one unit are judged in it. Logarithms are not, or the few largest values would decide everything.
    judged = box_cox_of(table, 1.0) if table.variables == 1 and box_cox.power else box_cox

    def fit(model: Model, given: Table, under: Driver) -> np.ndarray:
        values = _fit(model, given, box_cox, under)
        return values if judged is box_cox else box_cox.inverse(values)

    search = driver.search("comparing models")
    errors, kinds, variables, starts = _trials(table, judged.forward(table.rows), wanted, models, fit, search)
    models, obvious = models[: errors.shape[1]], min(table.ordered, 1)
    if len(errors) < _LEAST_HELD:
        values = box_cox.inverse(_fit(models[obvious], table, box_cox, driver))
        return Completed(values, models[obvious].name, "There are too few observations to compare models.")
    weights = weigh(errors, kinds, variables, table.variables, run=1 / starts.mean())
    keep_the_obvious(weights, errors, np.sum(errors * weights[kinds, variables], axis=1), variables, obvious)
    gaps = np.flatnonzero(np.isnan(table.rows))
    shares = weights[kinds_of_gaps(table).ravel()[gaps], gaps % table.variables]
    shares[:, shares.max(axis=0) < _NEGLIGIBLE] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    fills, total = np.zeros(len(gaps)), np.zeros(len(gaps))
    for model, share in zip(models, shares.T, strict=True):
        if share.any() and not (driver.out_of_time and total.all()):
            fills += share * fit(model, table, driver).ravel()[gaps]
            total += share
    values = judged.forward(table.rows).copy()
    values.ravel()[gaps] = fills / total
    means = shares[wanted.ravel()[gaps]].mean(axis=0)
    name = " + ".join(f"{mean:.2f} {model.name}" for model, mean in zip(models, means, strict=True) if mean >= 0.005)
    chosen = np.sum(errors * weights[kinds, variables], axis=1)
    return Completed(judged.inverse(values), name.removeprefix("1.00 "), _note(models, errors, chosen, box_cox))


def _trials(
    table: Table,
    truth: np.ndarray,
    wanted: np.ndarray,
    models: list[Model],
    fit: Callable[[Model, Table, Driver], np.ndarray],
    driver: Driver,
) -> tuple[np.ndarray, ...]:
    """For each hidden cell: the misses of the models that had time, its kind, its variable, and if it starts a gap."""
    trials: list[tuple[np.ndarray, ...]] = []
    for _ in range(np.clip(_TRIAL_CELLS // table.values.size, 1, _MOST_TRIALS)):
        hidden = hidden_like_the_gaps(table, wanted)
        training = table.without(hidden)
        misses: list[np.ndarray] = []
        for model in models:
            if len(misses) < 2 or not driver.out_of_time:
                misses.append((fit(model, training, driver) - truth)[hidden])
        if not trials or len(misses) == len(models):
            variables = np.flatnonzero(hidden) % table.variables
            starts = np.diff(hidden, axis=0, prepend=False) | (not table.ordered)
            trials.append((np.transpose(misses), kinds_of_gaps(training)[hidden], variables, starts[hidden]))
        if driver.out_of_time:
            break
    return tuple(map(np.concatenate, zip(*trials, strict=True)))


def _fit(model: Model, table: Table, box_cox: BoxCox, driver: Driver) -> np.ndarray:
    """Warped rows, within each variable's bounds. Where the model cannot tell, the obvious ones stand in."""
    values = model.fit(table if model.unwarped else table.holding(box_cox.forward(table.values)), driver)
    values = (box_cox.forward(values) if model.unwarped else values).reshape(table.rows.shape)
    for stand_in in reversed(models_for(table)[: 1 + min(table.ordered, 2)]):
        if not (known := np.isfinite(values)).all():
            values = np.where(known, values, box_cox.forward(stand_in.fit(table, driver).reshape(values.shape)))
    low, high = box_cox.forward(_bounds(table, box_cox))
    return table.by_variable(values).clip(low, high).reshape(values.shape)


def _bounds(table: Table, box_cox: BoxCox) -> np.ndarray:
    """Each variable's lowest and highest fill. A transform presumes a floor, and must not blow up a fill that overshoots."""
    (lowest, highest), (low, high) = table.ranked.ends(0, 0), table.ranked.ends(_SHARED, 3)
    shared = table.ranked.counts > 9
    reach = np.where(box_cox.bent, highest - lowest, np.inf)
    floor = np.where((shared & (low == lowest)) | box_cox.bent, lowest, -np.inf)
    return np.array([floor, np.where(shared & (high == highest), highest, highest + reach)])


def _note(models: list[Model], errors: np.ndarray, chosen: np.ndarray, box_cox: BoxCox) -> str:
    *sizes, blended = np.sqrt(np.mean(np.c_[errors, chosen] ** 2, axis=0))
    guess = sizes[0] or 1.0
    scores = ", ".join(f"{model.name} {size / guess:.3g}" for model, size in zip(models[1:], sizes[1:], strict=True))
    warped = f"The models were fitted to {NAMES[box_cox.power]}, which predicted better. " * (box_cox.power < 1)
    return (
        f"{warped}Each model predicted {len(errors):,} held-out observations. Its error, where guessing each "
        f"column's median scores 1: {scores}; as blended, {blended / guess:.3g}."
    )
