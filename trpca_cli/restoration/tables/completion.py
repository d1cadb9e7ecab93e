"""Complete a table: choose a transform, compare the models on hidden observations, and blend them."""

import copy
from dataclasses import replace

import numpy as np

from trpca_cli.notes import Detail
from trpca_cli.restoration.geometry import DEPTH_GROUPS, Geometry, at_depths, depth_groups
from trpca_cli.restoration.quantities import shared_extremes
from trpca_cli.restoration.stacking import Ensemble, Residuals, blend_text
from trpca_cli.restoration.tables.box_cox import NAMES, BoxCox, box_cox_of
from trpca_cli.restoration.tables.models import Model, models_for, pilot
from trpca_cli.restoration.tables.sampling import sampled
from trpca_cli.restoration.tables.table import Table
from trpca_cli.restoration.validation import LEAST_HELD, Splitter, cycle_stride, scattered
from trpca_cli.solvers.driver import Driver

#: Each fold hides this share. Folds are drawn until they have covered this many cells, up to this many times.
_HELD_SHARE, _FOLD_CELLS, _MOST_FOLDS = 0.12, 250_000, 8
#: The cells and the series on which transforms are compared, and the share by which one must beat a milder one.
_PILOT_CELLS, _PILOT_SERIES, _WORTHWHILE = 60_000, 24, 0.015
#: How much a transform may raise the squared misses.
_TOLERATED = 1.05
#: A model with less mean weight than this for every variable is not fitted, unless it leads in some gap.
_NEGLIGIBLE = 0.03
#: A cell is odd if it is missed by this many times the usual.
_ODD = 2
#: A blend is judged on the very cells that chose it, so it must save this share of the baseline's squared error.
_CLEAR_GAIN = 0.08
#: The fewest cells that show that.
_JUDGED = 30


def choose_box_cox(table: Table, driver: Driver) -> BoxCox:
    """The transform under which a cheap model misses hidden observations by the least.

    The roots of the misses are averaged, so that neither the few largest values nor the many smallest decide. That
    alone would favour any box_cox that pulls fills toward the commonest value, so the squares must not grow much.
    """
    cycles = table.cycles[..., : _PILOT_CELLS // len(table.rows) if table.is_wide else _PILOT_SERIES]
    cycles = cycles[~np.isnan(cycles).all(axis=(1, 2))][: max(_PILOT_CELLS // cycles[0].size, 1)]
    series = cycles.shape[2]
    part = replace(table, values=cycles if table.ordered > 1 else cycles[:, 0], ordered=min(table.ordered, 2))
    hidden = scattered(~np.isnan(part.rows), 0.15, table.rng)
    spread = np.resize(table.ranked.spread, series)
    transforms, losses = [box_cox_of(table, power) for power in NAMES], []
    for box_cox in (box_cox.of_series(series) for box_cox in transforms):
        guesses = pilot(part.holding(box_cox.forward(part.without(hidden).rows)), driver).reshape(hidden.shape)
        misses = np.nan_to_num(np.abs(box_cox.inverse(guesses) - part.rows)) * hidden
        losses.append([np.sqrt(misses).sum(), np.square(np.minimum(misses, spread)).sum()])
    roots, squares = np.transpose(losses)
    roots *= 1 + _WORTHWHILE * np.arange(len(transforms))
    return transforms[int(np.argmin(np.where(squares <= _TOLERATED * squares[0], roots, np.inf)))]


def select(table: Table, wanted: np.ndarray, power: float, driver: Driver) -> tuple[Ensemble, str]:
    """`wanted` marks the gaps that matter, in the shape of `table.rows`."""
    box_cox = box_cox_of(table, power)
    models, baseline, judged = models_for(table), min(table.ordered, 1), _judged(table, box_cox)
    table, wanted = sampled(table, wanted)
    truth, seen = judged.forward(table.rows), ~np.isnan(table.rows)
    splitter = Splitter(geometry_of(table), {0: cycle_stride(wanted, 0, table.cycles.shape[1]), 1: 0}, _HELD_SHARE)
    folds: list[tuple[np.ndarray, ...]] = []
    for _ in range(1 if table.is_large else np.clip(_FOLD_CELLS // table.values.size, 1, _MOST_FOLDS)):
        fold = splitter.split(seen, wanted, table.rng.spawn(1)[0])
        training, held = table.without(fold.held), fold.entries
        errors: list[np.ndarray] = []
        for model in models:
            if len(errors) < 2 or not driver.out_of_time:
                errors.append((_predicted(model, training, box_cox, judged, driver) - truth).ravel()[held])
        if not folds or len(errors) == len(models):
            folds.append((np.transpose(errors), held, gap_groups(training, held), np.full(len(held), fold.run)))
        if driver.out_of_time:
            break
    raw, held, groups, runs = map(np.concatenate, zip(*folds, strict=True))
    names, variables = [model.name for model in models[: raw.shape[1]]], held % table.variables
    if len(held) < LEAST_HELD:
        return Ensemble.single(names[baseline]), "There are too few observations to compare models."
    plain = Residuals(raw, groups, variables, 1 / np.mean(1 / runs))
    tamed, margins = _tamed(plain), np.array([model.margin for model in models[: len(names)]])
    kept = worth_their_time(tamed, margins, table.variables) if table.is_large else np.ones(len(names), bool)
    weights = plain.preferring([baseline], stacked_by_row(tamed, table.variables, kept), _CLEAR_GAIN, _JUDGED)
    fills = truth.ravel()[held] + np.sum(raw * weights[groups, variables], axis=1)
    calibration = judged.calibration(fills, truth.ravel()[held], variables, plain.run).tolist()
    return Ensemble(names, weights.tolist(), power=box_cox.power, calibration=calibration), _note(
        names, plain, weights, box_cox
    )


def complete(table: Table, wanted: np.ndarray, ensemble: Ensemble, driver: Driver) -> tuple[np.ndarray, str]:
    """The rows with the `wanted` gaps filled, and the models with their mean shares."""
    box_cox, gaps = box_cox_of(table, ensemble.power), np.flatnonzero(wanted)
    judged = _judged(table, box_cox)
    # The ensemble may have been chosen on a block of another size.
    models = {model.name: model for model in models_for(table, with_alternatives=True)}
    weights = np.broadcast_to(ensemble.weights, (2 * DEPTH_GROUPS, table.variables, len(ensemble.models)))
    depths, is_whole = _depths_and_lost_rows(table, gaps)
    by_depth = weights.reshape(DEPTH_GROUPS, 2 * table.variables, -1)
    shares = at_depths(by_depth, depths, is_whole * table.variables + gaps % table.variables)
    own = gaps % table.variables
    means = np.array([np.bincount(own, share) for share in shares.T]) / np.bincount(own).clip(1)
    leads_somewhere = np.bincount(shares.argmax(axis=1), minlength=len(means)) > 0
    shares[:, (means.max(axis=1) < _NEGLIGIBLE) & ~leads_somewhere] = 0
    fills, total = np.zeros(len(gaps)), np.zeros(len(gaps))
    for name, share in zip(ensemble.models, shares.T, strict=True):
        if share.any() and not (driver.out_of_time and total.all()):
            # A block of another shape may not admit a model.
            fills += (
                share * _predicted(models.get(name, models["median"]), table, box_cox, judged, driver).ravel()[gaps]
            )
            total += share
    values = table.rows.copy()
    values.ravel()[gaps] = judged.unbiased_inverse(fills / total, gaps % table.variables, ensemble.calibration)
    return values, blend_text(dict(zip(ensemble.models, (shares / total[:, None]).mean(axis=0), strict=True)))


def worth_their_time(residuals: Residuals, margins: np.ndarray, variables: int) -> np.ndarray:
    """The models that lower the error of the others by their margin, and those that cost nothing."""
    return (replace(residuals, errors=residuals.relative(variables)).pruned(margins, 0, 0) > 0) | (margins == 0)


def _judged(table: Table, box_cox: BoxCox) -> BoxCox:
    """Series in one unit are judged in it. Logarithms are not, or the few largest values would decide everything."""
    return box_cox_of(table, 1.0) if table.variables == 1 and box_cox.power else box_cox


def _predicted(model: Model, table: Table, box_cox: BoxCox, judged: BoxCox, driver: Driver) -> np.ndarray:
    values = _fit(model, replace(table, rng=copy.deepcopy(table.rng)), box_cox, driver)
    return values if judged is box_cox else box_cox.inverse(values)


def geometry_of(table: Table) -> Geometry:
    return Geometry((0,) if table.ordered else ())


def _depths_and_lost_rows(table: Table, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How deep each lies, and whether its whole row is missing."""
    seen, geometry = ~np.isnan(table.rows), geometry_of(table)
    return geometry.depths(geometry.flanks(seen, gaps), len(gaps)), ~seen.any(axis=1)[gaps // seen.shape[1]]


def gap_groups(table: Table, gaps: np.ndarray) -> np.ndarray:
    depths, is_whole = _depths_and_lost_rows(table, gaps)
    return np.asarray(2 * depth_groups(depths) + is_whole)


def stacked_by_row(residuals: Residuals, variables: int, kept: np.ndarray) -> np.ndarray:
    """Weights for the `kept` models. Gaps in wholly missing rows, where no series can help, get their own."""
    weights = np.zeros((2 * DEPTH_GROUPS, variables, len(kept)))
    residuals = replace(residuals, errors=residuals.errors[:, kept])
    for is_whole in (0, 1):
        own = residuals.groups % 2 == is_whole
        evidence = residuals.among(own) if np.count_nonzero(own) >= LEAST_HELD else residuals
        weights[is_whole::2, :, kept] = evidence.stacked(2 * DEPTH_GROUPS, variables)[is_whole::2]
    return weights


def _tamed(residuals: Residuals) -> Residuals:
    """A cell that most models miss by far counts less, so that no odd day decides the weights."""
    typical = np.median(np.abs(residuals.errors), axis=1)
    group_of = np.unique(residuals.variables * (2 * DEPTH_GROUPS) + residuals.groups, return_inverse=True)[1]
    usual = np.sqrt(np.bincount(group_of, typical**2) / np.bincount(group_of))[group_of]
    return replace(residuals, errors=residuals.errors / np.hypot(1, typical / (_ODD * usual + 1e-300))[:, None])


def _fit(model: Model, table: Table, box_cox: BoxCox, driver: Driver) -> np.ndarray:
    """Transformed rows, within each variable's bounds. Where the model cannot tell, the baselines stand in."""
    values = model.fit(table if model.untransformed else table.holding(box_cox.forward(table.values)), driver)
    values = (box_cox.forward(values) if model.untransformed else values).reshape(table.rows.shape)
    for stand_in in reversed(models_for(table)[: 1 + min(table.ordered, 2)]):
        if not (known := np.isfinite(values)).all():
            values = np.where(known, values, box_cox.forward(stand_in.fit(table, driver).reshape(values.shape)))
    low, high = box_cox.forward(_bounds(table, box_cox))
    return table.by_variable(values).clip(low, high).reshape(values.shape)


def _bounds(table: Table, box_cox: BoxCox) -> np.ndarray:
    """Each variable's lowest and highest fill. A transform presumes a floor, and must not blow up an overshoot."""
    (lowest, highest), (floor, ceiling) = table.ranked.ends(0, 0), shared_extremes(table.by_variable(table.values))
    return np.where(box_cox.bent, [lowest, np.minimum(ceiling, 2 * highest - lowest)], [floor, ceiling])


def _note(names: list[str], residuals: Residuals, weights: np.ndarray, box_cox: BoxCox) -> str:
    *sizes, blended = np.sqrt(np.mean(np.c_[residuals.errors, residuals.blended(weights)] ** 2, axis=0))
    guess = sizes[0] or 1.0
    scores = ", ".join(f"{name} {size / guess:.3g}" for name, size in zip(names[1:], sizes[1:], strict=True))
    transformed = (
        f"The models were fitted to {NAMES[box_cox.power]}, which predicted better. " if box_cox.power < 1 else ""
    )
    return Detail(
        f"{transformed}Each model predicted {len(residuals.errors):,} held-out observations. Its error, where "
        f"guessing each column's median scores 1: {scores}; as blended, {blended / guess:.3g}."
    )
