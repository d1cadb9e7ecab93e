"""NumPy's .npy and .npz, memory-mapped."""

import math
import shutil
import tempfile
import weakref
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Literal

import numpy as np
from numpy.lib import format as npy

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.regions import Deferred, Region
from trpca_cli.roles import Role, Roles


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype
    offset: int

    @classmethod
    def read(cls, file: IO[bytes]) -> "_Header":
        parse = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = parse(file)
        return cls(shape, "F" if is_fortran else "C", dtype, file.tell())

    @property
    def storage_order(self) -> tuple[int, ...]:
        return tuple(range(len(self.shape)))[:: -1 if self.order == "F" else 1]

    def mapped(self, file: Path | IO[bytes]) -> MappedArray:
        return MappedArray(file, self.shape, self.dtype, self.storage_order, self.offset)


class _NumpySource(ArraySource):
    grain = ()

    def adopt(self, header: _Header, size: int) -> None:
        # A single series is read as one column.
        self._is_series = len(header.shape) == 1
        self.header = header = replace(header, shape=(*header.shape, 1)) if self._is_series else header
        self.storage_order = header.storage_order
        self.describe(header.shape, header.dtype)
        self.request.require_bytes(header.offset + math.prod(header.shape) * header.dtype.itemsize, size)

    @property
    def roles(self) -> Roles:
        return (Role.TIME, Role.ITEM) if self._is_series else super().roles

    def dump(self, stored: Deferred, file: IO[bytes]) -> None:
        dtype, order, shape = self.header.dtype, self.header.order, self.with_stored_axes(stored.shape)
        shape = shape[:1] if self._is_series else shape
        header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": order == "F", "shape": shape}
        npy.write_array_header_1_0(file, header)
        for piece in self.pieces(stored.shape):
            file.write(stored[piece].astype(dtype, copy=False).tobytes(order))


class NpySource(_NumpySource):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with self.path.open("rb") as file:
            self.adopt(_Header.read(file), self.path.stat().st_size)

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        return self.header.mapped(self.path).read(index)

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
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

    @cached_property
    def _unpacked(self) -> MappedArray:
        """A compressed member cannot be mapped, so a nameless copy is, which lasts as long as this source."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        return self.header.mapped(copy)

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        return self._unpacked.read(index)

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        with zipfile.ZipFile(self.path) as archive, zipfile.ZipFile(target, "w") as copy:
            for member in archive.infolist():
                copy.compression = member.compress_type
                with copy.open(member.filename, "w", force_zip64=True) as file:
                    if member.filename == self.member:
                        self.dump(stored, file)
                    else:
                        with self.request.reading(), archive.open(member) as other:
                            shutil.copyfileobj(other, file)
