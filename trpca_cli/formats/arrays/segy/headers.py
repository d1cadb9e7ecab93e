"""Header fields as arrays. segyio reaches only the fields that the standard names, and one trace at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from segyio import TraceField

TRACE_HEADER_BYTES = 240
LIVE, DEAD, DUMMY = 1, 2, 3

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

    def field(self, byte: int, kind: str | None = None) -> np.ndarray:
        """A view, through which the field can be changed. Without `kind`, a trace's integer of the standard's size."""
        dtype = np.dtype(self.order + (kind or ("i2" if byte in _SHORT_FIELDS else "i4")))
        return self.raw[:, byte - 1 : byte - 1 + dtype.itemsize].view(dtype)[:, 0]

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
