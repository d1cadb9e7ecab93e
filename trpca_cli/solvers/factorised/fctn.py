"""FCTN (Zheng et al. 2021): complete by a fully connected tensor network, with proximal alternating least squares.

Axis k has a factor Gₖ, and each pair of factors shares an index of length Rⱼₖ. With Mₖ the contraction of the others:

    Gₖ ← argmin ‖Z₍ₖ₎ − GₖMₖ‖² + ρ‖Gₖ − Gₖ,old‖²,   and in the gaps   Z ← (contraction + ρZ)/(1 + ρ).
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factorised.network import NetworkFit
from trpca_cli.solvers.factors import Network
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.search import Validation

#: The most columns of a factor that `auto` allows. The authors' demo ends at 6³ = 216.
_WIDEST = 256
#: Given ranks are refused past this, where one least-squares system alone takes seconds.
_WIDEST_GIVEN = 4096
#: Iterations without a gain on the held-out entries after which the ranks stop growing.
_PATIENCE = 20
#: The ranks grow when an iteration lowers the misfit by less than this share.
_SETTLED = 0.02


def _columns(shapes: np.ndarray) -> int:
    return int((shapes.prod(axis=1) // shapes.diagonal()).max())


def _shapes(lengths: tuple[int, ...], rank: int | list[int]) -> np.ndarray:
    """Row k is the shape of Gₖ: the axis's own length at k, and Rⱼₖ at j. One rank for all is cut to fit each pair."""
    shapes = np.diag(lengths)
    for number, (j, k) in enumerate(itertools.combinations(range(len(lengths)), 2)):
        shapes[j, k] = shapes[k, j] = rank[number] if isinstance(rank, list) else min(rank, lengths[j], lengths[k])
    return shapes


def _grow(cores: list[np.ndarray], shapes: np.ndarray, rng: np.random.Generator) -> None:
    """New entries are small, so that the fit carries on from where it is."""
    for axis, core in enumerate(cores):
        cores[axis] = (0.1 * core.std() * rng.standard_normal(shapes[axis])).astype(core.dtype)
        cores[axis][tuple(map(slice, core.shape))] = core


class FCTN(Solver):
    memory = 9

    #: One rank for all pairs of axes, or one for each, in the order (1,2), (1,3), …, (2,3), ….
    rank: list[Count] | Count | Auto
    rho: Positive
    tol: NonNegative
    max_iter: Count

    def check(self, shape: tuple[int, ...]) -> None:
        """A rank is cut to fit each pair of axes."""

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if isinstance(self.rank, list) and len(self.rank) != (pairs := math.comb(len(lengths), 2)):
            raise InputError(f"solver.rank={self.rank} needs one rank for each of the {pairs} pairs of axes")
        if self.rank != "auto" and _columns(_shapes(lengths, self.rank).astype(object)) > _WIDEST_GIVEN:
            raise InputError(f"solver.rank={self.rank}: the ranks of one axis may multiply to {_WIDEST_GIVEN} at most")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return unseen_by_unfoldings(mask, range(mask.ndim))

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        shapes = _shapes(problem.lengths, 1 if self.rank == "auto" else self.rank)
        factors = [problem.rng.random(tuple(shape)).astype(problem.dtype) for shape in shapes]
        start, stop = None, None
        if self.rank == "auto":
            factors, start, stop = self._grown(problem, factors, driver.search("choosing the ranks"))
        fit = NetworkFit(problem, factors, start)
        steps = iter(lambda: self._step(fit), None)
        driver.run(itertools.islice(steps, stop), self.tol, self.max_iter, fit.stack)
        ranks = [factors[j].shape[k] for j, k in itertools.combinations(range(len(factors)), 2)]
        return Estimate(fit.stack(), chosen={"rank": ranks}, factors=Network(fit.cores))

    def _step(self, fit: NetworkFit) -> float:
        return fit.step(list(fit.cores), ridge=self.rho, inertia=self.rho)

    def _grown(
        self, problem: Problem, factors: list[np.ndarray], search: Driver
    ) -> tuple[list[np.ndarray], np.ndarray, int | None]:
        """The factors and estimate that did best on held-out entries, and how many more iterations they can take."""
        validation = Validation.of(problem)
        fit = NetworkFit(validation.training, factors)
        best, stop = (list(factors), fit.estimate), None

        def steps() -> Iterator[float]:
            nonlocal best, stop
            rank, lowest, waited = 1, math.inf, 0
            while waited < _PATIENCE:
                earlier = fit.misfit
                self._step(fit)
                error, waited = validation.error(fit.stack()), waited + 1
                if error < 0.998 * lowest:
                    lowest, waited, best = error, 0, (list(fit.cores), fit.estimate)
                yield fit.misfit
                wider = _shapes(problem.lengths, larger := rank + max(1, rank // 4))
                if fit.misfit > (1 - _SETTLED) * earlier and _columns(wider) <= _WIDEST:
                    rank = min(larger, max(problem.lengths))
                    _grow(fit.cores, wider, problem.rng)
            stop = 10

        search.run(steps(), max(self.tol, 1e-3), self.max_iter)
        return *best, stop
