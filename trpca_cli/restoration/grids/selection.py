"""Choose a grid's models and their weights, on observations that they did not see."""

from dataclasses import replace

import numpy as np

from trpca_cli.notes import Detail
from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.grids.baselines import axis_of_missing_lines, favourite
from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate, Cost
from trpca_cli.restoration.grids.candidates import CANDIDATES, UNTRIED, LowRankSlices
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.exact import KnownRank, best_low_rank
from trpca_cli.restoration.grids.race import NOTICEABLE, WORTH_A_HIGH_COST, WORTHWHILE, Race
from trpca_cli.restoration.grids.windows import representative_part
from trpca_cli.restoration.stacking import Ensemble
from trpca_cli.solvers.admm.lowrank import EXACT
from trpca_cli.solvers.holdout import has_large_gaps

#: Models are compared on a third of the data, but on no more than this many entries, which take about a second.
_PART = 400_000
#: A low-rank fit that misses by this share of the spread will not beat the smooth models on data with any order.
_HOPELESS = 0.3
#: Nor are the costly models, which all rest on low rank, tried if that fit missed by this much more than a quick one.
_OUTRUN = 1.15
#: Nor is a model that starts from one which missed by this much more than the best. That loses 0.02 dB.
_BEHIND = 1.12
#: An error of this share of the spread ends the race: it is finer than 12 bits, and no more time is spent on it.
_PERFECT = 2e-4


def select(cache: FitCache, found: Diagnosis) -> tuple[Ensemble, str]:
    """The ensemble, and a note on how it was chosen."""
    # Data without order are tried whole, since a part of them may hold too few samples for their rank.
    low_rank, error = best_low_rank(cache) if found.table_like else (None, np.inf)
    if error >= EXACT:
        hopeless = low_rank is not None and found.has_order and error > _HOPELESS
        candidates = [
            one
            for one in CANDIDATES
            if not (low_rank and isinstance(one, LowRankSlices)) or (one.name == low_rank.name and not hopeless)
        ]
        whole = found.table_like and not cache.robust and not hopeless
        ensemble, note = _compare(candidates, cache, found, whole, error if low_rank else 0.0)
        chosen = [one.transform for one in candidates if isinstance(one, LowRankSlices) and one.name in ensemble.models]
        if chosen and not found.table_like:
            low_rank, error = best_low_rank(cache, chosen)
    if low_rank and error < EXACT:
        ensemble = replace(Ensemble.single(low_rank.name), rank=low_rank.rank if isinstance(low_rank, KnownRank) else 0)
        note = f"The data are of low rank: held-out entries are missed by {error:.1e} of their spread."
    return ensemble, note


def _compare(
    candidates: list[Candidate], cache: FitCache, found: Diagnosis, whole: bool, rank_error: float
) -> tuple[Ensemble, str]:
    """`rank_error` is the held-out error of the best low-rank fit, or 0 if none was made."""
    problem = cache.problem
    tried = problem if whole else representative_part(problem, min(problem.values.size // 3, _PART))
    race = Race(tried, most_folds=2 if has_holes(tried.mask) else 1)
    if not race.can_rank:
        return UNTRIED, "There are too few observations to compare models."
    search = cache.driver.search("comparing models")
    part, *_ = parts = [FitCache(training, search, cache.robust, trial=True) for training in race.trainings]
    for each in parts:
        each.table_like = found.table_like
    is_fine = not has_holes(problem.mask)  # A few hidden holes cannot show a slight gain.
    # Under a cross a part hides only a few rows. Straight lines that happened to suit those lost 2.7 dB on the whole.
    is_mesh = is_fine and has_large_gaps(problem.mask)

    def is_outrun(one: Candidate) -> bool:
        best = race.least_error
        if one.cost is Cost.HIGH:  # On large data, digits beyond an exact fit's would take ten times as long.
            return (is_fine and _OUTRUN * best < rank_error) or (problem.values.size > _PART and best < EXACT)
        if one.fallback_for in race.errors and race.error_of(one.fallback_for) == best:
            return True
        return one.refines in race.errors and race.error_of(one.refines) > _BEHIND * best

    def margin(one: Candidate) -> float:
        if not whole and (one.cost is Cost.HIGH or (is_mesh and not one.handles_outliers)):
            return WORTH_A_HIGH_COST
        return NOTICEABLE if is_fine and one.cost is Cost.LOW else WORTHWHILE

    for one in candidates:
        if race.errors and (part.driver.stops_for_time() or race.least_error < _PERFECT):
            break
        if (one.handles_outliers or not part.robust) and not is_outrun(one) and one.applies(found, part):
            race.enter(one.name, map(one.fit, parts), margin(one))
            if part.robust and part.kriging.inliers:
                race.drop_outliers(part.kriging.inliers.outlier_share)
    # A hidden line or frame crosses the whole scene, so it suits no model by chance.
    usual = [one.name for one in candidates if one.handles_outliers] if axis_of_missing_lines(problem) is None else []
    ensemble, error = race.ensemble(usual, favourite(problem))
    scores = ", ".join(f"{name} {race.error_of(name):.3g}" for name in race.errors)
    return ensemble, Detail(
        f"Each model predicted {len(race):,} held-out observations. Its error, where guessing their mean scores 1: "
        f"{scores}; as chosen, {error:.3g}."
    )
