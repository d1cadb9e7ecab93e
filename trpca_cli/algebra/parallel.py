"""Spread work over threads, with BLAS held to one thread each.

Work is cut by shape alone, never by the number of threads, so results do not depend on that number.
"""

import contextvars
import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  # SciPy's own BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

#: Entries per piece of elementwise work: few enough to stay in cache, enough to outlast a hand-over of the GIL.
BLOCK_ENTRIES = 1 << 18
#: Multiply-adds per piece of a large matrix product.
_PRODUCT_WORK = 1 << 25
#: The entries from which splitting a complex matrix into its parts pays.
_LEAST_SPLIT = 1 << 19

_threads = contextvars.ContextVar("threads", default=1)
_controller = functools.cache(ThreadpoolController)
_pool = functools.cache(ThreadPoolExecutor)
if sys.platform != "win32":
    # A forked child has none of its parent's workers, and would wait for them for ever.
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    # glibc keeps freed memory up to twice the largest block it has seen freed (mallopt(3)). Having seen this one, it
    # stops returning each block's temporaries to the system, whose page faults can take as long as the arithmetic.
    np.empty(31 << 20, np.uint8)
    token = _threads.set(count)
    # BLAS has one setting for the process. A call that finds it at 1, as while another runs, must not restore that 1.
    limited = [(library, before) for library in _controller().lib_controllers if (before := library.num_threads) != 1]
    try:
        for library, _ in limited:
            library.set_num_threads(1)
        yield
    finally:
        for library, before in limited:
            library.set_num_threads(before)
        _threads.reset(token)


def thread_count() -> int:
    """The threads available here: 1 inside work that is already spread."""
    return _threads.get()


def parallel_map(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`[function(item) for item in items]`, with the calling thread among the workers."""
    count = _threads.get()
    if count == 1 or len(items) < 2:
        return [function(item) for item in items]
    waiting = deque(range(len(items)))
    outcomes: list[Any] = [None] * len(items)

    def drain(take: Callable[[], int]) -> None:
        _threads.set(1)
        try:
            while True:
                try:
                    index = take()
                except IndexError:
                    return
                outcomes[index] = function(items[index])
        finally:
            waiting.clear()  # An error or Ctrl-C in one worker stops the others.

    # From both ends: a spectrum's last slices are light and mostly hold the GIL, which its first ones seldom need.
    ends = [waiting.popleft if number % 2 else waiting.pop for number in range(count - 1)]
    helpers = [_pool(count - 1).submit(contextvars.copy_context().run, drain, take) for take in ends]
    try:
        contextvars.copy_context().run(drain, waiting.popleft)
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return outcomes


def blocks(length: int, width: int = 1, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Cut `length` lines of `width` entries each into even runs of about `entries` entries."""
    count = -(-length * width // entries)
    count = min(length, count + count % 2 if count > 1 else count)  # An even number keeps two threads busy to the end.
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]


def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`left @ right` for matrices, cut along its longest dimension. `out` must not overlap the factors."""
    (rows, inner), columns = left.shape, right.shape[1]
    longest = max(rows, inner, columns)
    pieces = min(rows * inner * columns // _PRODUCT_WORK, longest // 256, 8) // 2 * 2
    if pieces < 2:
        return np.matmul(left, right, out=out)
    result = np.empty((rows, columns), np.result_type(left, right)) if out is None else out
    parts = blocks(longest, pieces, longest)
    if longest == rows:
        parallel_map(lambda part: np.matmul(left[part], right, out=result[part]), parts)
    elif longest == columns:
        parallel_map(lambda part: np.matmul(left, right[:, part], out=result[:, part]), parts)
    else:
        result[...] = sum(parallel_map(lambda part: left[:, part] @ right[part], parts))
    return result


def gram(matrix: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
    """AAᴴ, in this precision. NumPy halves the work only for a real A, so a large complex one goes by its two parts."""
    matrix = matrix.astype(dtype or matrix.dtype, copy=False)
    if matrix.dtype.kind != "c" or matrix.size < _LEAST_SPLIT:
        return matmul(matrix, matrix.conj().T)
    if matrix.T.flags.c_contiguous:
        parts, real, imaginary = matrix.T.view(matrix.real.dtype).T, slice(0, None, 2), slice(1, None, 2)
    else:
        parts, real, imaginary = (
            np.concatenate([matrix.real, matrix.imag]),
            slice(len(matrix)),
            slice(len(matrix), None),
        )
    products, result = matmul(parts, parts.T), np.empty((len(matrix),) * 2, matrix.dtype)
    np.add(products[real, real], products[imaginary, imaginary], out=result.real)
    np.subtract(products[imaginary, real], products[real, imaginary], out=result.imag)
    return result
