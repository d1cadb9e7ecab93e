"""TRLRF (Yuan, Li, Mandic, Cao and Zhao 2019): complete by a tensor ring whose cores Gₖ have low-rank unfoldings.

    minimise Σₖ Σᵢ ‖unfoldᵢ(Gₖ)‖∗ + (λ/2)‖Z − ring(G)‖²   subject to   Z = X on the observed entries.

ADMM keeps three copies of each core, one for each unfolding. A ring is a network whose other indices have length 1.
"""

import functools
import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import svd
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.network import NetworkFit
from trpca_cli.solvers.factors import Network, Ring
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation, search_count

#: The authors' first and largest penalty, and their λ, for data of magnitude 1.
_FIRST_MU, _LARGEST_MU, _LEAST_LAM = 1.0, 100.0, 5.0
#: Where a λ that follows the misfit starts. A component that the norms remove early never comes back.
_FIRST_LAM = 100.0
#: What it then tends to, times the root-mean-square misfit: an exact ring is fitted without the norms' bias.
_LAM_BY_MISFIT = 0.5
#: The largest rank that `auto` tries, and the most columns of a core's unfolding for a given one.
_LARGEST_RANK, _WIDEST_GIVEN = 16, 4096
_TRIAL_ITERATIONS = 60
#: Random starts at a given rank: a ring with no rank to spare has local minima.
_STARTS = 4
#: A held-out error under which no higher rank can help.
_EXACT = 2e-3


def _shrunk(core: np.ndarray, axis: int, threshold: float) -> np.ndarray:
    turned = np.moveaxis(core, axis, 0)
    left, values, right = svd(turned.reshape(len(turned), -1))
    return np.moveaxis((left * soft(values, threshold) @ right).reshape(turned.shape), 0, axis)


class _Trial(NamedTuple):
    error: float
    lam: float | None
    cores: list[np.ndarray]

    def rating(self) -> float:
        """A λ that follows the misfit overfits real data after the trial's end, so it must win clearly."""
        return self.error * (1 if self.lam else 1.5)


class _Fit:
    def __init__(self, problem: Problem, cores: list[np.ndarray], lam: float | None, is_warm: bool = False) -> None:
        """Without `lam`, λ follows the misfit. A warm fit fills its gaps from the cores, not with the mean."""
        order, start = len(cores), Network(cores).product() if is_warm else None
        self.network, self._count = NetworkFit(problem, cores, start), problem.observed_share * math.prod(problem.shape)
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
    largest_offset = 4  # A larger one would take the whole fit. A ring of positive cores has a smaller one.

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

    def _start(self, problem: Problem, rank: list[int] | int) -> list[np.ndarray]:
        """Random cores. Rank k joins core k to the one before."""
        ranks = rank if isinstance(rank, list) else [rank] * len(problem.lengths)
        shapes = np.where(np.eye(len(ranks), dtype=bool), problem.lengths, 1)
        for axis, each in enumerate(ranks):
            shapes[axis, axis - 1] = shapes[axis - 1, axis] = each
        return [(problem.rng.standard_normal(shape) / math.sqrt(max(ranks))).astype(problem.dtype) for shape in shapes]

    def _choose(self, problem: Problem, search: Driver) -> tuple[list[int] | int, _Trial]:
        """The rank, and the authors' λ or one that follows the misfit, by the error on held-out entries."""
        validation, most = Validation.of(problem), min(self.max_iter, _TRIAL_ITERATIONS)

        def tried(cores: list[np.ndarray], lam: float | None, is_warm: bool = False) -> _Trial:
            fit = _Fit(validation.training, list(cores), lam, is_warm)
            search.run(fit.steps(self.rho), self.tol, most)
            return _Trial(validation.error(fit.network.stack()), lam, fit.network.cores)

        def best_of(rank: list[int] | int, starts: int) -> _Trial:
            trials: list[_Trial] = []
            for lam in [*[None] * starts, _LEAST_LAM] if self.lam == "auto" else [self.lam]:
                trials.append(tried(self._start(problem, rank), lam))
                if trials[-1].error < _EXACT or search.out_of_time:
                    break
            return min(trials, key=_Trial.rating)

        if self.rank == "auto":
            at_rank = functools.cache(lambda rank: best_of(rank, 1))
            count = search_count(lambda rank: at_rank(rank).error, _LARGEST_RANK, search, _EXACT)
        rank, best = (count, at_rank(count)) if self.rank == "auto" else (self.rank, best_of(self.rank, _STARTS))
        if self.lam == "auto" and best.lam and not search.out_of_time:  # It may have won only by its start.
            best = min(best, tried(best.cores, None, is_warm=True), key=_Trial.rating)
        return rank, best

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        if self.rank == "auto" or self.lam == "auto":
            rank, trial = self._choose(problem, driver.search("choosing the rank and λ"))
            fit = _Fit(problem, trial.cores, trial.lam, is_warm=True)
        else:
            rank, fit = self.rank, _Fit(problem, self._start(problem, self.rank), self.lam)
        driver.run(fit.steps(self.rho), self.tol, self.max_iter, fit.network.stack)
        return Estimate(fit.network.stack(), chosen={"rank": rank, "lam": fit.lam}, factors=fit.factors())
