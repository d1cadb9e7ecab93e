"""Users hold n1 × n2 × n3 tensors. The kernels work on stacks, n3 × n1 × n2, whose slices are contiguous."""

import numpy as np
from numpy.typing import DTypeLike

from trpca_cli.algebra.parallel import blocks, parallel_map


def to_stack(tensor: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A new stack with the tensor's values."""
    n1, n2, n3 = tensor.shape
    stack = np.empty((n3, n1, n2), dtype or tensor.dtype)
    parallel_map(lambda rows: np.copyto(stack[:, rows], tensor[rows].transpose(2, 0, 1)), blocks(n1, n2 * n3))
    return stack


def to_tensor(stack: np.ndarray) -> np.ndarray:
    """The stack as a contiguous tensor; no copy is made if its memory is already in that order."""
    view = stack.transpose(1, 2, 0)
    if view.flags.c_contiguous:
        return view
    tensor = np.empty(view.shape, stack.dtype)
    parallel_map(lambda rows: np.copyto(tensor[rows], view[rows]), blocks(len(view), view[0].size))
    return tensor


def tubes(stack: np.ndarray) -> np.ndarray:
    """A view with one tube in each column."""
    return np.reshape(stack, (len(stack), -1), copy=False)


def tube_blocks(stack: np.ndarray) -> list[slice]:
    """Runs of columns of `tubes(stack)` that fit the cache."""
    # Past 4,096 slices a run grows instead of narrowing, since short rows would waste most of each cache line.
    return blocks(stack[0].size, min(len(stack), 4096))


def unfold(stack: np.ndarray, mode: int) -> np.ndarray:
    """The matrix with a row for each index of the tensor's axis `mode`; a view where the layout allows.

    Here a stack may have its tube axes apart, as n3 × n4 × n1 × n2.
    """
    axis = (mode - 2) % stack.ndim
    return np.moveaxis(stack, axis, 0).reshape(stack.shape[axis], -1)


def fold(matrix: np.ndarray, mode: int, shape: tuple[int, ...]) -> np.ndarray:
    """The stack of this shape whose unfolding is `matrix`."""
    axis = (mode - 2) % len(shape)
    return np.moveaxis(matrix.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)
