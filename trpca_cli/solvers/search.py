"""Search one parameter by the error of trial fits on held-out observations."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.problem import Problem

#: A larger value must lower the error by this share to be worth its cost and its risk.
_WORTHWHILE = 0.005
#: An error this many times the lowest has clearly risen; a smaller rise must be seen twice.
_CLEAR_RISE = 1.05
#: Between neighbours whose errors are under this many times the lowest, a smooth curve can dip by 2% at most.
_SHALLOW = 1.15


def search_count(
    error_of: Callable[[int], float], largest: int, driver: Driver, exact: float = 0, worthwhile: float = _WORTHWHILE
) -> int:
    """The best of 1 to `largest`: climb a geometric ladder until the error rises or is `exact`, then bisect."""
    errors = {1: error_of(1)}

    def best() -> int:
        lowest = max(min(errors.values()) * (1 + worthwhile), exact)
        return min(count for count, error in errors.items() if error <= lowest)

    count = 1
    while count < largest and errors[best()] > exact and not driver.out_of_time:
        # Far below a planted rank every fit is useless, and the order among useless fits means nothing.
        risen = errors[count] > _CLEAR_RISE * errors[best()] or sum(tried > best() for tried in errors) >= 2
        if risen and errors[best()] < 0.7:
            break
        count = min(largest, max(count + 1, round(1.4 * count)))
        errors[count] = error_of(count)
    while not driver.out_of_time:
        centre = best()
        below = max((tried for tried in errors if tried < centre), default=centre)
        above = min((tried for tried in errors if tried > centre), default=centre)
        neighbour = below if centre - below >= above - centre or errors[centre] <= exact else above
        shallow = exact < errors[centre] and max(errors[below], errors[above]) < _SHALLOW * errors[centre]
        if abs(neighbour - centre) <= 1 or shallow:
            break
        middle = (neighbour + centre) // 2
        errors[middle] = error_of(middle)
    return best()


@dataclass(frozen=True)
class Validation:
    """A problem with some observations hidden, and the means to score a fit on them."""

    training: Problem
    _held: np.ndarray
    _values: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Validation":
        held = held_out_entries(problem.shape, problem.mask, problem.rng)
        in_stack = np.flatnonzero(held.transpose(2, 0, 1))
        return cls(problem.without(held), in_stack, problem.stack().ravel()[in_stack])

    def error(self, stack: np.ndarray, order: int = 2) -> float:
        """The relative error on the hidden entries. Order 1 is not swayed by outliers among them."""
        size = float(np.linalg.norm(self._values, order))
        error = float(np.linalg.norm(stack.ravel()[self._held] - self._values, order)) / (size or 1)
        return error if math.isfinite(error) else math.inf


def central_part(problem: Problem, side: int) -> Problem:
    """At most `side` rows and columns from the middle, for trial fits that need not see everything."""
    rows, columns = (slice(max(0, (length - side) // 2), (length + side) // 2) for length in problem.shape[:2])
    part = problem.part(rows, columns)
    return part if part.mask is None or part.mask.any() else problem
