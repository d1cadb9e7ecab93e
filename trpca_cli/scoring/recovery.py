"""PSNR, RSE and SSIM of an estimate X against a reference T. Entries that T lacks (NaN) are left out."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_erosion
from skimage import metrics

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.roles import Role, Roles

#: The side of SSIM's Gaussian window at σ = 1.5.
SSIM_WINDOW = 11
NO_SSIM = (
    f"SSIM needs complete {SSIM_WINDOW} × {SSIM_WINDOW} windows in the frontal slices, and this reference has none."
)
Extremes = tuple[float, float]
NO_BETTER = "The result is no better than baseline interpolation: linear across the gaps, or else the median."


def colours_last(tensor: np.ndarray, roles: Roles) -> np.ndarray:
    """A view whose third axis counts frames, if the tensor has both frames and colours."""
    return np.moveaxis(tensor, roles.index(Role.COLOUR), -1) if Role.COLOUR in roles and tensor.ndim > 3 else tensor


def extremes_of(reference: np.ndarray) -> Extremes:
    return float(np.fmin.reduce(reference, axis=None)), float(np.fmax.reduce(reference, axis=None))


@dataclass(frozen=True)
class Errors:
    """Sums for each frontal slice, in units of the reference's peak."""

    squared_error: np.ndarray
    energy: np.ndarray
    count: np.ndarray

    @classmethod
    def between(cls, estimate: np.ndarray, reference: np.ndarray, *, extremes: Extremes | None = None) -> "Errors":
        """NaN in the estimate counts as 0. Axes past the third are pooled. A part takes the whole's `extremes`."""
        lowest, highest = extremes or extremes_of(reference)
        peak = max(-lowest, highest)
        others = (0, 1, *range(3, reference.ndim))
        formula = "{0},{0}->k".format("ijklm"[: reference.ndim])

        def sums(rows: slice) -> np.ndarray:
            truth = np.divide(reference[rows], peak or 1, dtype=np.float64)
            error = np.divide(estimate[rows], peak or 1, dtype=np.float64)
            if np.isnan(error.min()):
                error = np.fmax(error, 0) + np.fmin(error, 0)
            error -= truth
            count = np.full(truth.shape[2], truth.size // truth.shape[2])
            if np.isnan(truth.min()):
                unknown = np.isnan(truth)
                truth[unknown] = error[unknown] = 0
                count -= unknown.sum(axis=others)
            return np.array([np.einsum(formula, error, error), np.einsum(formula, truth, truth), count])

        with np.errstate(over="ignore", invalid="ignore"):
            return cls(*sum(parallel_map(sums, blocks(len(reference), reference[0].size, 1 << 16)), np.zeros((3, 1))))

    def total(self) -> "Errors":
        return Errors(*(sums.sum(keepdims=True) for sums in (self.squared_error, self.energy, self.count)))

    @property
    def psnr(self) -> np.ndarray:
        """Infinite for an exact estimate, and NaN for a reference of zeros, which has no peak."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 10 * np.log10((self.count if self.energy.any() else np.nan) / self.squared_error)

    @property
    def rse(self) -> np.ndarray:
        return np.sqrt(self.squared_error / np.where(self.energy > 0, self.energy, np.nan))


class GapErrors(NamedTuple):
    """Over the entries that the solver did not see; NaN if there are none. MAPE leaves out zeros of the reference."""

    rmse: float
    mae: float
    mape: float


@dataclass(frozen=True)
class Comparison:
    """What a score looks at, in the input's units and axis order. `observed` has NaN where the solver saw nothing."""

    estimate: np.ndarray
    reference: np.ndarray
    observed: np.ndarray
    roles: Roles

    @functools.cached_property
    def errors(self) -> Errors:
        return Errors.between(*(colours_last(tensor, self.roles) for tensor in (self.estimate, self.reference)))

    @functools.cached_property
    def peak(self) -> float:
        return max(map(abs, extremes_of(self.reference)))

    @functools.cached_property
    def gaps(self) -> GapErrors:
        unit = self.peak or 1

        def sums(rows: slice) -> np.ndarray:
            places = np.flatnonzero(np.isnan(self.observed[rows]) & ~np.isnan(self.reference[rows]))
            x, t = (np.divide(each[rows].take(places), unit, dtype=float) for each in (self.estimate, self.reference))
            misses = np.abs(np.where(np.isnan(x), 0, x) - t)
            shares = np.divide(misses, np.abs(t), out=np.zeros_like(t), where=t != 0)
            return np.array([np.square(misses).sum(), misses.sum(), shares.sum(), len(t), np.count_nonzero(t)])

        with np.errstate(over="ignore", invalid="ignore"):
            parts = parallel_map(sums, blocks(len(self.reference), self.reference[0].size, 1 << 16))
            squares, misses, shares, count, non_zero = np.sum(parts, axis=0)
            return GapErrors(unit * math.sqrt(squares / count), float(unit * misses / count), float(shares / non_zero))


def psnr(estimate: np.ndarray, reference: np.ndarray) -> float:
    return float(Errors.between(estimate, reference).total().psnr[0])


def rse(estimate: np.ndarray, reference: np.ndarray) -> float:
    return float(Errors.between(estimate, reference).total().rse[0])


def ssim(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Wang et al.'s index, averaged over frontal slices and over windows without gaps; NaN if there are none."""
    return mean_ssim(ssim_sums(estimate, reference, extremes_of(reference)))


def mean_ssim(sums_and_counts: np.ndarray) -> float:
    sums, counts = sums_and_counts.reshape(2, -1)
    return float(np.mean(sums[counts > 0] / counts[counts > 0])) if counts.any() else math.nan


def ssim_sums(estimate: np.ndarray, reference: np.ndarray, extremes: Extremes) -> np.ndarray:
    """The sum of the index over each frontal slice's windows, and then their number."""
    (lowest, highest), shape = extremes, (2, *reference.shape[2:])
    if min(reference.shape[:2]) < SSIM_WINDOW or lowest == highest:
        return np.zeros(shape)
    estimate, reference = (tensor.reshape(*tensor.shape[:2], -1) for tensor in (estimate, reference))
    inner = (slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2)),) * 2

    def of_slice(x: np.ndarray, t: np.ndarray) -> tuple[float, int]:
        x, t = (np.divide(plane, highest - lowest, dtype=np.float64) for plane in (x, t))
        known = ~np.isnan(t)
        x[np.isnan(x)] = t[~known] = 0
        index = metrics.structural_similarity(
            x, t, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, data_range=1, full=True
        )[1][inner]
        if not known.all():
            index = index[binary_erosion(known, np.ones((SSIM_WINDOW, SSIM_WINDOW)))[inner]]
        return float(index.sum()), index.size

    def of_slices(rows: slice, part: slice) -> list[tuple[float, int]]:
        # Neighbouring slices share cache lines, so they are gathered together.
        reach = slice(rows.start, rows.stop + SSIM_WINDOW - 1)
        stacks = (np.ascontiguousarray(tensor[reach, :, part].transpose(2, 0, 1)) for tensor in (estimate, reference))
        return list(map(of_slice, *stacks))

    # In strips, since the index needs fifteen double-precision copies of what it is given.
    height, width, depth = reference.shape
    strips, parts = blocks(height - SSIM_WINDOW + 1, min(width, 4096), 1 << 19), blocks(depth, 1, 8)
    with np.errstate(over="ignore", invalid="ignore"):
        pieces = parallel_map(lambda piece: of_slices(*piece), [(rows, part) for rows in strips for part in parts])
        return np.concatenate(pieces).reshape(len(strips), depth, 2).sum(axis=0).T.reshape(shape)
