"""The t-product and its companions, for tensors of three to five axes, under any transform (the DFT by default).

With p < n3 every result lies in the range of the right inverse, so A ∗ I is `project(A)`, not A.
"""

import numpy as np

from trpca_cli.algebra.lapack import adjoint, svd
from trpca_cli.algebra.stacks import to_stack, to_tensor
from trpca_cli.algebra.transforms import DFT, Transform
from trpca_cli.algebra.truncation import reciprocal
from trpca_cli.roles import MOST_AXES


def spectrum_of(tensor: np.ndarray, transform: Transform | None) -> tuple[np.ndarray, Transform]:
    """The tensor's transformed slices, and the transform that was used."""
    if not 3 <= tensor.ndim <= MOST_AXES or np.iscomplexobj(tensor):
        raise ValueError(f"expected a real tensor with three to five axes, not {tensor.dtype} of shape {tensor.shape}")
    transform = transform or DFT(*tensor.shape[2:])
    if transform.lengths != tensor.shape[2:]:
        expected, found = (" × ".join(map(str, lengths)) for lengths in (transform.lengths, tensor.shape[2:]))
        raise ValueError(f"the transform is for tubes of length {expected}, not {found}")
    joined = tensor.reshape(*tensor.shape[:2], transform.length)
    return transform.forward(to_stack(joined, np.result_type(tensor, np.float32))), transform


def tensor_of(spectrum: np.ndarray, transform: Transform) -> np.ndarray:
    return to_tensor(transform.inverse(spectrum)).reshape(*spectrum.shape[1:], *transform.lengths)


def rank_tolerance(spectrum: np.ndarray) -> float:
    """Singular values under this fraction of the largest are rounding errors."""
    return float(max(spectrum.shape) * np.finfo(spectrum.dtype).eps)


def t_product(left: np.ndarray, right: np.ndarray, transform: Transform | None = None) -> np.ndarray:
    """The t-product, which multiplies the transformed slices pair by pair. The default transform is the DFT."""
    spectrum, transform = spectrum_of(left, transform)
    return tensor_of(spectrum @ spectrum_of(right, transform)[0], transform)


def t_transpose(tensor: np.ndarray, transform: Transform | None = None) -> np.ndarray:
    """The conjugate transpose."""
    spectrum, transform = spectrum_of(tensor, transform)
    return tensor_of(adjoint(spectrum), transform)


def t_identity(size: int, transform: Transform) -> np.ndarray:
    """The tensor whose transformed slices are identity matrices of this size."""
    spectrum = transform.empty_spectrum((size, size), np.dtype(np.float64))
    spectrum[:] = np.eye(size)
    return tensor_of(spectrum, transform)


def t_pinv(tensor: np.ndarray, transform: Transform | None = None, rank: int | None = None) -> np.ndarray:
    """The Moore–Penrose inverse, of the best approximation of tubal rank `rank` if that is given."""
    spectrum, transform = spectrum_of(tensor, transform)
    left, values, right = svd(spectrum)
    inverted = reciprocal(values[:, :rank], rank_tolerance(spectrum))
    return tensor_of(adjoint(right[:, :rank]) * inverted[:, None] @ adjoint(left[..., :rank]), transform)


def project(tensor: np.ndarray, transform: Transform) -> np.ndarray:
    """The part of the tensor that the transform can represent."""
    return tensor_of(*spectrum_of(tensor, transform))
