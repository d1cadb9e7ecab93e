"""One trial's observations and solver, as its tasks prepare them, and the solving itself."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.dataset import Dataset
from trpca_cli.restoration.block import hidden
from trpca_cli.roles import Roles
from trpca_cli.scoring.recovery import rse
from trpca_cli.scoring.table import Score
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.solvers.engine import Result, joined, run_solver
from trpca_cli.streams import stream
from trpca_cli.tasks.layout import Layout


class Scaling(Protocol):
    """Other units, in which the solver works."""

    def apply(self, values: np.ndarray) -> np.ndarray: ...

    def undo(self, values: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Fit:
    #: In the input's units.
    result: Result
    #: What the solver saw and returned, in its own units.
    seen: np.ndarray
    raw: Result


@dataclass
class Workbench:
    job: Job
    trial: int
    dataset: Dataset
    is_pictured: bool
    threads: int
    progress: Progress | None

    layout: Layout = field(init=False)
    solver: Solver = field(init=False)
    #: In the solver's layout, with NaN in the gaps. It may be the data set's own array, which must not change.
    observed: np.ndarray = field(init=False)
    roles: Roles = field(init=False)
    #: False where data cannot exist, in the solver's layout.
    domain: np.ndarray | None = None
    #: The solver's axes in the order in which damage is drawn, if that is not the solver's own.
    damage_axes: list[int] | None = None
    #: In the input's layout.
    reference: np.ndarray | None = None
    fit_scaling: Callable[[np.ndarray], Scaling] | None = None
    notes: list[str] = field(default_factory=list)
    #: Tells these observations from all others, so that what follows from them alone is worked out once.
    observations_key: str = ""
    #: The user's scores, which are measured with the built-in ones.
    own_scores: dict[str, Score] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.solver, self.roles, self.reference = self.job.solver, self.job.roles, self.dataset.truth
        self.arrange(Layout(self.job.axes))

    def arrange(self, layout: Layout) -> None:
        """Start again from the data set, in this layout."""
        dataset, self.layout = self.dataset, layout
        values = hidden(dataset.values, dataset.masked, dataset.domain)
        self.observed = np.ascontiguousarray(layout.to_solver(values))
        if dataset.domain is not None and not dataset.domain.all():
            self.domain = layout.to_solver(np.broadcast_to(dataset.domain, values.shape))

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.job.settings.seed, self.trial, purpose)

    def solve(
        self, observed: np.ndarray, solver: Solver, roles: Roles, domain: np.ndarray | None, tracked: np.ndarray | None
    ) -> Fit:
        """Everything is in the solver's layout. `tracked` only scores the iterates."""
        if self.fit_scaling is None:
            result = self._solve_colours(observed, solver, tracked, roles, domain)
            return Fit(result, observed, result)
        scaling = self.fit_scaling(observed)
        seen = scaling.apply(observed)
        raw = self._solve_colours(seen, solver, None if tracked is None else scaling.apply(tracked), roles, domain)
        low_rank = scaling.undo(raw.low_rank)
        # A scaling need not be linear.
        sparse = raw.sparse
        if raw.separated:
            sparse = np.where(sparse == 0, 0, scaling.undo(raw.low_rank + sparse) - low_rank)
        doubts = raw.doubts
        if doubts is not None:
            doubts = np.where(doubts == 0, 0, low_rank - scaling.undo(raw.low_rank - doubts))
        return Fit(replace(raw, low_rank=low_rank, sparse=sparse, doubts=doubts, factors=None), seen, raw)

    def _solve_colours(
        self, observed: np.ndarray, solver: Solver, tracked: np.ndarray | None, roles: Roles, domain: np.ndarray | None
    ) -> Result:
        if (axis := self.job.split_axis) is None:
            return self._solve_whole(observed, solver, tracked, roles, domain)
        count, roles = observed.shape[axis], roles[:axis] + roles[axis + 1 :]
        if solver.time_limit:
            solver = solver.model_copy(update={"time_limit": solver.time_limit / count})
        results = []
        for colour in range(count):
            own, own_domain = (None if array is None else array.take(colour, axis) for array in (tracked, domain))
            results.append(self._solve_whole(observed.take(colour, axis), solver, own, roles, own_domain))
        return replace(
            joined(results, functools.partial(np.stack, axis=axis)),
            status=max((result.status for result in results), key=list(Status).index),
            iterations=sum(result.iterations for result in results),
            runtime_s=sum(result.runtime_s for result in results),
            separated=any(result.separated for result in results),
            notes=["The colours were solved one by one; parameters and history are the first's.", *results[0].notes],
        )

    def _solve_whole(
        self, observed: np.ndarray, solver: Solver, tracked: np.ndarray | None, roles: Roles, domain: np.ndarray | None
    ) -> Result:
        return run_solver(
            solver,
            np.ascontiguousarray(observed),
            self.job.transform,
            PRECISIONS[self.job.settings.precision],
            self.stream("solver"),
            self.threads,
            self.progress,
            monitor=None if tracked is None else lambda iterate: rse(iterate, tracked),
            roles=roles,
            domain=domain,
        )
