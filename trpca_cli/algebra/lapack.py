"""Dense decompositions that keep the array's precision and release the GIL.

`numpy.linalg` computes in double whatever it is given, and `scipy.linalg.eigh` holds the GIL, so threads gain nothing
from it. SciPy's Cython interface to the same LAPACK, called through ctypes, has neither fault.
"""

import ctypes
import functools
import re
from collections.abc import Callable

import numpy as np
import scipy.linalg
from scipy.linalg import cython_lapack

_PREFIXES = {"f": "ssy", "d": "dsy", "F": "che", "D": "zhe"}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _takes_c_integers(name: str) -> bool:
    """The table is private, and a SciPy that is built for 64-bit indices would read past our integers."""
    capsule = getattr(cython_lapack, "__pyx_capi__", {}).get(name)
    if capsule is None:
        return False
    # The size, a leading dimension for each matrix, the workspaces' lengths, the integer workspace and the status.
    expected = 6 + (name[0] in "cz") + 2 * name.endswith("gvd")
    return re.findall(rb"[(,] ?(\w[\w ]*) \*", _capsule_name(capsule)).count(b"int") == expected


_IS_CALLABLE = all(_takes_c_integers(prefix + ending) for prefix in _PREFIXES.values() for ending in ("evd", "gvd"))


@functools.cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    capsule = cython_lapack.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(_capsule_pointer(capsule, _capsule_name(capsule)))


def _integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def eigh(matrix: np.ndarray, metric: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first, and Wᴴ, of `matrix`·W = `metric`·W·Λ. Both Hermitian inputs may be overwritten."""
    if not _IS_CALLABLE:
        values, vectors = scipy.linalg.eigh(matrix, metric, lower=False, check_finite=False)
        return values[::-1], adjoint(vectors)[::-1].copy()
    # LAPACK reads C order as the conjugate matrix, and its eigenvectors, read back in C order, are the rows of Wᴴ.
    matrix = np.ascontiguousarray(matrix)
    order = len(matrix)
    size = _integer(order)
    values = np.empty(order, matrix.real.dtype)
    length = 2 * order * order + 70 * order + 1  # Covers every workspace that ?syevd and ?heevd document.
    spaces = [np.empty(length, matrix.dtype), np.empty(5 * order + 3, np.intc)]
    if matrix.dtype.kind == "c":
        spaces.insert(1, np.empty(length, values.dtype))
    arguments: list[object] = [b"V", b"L", size, matrix.ctypes.data, size]
    if metric is not None:
        metric = np.ascontiguousarray(metric, matrix.dtype)
        arguments = [_integer(1), *arguments, metric.ctypes.data, size]
    arguments.append(values.ctypes.data)
    for space in spaces:
        arguments += [space.ctypes.data, _integer(len(space))]
    info = ctypes.c_int()
    name = _PREFIXES[matrix.dtype.char] + ("evd" if metric is None else "gvd")
    _routine(name, len(arguments) + 1)(*arguments, ctypes.byref(info))
    if info.value:
        raise np.linalg.LinAlgError(f"{name} failed with code {info.value}")
    return values[::-1], matrix[::-1].copy()


def svd(matrices: np.ndarray, full: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, σ and Vᴴ of a matrix or of each in a batch, with the slower driver where the fast one does not converge."""
    try:
        return np.linalg.svd(matrices, full_matrices=full)
    except np.linalg.LinAlgError:
        if not np.isfinite(matrices).all():
            raise FloatingPointError("the iterates are no longer finite") from None
        return scipy.linalg.svd(matrices, full_matrices=full, lapack_driver="gesvd")


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def squared_norm(values: np.ndarray) -> float:
    flat = values.ravel(order="K")
    return float(np.vdot(flat, flat).real)
