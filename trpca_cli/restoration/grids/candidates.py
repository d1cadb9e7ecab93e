"""The models that `auto` compares."""

import numpy as np

from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.gaussian.patch_prior import has_deep_patches
from trpca_cli.restoration.gaussian.steering import can_steer
from trpca_cli.restoration.grids.baselines import AcrossLines, Lines, Medians, WithinSlices
from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate, Cost
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.lines import along_dips, by_kriging
from trpca_cli.restoration.grids.skewed import BoxCoxKriging
from trpca_cli.restoration.grids.unfoldings import LowRankUnfoldings
from trpca_cli.restoration.noise.completing import completed
from trpca_cli.restoration.stacking import Ensemble
from trpca_cli.roles import MOST_AXES, Role
from trpca_cli.solvers.admm.lowrank import under_each_transform
from trpca_cli.solvers.admm.lrtc import LRTC
from trpca_cli.solvers.admm.tctv import TCTV

#: Below this many entries every model is tried, since that is cheap and the diagnosis is unsure.
_SMALL = 20_000
#: An unfolding with no more rows than this has no low rank to find.
_FEW = 4


class Cosines(Candidate):
    name = "gp-dct"
    handles_outliers = True

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return True

    def fit(self, cache: FitCache) -> np.ndarray:
        return cache.kriging.estimate()


class LearnedTubes(Candidate):
    name = "gp"
    handles_outliers = True

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return cache.kriging.learns_tubes

    def fit(self, cache: FitCache) -> np.ndarray:
        cache.kriging.fit_learned_tubes(leading=cache.share < 0.5)
        return cache.kriging.estimate()


class Patches(Candidate):
    name = "patches"
    cost = Cost.MEDIUM
    handles_outliers = True

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return found.has_order

    def fit(self, cache: FitCache) -> np.ndarray:
        cache.kriging.fit_patches(cache.problem.rng)
        return cache.kriging.estimate()


class DeepPatches(Candidate):
    name = "patches-deep"
    cost = Cost.MEDIUM
    refines = Patches.name
    handles_outliers = True

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return found.has_order and has_deep_patches(cache.kriging.tubes)

    def fit(self, cache: FitCache) -> np.ndarray:
        cache.kriging.fit_patches(cache.problem.rng, deep=True)
        return cache.kriging.estimate()


class SteeredGroups(Candidate):
    """They gain up to 2.5 dB on photographs. On video they would double the time, and on scans lose."""

    name = "groups-steered"
    cost = Cost.MEDIUM
    refines = Patches.name
    steers = True

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return can_steer(cache.problem)

    def fit(self, cache: FitCache) -> np.ndarray:
        cache.kriging.fit_patches(cache.problem.rng)
        return completed(cache.kriging, cache.problem, cache.driver, steps=5, steer=self.steers)


class PatchGroups(SteeredGroups):
    """Steering blurs the exact edges of a drawing."""

    name = "groups"
    fallback_for = SteeredGroups.name
    steers = False


def _may_have_low_rank(found: Diagnosis, cache: FitCache) -> bool:
    return found.table_like or cache.problem.values.size < _SMALL or cache.has_knee


class LowRankSlices(Candidate):
    cost = Cost.HIGH

    def __init__(self, transform: str) -> None:
        self.transform, self.name = transform, f"lowrank-{transform}"

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        if not found.has_rank or self.transform not in under_each_transform(cache.problem):
            return False
        return _may_have_low_rank(found, cache)

    def fit(self, cache: FitCache) -> np.ndarray:
        estimate = cache.completion(self.transform).estimate
        for empty in cache.empty_slices:
            np.copyto(estimate, cache.kriging.estimate(), where=empty)
        return estimate


class TruncatedNorm(Candidate):
    """The usual winner where a sensor loses whole days."""

    name = "lrtc"
    cost = Cost.HIGH

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        problem = cache.problem
        unordered = Role.ITEM in problem.roles or Role.VARIABLE in problem.roles
        return unordered and len(problem.lengths) == 3 and min(problem.lengths) > _FEW

    def fit(self, cache: FitCache) -> np.ndarray:
        estimate = LRTC.quick().solve(cache.problem, cache.driver).low_rank
        for empty in cache.empty_slices:
            np.copyto(estimate, cache.kriging.estimate(), where=empty)
        return estimate


class LowRankGradients(Candidate):
    name = "tctv"
    cost = Cost.HIGH

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        # Thousands of tiny slices take a minute, and hold too little each to have a low rank.
        n1, n2, n3 = cache.problem.shape
        if not found.has_rank or (cache.problem.tube_axes and n3 > n1 * n2):
            return False
        # It can halve the error in holes. Among scattered gaps or under a cross it never won, in half of the trial.
        return has_holes(cache.problem.mask) or _may_have_low_rank(found, cache)

    def fit(self, cache: FitCache) -> np.ndarray:
        solver = TCTV.configured(outliers=False, tol=3e-3) if cache.trial else TCTV.configured(outliers=False)
        return solver.solve(under_each_transform(cache.problem)["dft"], cache.driver).low_rank


#: Fitted in this order; a later one must add to the earlier ones. The Gaussian models each refine the one before.
CANDIDATES: list[Candidate] = [
    Cosines(),
    LearnedTubes(),
    Patches(),
    DeepPatches(),
    SteeredGroups(),
    PatchGroups(),
    BoxCoxKriging("gp-roots", 0.5),
    BoxCoxKriging("gp-logs", 0),
    WithinSlices(),
    *map(Lines, range(MOST_AXES)),
    AcrossLines("kriging", by_kriging),
    AcrossLines("dips", along_dips),
    Medians(),
    LowRankSlices("dft"),
    LowRankSlices("dct"),
    LowRankUnfoldings(),
    TruncatedNorm(),
    LowRankGradients(),
]
#: The models that fill a gap from what lies near it.
LOCAL_MODELS = frozenset(one.name for one in CANDIDATES if one.cost is not Cost.HIGH)
#: What is fitted where models cannot be compared.
UNTRIED = Ensemble.single(Cosines.name)
