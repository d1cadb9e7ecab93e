"""PSTNN (Jiang et al. 2020): TRPCA that leaves the N largest singular values of each slice unpenalised."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.truncation import singular_values
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, LowRankStep, SpectralStep, theoretical_lam
from trpca_cli.solvers.admm.trpca import TRPCA
from trpca_cli.solvers.contract import ANY_TRANSFORM, Auto, Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The authors count the singular values above this share of the slice's largest, but on the clean tensor.
_LEADING = 0.02
#: The rough estimate sees at least this many times as many lines as the shorter side has, and at least this many.
_PILOT_ASPECT, _PILOT_LINES = 3, 1000


def _pilot(problem: Problem, lam: float, search: Driver) -> np.ndarray:
    """A rough TRPCA estimate. Of very long slices, evenly spaced lines have about the same spectrum as all."""
    most = max(_PILOT_ASPECT * min(problem.shape[:2]), _PILOT_LINES)
    part = problem.part(*(slice(None, None, max(1, length // most)) for length in problem.shape[:2]))
    if part.shape == problem.shape or not part.stack().any():
        part = problem
    lam *= theoretical_lam(part) / theoretical_lam(problem)
    return TRPCA.configured(lam=lam, tol=5e-3).solve(part, search).low_rank


class PSTNN(AdmmSolver):
    removes_outliers = True
    transforms = ANY_TRANSFORM

    lam: Positive | Literal["theory"]
    #: N. `auto` counts it per slice, on a rough TRPCA estimate, and reports the largest.
    rank: Annotated[int, Field(ge=0)] | Auto

    def leading_weight(self) -> float | None:
        return 0.0

    def low_rank_step(self, problem: Problem, shrinker: SingularValueShrinker, lam: float) -> LowRankStep:
        return SpectralStep(problem, shrinker)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        lam = theoretical_lam(problem) if self.lam == "theory" else self.lam
        if self.rank == "auto":
            pilot = _pilot(problem, lam, driver.search("choosing N"))
            values = singular_values(problem.transform.forward(pilot))
            del pilot
            # Beyond a fifth of the side, the free directions could absorb the outliers themselves.
            # Wholly free ones also keep the zeros that the gaps start from, which cost 8 to 16 dB at 30% observed.
            most = int(values.shape[1] // 5 * (problem.observed_share**2 if self.leading_weight() == 0 else 1))
            kept = np.minimum((values > _LEADING * values[:, :1]).sum(axis=1), most)
        else:
            kept = np.full(problem.transform.slices, self.rank)
        shrinker = SingularValueShrinker(kept, self.leading_weight())
        estimate = self.iterate(problem, driver, self.low_rank_step(problem, shrinker, lam), EntryShrinkage(lam))
        estimate.chosen |= {"lam": lam, "rank": int(kept.max())}
        return estimate
