"""Parts of an array, and arrays that exist only a part at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

#: One slice for each axis. Formats see only explicit bounds inside the array, and positive steps.
Region = tuple[slice, ...]

#: Entries that are read or written at once.
PIECE_ENTRIES = 1 << 21


def whole(shape: Sequence[int]) -> Region:
    return tuple(slice(0, length, 1) for length in shape)


def indices(part: slice) -> range:
    return range(part.start, part.stop, part.step)


def region_shape(region: Region) -> tuple[int, ...]:
    return tuple(len(indices(part)) for part in region)


def within(region: Region, part: Region) -> Region:
    """Where a part of the region's entries lies in the array that the region was cut from."""
    runs = (indices(outer)[inner] for outer, inner in zip(region, part, strict=False))
    return tuple(slice(run[0], run[-1] + 1, run.step) for run in runs)


def pieces(
    shape: Sequence[int], order: Sequence[int] = (), grain: Sequence[int] = (), entries: int | None = None
) -> Iterator[Region]:
    """Cut an array into whole numbers of `grain`, in the `order` of its axes, slowest first. By default as C does."""
    order = [axis for axis in order if axis < len(shape)]
    order += [axis for axis in range(len(shape)) if axis not in order]
    sides = [min(side, length) for side, length in zip((*grain, *[1] * len(shape)), shape, strict=False)]
    for axis in reversed(order):
        sides[axis] = min(shape[axis], sides[axis] * max(1, (entries or PIECE_ENTRIES) // math.prod(sides)))
    for corner in itertools.product(*(range(0, shape[axis], sides[axis]) for axis in order)):
        starts = (corner[order.index(axis)] for axis in range(len(shape)))
        yield tuple(slice(at, min(at + side, n), 1) for at, side, n in zip(starts, sides, shape, strict=True))


@dataclass(frozen=True)
class Deferred:
    """An array whose entries are made only as they are indexed, by whole numbers and slices."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[Region], np.ndarray]

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        index = (*index, *whole(self.shape)[len(index) :])
        slices = (each if isinstance(each, slice) else slice(each, each + 1) for each in index)
        part = self.fetch(within(whole(self.shape), tuple(slices)))
        return part[tuple(slice(None) if isinstance(each, slice) else 0 for each in index)]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[()], dtype)


#: What a writer is given.
Values = np.ndarray | Deferred
