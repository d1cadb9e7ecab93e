"""A file's samples: where they lie, their type, and the weighting factor of each trace's integers."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import segyio
from segyio import BinField, SegySampleFormat, TraceField

from trpca_cli.formats.arrays.segy.headers import TRACE_HEADER_BYTES, Headers

FILE_HEADER_BYTES, _TEXT_HEADER_BYTES = 3600, 3200
#: Beyond this, a weighting factor takes the samples out of single precision, so its bytes hold something else.
_LARGEST_EXPONENT = 96


def open_segy(path: Path, order: str, mode: str = "r") -> Any:
    return segyio.open(str(path), mode, ignore_geometry=True, endian="big" if order == ">" else "little")


@dataclass(frozen=True)
class Samples:
    dtype: np.dtype
    is_ibm: bool
    order: str
    #: The number of traces, the samples in each, and the first trace's first byte.
    count: int
    length: int
    start: int

    @classmethod
    def of(cls, path: Path, binary: Headers) -> Self:
        try:
            return cls._as_stated(path, binary.order)
        except (RuntimeError, OSError, IndexError):
            is_later_revision = {1, 2} & {int(binary.field(BinField.SEGYRevision + n, "u1")[0]) for n in (0, 1)}
            if is_later_revision or not binary.field(BinField.ExtendedHeaders, "i2")[0]:
                raise
        # segyio counts extended headers by bytes that revision 0 left free, so it is shown the file without them.
        start = Headers(np.fromfile(path, np.uint8, FILE_HEADER_BYTES + TRACE_HEADER_BYTES)[None], binary.order)
        start.field(BinField.ExtendedHeaders, "i2")[0] = 0
        with tempfile.TemporaryDirectory() as folder:
            with (stand_in := Path(folder, "headers.sgy")).open("wb") as file:
                file.write(start.raw.tobytes())
                file.truncate(path.stat().st_size)
            return cls._as_stated(stand_in, binary.order)

    @classmethod
    def _as_stated(cls, path: Path, order: str) -> Self:
        with open_segy(path, order) as file:
            start = FILE_HEADER_BYTES + file.ext_headers * _TEXT_HEADER_BYTES
            is_ibm = int(file.format) == SegySampleFormat.IBM_FLOAT_4_BYTE
            return cls(np.dtype(file.dtype), is_ibm, order, file.tracecount, len(file.samples), start)

    @property
    def extended_headers(self) -> int:
        return (self.start - FILE_HEADER_BYTES) // _TEXT_HEADER_BYTES

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """The stored numbers, from a row of bytes for each trace's samples."""
        if self.is_ibm:
            return segyio.tools.native(rows.view(self.order + "u4").astype(">u4"), copy=False)
        return rows.view(self.dtype.newbyteorder(">" if self.order == ">" else "<"))

    def exponents(self, headers: Headers) -> np.ndarray | None:
        """N for each trace, whose integers count steps of 2^-N; None if the file has no weighting factors."""
        exponents = headers.field(TraceField.TraceWeightingFactor).astype(int)
        exponents[headers.is_flagged_dead() & (np.abs(exponents) > _LARGEST_EXPONENT)] = 0
        is_weighted = self.dtype.kind != "f" and 0 < np.abs(exponents).max() <= _LARGEST_EXPONENT
        return exponents if is_weighted else None

    def finest_exponents(self, traces: np.ndarray) -> np.ndarray:
        """For each row of values, the largest N at which its integers do not overflow."""
        limits, traces = np.iinfo(self.dtype), np.nan_to_num(traces).astype(float)
        load = traces.max(axis=1) / limits.max
        if limits.min:
            load = np.maximum(load, traces.min(axis=1) / limits.min)
        return np.floor(-np.log2(np.maximum(load, 2.0**-_LARGEST_EXPONENT))).astype(int)
