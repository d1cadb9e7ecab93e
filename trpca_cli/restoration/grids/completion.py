"""Fit an ensemble's models to all of a grid, and blend them."""

import numpy as np

from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.gaussian.kriging import keeping_observations
from trpca_cli.restoration.grids.cache import FitCache, Grid, OutlierModel
from trpca_cli.restoration.grids.candidates import CANDIDATES, LOCAL_MODELS, UNTRIED
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.exact import KnownRank
from trpca_cli.restoration.grids.windows import Window, around_gaps
from trpca_cli.restoration.quantities import shared_extremes
from trpca_cli.restoration.stacking import Ensemble, blend_text
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.problem import Problem


def complete(grid: Grid, found: Diagnosis, ensemble: Ensemble) -> Estimate:
    cache, notes = grid.cache(found.outlier_model), []
    if is_local(ensemble, found) and not cache.robust and (windows := around_gaps(cache.problem)):
        stack, inliers, shares = _fit_windows(ensemble, cache, windows)
    else:
        stack, inliers, shares = _fit(ensemble, cache)
    low, high = shared_extremes(grid.stack[grid.mask][:, None])
    np.clip(stack, float(low[0]), float(high[0]), out=stack)
    if found.table_like and cache.empty_slices:
        notes.append("A wholly missing row, column or slice of a table is filled with little more than an average.")
    if grid.driver.stops_for_time():
        notes.append("The time ran out, so this is the estimate so far.")
    inliers = grid.inliers if found.outlier_model is OutlierModel.LOW_RANK else inliers
    estimate = keeping_observations(stack, grid.stack, grid.mask, inliers)
    estimate.chosen, estimate.notes = {"model": blend_text(shares)}, notes
    return estimate


def is_local(ensemble: Ensemble, found: Diagnosis) -> bool:
    """Whether a part of the data is filled about as well on its own."""
    return not found.table_like and LOCAL_MODELS.issuperset(ensemble.models)


def _fit(ensemble: Ensemble, cache: FitCache) -> tuple[np.ndarray, np.ndarray | None, dict[str, float]]:
    """The estimate; each observation's inlier probability, if the models judged it; and each model's mean share.

    A model for which no time is left leaves its share to those before it.
    """
    ensemble = UNTRIED if cache.driver.stops_for_time() and not cache.holds_an_exact_fit else ensemble
    models = {one.name: one for one in (*CANDIDATES, KnownRank("dft", ensemble.rank), KnownRank("dct", ensemble.rank))}
    problem, weights = cache.problem, np.array(ensemble.weights, cache.problem.dtype)[:, 0] + 1e-9
    groups, frequencies = _depth_groups(ensemble, problem)
    stack = np.zeros((problem.shape[2], *problem.shape[:2]), problem.dtype)
    inliers = np.zeros_like(stack) if cache.robust else None
    shares: dict[str, float] = {}
    for name, own in zip(ensemble.models, weights.T, strict=True):
        if shares and cache.driver.stops_for_time():
            break
        cache.share = float(frequencies @ own)
        estimate = models[name].fit(cache)
        if shares and not models[name].handles_outliers and cache.driver.stops_for_time():
            break  # Cut short, a model that does not refine `cache.kriging` may still be near zero.
        estimate *= own[groups]
        stack += estimate
        if inliers is not None and cache.kriging.inliers:
            inliers += cache.share * cache.kriging.inliers.weights
        shares[name] = cache.share
    stack /= weights[:, : len(shares)].sum(axis=1)[groups]
    total = sum(shares.values())
    return stack, None if inliers is None else inliers / total, {name: share / total for name, share in shares.items()}


def _depth_groups(ensemble: Ensemble, problem: Problem) -> tuple[np.ndarray | int, np.ndarray]:
    """Each entry's group, as a stack, and each group's share of the gaps."""
    gaps = np.flatnonzero(problem.gaps) if ensemble.geometry else np.empty(0, int)
    if ensemble.geometry is None or not len(gaps):
        return 0, np.eye(len(ensemble.weights))[0]
    groups = np.zeros(problem.shape, np.int8)
    groups.ravel()[gaps] = ensemble.geometry.groups(problem.seen.reshape(problem.lengths), gaps)
    return to_stack(groups), np.bincount(groups.ravel()[gaps], minlength=len(ensemble.weights)) / len(gaps)


def _fit_windows(
    ensemble: Ensemble, cache: FitCache, windows: list[tuple[Window, Window]]
) -> tuple[np.ndarray, None, dict[str, float]]:
    stack, driver = cache.problem.stack(), cache.driver.unmonitored()
    for cell, window in windows:
        fitted, _, shares = _fit(ensemble, FitCache(cache.problem.part(*window), driver))
        inside = (
            slice(own.start - around.start, own.stop - around.start) for own, around in zip(cell, window, strict=True)
        )
        stack[:, *cell] = fitted[:, *inside]
    return stack, None, shares
