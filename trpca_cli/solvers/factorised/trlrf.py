"""TRLRF (Yuan, Li, Mandic, Cao and Zhao 2019): complete by a tensor ring whose cores Gₖ have low-rank unfoldings.

    minimise Σₖ Σᵢ ‖unfoldᵢ(Gₖ)‖∗ + (λ/2)‖Z − ring(G)‖²   subject to   Z = X on the observed entries.

ADMM keeps three copies of each core, one for each unfolding. A ring is a network whose other indices have length 1.
"""

import functools
import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import svd
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.network import NetworkFit
from trpca_cli.solvers.factors import Ring
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation, search_count

#: The authors' first and largest penalty, and their λ, for data of magnitude 1.
_FIRST_MU, _LARGEST_MU, _LEAST_LAM = 1.0, 100.0, 5.0
#: Where a λ that follows the misfit starts. A component that the norms remove before it has begun to fit never comes back.
_FIRST_LAM = 100.0
#: What it then tends to, times the root-mean-square misfit: an exact ring is fitted without the norms' bias.
_LAM_BY_MISFIT = 0.5
#: The largest rank that `auto` tries, and the most columns of a core's unfolding for a given one.
_LARGEST_RANK, _WIDEST_GIVEN = 16, 4096
_TRIAL_ITERATIONS = 60
#: A held-out error under which no higher rank can help.
_EXACT = 2e-3


def _shrunk(core: np.ndarray, axis: int, threshold: float) -> np.ndarray:
    turned = np.moveaxis(core, axis, 0)
    left, values, right = svd(turned.reshape(len(turned), -1))
    return np.moveaxis((left * soft(values, threshold) @ right).reshape(turned.shape), 0, axis)


class _Fit:
    def __init__(self, problem: Problem, ranks: list[int], lam: float | None) -> None:
        """Rank k joins core k to the one before. Without `lam`, λ follows the misfit."""
        order = len(ranks)
        shapes = np.where(np.eye(order, dtype=bool), problem.lengths, 1)
        for axis, rank in enumerate(ranks):
            shapes[axis, axis - 1] = shapes[axis - 1, axis] = rank
        cores = [(problem.rng.standard_normal(shape) / math.sqrt(max(ranks))).astype(problem.dtype) for shape in shapes]
        self.network, self._count = NetworkFit(problem, cores), problem.observed_share * math.prod(problem.shape)
        #: For each core, the axes that it has in the ring.
        self._axes = [((axis - 1) % order, axis, (axis + 1) % order) for axis in range(order)]
        self.lam, self._adapts = lam or _FIRST_LAM, lam is None

    def steps(self, growth: float) -> Iterator[float]:
        network, mu = self.network, _FIRST_MU
        copies = [np.zeros((3, *core.shape), core.dtype) for core in network.cores]
        multipliers = [np.zeros_like(each) for each in copies]
        while True:
            centres = [(copy + each / mu).mean(axis=0) for copy, each in zip(copies, multipliers, strict=True)]
            change = network.step(centres, 3 * mu / self.lam)
            for core, axes, copy, multiplier in zip(network.cores, self._axes, copies, multipliers, strict=True):
                for number, axis in enumerate(axes):
                    copy[number] = _shrunk(core - multiplier[number] / mu, axis, 1 / mu)
                multiplier += mu * (copy - core)
            yield change
            mu = min(growth * mu, _LARGEST_MU)
            if self._adapts:
                misfit = max(network.misfit * math.sqrt(network.energy / self._count), 1e-15)
                self.lam = max(_LEAST_LAM, self.lam / growth, min(self.lam * growth, _LAM_BY_MISFIT / misfit))

    def factors(self) -> Ring:
        pairs = zip(self.network.cores, self._axes, strict=True)
        turned = [np.moveaxis(core, axes, range(3)) for core, axes in pairs]
        return Ring([core.reshape(core.shape[:3]) for core in turned])


class TRLRF(Solver):
    memory = 9

    #: One rank for all, or one for each axis: the first length of its core.
    rank: Annotated[list[Count], Field(min_length=3)] | Count | Auto
    #: For data scaled to a largest magnitude of 1.
    lam: Positive | Auto
    rho: Annotated[float, Field(ge=1)]
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        """A ring's rank may exceed every side."""

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if self.rank == "auto":
            return
        ranks = self.rank if isinstance(self.rank, list) else [self.rank] * len(lengths)
        if len(ranks) != len(lengths):
            raise InputError(f"solver.rank={self.rank} needs one rank for each of the {len(lengths)} axes")
        if any(ranks[axis - 1] * rank > _WIDEST_GIVEN for axis, rank in enumerate(ranks)):
            raise InputError(
                f"solver.rank={self.rank}: the two ranks of a core may multiply to {_WIDEST_GIVEN} at most"
            )

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return unseen_by_unfoldings(mask, range(mask.ndim))

    def _fitted(self, problem: Problem, rank: list[int] | int, lam: float | None, driver: Driver, most: int) -> _Fit:
        fit = _Fit(problem, rank if isinstance(rank, list) else [rank] * len(problem.lengths), lam)
        driver.run(fit.steps(self.rho), self.tol, most, fit.network.stack)
        return fit

    def _choose(self, problem: Problem, search: Driver) -> tuple[list[int] | int, float | None]:
        """The rank, and the authors' λ or one that follows the misfit, by the error on held-out entries."""
        validation, most = Validation.of(problem), min(self.max_iter, _TRIAL_ITERATIONS)

        @functools.cache
        def errors(count: int) -> dict[float | None, float]:
            rank = count if self.rank == "auto" else self.rank
            lams = (None, _LEAST_LAM) if self.lam == "auto" else (self.lam,)
            fits = ((lam, self._fitted(validation.training, rank, lam, search, most)) for lam in lams)
            return {lam: validation.error(fit.network.stack()) for lam, fit in fits}

        count = 0
        if self.rank == "auto":
            count = search_count(lambda count: min(errors(count).values()), _LARGEST_RANK, search, _EXACT)
        return count if self.rank == "auto" else self.rank, min(errors(count), key=errors(count).__getitem__)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        if self.rank == "auto" or self.lam == "auto":
            rank, lam = self._choose(problem, driver.search("choosing the rank and λ"))
        else:
            rank, lam = self.rank, self.lam
        fit = self._fitted(problem, rank, lam, driver, self.max_iter)
        return Estimate(fit.network.stack(), chosen={"rank": rank, "lam": fit.lam}, factors=fit.factors())
