"""The steps that all formats share: guarded reading, conversion to the stored type, and a safe target."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trpca_cli.formats.file_request import Request, quiet, size_text
from trpca_cli.formats.source import Kind, Region, Source

#: The name of the exact copy that is saved beside a result in a lossy format.
LOSSLESS_NAME = "restored-lossless"


def whole(shape: Sequence[int]) -> Region:
    return slice(0, shape[0], 1), slice(0, shape[1], 1), slice(0, shape[2], 1)


def indices(part: slice) -> range:
    return range(part.start, part.stop, part.step)


def to_stored(values: np.ndarray, original: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`values` as `dtype`, rounded and clipped. An integer type has no NaN, so such entries keep the input's value."""
    stored = np.empty(values.shape, dtype)
    step = max(1, 2**20 // values[0].size)
    for start in range(0, len(values), step):
        new, old = values[start : start + step], original[start : start + step]
        # Entries that differ only by the solver's precision are unchanged, and come back bit for bit.
        with np.errstate(over="ignore", invalid="ignore"):
            keep = new == old.astype(new.dtype)
        if dtype.kind == "f":
            limit = np.float64(np.finfo(dtype).max)
            new = np.where(np.isfinite(new), np.clip(new, -limit, limit), new)
        else:
            keep |= np.isnan(new)
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            # The largest 64-bit integers round up as floats, and would wrap.
            top = float(high) if float(high) <= high else np.nextafter(float(high), 0)
            new = np.clip(np.rint(np.nan_to_num(new.astype(np.float64))), low, top)
        stored[start : start + step] = np.where(keep, old.astype(dtype), new.astype(dtype))
    return stored


class StoredSource(Source):
    """A format supplies `load` and `save`, which see only regions with explicit bounds inside the array."""

    #: The value with which the file says that it marks gaps, in the stored type.
    _gap_value: np.generic | None = None

    def __init__(self, request: Request) -> None:
        self.request = request
        self.path = request.path

    @abstractmethod
    def load(self, region: Region) -> np.ndarray: ...

    @abstractmethod
    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        """Write `stored`, which already has the type `written_dtype()`."""

    def declare_gap_value(self, value: float) -> None:
        """From now on `read` returns floats, with NaN for `value`. One that the type cannot hold marks nothing."""
        stored = np.array([value]).astype(self.dtype)[0]
        if self.dtype.kind == "f" or stored == value:
            self._gap_value, self.dtype = stored, np.promote_types(self.dtype, np.float32)

    def written_dtype(self) -> np.dtype:
        return self.dtype if self._gap_value is None else self._gap_value.dtype

    def target_name(self) -> str:
        return f"restored{self.request.extension.lower()}"

    def read(self, region: Region) -> np.ndarray:
        values = self._load(region).astype(self.dtype, copy=False)
        if self._gap_value is not None:
            values[values == self._gap_value] = np.nan
        return values

    def _load(self, region: Region) -> np.ndarray:
        with self.request.reading():
            return self.load(self._bounded(region))

    def write(self, values: np.ndarray, region: Region, folder: Path) -> Path:
        target = folder / self.target_name()
        if target.exists() and target.samefile(self.path):
            raise self.request.error("the result would overwrite it. Choose another output_dir")
        shape = tuple(len(indices(part)) for part in self._bounded(region)) + (3,) * (self.channels == 3)
        if values.shape != shape:
            raise ValueError(f"values of shape {values.shape} do not fill a region of shape {shape}")
        folder.mkdir(parents=True, exist_ok=True)
        self.save_values(values, region, target)
        return target

    def save_values(self, values: np.ndarray, region: Region, target: Path) -> None:
        """Convert `values` to the stored type, and save them."""
        original = self._load(region)
        if self._gap_value is not None:
            values = np.where(np.isnan(values), self._gap_value, values)
        with quiet():
            self.save(to_stored(values, original, self.written_dtype()), self._bounded(region), target)

    def _bounded(self, region: Region) -> Region:
        first, second, third = (slice(*part.indices(n)) for part, n in zip(region, self.shape, strict=True))
        if min(first.step, second.step, third.step) < 0:
            raise self.request.error("data.crop cannot have a negative step")
        if not all(indices(part) for part in (first, second, third)):
            raise self.request.error(f"data.crop selects nothing of its {size_text(self.shape)} entries")
        return first, second, third


class ArraySource(StoredSource):
    """A format that stores an array of any number of axes, of which two or three are used."""

    kind: Kind = "array"

    def describe(self, shape: Sequence[int], dtype: np.dtype) -> None:
        """Check and adopt what the header says."""
        self.request.require_real(dtype)
        if len(shape) < 2:
            raise self.request.error(f"the array is {len(shape)}-D, but a matrix or a 3-D array is needed")
        if 0 in shape:
            raise self.request.error(f"the array is empty ({size_text(shape)})")
        if any(n > 1 for n in shape[4:]):
            raise self.request.error(f"the array is {len(shape)}-D ({size_text(shape)}), but at most 4 axes are read")
        self.stored_shape = tuple(int(n) for n in shape)
        self.volume = self.request.pick_volume(shape[3], size_text(shape)) if len(shape) > 3 else 0
        n1, n2, n3 = (*self.stored_shape, 1)[:3]
        self.shape = (n1, n2, n3)
        self.dtype = dtype.newbyteorder("=")

    @abstractmethod
    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        """The part that `index`, one slice per stored axis, selects."""

    def load(self, region: Region) -> np.ndarray:
        index = (*region, slice(self.volume, self.volume + 1, 1), *[slice(0, 1, 1)] * len(self.stored_shape))
        return self.load_part(index[: len(self.stored_shape)]).reshape([len(indices(part)) for part in region])

    def with_stored_axes(self, stored: np.ndarray) -> np.ndarray:
        """A matrix stays 2-D and trailing axes of length 1 stay, but one volume out of several is 3-D."""
        if len(self.stored_shape) == 2:
            return stored[:, :, 0]
        trailing = self.stored_shape[3:]
        return stored.reshape(stored.shape + trailing) if set(trailing) == {1} else stored
