"""Ranks, norms and other numbers that describe a tensor of three to five axes under a transform."""

import numpy as np

from trpca_cli.algebra.lapack import svd
from trpca_cli.algebra.parallel import blocks
from trpca_cli.algebra.products import project, rank_tolerance, spectrum_of
from trpca_cli.algebra.transforms import Transform


def _singular_values(tensor: np.ndarray, transform: Transform | None) -> tuple[np.ndarray, Transform]:
    """One row for each of the p slices, conjugate ones included, with rounding errors set to 0."""
    spectrum, transform = spectrum_of(tensor, transform)
    values = np.linalg.svd(spectrum, compute_uv=False)
    values[values <= rank_tolerance(spectrum) * values.max()] = 0
    return values[transform.sources()], transform


def multi_rank(tensor: np.ndarray, transform: Transform | None = None) -> np.ndarray:
    """The rank of each transformed slice."""
    return np.count_nonzero(_singular_values(tensor, transform)[0], axis=1)


def tubal_rank(tensor: np.ndarray, transform: Transform | None = None) -> int:
    """The largest rank of any transformed slice."""
    return int(multi_rank(tensor, transform).max())


def average_rank(tensor: np.ndarray, transform: Transform | None = None) -> float:
    """The mean rank of the transformed slices."""
    return float(multi_rank(tensor, transform).mean())


def nuclear_norm(tensor: np.ndarray, transform: Transform | None = None) -> float:
    """The sum of all transformed slices' singular values over ℓ, which is n3 for the DFT and 1 for the DCT."""
    values, transform = _singular_values(tensor, transform)
    return float(values.sum() / transform.gain)


def spectral_norm(tensor: np.ndarray, transform: Transform | None = None) -> float:
    """The largest singular value of any transformed slice."""
    return float(_singular_values(tensor, transform)[0].max())


def condition_number(tensor: np.ndarray, transform: Transform | None = None) -> float:
    """‖A‖·‖A⁺‖: the largest singular value over the smallest that is not 0."""
    values = _singular_values(tensor, transform)[0]
    return float(values.max() / values[values > 0].min(initial=np.inf))


def incoherence(tensor: np.ndarray, transform: Transform | None = None) -> float:
    """The least μ for which no row of any slice's n × r singular vectors has a squared norm above μ·r/n."""
    spectrum, transform = spectrum_of(tensor, transform)
    left, values, right = svd(spectrum)
    present = values > rank_tolerance(spectrum) * values.max()
    ranks = np.maximum(present.sum(axis=1), 1)
    return max(
        float(((np.abs(vectors) ** 2 * present[:, None]).sum(axis=2).max(axis=1) * vectors.shape[1] / ranks).max())
        for vectors in (left, right.swapaxes(1, 2))
    )


def energy_ratio(tensor: np.ndarray, transform: Transform) -> float:
    """The share of the energy that the transform keeps: ‖project(A)‖²/‖A‖²."""
    axes = list(range(tensor.ndim))
    return 1 - _lost_energy(tensor, transform) / float(np.einsum(tensor, axes, tensor, axes, [], dtype=np.float64))


def psnr_ceiling(tensor: np.ndarray, transform: Transform) -> float:
    """The PSNR of `project(tensor)`, which no tensor in the transform's range exceeds."""
    peak = max(float(tensor.max()), -float(tensor.min()))
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.divide(peak**2 * tensor.size, _lost_energy(tensor, transform))))


def _lost_energy(tensor: np.ndarray, transform: Transform) -> float:
    tensor = tensor.reshape(*tensor.shape[:2], *transform.lengths)
    parts = (tensor[rows].astype(np.float64) for rows in blocks(len(tensor), tensor[0].size))
    return sum(float(np.sum((part - project(part, transform)) ** 2)) for part in parts)
