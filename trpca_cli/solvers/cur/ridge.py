"""Tikhonov regularisation of U⁺: each 1/σ becomes σ/(σ² + λ²), where a rank would keep it or drop it."""

from collections.abc import Callable

import numpy as np

from trpca_cli.algebra.truncation import reciprocal

_RIDGES = [2 ** (half / 2) for half in range(-8, 9)]


def inverted(values: np.ndarray) -> np.ndarray:
    """The singular values of U⁺: 1/σ, and 0 for rounding errors."""
    return reciprocal(values, 20 * float(np.finfo(values.dtype).eps))


def filter_factors(values: np.ndarray, ridge: float) -> np.ndarray:
    """σ²/(σ² + λ²) for each slice's singular values, largest first, with λ = `ridge` × their median.

    The median stands for the slice's own noise. Zeros, as from a scan's empty border, do not count towards it.
    """
    counts = np.count_nonzero(inverted(values), axis=1)
    noise = np.take_along_axis(values, counts[:, None] // 2, axis=1)
    return np.divide(values, np.hypot(values, ridge * noise), out=np.zeros_like(values), where=values > 0) ** 2


def damped(wide: np.ndarray, values: np.ndarray, ridge: float) -> np.ndarray:
    """The spectrum of Σ⁺ ∗ Wᴴ ∗ R, with this ridge in Σ⁺."""
    return filter_factors(values, ridge)[..., None] * wide if ridge else wide


def search_ridge(error_of: Callable[[float], float]) -> tuple[float, float]:
    """The best ridge from 1/16 to 16 and its error, found by walking downhill from 1 in steps of √2."""
    place = _RIDGES.index(1)
    lowest = error_of(_RIDGES[place])
    for direction in (1, -1):
        while 0 <= place + direction < len(_RIDGES) and (error := error_of(_RIDGES[place + direction])) < lowest:
            place, lowest = place + direction, error
    return _RIDGES[place], lowest
