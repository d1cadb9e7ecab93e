"""Tensor robust PCA under any right-invertible transform: minimise TNN(L) + λ‖S‖₁ with L + S = X on Ω.

With p < n3 the norm ignores the transform's kernel, so L is confined to the range of the right inverse.
"""

import itertools
import math
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.transforms import DCT
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, SpectralStep, theoretical_lam
from trpca_cli.solvers.admm.segments import plan_segments
from trpca_cli.solvers.contract import Count, Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import central_part

#: Multiples of the theoretical λ that `lam=auto` tries, in order.
_LAM_FACTORS = tuple(2 ** (step / 3) for step in range(11))
#: How strongly `lam=auto` prefers a larger λ. Fitted on six data sets with 1% to 30% outliers: 0.7 dB lost on average.
_BOLDNESS = 1.5


class TRPCA(AdmmSolver):
    removes_outliers = True
    transforms = ("dct", "dft", "learned", "matrix")

    lam: Positive | Literal["theory", "paper", "auto"]
    #: Solve this many runs of frames one by one, sharing the transform's p among them by their motion.
    segments: Count

    def check(self, shape: tuple[int, ...]) -> None:
        if self.segments > shape[2]:
            raise InputError(f"solver.segments={self.segments} exceeds the {shape[2]} frames")

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if self.segments > 1 and len(lengths) > 3:
            raise NotApplicableError(
                f"solver.segments={self.segments} needs three axes, and these data have {len(lengths)}"
            )

    def for_trials(self) -> Self:
        lam = "theory" if self.lam == "auto" else self.lam
        return super().for_trials().model_copy(update={"segments": 1, "lam": lam})

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        lam = self._lam(problem, driver)
        if self.segments > 1:
            estimate = self._solve_segments(problem, driver, lam)
        else:
            estimate = self.iterate(problem, driver, SpectralStep(problem), EntryShrinkage(lam))
        estimate.chosen["lam"] = lam
        return estimate

    def _lam(self, problem: Problem, driver: Driver) -> float:
        if self.lam == "theory":
            return theoretical_lam(problem)
        if self.lam == "paper":
            return 30 * theoretical_lam(problem) / math.sqrt(problem.shape[2])
        if self.lam == "auto":
            return self._best_factor(problem, driver.search("choosing λ")) * theoretical_lam(problem)
        return self.lam

    @staticmethod
    def _best_factor(problem: Problem, search: Driver) -> float:
        """Raising λ first moves detail from S into L, ever less of it, and then outliers. Stop where least moves.

        Held-out entries choose too low a λ: they reward only what L can predict, not what it leaves intact.
        """
        part = central_part(problem, 256)
        trials = (
            TRPCA.configured(lam=factor * theoretical_lam(part), tol=2e-3).solve(part, search)
            for factor in _LAM_FACTORS
        )
        best, least = _LAM_FACTORS[0], math.inf
        for factor, (earlier, later) in zip(_LAM_FACTORS, itertools.pairwise(trials), strict=False):
            assert earlier.sparse is not None
            if not (removed := squared_norm(earlier.sparse)):
                return factor
            moved = math.sqrt(squared_norm(later.low_rank - earlier.low_rank) / removed) / factor**_BOLDNESS
            if moved > least or search.out_of_time:
                break
            best, least = factor, moved
        return best

    def _solve_segments(self, problem: Problem, driver: Driver, lam: float) -> Estimate:
        if not isinstance(problem.transform, DCT) or problem.transform.p < self.segments:
            raise InputError(f"solver.segments={self.segments} needs transform=dct with transform.p of at least that")
        plan = plan_segments(problem, self.segments)
        low_rank = np.empty((problem.shape[2], *problem.shape[:2]), problem.dtype)
        sparse = np.empty_like(low_rank)
        for frames, p in plan:
            mask = None if problem.mask is None else problem.mask[..., frames]
            transform = DCT(frames.stop - frames.start, p)
            part = replace(problem, values=problem.values[..., frames], mask=mask, transform=transform)
            estimate = self.iterate(part, driver.unmonitored(), SpectralStep(part), EntryShrinkage(lam))
            low_rank[frames], sparse[frames] = estimate.low_rank, estimate.sparse
        return Estimate(low_rank, sparse, estimate.chosen | {"segment_p": [p for _, p in plan]})
