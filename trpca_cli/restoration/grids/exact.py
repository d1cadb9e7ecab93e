"""Look for a low-rank model that predicts held-out observations exactly. No blend could add to it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate
from trpca_cli.restoration.grids.candidates import LowRankSlices
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.race import Race
from trpca_cli.solvers.admm.lowrank import EXACT, under_each_transform
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.cur.itcurc import ITCURC

_TOLERANCE = 1e-5


class KnownRank(Candidate):
    """The corner that a cross leaves empty follows from a known rank more surely than from a penalty."""

    def __init__(self, transform: str, rank: int) -> None:
        self.transform, self.rank, self.name = transform, rank, f"itcurc-{transform}"

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        cross = find_cross(cache.problem.mask)
        return cross is not None and cross.largest_rank >= self.rank

    def fit(self, cache: FitCache) -> np.ndarray:
        cross = find_cross(cache.problem.mask)
        if cross is None or cross.largest_rank < self.rank:  # A block may hold too little of the cross.
            return LowRankSlices(self.transform).fit(cache)
        solver = ITCURC.configured(tol=_TOLERANCE, rank=self.rank, stop="residual")
        return solver.solve(under_each_transform(cache.problem)[self.transform], cache.driver).low_rank


def best_low_rank(cache: FitCache, chosen: Sequence[str] = ()) -> tuple[Candidate | None, float]:
    """The first exact model, or else the best, and its held-out error over the data's spread.

    If transforms have been `chosen` for a blend, only they are fitted, and the cache keeps their fits for it.
    """
    best: tuple[Candidate | None, float] = None, math.inf
    if cache.robust or cache.empty_slices:
        return best
    if exact := _exact_on_a_cross(cache):
        return exact
    for transform in chosen or under_each_transform(cache.problem):
        error = cache.completion(transform, keep=bool(chosen)).error
        if error < best[1]:
            best = LowRankSlices(transform), error
        if error < EXACT:
            break
        if not chosen:
            cache.driver.forget()
    return best


def _exact_on_a_cross(cache: FitCache) -> tuple[Candidate, float] | None:
    if not find_cross(cache.problem.mask):
        return None
    race = Race(cache.problem)
    if not (race.can_rank and find_cross(mask := race.trainings[0].mask)):
        return None
    for transform, problem in under_each_transform(cache.problem).items():
        search = cache.driver.search("finding the rank")
        fit = ITCURC.configured(tol=_TOLERANCE, start="zero", ridge=0).solve(replace(problem, mask=mask), search)
        race.enter(transform, [fit.low_rank])
        if transform in race.errors and (error := race.error_of(transform)) < EXACT:
            return KnownRank(transform, fit.chosen["rank"]), error
    return None
