"""The rank and the noise level of a corrupted matrix, from PCP on a sample of its rows and columns."""

from typing import Literal

import numpy as np

from trpca_cli.algebra.lapack import svd
from trpca_cli.solvers.admm.pcp import PCP
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

_SAMPLED_SIDE = 600
#: A ratio between consecutive singular values that separates signal from what follows it.
_CLEAR_GAP = 3
#: Singular values under this share of the largest are the pilot's own inaccuracy.
_RESOLUTION = 2e-3


def rank_and_noise(problem: Problem, driver: Driver) -> tuple[int, float]:
    """The position of the last clear gap in the spectrum, and the robust deviation of the entries about that rank."""
    rows, columns = (np.sort(problem.rng.permutation(length)[:_SAMPLED_SIDE]) for length in problem.shape[:2])
    sample = problem.part(rows, columns)
    if not sample.stack().any():
        sample = problem
    left, values, right = svd(PCP.configured(tol=3e-4).solve(sample, driver.search("choosing the rank")).low_rank[0])
    floored = np.maximum(values, _RESOLUTION * values[0])[: len(values) // 2 + 1]
    gaps = np.flatnonzero(floored[:-1] > _CLEAR_GAP * floored[1:])
    rank = int(gaps[-1]) + 1 if gaps.size else max(1, int(np.sum(floored[:-1] > 0.05 * values[0])))
    residuals = np.abs(sample.stack()[0] - left[:, :rank] * values[:rank] @ right[:rank])
    return rank, 1.4826 * float(np.median(residuals if sample.mask is None else residuals[sample.mask[..., 0]]))


def resolved_rank(rank: int | Literal["auto"], problem: Problem, driver: Driver) -> int:
    return rank_and_noise(problem, driver)[0] if rank == "auto" else rank
