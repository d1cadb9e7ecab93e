"""One trial: load, damage, solve and score."""

from typing import Any

import numpy as np

from trpca_cli.algebra.measures import energy_ratio, psnr_ceiling
from trpca_cli.algebra.parallel import blocks
from trpca_cli.api import PRECISIONS
from trpca_cli.config.job import Job
from trpca_cli.data.cohort.model import solver_order
from trpca_cli.data.dataset import Dataset, float_type
from trpca_cli.data.omics import Omics
from trpca_cli.data.video import Video
from trpca_cli.errors import InputError
from trpca_cli.running.layout import Layout
from trpca_cli.running.outcome import Outcome
from trpca_cli.running.plan import Trial
from trpca_cli.running.preview import pictures_of, spectra_of
from trpca_cli.running.restoring import keep_what_was_sound
from trpca_cli.running.solving import Solving
from trpca_cli.scoring.recovery import NO_SSIM, Errors, psnr, ssim
from trpca_cli.solvers.driver import History, Progress, Status
from trpca_cli.solvers.engine import Result
from trpca_cli.solvers.registry import solver_names
from trpca_cli.streams import stream


class Loader:
    """Keeps the last data set, which the next trial usually needs too."""

    def __init__(self) -> None:
        self._kept: dict[object, Dataset] = {}

    def load(self, job: Job, trial: Trial) -> Dataset:
        settings = job.settings
        key = trial.identity["source"], (trial.index, settings.precision) if job.header.is_random else None
        if key not in self._kept:
            self._kept.clear()
            rng = stream(settings.seed, trial.index, "data")
            self._kept[key] = job.data.load(settings.restoring, PRECISIONS[settings.precision], rng)
        return self._kept[key]


def run_trial(
    job: Job, trial: Trial, dataset: Dataset, threads: int, progress: Progress | None
) -> tuple[Outcome, History]:
    settings, cohort = job.settings, dataset.cohort
    layout = Layout(job.data.axes, solver_order(cohort, settings.seed) if cohort else None)
    reference = dataset.values if dataset.truth is None and not settings.restoring else dataset.truth
    observed = _observe(job, trial.index, dataset, layout)
    solving = Solving(job, trial.index, threads, progress, layout.view_axis)
    scaling = solving.scaling(observed)
    scaled = scaling.apply(observed)
    tracked = scaling.apply(layout.to_solver(reference)) if settings.track_error and reference is not None else None
    result = solving.solve(scaled, tracked)

    low_rank = scaling.undo(result.low_rank)
    sparse = scaling.undo(result.low_rank + result.sparse) - low_rank if cohort else result.sparse
    outcome = Outcome(layout.to_input(observed), layout.to_input(low_rank), layout.to_input(sparse), reference)
    del low_rank, sparse
    outcome.notes += dataset.notes + result.notes
    outcome.row |= _facts(job, observed, result)
    if result.status is Status.DIVERGED:
        outcome.row["reason"] = "the iteration diverged; try the solver's default step and penalty"
        return outcome, result.history

    foreground = None
    # A model that interpolates between frames keeps what moves, so its low-rank part is no background.
    if isinstance(job.data, Video) and result.separated and not job.solver.interpolates:
        from trpca_cli.running.background import subtract_background  # Each task's libraries load only when it runs.

        foreground = subtract_background(outcome, dataset)
    if isinstance(job.data, Omics) and cohort:
        from trpca_cli.running.cohorts import analyse_cohort

        analyse_cohort(outcome, job.data, cohort, layout, scaled, result, trial)
    unrecovered = None if result.unrecovered is None else layout.to_input(result.unrecovered)
    if unrecovered is not None:
        _report_unrecovered(outcome, unrecovered, settings.restoring)
    if settings.restoring:
        keep_what_was_sound(outcome, layout.to_input(result.sparse != 0) if result.separated else None, unrecovered)
        outcome.row["holdout_rse"], notes = solving.holdout_rse(observed, result)
        outcome.notes += notes
        outcome.preview |= spectra_of(layout.to_solver(outcome.recovered)) if trial.is_pictured else {}
    if reference is not None:
        _score(outcome, reference)
        outcome.row |= {} if cohort else _ceiling(layout.to_solver(reference), result)
    if trial.is_pictured:
        shown = {"observed": outcome.observed, "recovered": outcome.recovered}
        shown |= {} if reference is None else {"reference": reference}
        if cohort:  # Views in their own units would not fit one colour scale.
            shown = {name: layout.to_input(scaling.apply(layout.to_solver(array))) for name, array in shown.items()}
        outcome.preview |= pictures_of(shown, job.header.look, trial.slices, foreground)
    return outcome, result.history


def _observe(job: Job, trial: int, dataset: Dataset, layout: Layout) -> np.ndarray:
    """The damaged data in the solver's layout, with NaN in the gaps. Colour channels share their gaps."""
    values = layout.to_solver(dataset.values)
    if dataset.masked is not None:
        values = np.where(layout.to_solver(dataset.masked), np.nan, values)
    observed = np.array(values, float_type(values), order="C", copy=True if job.damages else None)
    seed = job.settings.seed
    job.noise.corrupt(observed.reshape(*job.shape[:2], -1), stream(seed, trial, "noise"), layout.view_axis)
    mask = job.sampling.mask(job.shape, stream(seed, trial, "sampling"))
    if mask is not None:
        if not mask.any():
            raise InputError(f"sampling={job.sampling.name} observed no entry; raise sampling.rate")
        if job.sampling.name in ("slices", "blocks") and job.sampling.model_dump()["rate"] < 1 and mask.all():
            raise InputError(f"sampling={job.sampling.name} removes nothing from data this small; lower sampling.rate")
        # Multiplying by 1 or NaN is several times as fast as assigning through a random mask.
        factors = np.array([np.nan, 1], observed.dtype)
        for rows in blocks(len(mask), mask[0].size):
            np.moveaxis(observed[rows], (0, 1, 2), (-3, -2, -1))[...] *= factors.take(mask[rows].view(np.uint8))
    return observed


def _facts(job: Job, observed: np.ndarray, result: Result) -> dict[str, Any]:
    """What was done, with the value really used for every parameter."""
    used: dict[str, Any] = {"transform.p": result.p} if result.transform else {}
    used |= {f"solver.{key}": value for key, value in result.solver_parameters.items()}
    used |= {f"sampling.{key}": value for key, value in job.sampling.used().items()}
    gaps = sum(np.count_nonzero(np.isnan(observed[rows])) for rows in blocks(len(observed), observed[0].size))
    return used | {
        "observed_fraction": 1 - gaps / observed.size,
        "runtime_s": result.runtime_s,
        "iterations": result.iterations,
        "status": str(result.status),
    }


def _report_unrecovered(outcome: Outcome, unrecovered: np.ndarray, restoring: bool) -> None:
    share = outcome.row["unrecovered_fraction"] = np.count_nonzero(unrecovered) / unrecovered.size
    fate = "They stay gaps" if restoring else "They count as errors"
    able = ", ".join(solver_names(lambda solver: len(solver.interpolates) == 3))
    outcome.notes.append(
        f"{share:.1%} of the entries are not recovered: the observations tell this solver nothing about them. "
        f"{fate}. Solvers that fill wholly missing slices: {able}."
    )


def _score(outcome: Outcome, reference: np.ndarray) -> None:
    errors = Errors.between(outcome.recovered, reference)
    outcome.slices |= {"psnr": errors.psnr, "rse": errors.rse}
    outcome.row |= {
        "psnr": errors.total().psnr[0],
        "rse": errors.total().rse[0],
        "ssim": ssim(outcome.recovered, reference),
        "psnr_input": psnr(outcome.observed, reference),
    }
    if np.isnan(outcome.row["ssim"]):
        outcome.notes.append(NO_SSIM)


def _ceiling(reference: np.ndarray, result: Result) -> dict[str, float]:
    """How much of the reference the transform keeps, and the PSNR that this allows at best."""
    transform = result.transform
    if transform is None or result.transform_name == "dft" or result.parameters.get("segments", 1) > 1:
        return {}
    if transform.p == transform.length:
        return {"energy_ratio": 1.0}
    if reference.ndim > 3 or np.isnan(reference.min()):
        return {}
    return {"energy_ratio": energy_ratio(reference, transform), "psnr_ceiling": psnr_ceiling(reference, transform)}
