"""Low rank at each frequency of the last axis, in every way of making a matrix of the other three or four axes.

A plane wave has rank one in each of them, so a few dipping events fill lost traces of a pre-stack survey.
"""

import itertools
import math

import numpy as np

from trpca_cli.algebra.stacks import to_stack, to_tensor
from trpca_cli.algebra.transforms import DFT
from trpca_cli.restoration.axes import Tubes
from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate, Cost
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.solvers.admm.lowrank import Garrote, LowRank, LowRankFit
from trpca_cli.solvers.problem import Problem

#: On noiseless events a misfit of 1e-2 left the gaps at 38 dB and 1e-3 at 52 dB, for twice the time.
_TRIAL_TOLERANCE, _TOLERANCE = 1e-2, 1e-3


class _EveryUnfolding:
    """The mean of the garrote over the unfoldings. One alone cannot fill a row that has fewer traces than its rank."""

    def __init__(self, slices: int, lengths: tuple[int, ...]) -> None:
        self._lengths = lengths
        axes = range(1, len(lengths) + 1)
        rows = [(1, other) for other in axes[1:]] if len(lengths) == 4 else list(itertools.combinations(axes, 2))
        self._orders = [(0, *pair, *(axis for axis in axes if axis not in pair)) for pair in rows]
        self._garrotes = [Garrote(slices) for _ in rows]

    def __call__(self, spectrum: np.ndarray, threshold: float) -> None:
        split = spectrum.reshape(len(spectrum), *self._lengths)
        total = np.zeros_like(split)
        for order, garrote in zip(self._orders, self._garrotes, strict=True):
            moved = split.transpose(order).copy()
            garrote(moved.reshape(len(moved), math.prod(moved.shape[1:3]), -1), threshold)
            total += moved.transpose(np.argsort(order))
        spectrum[...] = total.reshape(spectrum.shape) / len(self._orders)


class LowRankUnfoldings(Candidate):
    name = "lowrank-unfolded"
    cost = Cost.HIGH

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        tubes = Tubes.of(cache.problem)
        return len(tubes.lengths) > 1 and all(role and role.is_ordered for role in tubes.roles)

    def fit(self, cache: FitCache) -> np.ndarray:
        problem = cache.problem
        *lengths, last = problem.lengths
        shape = (math.prod(lengths[:2]), math.prod(lengths[2:]), last)
        mask = None if problem.mask is None else problem.mask.reshape(shape)
        transform = DFT(last)
        folded = Problem(problem.values.reshape(shape), mask, problem.scale, problem.dtype, transform, problem.rng)
        fit = LowRankFit(folded, _EveryUnfolding(transform.slices, tuple(lengths)))
        solver = LowRank.configured(tol=_TRIAL_TOLERANCE if cache.trial else _TOLERANCE)
        cache.driver.run(fit.steps(solver.tol), 0, solver.max_iter)
        estimate = to_stack(to_tensor(fit.estimate).reshape(problem.shape))
        for empty in cache.empty_slices:
            np.copyto(estimate, cache.kriging.estimate(), where=empty)
        return estimate
