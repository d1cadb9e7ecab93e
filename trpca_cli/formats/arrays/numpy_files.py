"""NumPy's .npy and .npz. Parts are streamed, since a compressed member cannot be memory-mapped."""

import math
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.source import Region, indices

_BLOCK_BYTES = 2**22


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int

    @classmethod
    def read(cls, file: IO[bytes]) -> "_Header":
        parse = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        return cls(*parse(file), file.tell())

    def load(self, file: IO[bytes], index: tuple[slice, ...]) -> np.ndarray:
        """Read a few slabs of the slowest axis at a time."""
        order = -1 if self.fortran_order else 1
        shape, index = self.shape[::order], index[::order]
        part = np.empty([len(indices(axis)) for axis in index], self.dtype.newbyteorder("="))
        slab_bytes = math.prod(shape[1:]) * self.dtype.itemsize
        slabs = indices(index[0])
        at_once = max(1, _BLOCK_BYTES // (slab_bytes * slabs.step))
        for done in range(0, len(slabs), at_once):
            wanted = slabs[done : done + at_once]
            count = wanted[-1] - wanted[0] + 1
            file.seek(self.offset + wanted[0] * slab_bytes)
            block = np.frombuffer(file.read(count * slab_bytes), self.dtype).reshape(count, *shape[1:])
            part[done : done + at_once] = block[(slice(None, None, slabs.step), *index[1:])]
        return part.T if self.fortran_order else part


class _NumpySource(ArraySource):
    def adopt(self, header: _Header, size: int) -> None:
        self.header = header
        self.describe(header.shape, header.dtype)
        needed = header.offset + math.prod(header.shape) * header.dtype.itemsize
        if size < needed:
            raise self.request.error(f"it is truncated: {size} of {needed} bytes are there")

    def dump(self, stored: np.ndarray, file: IO[bytes]) -> None:
        npy.write_array(file, self.with_stored_axes(stored).astype(self.header.dtype, copy=False), allow_pickle=False)


class NpySource(_NumpySource):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with self.path.open("rb") as file:
            self.adopt(_Header.read(file), self.path.stat().st_size)

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        with self.path.open("rb") as file:
            return self.header.load(file, index)

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        with target.open("wb") as file:
            self.dump(stored, file)


class NpzSource(_NumpySource):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with zipfile.ZipFile(self.path) as archive:
            headers = {}
            for member in archive.namelist():
                if member.endswith(".npy"):
                    with archive.open(member) as file:
                        headers[member.removesuffix(".npy")] = _Header.read(file)
            numeric = {name: header.shape for name, header in headers.items() if header.dtype.kind in "biufc"}
            others = [
                f"{name} ({'pickled objects' if header.dtype.hasobject else 'not numeric'})"
                for name, header in headers.items()
                if name not in numeric
            ]
            name = request.pick_variable(numeric, others)
            self.member = f"{name}.npy"
            self.adopt(headers[name], archive.getinfo(self.member).file_size)

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            return self.header.load(file, index)

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        with zipfile.ZipFile(self.path) as archive, zipfile.ZipFile(target, "w") as copy:
            for member in archive.infolist():
                copy.compression = member.compress_type
                with copy.open(member.filename, "w", force_zip64=True) as file:
                    if member.filename == self.member:
                        self.dump(stored, file)
                    else:
                        with self.request.reading(), archive.open(member) as other:
                            shutil.copyfileobj(other, file)
