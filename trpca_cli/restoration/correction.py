"""The final check: where a plain fill beat the solver on the hidden values, it is blended in, or delivered instead."""

import warnings
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.flanks import shortest
from trpca_cli.restoration.geometry import DEPTH_GROUPS, at_depths, depth_groups
from trpca_cli.restoration.grids.classes import NEAREST
from trpca_cli.restoration.interpolation import nearest
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.stacking import Ensemble, Residuals
from trpca_cli.restoration.surroundings import Surroundings
from trpca_cli.restoration.validation import LEAST_HELD
from trpca_cli.restoration.variables import index_along, other_axes, variable_medians
from trpca_cli.roles import Role, axes_with

SOLVER, MEDIAN, LINEAR = "solver", "median", "linear"
#: A plain fill is delivered alone if the blend still has this much more squared error.
_TOLERATED = 0.1
#: In standard errors.
_SURE = 3


def plain_fills(observed: np.ndarray, around: Surroundings) -> dict[str, np.ndarray]:
    """At the entries of `around`: each variable's median, straight lines along each ordered axis, and series' means."""
    entries, shape, profile = around.entries, observed.shape, around.profile
    fills = {MEDIAN: variable_medians(observed, profile.roles).ravel()[profile.variables_at(entries, shape)]}
    turns = profile.quantities.turns_at(entries, shape)
    for flanks in around.flanks:
        fills[f"{LINEAR}-{flanks.axis + 1}"] = flanks.line(observed, around.positions.get(flanks.axis), turns)
    for axis in sorted({*profile.geometry.axes, *axes_with(profile.roles, Role.ITEM)}) or [0]:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            means = np.nanmean(observed, axis, float)
        fills[f"mean-{axis + 1}"] = means.ravel()[index_along(entries, shape, other_axes([axis], len(shape)))]
    if any(profile.quantities.is_discrete) and profile.geometry.axes:
        axes = [axis for axis in profile.geometry.axes if axis not in profile.quantities.axes]
        fills[NEAREST] = nearest(observed, ~np.isnan(observed), axes).ravel()[entries]
    return fills


def _classes(profile: Profile) -> np.ndarray:
    """For each quantity, a number that it shares with those that are judged together: bands and colours."""
    quantities = profile.quantities
    are_variables = any(profile.roles[axis] not in (Role.BAND, Role.COLOUR) for axis in quantities.axes)
    is_own = np.array(quantities.is_discrete) | (are_variables and not quantities.share_levels)
    return np.where(is_own & (not quantities.share_levels), np.cumsum(is_own), 0)


def choose_correction(
    models: list[str],
    errors: np.ndarray,
    weights: np.ndarray,
    depths: np.ndarray,
    quantities: np.ndarray,
    run: float,
    profile: Profile,
) -> tuple[Ensemble | None, np.ndarray]:
    """From the fields of `HeldOut`: the weights, None if the solver stands; and the errors that remain."""
    classes, solver = _classes(profile), np.eye(len(models))[0]
    count, is_discrete = classes.max() + 1, np.bincount(classes, profile.quantities.is_discrete) > 0
    errors = np.where(np.isnan(errors), errors[:, :1], errors)
    residuals = Residuals(errors * np.sqrt(weights)[:, None], depth_groups(depths), classes[quantities], run)
    totals = residuals.totals(count)
    is_better = (totals < totals[:, :1]) & (np.bincount(residuals.variables, minlength=count) >= LEAST_HELD)[:, None]
    blends = np.broadcast_to(solver, (DEPTH_GROUPS, count, len(models)))
    if is_better.any():
        # The others would only fit the chance in a few gaps, so the solver stands in for them, and gets their weights.
        own = np.where(is_better[residuals.variables], residuals.errors, residuals.errors[:, :1])
        mixed = replace(residuals, errors=own).stacked(DEPTH_GROUPS, count, solver) * is_better
        mixed[..., 0] = 1 - mixed.sum(axis=-1)
        mixed = residuals.preferring(list(range(1, len(models))), mixed, -_TOLERATED, LEAST_HELD)
        blends = np.where(is_better.any(axis=1, keepdims=True), mixed, solver)
    if is_discrete.any():  # A mean of two codes is no code, so the one model that is right most often stands.
        misses = replace(residuals, errors=(errors != 0) * np.sqrt(weights)[:, None]).totals(count)
        # The nearest code needs no margin: unlike a rounded estimate, it never passes through a third.
        misses += _SURE * np.sqrt(misses[:, :1]) * ~np.isin(models, [SOLVER, NEAREST])
        blends = np.where(is_discrete[:, None], np.eye(len(models))[misses.argmin(axis=1)], blends)
    if (blends[..., 0] == 1).all():
        return None, errors[:, 0]
    return Ensemble(models, blends.tolist()), np.sum(errors * at_depths(blends, depths, residuals.variables), axis=1)


def corrected(
    fills: np.ndarray, plain: dict[str, np.ndarray], around: Surroundings, correction: Ensemble, profile: Profile
) -> tuple[np.ndarray, dict[str, float]]:
    """The solver's fills at the entries of `around`, blended with the plain ones; and each model's mean share."""
    shape, weights = around.values.shape, np.array(correction.weights)
    classes = _classes(profile)[index_along(around.entries, shape, profile.quantities.axes)]
    turns, blend, shares = profile.quantities.turns_at(around.entries, shape), fills.copy(), {}
    for number, name in enumerate(correction.models[1:], 1):
        if weights[..., number].any():
            own = at_depths(weights[..., number, None], around.depths, classes)[:, 0]
            change = np.nan_to_num(plain[name] - fills)
            blend += own * (change if turns is None else shortest(change, turns))
            shares[name] = float(own.mean())
    return blend, shares
