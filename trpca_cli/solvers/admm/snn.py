"""SNN, or HoRPCA: minimise Σₙ αₙ‖L₍ₙ₎‖∗ + λ‖S‖₁, with a nuclear norm on each unfolding."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import fold, unfold
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.errors import InputError
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, StackStep
from trpca_cli.solvers.admm.penalty import Penalty
from trpca_cli.solvers.contract import Auto, Estimate, NonNegative, Positive, unseen_by_unfoldings
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: An unfolding with fewer rows, such as that of the colours, cannot be of low rank.
_SHORTEST_MODE = 8


class UnfoldingStep(StackStep):
    """Keeps a copy of L for each mode and hands out their mean. Each copy's multiplier is the loop's plus an offset."""

    def __init__(self, problem: Problem, weights: dict[int, float]) -> None:
        super().__init__(problem)
        self._weights, self._split = weights, self.stack.reshape(problem.split_shape)
        self._shrinkers = {mode: SingularValueShrinker() for mode in weights}
        self._offsets = {mode: np.zeros_like(self._split) for mode in weights}

    def vanishing_threshold(self) -> float:
        return max(
            largest_singular_value(unfold(self._split, mode)[None]) / weight for mode, weight in self._weights.items()
        )

    def apply(self, penalty: Penalty) -> None:
        def shrunk(mode: int) -> np.ndarray:
            self._offsets[mode] *= penalty.ratio
            matrix = np.ascontiguousarray(unfold(self._split + self._offsets[mode], mode))
            self._shrinkers[mode](matrix[None], self._weights[mode] * penalty.threshold)
            return fold(matrix, mode, self._split.shape)

        copies = parallel_map(shrunk, list(self._weights))
        np.divide(sum(copies[1:], copies[0]), len(copies), out=self._split)
        for offset, copy in zip(self._offsets.values(), copies, strict=True):
            offset += penalty.relaxation * (self._split - copy)


class SNN(AdmmSolver):
    removes_outliers = True
    memory = 14
    memory_per_axis = 3

    lam: Positive
    #: One weight for each mode. `auto` is √(the unfolding's longer side), shared among the modes that are long enough.
    alpha: Annotated[list[NonNegative], Field(min_length=3)] | Auto

    def check(self, shape: tuple[int, ...]) -> None:
        if not any(self.alpha):
            raise InputError("solver.alpha needs a weight above 0")

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if self.alpha != "auto" and len(self.alpha) != len(lengths):
            raise InputError(f"solver.alpha={self.alpha} needs one weight for each of the {len(lengths)} axes")

    def resolved(self, problem: Problem) -> Self:
        return self.model_copy(update={"alpha": self._alpha(problem)})

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        modes = [mode for mode in range(mask.ndim) if self.alpha == "auto" or self.alpha[mode]]
        return unseen_by_unfoldings(mask, modes)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        alpha = self._alpha(problem)
        weights = {mode: weight for mode, weight in enumerate(alpha) if weight}
        estimate = self.iterate(
            problem, driver, UnfoldingStep(problem, weights), EntryShrinkage(self.lam / len(weights))
        )
        estimate.chosen["alpha"] = alpha
        return estimate

    def _alpha(self, problem: Problem) -> list[float]:
        if self.alpha != "auto":
            return self.alpha
        size = math.prod(problem.shape)
        observed = problem.observed_share
        sides = [min(length, size // length) for length in problem.lengths]
        used = [side >= min(_SHORTEST_MODE, max(sides)) for side in sides]
        return [use * math.sqrt(observed * size / side) / sum(used) for side, use in zip(sides, used, strict=True)]
