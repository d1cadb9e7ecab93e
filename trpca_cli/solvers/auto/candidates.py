"""The models that `auto` compares."""

import numpy as np

from trpca_cli.roles import MOST_AXES, Role
from trpca_cli.solvers.admm.lowrank import under_each_transform
from trpca_cli.solvers.admm.lrtc import LRTC
from trpca_cli.solvers.admm.tctv import TCTV
from trpca_cli.solvers.auto.bench import Bench
from trpca_cli.solvers.auto.candidate import Candidate
from trpca_cli.solvers.auto.diagnosis import Diagnosis
from trpca_cli.solvers.auto.plain import AcrossLines, Lines, Medians
from trpca_cli.solvers.auto.unfoldings import LowRankUnfoldings
from trpca_cli.solvers.denoising.completing import completed
from trpca_cli.solvers.gaussian.holes import has_holes
from trpca_cli.solvers.gaussian.patch_prior import has_deep_patches
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.lines import along_dips, by_kriging

#: Below this many entries every model is tried, since that is cheap and the diagnosis is unsure.
_SMALL = 20_000
#: An unfolding with no more rows than this has no low rank to find.
_FEW = 4


class Cosines(Candidate):
    name = "gp-dct"
    handles_outliers = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        return True

    def fit(self, bench: Bench) -> np.ndarray:
        return bench.kriging.estimate()


class LearnedTubes(Candidate):
    name = "gp"
    handles_outliers = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        return bench.kriging.learns_tubes

    def fit(self, bench: Bench) -> np.ndarray:
        bench.kriging.fit_learned_tubes(leading=bench.share < 0.5)
        return bench.kriging.estimate()


class Patches(Candidate):
    name = "patches"
    handles_outliers = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        return found.has_order

    def fit(self, bench: Bench) -> np.ndarray:
        bench.kriging.fit_patches(bench.problem.rng)
        return bench.kriging.estimate()


class DeepPatches(Candidate):
    name = "patches-deep"
    refines = Patches.name
    handles_outliers = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        return found.has_order and has_deep_patches(bench.kriging.tubes)

    def fit(self, bench: Bench) -> np.ndarray:
        bench.kriging.fit_patches(bench.problem.rng, deep=True)
        return bench.kriging.estimate()


class PatchGroups(Candidate):
    """It gains 0.5 to 1 dB on photographs for a third more time. On video it would double the time, on scans lose."""

    name = "groups"
    refines = Patches.name

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        roles = [role for role, length in zip(bench.problem.roles, bench.problem.lengths, strict=True) if length > 1]
        is_picture = roles in ([Role.SPACE] * 2, [Role.SPACE] * 2 + [Role.COLOUR])
        return is_picture and not has_large_gaps(bench.problem.mask)

    def fit(self, bench: Bench) -> np.ndarray:
        bench.kriging.fit_patches(bench.problem.rng)
        return completed(bench.kriging, bench.problem, bench.driver, steps=6, thinned=2)


def _may_have_low_rank(found: Diagnosis, bench: Bench) -> bool:
    return found.table_like or bench.problem.values.size < _SMALL or bench.has_knee


class LowRankSlices(Candidate):
    costly = True

    def __init__(self, transform: str) -> None:
        self.transform, self.name = transform, f"lowrank-{transform}"

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        if not found.has_rank or self.transform not in under_each_transform(bench.problem):
            return False
        return _may_have_low_rank(found, bench)

    def fit(self, bench: Bench) -> np.ndarray:
        estimate = bench.completion(self.transform).estimate
        for empty in bench.empty_slices:
            np.copyto(estimate, bench.kriging.estimate(), where=empty)
        return estimate


class TruncatedNorm(Candidate):
    """The usual winner where a sensor loses whole days."""

    name = "lrtc"
    costly = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        problem = bench.problem
        unordered = Role.ITEM in problem.roles or Role.VARIABLE in problem.roles
        return unordered and len(problem.lengths) == 3 and min(problem.lengths) > _FEW

    def fit(self, bench: Bench) -> np.ndarray:
        estimate = LRTC.quick().solve(bench.problem, bench.driver).low_rank
        for empty in bench.empty_slices:
            np.copyto(estimate, bench.kriging.estimate(), where=empty)
        return estimate


class LowRankGradients(Candidate):
    name = "tctv"
    costly = True

    def applies(self, found: Diagnosis, bench: Bench) -> bool:
        # Thousands of tiny slices take a minute, and hold too little each to have a low rank.
        n1, n2, n3 = bench.problem.shape
        if not found.has_rank or (bench.problem.tube_axes and n3 > n1 * n2):
            return False
        # It can halve the error in holes. Among scattered gaps or under a cross it never won, in half of the trial.
        return has_holes(bench.problem.mask) or _may_have_low_rank(found, bench)

    def fit(self, bench: Bench) -> np.ndarray:
        solver = TCTV.configured(outliers=False, tol=3e-3) if bench.trial else TCTV.configured(outliers=False)
        return solver.solve(under_each_transform(bench.problem)["dft"], bench.driver).low_rank


#: Fitted in this order; a later one must add to the earlier ones. The Gaussian models each refine the one before.
CANDIDATES: list[Candidate] = [
    Cosines(),
    LearnedTubes(),
    Patches(),
    DeepPatches(),
    PatchGroups(),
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
LOCAL_MODELS = frozenset(one.name for one in CANDIDATES if not one.costly)
