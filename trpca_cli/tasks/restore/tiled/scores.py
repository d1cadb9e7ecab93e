"""Score a tiled result against its reference, a core at a time."""

import math

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import region_shape
from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import (
    NO_SSIM,
    SSIM_WINDOW,
    Comparison,
    Errors,
    Extremes,
    colours_last,
    mean_ssim,
    ssim_sums,
)
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.tiled.directory import WorkDirectory
from trpca_cli.tasks.restore.tiled.scratch import gaps_of
from trpca_cli.tasks.tiled_run import TiledRun


def score(
    job: Job, work: WorkDirectory, result: MappedArray, extremes: Extremes, outcome: Outcome, run: TiledRun
) -> None:
    assert work.scratch.truth
    shape, roles = result.shape, job.header.roles
    frames = [axis for axis, role in enumerate(roles) if role is not Role.COLOUR or len(roles) == 3][2]
    sums, similarities = np.zeros((2, 3, shape[frames])), np.zeros((2, *shape[2:]))
    gap_errors, gap_counts = [], []
    for core in run.follow("scoring", work.tiling.cores, len(work.tiling)):
        # A window belongs to the core that holds its first corner.
        ends = (min(part.stop + SSIM_WINDOW - 1, length) for part, length in zip(core[:2], shape, strict=False))
        reach = (*(slice(part.start, end, 1) for part, end in zip(core, ends, strict=False)), *core[2:])
        restored, truth = result.read(reach), work.scratch.truth.read(reach)
        similarities[(slice(None), *core[2:])] += ssim_sums(restored, truth, extremes)
        own, dataset = tuple(map(slice, region_shape(core))), work.scratch.dataset(core)
        observed = np.where(gaps_of(dataset), np.nan, dataset.values)
        if (scored := np.isnan(observed) & ~np.isnan(truth[own])).any():
            gap_errors.append(Comparison(restored[own], truth[own], observed, roles).gaps)
            gap_counts.append([np.count_nonzero(scored), np.count_nonzero(truth[own][scored])])
        for totals, values in zip(sums, (restored[own], observed), strict=True):
            errors = Errors.between(colours_last(values, roles), colours_last(truth[own], roles), extremes=extremes)
            totals[:, core[frames]] += errors.squared_error, errors.energy, errors.count
    after, before = Errors(*sums[0]), Errors(*sums[1])
    total, ssim = after.total(), mean_ssim(similarities)
    outcome.score(psnr=total.psnr[0], rse=total.rse[0], ssim=ssim, psnr_input=before.total().psnr[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        outcome.score(snr=-20 * np.log10(total.rse[0]))
        if gap_errors:
            (rmse, mae, mape), (counts, non_zero) = np.transpose(gap_errors), np.transpose(gap_counts)
            outcome.score(
                gap_rmse=math.hypot(*rmse * np.sqrt(counts / counts.sum())), gap_mae=mae @ counts / counts.sum()
            )
            outcome.score(gap_mape=np.nansum(mape * non_zero) / non_zero.sum())
    if len(shape) == 3:
        outcome.score(mpsnr=after.psnr[after.count > 0].mean())
    outcome.slices |= {"psnr": after.psnr, "rse": after.rse}
    outcome.notes += [NO_SSIM] * math.isnan(ssim)
