"""Choose the start, the rank or a ridge, and the stopping point of a fit on a cross, by trial fits."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trpca_cli.solvers.cur.cross_fit import CrossData, CrossFactors, CrossFit
from trpca_cli.solvers.cur.held_out import EXACT, HeldOut
from trpca_cli.solvers.cur.interpolation import interpolated_start
from trpca_cli.solvers.cur.ridge import damped, search_ridge
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.search import search_count

PATIENCE = 4
_TRIAL_ITERATIONS = 60
#: The fall between two singular values that is a knee. Scans, pictures and surveys keep 0.6 or more, and 0.15 of the
#: first value, which holds their offset. It takes a few values to see one.
_KNEE, _FIRST_KNEE, _FEWEST = 0.5, 0.1, 8
#: A residual that changes by less than this share in `PATIENCE` iterations is on a plateau.
PLATEAU = 0.02

#: Steps a fit without end, from the start if there is one, and yields its residuals.
Steps = Callable[[CrossFit, CrossData | None], Iterator[float]]


@dataclass(frozen=True)
class Choice:
    """How to fit, and what a trial of that showed."""

    start: Literal["zero", "interpolated"]
    rank: int
    gradual: bool = False
    #: With a ridge, the start's t-CUR is the result.
    ridge: float = 0
    error: float = math.inf
    #: The iteration with that error; None if the error was still falling.
    stop: int | None = None
    #: Whether the residual had stopped falling too, so that stopping there prevents no overfitting.
    is_plateau: bool = False
    #: The trial's estimate, if it was exact.
    exact: CrossFactors | None = None


class Trials:
    def __init__(self, held: HeldOut, steps: Steps, search: Driver, max_iter: int) -> None:
        self._held, self._steps, self._search = held, steps, search
        self._data, self._max_iter = CrossData(held.problem, held.cross), min(max_iter, _TRIAL_ITERATIONS)

    @functools.cached_property
    def _interpolated(self) -> CrossData:
        return CrossData(self._held.problem, self._held.cross, interpolated_start(self._held.problem, self._held.cross))

    def iterated(self, choice: Choice) -> Choice:
        """Iterate until the held-out error is exact or has stopped falling."""
        fit = CrossFit(self._data, min(choice.rank, self._held.cross.largest_rank), choice.gradual)
        tried = Choice(choice.start, choice.rank, choice.gradual)

        def errors() -> Iterator[float]:
            nonlocal tried
            lowest, improved, best, residuals = math.inf, 0, 1, []
            start = self._interpolated if choice.start == "interpolated" else None
            for iteration, residual in enumerate(self._steps(fit, start), 1):
                residuals.append(residual)
                error = self._held.error(*(factors := fit.factors()))
                improved = iteration if error < 0.998 * lowest or fit.is_tightening else improved
                lowest, best = min((lowest, best), (error, iteration))
                tried = replace(tried, error=lowest, exact=factors if error < EXACT else None)
                if iteration - improved >= PATIENCE:
                    is_plateau = residual > (1 - PLATEAU) * residuals[max(-1 - PATIENCE, -iteration)]
                    tried = replace(tried, stop=best, is_plateau=is_plateau)
                    return
                yield min(error, 1.0)

        self._search.run(errors(), EXACT, self._max_iter)
        return tried

    def at_best_rank(self, choice: Choice, **margin: float) -> Choice:
        tried: dict[int, Choice] = {}

        def error_of(rank: int) -> float:
            tried[rank] = self.iterated(replace(choice, rank=rank))
            return tried[rank].error

        return tried[search_count(error_of, self._held.cross.largest_rank, self._search, EXACT, **margin)]

    def with_ridge(self, rank: int) -> tuple[Choice, bool]:
        """The best ridge, and whether the interpolated U's singular values have a knee, as those of a low rank do."""
        fit = CrossFit(self._data, min(rank, self._held.cross.largest_rank))
        fit.start_from(self._interpolated)
        left, right = fit.factors()
        ridge, error = search_ridge(lambda ridge: self._held.error(left, damped(right, fit.values, ridge)))
        pooled = np.linalg.norm(fit.values, axis=0)[: fit.values.shape[1] // 2 + 1]
        has_knee = (
            len(pooled) < _FEWEST or pooled[1] < _FIRST_KNEE * pooled[0] or any(pooled[2:] < _KNEE * pooled[1:-1])
        )
        return Choice("interpolated", rank, ridge=ridge, error=error), has_knee
