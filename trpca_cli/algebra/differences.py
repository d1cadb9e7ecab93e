"""Periodic forward differences, (∇x)[i] = x[i + 1] − x[i]."""

import numpy as np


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
