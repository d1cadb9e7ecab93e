"""Run a job's solver on observations, which may be in colour or be a cohort's views in their own units."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.cohort.scaling import ViewScaling
from trpca_cli.errors import InputError
from trpca_cli.scoring.recovery import rse
from trpca_cli.solvers.driver import Progress, Status
from trpca_cli.solvers.engine import Result, run_solver
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.streams import stream


class Solving:
    """Everything here is in the solver's layout."""

    def __init__(self, job: Job, trial: int, threads: int, progress: Progress | None, view_axis: int | None) -> None:
        self._job, self._trial, self._threads, self._progress = job, trial, threads, progress
        self._view_axis = view_axis

    def solve(self, observed: np.ndarray, reference: np.ndarray | None = None) -> Result:
        """The result is in the solver's units: see `scaling`. `reference` only scores the iterates."""
        if observed.ndim == 3:
            return self._solve_channel(observed, reference)
        channels = [
            self._solve_channel(observed[..., channel], None if reference is None else reference[..., channel])
            for channel in range(observed.shape[3])
        ]
        blind = [result.unrecovered for result in channels]
        nothing = np.zeros(observed.shape[:3], bool)
        return replace(
            channels[0],
            low_rank=np.stack([result.low_rank for result in channels], axis=3),
            sparse=np.stack([result.sparse for result in channels], axis=3),
            status=max((result.status for result in channels), key=list(Status).index),
            iterations=sum(result.iterations for result in channels),
            runtime_s=sum(result.runtime_s for result in channels),
            separated=any(result.separated for result in channels),
            unrecovered=None
            if all(spots is None for spots in blind)
            else np.stack([nothing if spots is None else spots for spots in blind], axis=3),
            notes=["The colours were solved one by one; parameters and history are the red's.", *channels[0].notes],
        )

    def _solve_channel(self, observed: np.ndarray, reference: np.ndarray | None) -> Result:
        job = self._job
        solver = job.solver
        monitor: Callable[[np.ndarray], float] | None = None if reference is None else lambda x: rse(x, reference)
        if solver.time_limit:
            solver = solver.model_copy(update={"time_limit": solver.time_limit})
        rng, dtype = stream(job.settings.seed, self._trial, "solver"), PRECISIONS[job.settings.precision]
        observed = np.ascontiguousarray(observed)
        return run_solver(solver, observed, job.transform, dtype, rng, self._threads, self._progress, monitor)

    def scaling(self, observed: np.ndarray) -> "Scaling":
        return Scaling(observed, self._view_axis)

    def holdout_rse(self, observed: np.ndarray, final: Result) -> tuple[float, list[str]]:
        """The RSE of a trial fit on observations that it did not see, or NaN and the reason why there is none."""
        job = self._job
        seen = ~np.isnan(observed) if observed.ndim == 3 else ~np.isnan(observed).any(axis=3)
        as_solved = seen.reshape(-1, seen.shape[2], 1) if job.solver.needs_cross and job.solver.unfolds else seen
        as_solved = seen if seen.shape[2] == 1 else as_solved
        held = held_out_entries(as_solved.shape, as_solved, stream(job.settings.seed, self._trial, "holdout"))
        held = held.reshape(seen.shape)
        training = observed.copy()
        training[held] = np.nan
        # Hiding entries must not change a solver's mind about whether the data hold outliers.
        if getattr(job.solver, "outliers", None) == "auto":
            job = replace(job, solver=job.solver.model_copy(update={"outliers": final.separated}))
        try:
            scaling = self.scaling(training)
            trial = Solving(job, self._trial, self._threads, self._progress, None).solve(scaling.apply(training))
        except InputError as error:
            return math.nan, [f"There is no holdout_rse, since with entries held out {error}."]
        if trial.unrecovered is not None:
            held &= ~trial.unrecovered.reshape(*seen.shape, -1).any(axis=3)
        if not held.any():
            return math.nan, ["There is no holdout_rse: the solver can say nothing about gaps of this kind."]
        error_there = rse(scaling.undo(trial.low_rank)[held].reshape(-1, 1, 1), observed[held].reshape(-1, 1, 1))
        notes = ["holdout_rse includes the outliers among the held-out entries."] * final.separated
        if any(held.all(axis=others).any() for others in ((0, 1), (0, 2), (1, 2))):
            notes.append("holdout_rse rests on a few whole slices, so it is only a rough guide.")
        return error_there, notes


class Scaling:
    """Puts a cohort's views on one scale, and leaves other data as they are."""

    def __init__(self, observed: np.ndarray, view_axis: int | None) -> None:
        self._axis = view_axis or 0
        self._views = None if view_axis is None else ViewScaling.fit(np.moveaxis(observed, view_axis, 2))

    def apply(self, tensor: np.ndarray) -> np.ndarray:
        return tensor if self._views is None else self._along_views(self._views.apply, tensor)

    def undo(self, tensor: np.ndarray) -> np.ndarray:
        return tensor if self._views is None else self._along_views(self._views.undo, tensor)

    def _along_views(self, function: Callable[[np.ndarray], np.ndarray], tensor: np.ndarray) -> np.ndarray:
        return np.moveaxis(function(np.moveaxis(tensor, self._axis, 2)), 2, self._axis)
