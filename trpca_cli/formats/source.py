"""What every file format offers: a header to inspect, a lazy labelled array, and a way to write a part back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from trpca_cli.formats.conversion import Encoding, value_range
from trpca_cli.formats.file_request import Request, quiet, size_text
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Deferred, Region, Values, pieces, region_shape, whole, within
from trpca_cli.roles import Roles

if TYPE_CHECKING:
    import xarray

Kind = Literal["array", "image", "video", "scan", "survey", "table"]

#: The name of the exact copy that is saved beside a result in a lossy format.
LOSSLESS_NAME = "restored-lossless"
RESCALED = (
    "Some restored values lie beyond what the input's scale and offset can store, so the restored file states new "
    "ones. The other values move by at most half a step of the new scale."
)


def positions_of(labels: Any) -> np.ndarray | None:
    """Numbers and times as floats; None for names, or if one is missing."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "mM" and labels.size:
        labels = (labels - labels[0]) / np.timedelta64(1, "s")
    return labels.astype(float) if labels.dtype.kind in "iuf" and np.isfinite(labels).all() else None


class Source(ABC):
    """An opened file or folder. Opening reads headers only, so that a job's size is known before loading."""

    kind: Kind
    #: Two to five axes, as `read` returns them.
    shape: tuple[int, ...]
    #: The type that `read` returns.
    dtype: np.dtype
    #: Takes the indices of the first three axes, and 1, to coordinates in the world; None if the file gives no place.
    affine: np.ndarray | None = None
    #: How the numbers that `load` returns stand for values; None if they are the values.
    encoding: Encoding | None = None
    #: The axes as the file runs through them, slowest first. Those left out follow.
    storage_order: tuple[int, ...] = ()
    #: The least that is worth reading or writing at once, such as a chunk or a frame; 1 along the axes left out.
    #: None if the format's library takes the whole array, so that `save` is given one.
    grain: tuple[int, ...] | None = None
    #: Whether the file marks entries that are no data, such as padding, so that `domain` has something to say.
    has_domain = False

    def __init__(self, request: Request) -> None:
        self.request = request
        self.path = request.path
        #: For the user: what reading took for granted, matched or left out.
        self.notes: list[str] = []
        #: For the user: what the last `write` had to change for the sake of its values.
        self.writing_notes: list[str] = []

    @property
    def entry_bytes(self) -> int:
        """The memory that each entry takes once it is read."""
        return self.dtype.itemsize

    @abstractmethod
    def load(self, region: Region) -> np.ndarray: ...

    @abstractmethod
    def save(self, stored: Any, region: Region, target: Path) -> None:
        """Write `stored`, which already has the type `written_dtype()`. With a `grain` it is `Deferred`."""

    @property
    def roles(self) -> Roles:
        """What the file itself says that its axes mean."""
        return (None,) * len(self.shape)

    @property
    def dims(self) -> tuple[str, ...]:
        """A different name for each axis."""
        return tuple(f"axis_{axis}" for axis in range(len(self.shape)))

    @property
    def coords(self) -> Mapping[str, Any]:
        """For some of `dims`, the file's label of each index: names, times or positions."""
        return {}

    @property
    def meaning(self) -> Meaning:
        return Meaning()

    def times_along(self, axis: int) -> np.ndarray | None:
        """When each index of a time axis was recorded, as dates or numbers, if the file says so and may skip steps."""
        return None

    @property
    def positions(self) -> Mapping[str, np.ndarray]:
        """For some of `dims`, the time or place of each index, as a number."""
        return {dim: found for dim, labels in self.coords.items() if (found := positions_of(labels)) is not None}

    @property
    def array(self) -> "xarray.DataArray":
        """Reads only the part that is asked for. `attrs["roles"]` has the role of each dimension."""
        from trpca_cli.formats.labelled import labelled  # xarray is not needed to refuse a job.

        return labelled(self)

    def files(self) -> list[Path]:
        """Every file that `read` may open."""
        return [self.path]

    def aligned(self, companion: "Source") -> "Source":
        """A mask or a reference that follows this file's own order, in the order that `read` gives."""
        return companion

    def check_writable(self, region: Region) -> list[str]:
        """Before solving: raise InputError if the region cannot be written back, and name what its file will lose."""
        return []

    def gaps_by_row(self) -> np.ndarray | None:
        """The share that is missing at each index of the first axis, if opening the file has read its values."""
        return None

    def unwritten(self, region: Region) -> np.ndarray | None:
        """True where the region's entries have no place in the file, so that a fill there is not saved."""
        return None

    def domain(self, region: Region) -> np.ndarray:
        """False where the region's entries are no data. They take no part in the fit, and stay as they are."""
        return np.ones(region_shape(region), bool)

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        """The region's `values` themselves, or a copy with the nearest that the file can hold for those that it cannot.

        Rounding does not count, and neither does what `write` makes room for by rescaling.
        """
        return (self.encoding or Encoding(self.written_dtype())).clip(values, self.fill)

    def declare_encoding(self, encoding: Encoding) -> None:
        self.encoding, self.dtype = encoding, encoding.dtype

    def declare_gap_value(self, value: float) -> None:
        """From now on `read` returns floats, with NaN for `value`. One that the type cannot hold marks nothing."""
        self.declare_encoding((self.encoding or Encoding(self.dtype)).with_gaps(value))

    @property
    def fill(self) -> float | None:
        """`data.fill`, as `read` gives it."""
        fill = self.request.hints.fill
        return fill if fill is None or self.encoding is None else self.encoding.meant_by(fill)

    @property
    def holds_integers(self) -> bool:
        """Whether the values are whole numbers, even if `read` gives floats for the sake of their gaps."""
        return self.written_dtype().kind in "iub" and not (self.encoding and self.encoding.is_scaled)

    def written_dtype(self) -> np.dtype:
        return self.encoding.stored if self.encoding else self.dtype

    def target_name(self) -> str:
        return f"restored{self.request.extension.lower()}"

    def read(self, region: Region = ()) -> np.ndarray:
        """The values in the file's units, with NaN where the format marks a gap. Axes past `region` are whole."""
        stored = self._load(region)
        return (self.encoding.decode(stored) if self.encoding else stored).astype(self.dtype, copy=False)

    def pieces(self, shape: tuple[int, ...]) -> Iterator[Region]:
        """The parts, in order, in which a region of this shape is best read and written."""
        return pieces(shape, self.storage_order, shape if self.grain is None else self.grain)

    def kept_open(self) -> AbstractContextManager[object]:
        """While it lasts, reading one piece after another does not start from the file's beginning each time."""
        return nullcontext()

    def working_bytes(self) -> int:
        """What reading and writing need however small the parts that are asked for."""
        least = math.prod(region_shape(next(self.pieces(self.shape))))
        # The restored values; and the input's and the new numbers, each here and in the library.
        return least * (max(4, self.dtype.itemsize) + 4 * self.written_dtype().itemsize)

    def _load(self, region: Region) -> np.ndarray:
        with self.request.reading():
            return self.load(self._bounded(region))

    def view(self, region: Region) -> np.ndarray:
        """As `read`, but values that are in memory already need not be copied, and then cannot be changed."""
        return self.read(region)

    def write(self, values: Values, region: Region, folder: Path) -> Path:
        """Save `values`, shaped like `read(region)`, as `restored.<ext>` in `folder`, with this file's metadata."""
        target = folder / self.target_name()
        inputs = {self.path, *self.path.resolve().parents, *(path.parent for path in self.files())}
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise self.request.error("the result would overwrite it. Choose another output_dir")
        if values.shape != (shape := region_shape(self._bounded(region))):
            raise ValueError(f"values of shape {values.shape} do not fill a region of shape {shape}")
        folder.mkdir(parents=True, exist_ok=True)
        self.writing_notes = []
        with self.kept_open():
            self.save_values(values[()] if self.grain is None else values, region, target)
        return target

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        """Convert `values` to the stored type, and save them."""
        encoding = old = self.encoding or Encoding(self.written_dtype())
        region = self._bounded(region)
        if old.can_rescale:
            encoding = old.holding(*self.range_of(values))

        def encoded(part: Region) -> np.ndarray:
            return encoding.encode(values[part], self._load(within(region, part)), self.fill, old)

        stored = Deferred(values.shape, encoding.stored, encoded)
        with quiet():
            self.save_encoded(stored[()] if self.grain is None else stored, encoding, region, target)
            self.describe_saved(values, encoding, region, target)
        if encoding is not old:
            self.writing_notes.append(RESCALED)

    def save_encoded(self, stored: Any, encoding: Encoding, region: Region, target: Path) -> None:
        """`save`, for a format that must know a new `encoding` before it writes."""
        self.save(stored, region, target)

    def describe_saved(self, values: Values, encoding: Encoding, region: Region, target: Path) -> None:
        """Bring up to date what the saved file says about its values. That includes a new `encoding`."""
        return

    def range_of(self, values: Values, without: float | None = None) -> tuple[float, float]:
        return value_range((values[piece] for piece in self.pieces(values.shape)), without)

    def _bounded(self, region: Region) -> Region:
        parts = (*region, *whole(self.shape)[len(region) :])
        bounded = tuple(slice(*part.indices(length)) for part, length in zip(parts, self.shape, strict=False))
        if min(part.step for part in bounded) < 0:
            raise self.request.error("data.crop cannot have a negative step")
        if not all(region_shape(bounded)):
            raise self.request.error(f"data.crop selects nothing of its {size_text(self.shape)} entries")
        return bounded
