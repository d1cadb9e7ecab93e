"""Periodic forward differences, (∇x)[i] = x[i + 1] − x[i]."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from trpca_cli.algebra.parallel import thread_count


def difference(values: np.ndarray, axis: int) -> np.ndarray:
    """∇ along an axis, as a new array."""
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


class Smoother:
    """Solves (weight·I + Σ∇ᵀ∇)x = b by the FFT: the least-squares step of a model with differences.

    Parameters
    ----------
    like : ndarray
        An array with the shape and the precision of b.
    axes : sequence of int
        Those of the differences, counted from 0.
    weight : float
        Above 0.
    """

    def __init__(self, like: np.ndarray, axes: Sequence[int], weight: float) -> None:
        self._axes, self._own = list(axes), [slice(None)] * like.ndim
        self._margins = [(0, 0)] * like.ndim
        # The solution's response to one entry falls geometrically, and vanishes in rounding after this many steps.
        reach = math.ceil(-math.log(np.finfo(like.dtype).eps) / math.acosh(1 + weight / 2))
        total = np.full((1,) * like.ndim, weight, like.dtype)
        for axis in axes:
            length = like.shape[axis]
            # A length with a large prime factor is several times as slow, so the axis is continued to a fast one.
            if length > 8 * reach and scipy.fft.next_fast_len(length) != length:
                fast = scipy.fft.next_fast_len(length + 2 * reach, real=True)
                self._margins[axis], self._own[axis] = (reach, fast - length - reach), slice(reach, reach + length)
                length = fast
            values = laplacian_eigenvalues(length)[: length // 2 + 1 if axis == axes[-1] else None]
            total = total + values.astype(like.dtype).reshape(-1, *[1] * (like.ndim - 1 - axis))
        self._gains = 1 / total

    def __call__(self, values: np.ndarray) -> np.ndarray:
        *others, last = self._axes
        if np.any(self._margins):
            values = np.pad(values, self._margins, "wrap")
        length, workers = values.shape[last], thread_count()
        frequencies = scipy.fft.rfftn(values, axes=self._axes, workers=workers)
        del values
        frequencies *= self._gains
        if others:  # In place, which `irfftn` never is.
            frequencies = scipy.fft.ifftn(frequencies, axes=others, overwrite_x=True, workers=workers)
        return scipy.fft.irfft(frequencies, length, last, workers=workers)[tuple(self._own)]
