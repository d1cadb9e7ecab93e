"""What the formats that store a plain array share: its checks, and picking one volume."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from trpca_cli.formats.file_request import size_text
from trpca_cli.formats.regions import Deferred, Region, region_shape, whole
from trpca_cli.formats.source import Kind, Source
from trpca_cli.roles import MOST_AXES


class ArraySource(Source):
    kind: Kind = "array"

    def describe(self, shape: Sequence[int], dtype: np.dtype) -> None:
        """Check and adopt what the header says. Past the third, trailing axes of length 1 do not count."""
        self.request.require_real(dtype)
        if len(shape) < 2:
            raise self.request.error(f"the array is {len(shape)}-D, but at least two axes are needed")
        if 0 in shape:
            raise self.request.error(f"the array is empty ({size_text(shape)})")
        self.shape = self.stored_shape = tuple(int(n) for n in shape)
        while len(self.shape) > 3 and self.shape[-1] == 1:
            self.shape = self.shape[:-1]
        if len(self.shape) > MOST_AXES:
            raise self.request.error(f"the array is {len(shape)}-D ({size_text(shape)}), but at most 5 axes are read")
        self.volume = None
        if len(shape) > 3:
            self.volume = self.request.pick_volume(self.shape[-1] if len(self.shape) > 3 else 1, size_text(shape))
        if self.volume is not None and len(self.shape) > 3:
            self.shape = self.shape[:-1]
        self.dtype = dtype.newbyteorder("=")

    @abstractmethod
    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        """The part that `index`, one slice per stored axis, selects."""

    def stored_index(self, region: Region) -> tuple[slice, ...]:
        """One slice per stored axis."""
        volume = () if self.volume is None else (slice(self.volume, self.volume + 1, 1),)
        index = (*self._bounded(region), *volume)
        return (*index, *whole(self.stored_shape)[len(index) :])

    def is_part(self, region: Region) -> bool:
        """Whether a crop or the choice of a volume leaves something out."""
        return region_shape(self.stored_index(region)) != self.stored_shape

    def load(self, region: Region) -> np.ndarray:
        return self.load_part(self.stored_index(region)).reshape(region_shape(region))

    def with_stored_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Trailing axes of length 1 stay, but one volume out of several has an axis fewer."""
        trailing = self.stored_shape[len(shape) :]
        return shape + trailing if set(trailing) == {1} else shape

    def stored_pieces(self, stored: Deferred, axes: int, dtype: np.dtype) -> Iterator[tuple[Region, np.ndarray]]:
        """Each piece and its place, with as many trailing axes of length 1 as make up `axes`."""
        for piece in self.pieces(stored.shape):
            place = (*piece, *whole([1] * (axes - len(piece))))
            yield place, stored[piece].astype(dtype, copy=False).reshape(region_shape(place))
