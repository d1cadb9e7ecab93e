"""An array in a file, read and written by region.

The pages of a memory map count as the process's memory for as long as it lasts, so only a short stretch is ever mapped.
"""

import errno
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Self

import numpy as np
from numpy.lib import format as npy

from trpca_cli.formats.regions import Region, indices, region_shape, whole, within

_STRETCH_BYTES = 1 << 24


@dataclass(frozen=True)
class MappedArray:
    file: Path | IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype
    #: The axes, slowest first.
    order: tuple[int, ...]
    offset: int = 0

    @classmethod
    def new_npy(cls, path: Path, shape: Sequence[int], dtype: np.dtype) -> Self:
        with path.open("wb") as file:
            header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": tuple(shape)}
            npy.write_array_header_1_0(file, header)
            offset = file.tell()
        return cls(path, tuple(shape), dtype, tuple(range(len(shape))), offset).reserved()

    def reserved(self) -> Self:
        """Take the room on the disk now: a full disk would end the process at a write to the map, with no message."""
        assert isinstance(self.file, Path)
        self.file.touch()
        # Where the disk has no fallocate, glibc reads and writes each block instead, which appending forbids.
        with self.file.open("r+b") as file:
            file.truncate(self._size)
            try:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, self._size)
            except OSError as error:
                if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):  # Other systems only say that they cannot.
                    raise
        return self

    def is_there(self) -> bool:
        assert isinstance(self.file, Path)
        return self.file.is_file() and self.file.stat().st_size == self._size

    @property
    def _size(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    def read(self, region: Region) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype.newbyteorder("="))
        for part, stretch in self._stretches(region, whole(values.shape), "r"):
            values[part] = stretch
        return values

    def write(self, region: Region, values: np.ndarray) -> None:
        values = np.broadcast_to(values, region_shape(region))
        for part, stretch in self._stretches(region, whole(values.shape), "r+"):
            stretch[...] = values[part]

    def _stretches(self, region: Region, part: Region, mode: Literal["r", "r+"]) -> Iterator[tuple[Region, np.ndarray]]:
        """Maps that cover a part of the region, each with its place in the region."""
        after = (self.order[self.order.index(axis) + 1 :] for axis in range(len(self.shape)))
        strides = [self.dtype.itemsize * math.prod(self.shape[axis] for axis in faster) for faster in after]
        runs = list(map(indices, within(region, part)))
        first, last = (sum(run[end] * stride for run, stride in zip(runs, strides, strict=True)) for end in (0, -1))
        if last - first < _STRETCH_BYTES:
            raw = np.memmap(self.file, np.uint8, mode, self.offset + first, last - first + self.dtype.itemsize)
            steps = [run.step * stride for run, stride in zip(runs, strides, strict=True)]
            yield part, np.ndarray(region_shape(part), self.dtype, raw, strides=steps)
            return
        axis = next(axis for axis in self.order if len(runs[axis]) > 1)
        middle = (part[axis].start + part[axis].stop) // 2
        for half in slice(part[axis].start, middle, 1), slice(middle, part[axis].stop, 1):
            yield from self._stretches(region, (*part[:axis], half, *part[axis + 1 :]), mode)
