"""The scores of hyperspectral imaging, seismology and traffic forecasting. Entries that T lacks are left out."""

import math
from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.parallel import blocks
from trpca_cli.roles import Role
from trpca_cli.scoring.recovery import Comparison, Errors


def mean_psnr(pair: Comparison) -> float:
    errors = pair.errors
    if pair.reference.ndim > 3:
        errors = Errors.between(*(each.reshape(*each.shape[:2], -1) for each in (pair.estimate, pair.reference)))
    return float(errors.psnr[errors.count > 0].mean())


def snr(pair: Comparison) -> float:
    with np.errstate(divide="ignore"):
        return float(-20 * np.log10(pair.errors.total().rse[0]))


def _spectral_axis(pair: Comparison) -> int | None:
    """The bands, or else the colours, or else a third and last axis that nothing declares."""
    roles = pair.roles
    axis = next((roles.index(role) for role in (Role.BAND, Role.COLOUR) if role in roles), None)
    axis = 2 if axis is None and roles[2:] == (None,) else axis
    return axis if axis is not None and pair.reference.shape[axis] > 1 else None


def _spectra(pair: Comparison, axis: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some spectra of X and of T at a time, as rows in units of the peak, with zeros where T is unknown."""
    estimate, reference = (np.moveaxis(each, axis, -1) for each in (pair.estimate, pair.reference))
    for rows in blocks(len(reference), reference[0].size, 1 << 16):
        x, t = (
            np.divide(each[rows], pair.peak or 1, dtype=np.float64).reshape(-1, each.shape[-1])
            for each in (estimate, reference)
        )
        unknown = np.isnan(t)
        x[unknown | np.isnan(x)] = t[unknown] = 0
        yield x, t, len(t) - unknown.sum(axis=0)


def spectral_angle(pair: Comparison) -> float:
    """A spectrum of zeros has no direction: in T it is left out, and in X it counts as a right angle."""
    if (axis := _spectral_axis(pair)) is None:
        return math.nan
    total, count = 0.0, 0
    for x, t, _ in _spectra(pair, axis):
        xx, xt, tt = (np.einsum("ij,ij->i", a, b) for a, b in ((x, x), (x, t), (t, t)))
        cosines = np.divide(xt, np.sqrt(xx * tt), out=np.zeros_like(xt), where=xx * tt > 0)[tt > 0]
        total, count = total + np.arccos(cosines.clip(-1, 1)).sum(), count + len(cosines)
    return total / count if count else math.nan


def ergas(pair: Comparison) -> float:
    """A band whose mean is zero, such as a dead one, is left out."""
    if (axis := _spectral_axis(pair)) is None:
        return math.nan
    sums = [(np.square(x - t).sum(axis=0), t.sum(axis=0), known) for x, t, known in _spectra(pair, axis)]
    squares, totals, counts = np.sum(sums, axis=0)
    live = totals != 0
    return 100 * math.sqrt(np.mean(squares[live] * counts[live] / totals[live] ** 2)) if live.any() else math.nan
