"""The one loop: solvers yield a residual per iteration, and the driver counts, times, reports and stops them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

#: A residual this many times its lowest value so far, and worse than an estimate of zero, has diverged.
_DIVERGENCE_FACTOR = 1e3


class Status(StrEnum):
    """Ordered from best to worst."""

    CONVERGED = "converged"
    #: The residual stopped falling far above `tol`. A solver records this itself.
    STALLED = "stalled"
    MAX_ITER = "max_iter"
    TIME_LIMIT = "time_limit"
    DIVERGED = "diverged"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass
class History:
    seconds: list[float] = field(default_factory=list)
    residual: list[float] = field(default_factory=list)
    #: The monitor's values, if there is one.
    error: list[float] = field(default_factory=list)


#: Called with the stage, the iteration, the iteration limit and the residual.
Progress = Callable[[str, int, int, float], None]


class Driver:
    def __init__(
        self,
        time_limit: float | None = None,
        progress: Progress | None = None,
        monitor: Callable[[np.ndarray], float] | None = None,
        stage: str = "solving",
    ) -> None:
        self._time_limit = math.inf if time_limit is None else time_limit
        self._progress, self._monitor, self._stage = progress, monitor, stage
        self._started = time.perf_counter()
        self._parent: Driver | None = None
        self.status, self.history = Status.CONVERGED, History()

    @property
    def seconds(self) -> float:
        """Time since the start, without the pauses."""
        return time.perf_counter() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock, for work that is no part of the method."""
        since = time.perf_counter()
        yield
        self._started += time.perf_counter() - since

    @property
    def out_of_time(self) -> bool:
        return self.seconds >= self._time_limit

    def stops_for_time(self) -> bool:
        """Whether to skip the work that would come next. If so, the status says that the time ran out."""
        if stops := self.out_of_time:
            self.record(Status.TIME_LIMIT)
        return stops

    @property
    def iterations(self) -> int:
        return len(self.history.residual)

    def search(self, stage: str, share: float = 0.5) -> "Driver":
        """A driver for trial fits. It has a share of the time left, and its iterations stay out of this history."""
        child = Driver((self._time_limit - self.seconds) * share, self._progress, stage=stage)
        child._parent = self
        return child

    def unmonitored(self) -> "Driver":
        """This driver, from now on without its monitor, for fits that cover only a part of the tensor."""
        self._monitor = None
        return self

    def forget(self) -> None:
        """Discard the history of a fit that is not the one returned."""
        self.status, self.history = Status.CONVERGED, History()

    def run(
        self, steps: Iterable[float], tol: float, max_iter: int, estimate: Callable[[], np.ndarray] | None = None
    ) -> Status:
        """Take steps until a residual is under `tol`, a limit is reached, or `steps` ends, which counts as converged.

        Residuals are relative: about 1 for an estimate of zero. `estimate` gives the monitor the current stack.
        """
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                status = self._iterate(steps, tol, max_iter, estimate)
        except FloatingPointError:
            status = Status.DIVERGED
        self.record(status)
        return status

    def record(self, status: Status) -> None:
        """Keep the worst status of the fits that make up a result."""
        self.status = max(self.status, status, key=list(Status).index)
        if status is Status.TIME_LIMIT and self._parent:
            self._parent.record(status)  # A search cut short changes the answer too.

    def _iterate(
        self, steps: Iterable[float], tol: float, max_iter: int, estimate: Callable[[], np.ndarray] | None
    ) -> Status:
        lowest = math.inf
        for iteration, residual in enumerate(steps, 1):
            self.history.seconds.append(self.seconds)
            self.history.residual.append(float(residual))
            if self._monitor and estimate:
                with self.paused():
                    self.history.error.append(self._monitor(estimate()))
            if self._progress:
                self._progress(self._stage, iteration, max_iter, residual)
            lowest = min(lowest, residual)
            if not math.isfinite(residual) or residual > max(10, _DIVERGENCE_FACTOR * lowest):
                return Status.DIVERGED
            if residual < tol:
                break
            if iteration >= max_iter:
                return Status.MAX_ITER
            if self.out_of_time:
                return Status.TIME_LIMIT
        return Status.CONVERGED
