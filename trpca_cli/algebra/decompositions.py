"""t-SVD, singular value thresholding and t-CUR of tensors with three to five axes."""

from typing import Literal

import numpy as np

from trpca_cli.algebra.lapack import adjoint, svd
from trpca_cli.algebra.products import rank_tolerance, spectrum_of, t_pinv, t_product, tensor_of
from trpca_cli.algebra.shrinkage import soft
from trpca_cli.algebra.transforms import Transform


def t_svd(
    tensor: np.ndarray, transform: Transform | None = None, rank: int | Literal["full", "compact"] = "compact"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The t-SVD: U, S and V with A = U ∗ S ∗ Vᴴ.

    U and V have as many columns as the tubal rank. `rank="full"` makes them square, and a number keeps that many.
    """
    spectrum, transform = spectrum_of(tensor, transform)
    left, values, right = svd(spectrum, full=rank == "full")
    if rank == "compact":
        rank = max(1, int((values > rank_tolerance(spectrum) * values.max()).sum(axis=1).max()))
    if rank != "full":
        if not 1 <= rank <= values.shape[1]:
            raise ValueError(f"the rank must lie between 1 and {values.shape[1]}")
        left, values, right = left[..., :rank], values[:, :rank], right[:, :rank]
    middle = np.zeros((len(spectrum), left.shape[2], right.shape[1]), spectrum.dtype)
    diagonal = np.arange(values.shape[1])
    middle[:, diagonal, diagonal] = values
    return tensor_of(left, transform), tensor_of(middle, transform), tensor_of(adjoint(right), transform)


def t_svt(tensor: np.ndarray, threshold: float, transform: Transform | None = None) -> np.ndarray:
    """Lower every transformed slice's singular values by `threshold`.

    This is the proximal map of `threshold` × `nuclear_norm` if the transform's rows are orthogonal and equally long.
    """
    spectrum, transform = spectrum_of(tensor, transform)
    left, values, right = svd(spectrum)
    return tensor_of(left * soft(values, threshold)[:, None] @ right, transform)


def t_cur(tensor: np.ndarray, rows: np.ndarray, columns: np.ndarray, transform: Transform | None = None) -> np.ndarray:
    """C ∗ U⁺ ∗ R from the given rows and columns: the tensor itself when U has its multi-rank."""
    core = t_pinv(tensor[np.ix_(rows, columns)], transform)
    return t_product(t_product(tensor[:, columns], core, transform), tensor[rows], transform)
