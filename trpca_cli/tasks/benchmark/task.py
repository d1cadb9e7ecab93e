"""Simulate the damage, and score any result that has a reference."""

import math

import numpy as np

from trpca_cli.algebra.measures import energy_ratio, psnr_ceiling
from trpca_cli.algebra.parallel import blocks
from trpca_cli.config.applicable_keys import replace_choice
from trpca_cli.config.cell import Cell
from trpca_cli.config.job import Job
from trpca_cli.damage.sampling import Blocks, Slices
from trpca_cli.data.masks import is_blank
from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Plot
from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import NO_BETTER, NO_SSIM, Comparison
from trpca_cli.scoring.table import SCORES
from trpca_cli.tasks.benchmark.baseline import gain_over_baseline
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.task import Task
from trpca_cli.tasks.workbench import Workbench


class Benchmark(Task):
    turn = 40

    def applies(self, job: Job) -> bool:
        return True

    def overrule(self, cell: Cell) -> list[str]:
        if not cell.config["data"].get("mask") or any(key.partition(".")[0] == "sampling" for key in cell.typed):
            return []
        replace_choice(cell, "sampling", "full")
        return ["data.mask is the sampling. Name a sampling to remove more."]

    def prepare(self, bench: Workbench) -> None:
        job = bench.job
        if bench.reference is None and not job.settings.restoring:
            bench.reference = _own_reference(bench)
        if job.damages:
            turn = Layout(bench.damage_axes or list(range(bench.observed.ndim)))
            bench.observed = np.ascontiguousarray(turn.to_input(_damaged(bench, turn)))
        if job.noise.is_dense:
            bench.solver = bench.solver.for_dense_noise()

    def conclude(self, bench: Workbench, outcome: Outcome) -> None:
        if outcome.reference is None:
            return
        pair = Comparison(outcome.recovered, outcome.reference, outcome.observed, bench.job.header.roles)
        outcome.measure(pair, SCORES | bench.own_scores)
        outcome.slices |= {"psnr": pair.errors.psnr, "rse": pair.errors.rse}
        outcome.score(obvious_gain=(gain := gain_over_baseline(pair, bench.observations_key)))
        # A background is not meant as a fill. A gain under this prints as 0.00.
        if gain < 0.005 and bench.job.settings.mode != "background":
            outcome.notes.append(NO_BETTER)
        if math.isnan(outcome.scores["ssim"]) and not bench.dataset.cohort:
            outcome.notes.append(NO_SSIM)
        if bench.fit_scaling is None and "data.period" not in outcome.used and bench.job.split_axis is None:
            _score_ceiling(bench.layout.to_solver(outcome.reference), outcome)

    def plots(self) -> list[Plot]:
        from trpca_cli.tasks.benchmark.figures import phase_transition

        return [phase_transition]


def _own_reference(bench: Workbench) -> np.ndarray:
    """The data themselves, without what lies outside the domain, or is only a placeholder under the mask."""
    dataset = bench.dataset
    values = dataset.values
    if dataset.masked is not None and is_blank(values[np.broadcast_to(dataset.masked, values.shape)]):
        bench.notes.append("The entries under data.mask are blank, so they are not scored; give data.truth for that.")
        return bench.layout.to_input(bench.observed)
    return values if bench.domain is None else np.where(bench.layout.to_input(bench.domain), values, np.nan)


def _damaged(bench: Workbench, turn: Layout) -> np.ndarray:
    """Colours that are solved apart share their gaps."""
    job, observed, split = bench.job, turn.to_solver(bench.observed).copy(), bench.job.split_axis
    roles = tuple(job.roles[axis] for axis in turn.axes if axis != split)
    shape = tuple(length for axis, length in enumerate(observed.shape) if axis != split)
    variables = roles.index(Role.VARIABLE) if Role.VARIABLE in roles and observed.ndim == 3 else None
    job.noise.corrupt(observed.reshape(*observed.shape[:2], -1), bench.stream("noise"), variables)
    mask = job.sampling.mask(shape, bench.stream("sampling"), roles)
    if mask is None:
        return observed
    if mask.shape != shape or mask.dtype != bool:
        raise InputError(f"sampling={job.sampling.name} must give a boolean mask of shape {shape}")
    if not mask.any():
        raise InputError(f"sampling={job.sampling.name} observed no entry; raise sampling.rate")
    if isinstance(job.sampling, Slices | Blocks) and job.sampling.rate < 1 and mask.all():
        raise InputError(f"sampling={job.sampling.name} removes nothing from data this small; lower sampling.rate")
    mask = mask if split is None else np.broadcast_to(np.expand_dims(mask, split), observed.shape)
    # Multiplying by 1 or NaN is several times as fast as assigning through a random mask.
    factors = np.array([np.nan, 1], observed.dtype)
    for rows in blocks(len(mask), mask[0].size):
        observed[rows] *= factors.take(mask[rows].view(np.uint8))
    return observed


def _score_ceiling(reference: np.ndarray, outcome: Outcome) -> None:
    """How much of the reference the transform keeps, and the PSNR that this allows at best."""
    result = outcome.fit.result
    transform = result.transform
    if transform is None or result.transform_name == "dft" or result.solver_parameters.get("segments", 1) > 1:
        return
    if transform.p == transform.length:
        outcome.score(energy_ratio=1.0)
    elif not np.isnan(reference.min()):
        outcome.score(energy_ratio=energy_ratio(reference, transform), psnr_ceiling=psnr_ceiling(reference, transform))
