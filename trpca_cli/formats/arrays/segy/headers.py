"""Header fields as arrays. segyio reaches only the fields that the standard names, and one trace at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from segyio import TraceField

TRACE_HEADER_BYTES = 240
LIVE, DEAD, DUMMY = 1, 2, 3
#: Identification codes from the time break to the gun's signature, and from the vibrator's signals to velocity pairs.
_AUXILIARY = (*range(4, 11), *range(18, 25))

_STARTS = sorted(int(field) for field in TraceField.enums())
_SHORT_FIELDS = {start for start, following in pairwise(_STARTS) if following == start + 2}
#: Revision 0 left the bytes from here on to the vendors, whose numbers have four bytes.
FIRST_FREE_BYTE = 181


@dataclass(frozen=True)
class Headers:
    """Fields are named by their first byte, counted from 1 as in the standard."""

    #: A row of bytes for each header.
    raw: np.ndarray
    #: NumPy's sign for the byte order.
    order: str

    def __len__(self) -> int:
        return len(self.raw)

    def _bytes(self, start: int, count: int) -> np.ndarray:
        return self.raw[:, start : start + count]

    def field(self, byte: int, kind: str | None = None) -> np.ndarray:
        """A view, through which the field can be changed. Without `kind`, a trace's integer of the standard's size."""
        dtype = np.dtype(self.order + (kind or ("i2" if byte in _SHORT_FIELDS else "i4")))
        return self._bytes(byte - 1, dtype.itemsize).view(dtype)[:, 0]

    def key(self, byte: int) -> np.ndarray:
        """A view of a field that numbers lines or traces."""
        return self.field(byte, "i4" if byte >= FIRST_FREE_BYTE else None)

    def take(self, numbers: np.ndarray) -> "Headers":
        """A copy of these traces' headers."""
        return Headers(np.array(self.raw[numbers]), self.order)

    def unit(self, byte: int) -> np.ndarray:
        """What a scalar field multiplies by: a negative one divides, and any but a power of ten means nothing."""
        scalar = self.field(byte).astype(float)
        return np.where(np.isin(np.abs(scalar), 10 ** np.arange(5)), np.abs(scalar) ** np.sign(scalar), 1)

    def is_flagged_dead(self) -> np.ndarray:
        return np.isin(self.field(TraceField.TraceIdentificationCode), (DEAD, DUMMY))

    def is_auxiliary(self) -> np.ndarray:
        """In a file of nothing else, such traces are the data."""
        found = np.isin(self.field(TraceField.TraceIdentificationCode), _AUXILIARY)
        return found & (~found & ~self.is_flagged_dead()).any()


@dataclass(frozen=True)
class PackedHeaders(Headers):
    """A whole file's headers, to be read only. `raw` has just the bytes that vary, which are about one in ten."""

    #: The first header, and where the bytes of `raw` lie in it.
    first: np.ndarray
    varying: np.ndarray

    @classmethod
    def of(cls, runs: Iterable[np.ndarray], order: str) -> Self:
        """From runs of rows, none of which is kept."""
        first, packed = None, []
        for run in runs:
            first = run[0].copy() if first is None else first
            own = np.flatnonzero((run != first).any(axis=0))
            packed.append((own, run[:, own]))
        assert first is not None
        varying = np.unique(np.concatenate([own for own, _ in packed]))
        raw, start = np.tile(first[varying], (sum(len(run) for _, run in packed), 1)), 0
        for own, run in packed:
            raw[start : (start := start + len(run)), np.searchsorted(varying, own)] = run
        return cls(raw, order, first, varying)

    def _bytes(self, start: int, count: int) -> np.ndarray:
        rows = np.tile(self.first[start : start + count], (len(self), 1))
        inside = (start <= self.varying) & (self.varying < start + count)
        rows[:, self.varying[inside] - start] = self.raw[:, inside]
        return rows

    def among(self, numbers: np.ndarray) -> Self:
        return replace(self, raw=self.raw[numbers])

    def take(self, numbers: np.ndarray) -> Headers:
        return Headers(self.among(numbers)._bytes(0, TRACE_HEADER_BYTES), self.order)
