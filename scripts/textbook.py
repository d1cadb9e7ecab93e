"""The published loops in plain float64 NumPy, with their authors' constants. Data lie in [0, 1].

Like the authors' code, they decompose only the slices up to the middle of the DFT. They share no code with the package.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

FIRST_PENALTY, GROWTH, LARGEST_PENALTY, TOLERANCE, ITERATIONS = 1e-4, 1.1, 1e10, 1e-8, 500


def _slices(tensor: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.fft.rfftn(tensor, axes=range(2, tensor.ndim)), (0, 1), (-2, -1))


def _tensor(slices: np.ndarray, *depths: int) -> np.ndarray:
    return np.fft.irfftn(np.moveaxis(slices, (-2, -1), (0, 1)), depths, axes=range(2, slices.ndim))


def _adjoint(slices: np.ndarray) -> np.ndarray:
    return slices.conj().swapaxes(1, 2)


def _shrink_singular_values(tensor: np.ndarray, threshold: float, cosines: bool) -> np.ndarray:
    """With `cosines`, under a DCT whose rows are as long as the DFT's, so that λ is the same."""
    tube_axes, gain = range(2, tensor.ndim), math.sqrt(math.prod(tensor.shape[2:]))
    if cosines:
        slices = np.moveaxis(gain * scipy.fft.dctn(tensor, axes=tube_axes, norm="ortho"), (0, 1), (-2, -1))
    else:
        slices = _slices(tensor)
    for index in np.ndindex(slices.shape[:-2]):
        left, values, right = np.linalg.svd(slices[index], full_matrices=False)
        kept = np.count_nonzero(values > threshold)
        slices[index] = left[:, :kept] * (values[:kept] - threshold) @ right[:kept]
    if cosines:
        return scipy.fft.idctn(np.moveaxis(slices, (-2, -1), (0, 1)) / gain, axes=tube_axes, norm="ortho")
    return _tensor(slices, *tensor.shape[2:])


def _sparse_step(argument: np.ndarray, gaps: np.ndarray, penalty: float) -> np.ndarray:
    """Completion if there are gaps; otherwise robust PCA with the theoretical λ."""
    if gaps.any():
        return argument * gaps
    lam = 1 / np.sqrt(max(argument.shape[:2]) * math.prod(argument.shape[2:]))
    return np.sign(argument) * np.maximum(np.abs(argument) - lam / penalty, 0)


def lu(observed: np.ndarray, cosines: bool = False) -> np.ndarray:
    """Lu et al.'s ADMM under the DFT or the DCT: TNN completion if `observed` holds NaNs, and TRPCA if not."""
    gaps, data = np.isnan(observed), np.nan_to_num(observed)
    low_rank, sparse, multiplier = (np.zeros_like(data) for _ in range(3))
    penalty = FIRST_PENALTY
    for _ in range(ITERATIONS):
        earlier = low_rank, sparse
        low_rank = _shrink_singular_values(data - sparse + multiplier / penalty, 1 / penalty, cosines)
        sparse = _sparse_step(data - low_rank + multiplier / penalty, gaps, penalty)
        residual = data - low_rank - sparse
        if max(np.abs(change).max() for change in (low_rank - earlier[0], sparse - earlier[1], residual)) < TOLERANCE:
            break
        multiplier += penalty * residual
        penalty = min(GROWTH * penalty, LARGEST_PENALTY)
    return low_rank


def tctv(observed: np.ndarray, axes: Sequence[int] = (), cosines: bool = False) -> np.ndarray:
    """Wang et al.'s t-CTV: completion if `observed` holds NaNs, and robust PCA if not."""
    gaps, data = np.isnan(observed), np.nan_to_num(observed)
    axes = axes or range(2 if data.shape[2] <= 4 else 3)
    frequencies = np.ix_(*map(np.fft.fftfreq, data.shape[:-1]), np.fft.rfftfreq(data.shape[-1]))
    denominator = 1 + sum(4 * np.sin(np.pi * frequencies[axis]) ** 2 for axis in axes)
    low_rank, sparse, multiplier = (np.zeros_like(data) for _ in range(3))
    gradients, gradient_multipliers = np.zeros((2, data.ndim, *data.shape))
    penalty = FIRST_PENALTY
    for _ in range(ITERATIONS):
        earlier = low_rank, sparse
        target = data - sparse + multiplier / penalty
        for axis in axes:
            pull = gradients[axis] - gradient_multipliers[axis] / penalty
            target += np.roll(pull, 1, axis) - pull
        low_rank = np.fft.irfftn(np.fft.rfftn(target) / denominator, data.shape, axes=range(data.ndim))
        for axis in axes:
            gradient = np.roll(low_rank, -1, axis) - low_rank
            argument = gradient + gradient_multipliers[axis] / penalty
            gradients[axis] = _shrink_singular_values(argument, 1 / (len(axes) * penalty), cosines)
            gradient_multipliers[axis] += penalty * (gradient - gradients[axis])
        sparse = _sparse_step(data - low_rank + multiplier / penalty, gaps, penalty)
        residual = data - low_rank - sparse
        if max(np.abs(change).max() for change in (low_rank - earlier[0], sparse - earlier[1], residual)) < TOLERANCE:
            break
        multiplier += penalty * residual
        penalty = min(GROWTH * penalty, LARGEST_PENALTY)
    return low_rank


def itcurc(observed: np.ndarray, rank: int, tol: float, step: float = 1.5) -> np.ndarray:
    """Su's Algorithm 2.6 with full SVDs, until ‖residual‖/‖observations‖ is under `tol`."""
    depth = observed.shape[2]
    seen = ~np.isnan(observed).all(axis=2)
    rows, columns = seen.all(axis=1), seen.all(axis=0)
    given = [observed[np.ix_(*index)] for index in ((~rows, columns), (rows, ~columns), (rows, columns))]
    masks = [~np.isnan(block) for block in given]
    given = [np.nan_to_num(block.astype(np.float64), copy=False) for block in given]
    size = sum(np.sum(block**2) for block in given)
    blocks = [np.zeros_like(block) for block in given]
    for _ in range(ITERATIONS):
        residuals = [(values - block) * mask for values, block, mask in zip(given, blocks, masks, strict=True)]
        if sum(np.sum(residual**2) for residual in residuals) < tol**2 * size:
            break
        tall, wide, core = (_slices(block + step * residual) for block, residual in zip(blocks, residuals, strict=True))
        left, values, right = np.linalg.svd(core, full_matrices=False)
        left, values, right = left[..., :rank], values[:, None, :rank], right[:, :rank]
        tall, wide, core = tall @ _adjoint(right) @ right, left @ (_adjoint(left) @ wide), left * values @ right
        blocks = [_tensor(slices, depth) for slices in (tall, wide, core)]
    column_factor = np.empty((len(core), len(rows), rank), complex)
    column_factor[:, ~rows], column_factor[:, rows] = tall @ _adjoint(right) / values, left
    row_factor = np.empty((len(core), rank, len(columns)), complex)
    row_factor[..., ~columns], row_factor[..., columns] = _adjoint(left) @ wide, _adjoint(left) @ core
    return _tensor(column_factor @ row_factor, depth)
