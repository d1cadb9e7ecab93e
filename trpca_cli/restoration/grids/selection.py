"""Decide on a sample how to repair the data, and apply that decision to any block of them."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.gaussian.kriging import keeping_observations
from trpca_cli.restoration.grids.baselines import favourite
from trpca_cli.restoration.grids.cache import Block, FitCache, OutlierModel
from trpca_cli.restoration.grids.candidate import Candidate
from trpca_cli.restoration.grids.candidates import CANDIDATES, LOCAL_MODELS, LowRankSlices
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.exact import best_low_rank
from trpca_cli.restoration.grids.fold import Trial, representative_part
from trpca_cli.restoration.grids.windows import Window, spots
from trpca_cli.solvers.admm.lowrank import EXACT
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.holdout import has_large_gaps

#: Models are compared on a third of the data, but on no more than this many entries, which take about a second.
_TRIAL = 400_000
#: A low-rank fit that misses by this share of the spread will not beat the smooth models on data with any order.
_HOPELESS = 0.3
#: Nor are the costly models, which all rest on low rank, tried if that fit missed by this much more than a quick one.
_OUTRUN = 1.15
#: Nor is a model that starts from one which missed by this much more than the best. That loses 0.02 dB.
_BEHIND = 1.12
#: An error of this share of the spread ends the race: it is finer than 12 bits, and no more time is spent on it.
_PERFECT = 2e-4

Blend = tuple[tuple[Candidate, float], ...]
_UNTRIED: Blend = ((CANDIDATES[0], 1.0),)


@dataclass(frozen=True)
class Decision:
    """It holds no data, and can be pickled."""

    found: Diagnosis
    #: The models and their shares, in the order of fitting.
    blend: Blend
    #: The least and greatest value of a result, in the user's units.
    bounds: tuple[float, float]
    note: str


def decide(block: Block, found: Diagnosis) -> Decision:
    cache = block.cache(found.outlier_model)
    if _is_whole(cache):
        return Decision(found, _UNTRIED, (-np.inf, np.inf), "There is nothing to fill or to replace.")
    blend, note = _choose(cache, found)
    return Decision(found, blend, bounds_of(block), note)


def apply(decision: Decision, block: Block) -> Estimate:
    found = decision.found
    cache = block.cache(found.outlier_model)
    notes = [note for note in (found.reason, decision.note) if note]
    inliers = block.sound if found.outlier_model is OutlierModel.LOW_RANK else None
    if _is_whole(cache):
        stack, model = block.stack, "none"
    else:
        is_local = not (cache.robust or found.table_like) and all(one.name in LOCAL_MODELS for one, _ in decision.blend)
        if is_local and (places := spots(cache.problem)):
            stack, weights, blend = _fit_spots(decision.blend, cache, places), None, decision.blend
        else:
            stack, weights, blend = _fit(decision.blend, cache)
        inliers = inliers if weights is None else weights
        low, high = (bound / block.problem.scale for bound in decision.bounds)
        np.clip(stack, low, high, out=stack)
        model = " + ".join(one.name if len(blend) == 1 else f"{share:.2f} {one.name}" for one, share in blend)
        if found.table_like and cache.empty_slices:
            notes.append("A wholly missing row, column or slice of a table is filled with little more than an average.")
    if block.driver.stops_for_time():
        notes.append("The time ran out, so this is the estimate so far.")
    estimate = keeping_observations(stack, block.stack, block.mask, inliers)
    estimate.chosen, estimate.notes = {"model": model, "outliers": inliers is not None}, notes
    return estimate


def _is_whole(cache: FitCache) -> bool:
    return not cache.robust and not cache.problem.has_gaps


def _choose(cache: FitCache, found: Diagnosis) -> tuple[Blend, str]:
    # A table is tried whole, since a part of it may hold too few samples for its rank.
    low_rank, error = best_low_rank(cache) if found.table_like else (None, np.inf)
    if error >= EXACT:
        hopeless = low_rank is not None and found.has_order and error > _HOPELESS
        candidates = [
            one
            for one in CANDIDATES
            if not (low_rank and isinstance(one, LowRankSlices)) or (one.name == low_rank.name and not hopeless)
        ]
        whole = found.table_like and not cache.robust and not hopeless
        blend, note = _compare(candidates, cache, found, whole, error if low_rank else 0.0)
        if not found.table_like and (chosen := [one.transform for one, _ in blend if isinstance(one, LowRankSlices)]):
            low_rank, error = best_low_rank(cache, chosen)
    if low_rank and error < EXACT:
        return (
            (low_rank, 1.0),
        ), f"The data are of low rank: held-out entries are missed by {error:.1e} of their spread."
    return blend, note


def _compare(
    candidates: list[Candidate], cache: FitCache, found: Diagnosis, whole: bool, rank_error: float
) -> tuple[Blend, str]:
    """`rank_error` is the held-out error of the best low-rank fit, or 0 if none was made."""
    problem = cache.problem
    trial = Trial(problem if whole else representative_part(problem, min(problem.values.size // 3, _TRIAL)))
    if not trial.can_rank:
        return _UNTRIED, "There are too few observations to compare models."
    part = FitCache(trial.training, cache.driver.search("comparing models"), cache.robust, trial=True)
    part.table_like = found.table_like
    is_fine = not has_holes(problem.mask)  # A few hidden holes cannot show a slight gain.
    # Under a cross a part hides only a few rows. Straight lines that happened to suit those lost 2.7 dB on the whole.
    is_mesh = is_fine and has_large_gaps(problem.mask)
    for one in candidates:
        if trial.errors and (part.driver.stops_for_time() or trial.least_error < _PERFECT):
            break
        if one.costly and is_fine and _OUTRUN * trial.least_error < rank_error:
            continue
        if one.costly and problem.values.size > _TRIAL and trial.least_error < EXACT:
            continue  # On large data, further digits would take ten times as long.
        if one.refines in trial.errors and trial.relative_error({one.refines: 1}) > _BEHIND * trial.least_error:
            continue
        if (one.handles_outliers or not part.robust) and one.applies(found, part):
            wary = not whole and (one.costly or (is_mesh and not one.handles_outliers))
            trial.enter(one.name, one.fit(part), costly=wary, sure=is_fine and not one.costly)
            if part.robust and part.kriging.inliers:
                trial.drop_outliers(part.kriging.inliers.outlier_share)
    shares = trial.weights(favourite(problem))
    scores = ", ".join(f"{name} {trial.relative_error({name: 1}):.3g}" for name in trial.errors)
    note = (
        f"Each model predicted {len(trial):,} held-out observations. Its error, where guessing their mean scores 1: "
        f"{scores}; as chosen, {trial.relative_error(shares):.3g}."
    )
    return tuple((one, shares[one.name]) for one in candidates if one.name in shares), note


def _fit(blend: Blend, cache: FitCache) -> tuple[np.ndarray, np.ndarray | None, Blend]:
    """The estimate; the probability that each observation is sound, if the models judged it; and the blend as fitted.

    A model for which no time is left leaves its share to those before it.
    """
    blend = _UNTRIED if cache.driver.stops_for_time() and not cache.holds_an_exact_fit else blend
    n1, n2, n3 = cache.problem.shape
    stack = np.zeros((n3, n1, n2), cache.problem.dtype)
    inliers = np.zeros_like(stack) if cache.robust else None
    fitted: list[tuple[Candidate, float]] = []
    for candidate, share in blend:
        if fitted and cache.driver.stops_for_time():
            break
        cache.share = share
        estimate = candidate.fit(cache)
        if fitted and not candidate.handles_outliers and cache.driver.stops_for_time():
            break  # Cut short, a model that does not refine `cache.kriging` may still be near zero.
        estimate *= share
        stack += estimate
        if inliers is not None and cache.kriging.inliers:
            inliers += share * cache.kriging.inliers.weights
        fitted.append((candidate, share))
    total = sum(share for _, share in fitted)
    stack /= total
    return stack, None if inliers is None else inliers / total, tuple((one, share / total) for one, share in fitted)


def _fit_spots(blend: Blend, cache: FitCache, places: list[tuple[Window, Window]]) -> np.ndarray:
    stack, driver = cache.problem.stack(), cache.driver.unmonitored()
    for cell, window in places:
        fitted = _fit(blend, FitCache(cache.problem.part(*window), driver))[0]
        inside = (
            slice(own.start - around.start, own.stop - around.start) for own, around in zip(cell, window, strict=True)
        )
        stack[:, *cell] = fitted[:, *inside]
    return stack


def bounds_of(block: Block) -> tuple[float, float]:
    """An extreme that many observations share, such as a scan's zero, is a bound. That gains up to 0.4 dB."""
    values, scale = block.stack[block.mask], block.problem.scale
    low, high = (
        float(extreme) * scale if np.count_nonzero(values == extreme) > 2 + 0.005 * len(values) else unbounded
        for extreme, unbounded in ((values.min(), -np.inf), (values.max(), np.inf))
    )
    return low, high
