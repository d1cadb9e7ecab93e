"""Periodic forward differences, (∇x)[i] = x[i + 1] − x[i]."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from trpca_cli.algebra.parallel import thread_count


def difference(values: np.ndarray, axis: int) -> np.ndarray:
    result = np.empty_like(values)
    source, target = values.swapaxes(0, axis), result.swapaxes(0, axis)
    np.subtract(source[1:], source[:-1], out=target[:-1])
    np.subtract(source[:1], source[-1:], out=target[-1:])
    return result


def add_difference_adjoint(total: np.ndarray, values: np.ndarray, axis: int) -> None:
    """total += ∇ᵀ values."""
    source, target = values.swapaxes(0, axis), total.swapaxes(0, axis)
    total -= values
    target[1:] += source[:-1]
    target[:1] += source[-1:]


def laplacian_eigenvalues(length: int) -> np.ndarray:
    """The eigenvalues of ∇ᵀ∇, in the order of the DFT's frequencies."""
    return 4 * np.sin(np.pi * np.arange(length) / length) ** 2


def smoothing_gains(like: np.ndarray, axes: Sequence[int], weight: float) -> np.ndarray:
    """The eigenvalues of (weight·I + Σ∇ᵀ∇)⁻¹, with differences along these axes, for `smoothed`."""
    total = np.full((1,) * like.ndim, weight, like.dtype)
    for axis in axes:
        length = like.shape[axis]
        values = laplacian_eigenvalues(length)[: length // 2 + 1 if axis == axes[-1] else None]
        total = total + values.astype(like.dtype).reshape(-1, *[1] * (like.ndim - 1 - axis))
    return 1 / total


def smoothed(values: np.ndarray, axes: Sequence[int], gains: np.ndarray) -> np.ndarray:
    frequencies = scipy.fft.rfftn(values, axes=axes, workers=thread_count())
    frequencies *= gains
    lengths = [values.shape[axis] for axis in axes]
    return scipy.fft.irfftn(frequencies, lengths, axes, overwrite_x=True, workers=thread_count())
