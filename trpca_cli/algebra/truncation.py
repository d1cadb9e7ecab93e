"""Leading singular triplets of a batch of matrices."""

import numpy as np

from trpca_cli.algebra.lapack import adjoint, eigh, squared_norm, svd
from trpca_cli.algebra.parallel import blocks, gram, parallel_map

Triplets = tuple[np.ndarray, np.ndarray, np.ndarray]

_OVERSAMPLING = 6
#: Up to this shorter side the dense SVD is as quick as an iteration.
_DENSE_SIDE = 40


class Truncator:
    """U, σ and Vᴴ of each matrix, cut to `rank`. Each call starts from the subspaces of the one before."""

    def __init__(self, rank: int, cold_steps: int = 4) -> None:
        self._rank, self._cold_steps = rank, cold_steps
        self._subspaces: dict[int, np.ndarray] = {}

    def __call__(self, matrices: np.ndarray) -> Triplets:
        parts = blocks(len(matrices), matrices[0].size, 1 << 16)
        left, values, right = zip(
            *parallel_map(lambda part: self._truncate(matrices[part], part.start), parts), strict=True
        )
        return np.concatenate(left), np.concatenate(values), np.concatenate(right)

    def _truncate(self, matrices: np.ndarray, key: int) -> Triplets:
        rank, width = self._rank, self._rank + _OVERSAMPLING
        if min(matrices.shape[1:]) <= max(_DENSE_SIDE, 1.5 * width):
            left, values, right = svd(matrices)
            return left[..., :rank], values[..., :rank], right[:, :rank]
        if key in self._subspaces:
            right = self._subspaces[key]
        else:
            right = np.random.default_rng(key).standard_normal((width, matrices.shape[2])).astype(matrices.dtype)
            for _ in range(self._cold_steps):
                right = adjoint(np.linalg.qr(matrices @ adjoint(right))[0]) @ matrices
                right = adjoint(np.linalg.qr(adjoint(right))[0])
        basis = np.linalg.qr(matrices @ adjoint(right))[0]
        rotation, values, right = svd(adjoint(basis) @ matrices)
        self._subspaces[key] = right
        return basis @ rotation[..., :rank], values[..., :rank], right[:, :rank]


def leading_triplets(matrix: np.ndarray, rank: int) -> Triplets:
    """One matrix's U, σ and Vᴴ, cut to `rank`; exact up to a shorter side of 1,000, and iterated beyond."""
    if min(matrix.shape) > 1000:
        left, values, right = Truncator(rank, cold_steps=8)(matrix[None])
        return left[0], values[0], right[0]
    if matrix.shape[0] < matrix.shape[1]:
        right, values, left = leading_triplets(matrix.T, rank)
        return left.T, values, right.T
    directions = eigh(_gram(matrix))[1][:rank].astype(matrix.dtype)
    left, values, rotation = svd(matrix @ adjoint(directions))
    return left, values, rotation @ directions


def _gram(tall: np.ndarray) -> np.ndarray:
    """AᴴA in double precision."""
    total = np.zeros((tall.shape[1],) * 2, np.result_type(tall, np.float64))
    for rows in blocks(len(tall), tall.shape[1], 1 << 22):
        total += gram(tall[rows].T, total.dtype)
    return total.conj()


def largest_singular_value(matrices: np.ndarray) -> float:
    """σ1 over all matrices, by power iteration: a lower bound, usually within a tenth."""
    norms = np.sqrt([squared_norm(matrix) for matrix in matrices])
    largest = 0.0
    for index in np.argsort(-norms)[:4]:
        if norms[index] <= largest:
            break
        matrix = matrices[index]
        vector = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype)
        for _ in range(6):
            row = vector.conj() @ matrix
            vector = matrix @ (row / np.linalg.norm(row)).conj()
            value = float(np.linalg.norm(vector))
            vector /= value
        largest = max(largest, value)
    return largest


def singular_values(matrices: np.ndarray) -> np.ndarray:
    """All singular values of each matrix, largest first, from double Gram matrices: good to 1e-8 of the largest."""

    def of(matrix: np.ndarray) -> np.ndarray:
        square = _gram(matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T)
        return np.sqrt(np.maximum(np.linalg.eigvalsh(square)[::-1], 0))

    return np.array(parallel_map(of, list(matrices)))


def reciprocal(values: np.ndarray, tolerance: float) -> np.ndarray:
    """1/σ, and 0 for values under `tolerance` times the largest."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > tolerance * values.max(initial=0))
