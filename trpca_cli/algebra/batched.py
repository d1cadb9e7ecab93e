"""Steps on many small matrices at once."""

import ctypes

import numpy as np

from trpca_cli.algebra.lapack import _IS_CALLABLE, _integer, _routine
from trpca_cli.algebra.parallel import blocks, parallel_map


def inverse_factors(matrices: np.ndarray) -> np.ndarray:
    """Lower triangular F with FᵀF = A⁻¹, for each real positive definite A of a contiguous batch, in its place."""
    if not _IS_CALLABLE:
        matrices[...] = np.tril(np.linalg.inv(np.linalg.cholesky(matrices)))
        return matrices
    order, info = _integer(matrices.shape[-1]), ctypes.c_int()
    prefix, status = "s" if matrices.dtype == np.float32 else "d", ctypes.byref(info)
    factorise, invert = _routine(f"{prefix}potrf", 5), _routine(f"{prefix}trtri", 6)
    first = matrices.ctypes.data
    for address in range(first, first + matrices.nbytes, matrices[0].nbytes):
        factorise(b"U", order, address, order, status)
        if info.value:
            raise np.linalg.LinAlgError(f"{prefix}potrf failed with code {info.value}")
        invert(b"U", b"N", order, address, order, status)
    matrices *= np.tri(matrices.shape[-1], dtype=matrices.dtype)
    return matrices


def leading_axes(covariances: np.ndarray) -> np.ndarray:
    """Roughly each matrix's first eigenvector, as a column, by six steps of the power method."""
    axes = np.ones((*covariances.shape[:-1], 1), covariances.dtype)
    for _ in range(6):
        axes = covariances @ axes
        axes /= np.abs(axes).max(axis=-2, keepdims=True) + np.finfo(axes.dtype).tiny
    return axes


def optimal_gains(squares: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The factors for the singular values, given their squares, of a low-rank matrix plus white noise of variance 1.

    They minimise the squared error as the matrix grows: Gavish and Donoho, IEEE Trans. Inf. Theory 63, 2017.
    """
    lowest, edge = (rows**0.5 - columns**0.5) ** 2, (rows**0.5 + columns**0.5) ** 2
    squares = np.maximum(squares, edge)
    return np.sqrt((1 - lowest / squares) * (1 - edge / squares))


def weighted_fits(
    rows: np.ndarray, weights: np.ndarray, axes: np.ndarray, ridge: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each row by the rows of `axes`, under its own weights and a penalty on each squared coefficient.

    Returns the fits, and how far each entry's fit follows the entry: its leverage.
    """
    rank, width = axes.shape
    fits, leverages = np.zeros_like(rows), np.zeros_like(rows)
    if not rank:
        return fits, leverages
    axes = axes.astype(np.float64)
    pairs = (axes[:, None] * axes).reshape(-1, width)
    hat = axes.T @ np.linalg.solve(axes @ axes.T + np.diag(ridge), axes)

    def fit(part: slice) -> None:
        fits[part], leverages[part] = rows[part] @ hat, hat.diagonal()
        if len(uneven := part.start + np.flatnonzero(weights[part].min(axis=1) < 0.98)):
            grams = (weights[uneven] @ pairs.T).reshape(-1, rank, rank) + np.diag(ridge)
            factors = inverse_factors(grams)
            inverses = factors.mT @ factors
            fits[uneven] = (((rows[uneven] * weights[uneven]) @ axes.T)[:, None] @ inverses)[:, 0] @ axes
            leverages[uneven] = weights[uneven] * (inverses.reshape(len(uneven), -1) @ pairs)

    parallel_map(fit, blocks(len(rows), max(rank * rank, width), 1 << 16))
    return fits, leverages
