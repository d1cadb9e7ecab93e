"""The choices of `data` that read a file: the user's, or else a built-in sample."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from trpca_cli.algebra.parallel import blocks
from trpca_cli.data.cropping import region_shape
from trpca_cli.data.dataset import Data, Dataset, Header, Look, Name, ShapeKey, as_shape, float_type
from trpca_cli.data.generators import reflectors
from trpca_cli.data.opening import opened
from trpca_cli.data.samples import SAMPLES
from trpca_cli.errors import InputError
from trpca_cli.formats import Region, Source

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LOOKS: dict[str, Look] = {"image": "picture", "scan": "scan", "survey": "survey"}


def shape_text(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


def to_grey(colour: np.ndarray) -> np.ndarray:
    """Rec. 601 luma along the last axis, in the same type."""
    grey = np.empty(colour.shape[:-1], colour.dtype)
    for rows in blocks(len(colour), colour[0].size):
        luma = colour[rows] @ _LUMA
        grey[rows] = luma if grey.dtype.kind == "f" else np.rint(luma)
    return grey


class File(Data):
    name = "file"
    defaults_file = "data/file"
    #: None lets the file's type decide.
    look: ClassVar[Look | None] = None

    path: str | None
    variable: Name | None
    volume: Annotated[int, Field(ge=0)] | None
    mask: str | None
    mask_variable: Name | None
    fill: Annotated[float, Field(allow_inf_nan=True)] | None
    truth: str | None
    truth_variable: Name | None
    colour: Literal["auto", "grey", "channels"]

    def source(self) -> Source:
        if self.path is None and self.name not in SAMPLES:
            raise InputError(f"data={self.name} needs data.path")
        return opened(self.path or SAMPLES[self.name].path, "data.path", self.variable, self.volume)

    def companion(self, path: str, key: str, may_be_flat: bool = False) -> Source:
        """A file that must have the data's shape, or if `may_be_flat` that of one frontal slice."""
        variable = {"data.mask": self.mask_variable, "data.truth": self.truth_variable}.get(key)
        try:
            source = opened(path, key, variable, self.volume)
        except InputError as error:
            raise InputError(str(error).replace("data.variable", f"{key}_variable")) from None
        shape = self.source().shape
        is_flat = source.shape[:2] == shape[:2] and (source.shape[2] == 1 or source.kind == "image")
        if source.shape != shape and not (may_be_flat and is_flat):
            raise InputError(
                f"{key}: {path} has shape {shape_text(source.shape)}, but the data have {shape_text(shape)}"
            )
        return source

    def keeps_colour(self, restoring: bool) -> bool:
        if restoring and self.colour == "grey" and self.source().channels > 1:
            raise InputError("data.colour=grey would lose the colour that mode=restore keeps; leave it out")
        return self.source().channels > 1 and (restoring or self.colour == "channels")

    def header(self, restoring: bool) -> Header:
        source = self.source()
        shape, channels = region_shape(self.region(source.shape)), 3 if self.keeps_colour(restoring) else 1
        others = [self.companion(self.mask, "data.mask", may_be_flat=True)] if self.mask else []
        if self.truth:
            others.append(self.companion(self.truth, "data.truth"))
            if channels > others[-1].channels:
                raise InputError(f"data.truth: {self.truth} is grey, but the data are solved in colour")
        look = self.look or _LOOKS.get(source.kind, "slices")
        if (look == "picture" and shape[2] != 3) or (look == "survey" and shape[2] == 1):
            look = "slices"
        # A folder of frames often has a name such as "input", which says nothing without its parent's.
        depth = 2 if source.path.is_dir() else 1
        description = "/".join(source.path.parts[-depth:]) if self.path else SAMPLES[self.name].description
        return Header(
            shape,
            description + (", made grey" if source.channels > channels else ""),
            look,
            channels,
            entry_bytes=sum(each.dtype.itemsize * each.channels for each in (source, *others)),
            files=[file for each in (source, *others) for file in each.files()],
            is_matrix=source.shape[2] == source.channels == 1 and len(getattr(source, "stored_shape", ())) < 3,
            is_table=source.kind == "table",
        )

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        source = self.source()
        region = self.region(source.shape)
        values, notes = source.read(region), []
        if self.fill is not None and not np.isnan(self.fill) and not (values == self.fill).any():
            lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
            notes.append(f"data.fill={self.fill:.10g} matches no entry; the values run from {lowest} to {highest}.")
        values = self._with_gaps(values, region)
        _require_usable(values, f"data.path: {source.path}")
        truth = None
        if self.truth:
            truth = self.companion(self.truth, "data.truth").read(region)
            _require_usable(truth, f"data.truth: {self.truth}")
        if not self.keeps_colour(restoring):
            values = to_grey(values) if values.ndim == 4 else values
            truth = to_grey(truth) if truth is not None and truth.ndim == 4 else truth
        return Dataset(values, truth, lambda restored, folder: source.write(restored, region, folder), notes=notes)

    def _with_gaps(self, values: np.ndarray, region: Region) -> np.ndarray:
        gaps = [] if self.fill is None else [values == self.fill]
        if self.mask:
            source = self.companion(self.mask, "data.mask", may_be_flat=True)
            is_flat = source.shape != self.source().shape
            flags = np.nan_to_num(source.read((*region[:2], slice(None)) if is_flat else region))
            if np.any((flags != 0) & (flags != flags.max())):
                raise InputError(f"data.mask: {self.mask} must hold 0 in the gaps and one other value elsewhere")
            gap = (flags.max(axis=2, keepdims=True) if is_flat else flags) == 0
            gaps.append(
                gap.any(axis=3) if gap.ndim > values.ndim else gap[..., None] if gap.ndim < values.ndim else gap
            )
        for gap in gaps:
            values = np.where(gap, float_type(values).type(np.nan), values)
        return values


def _require_usable(values: np.ndarray, where: str) -> None:
    lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if np.isnan(lowest):
        raise InputError(f"{where}: every entry is missing, so there is nothing to recover from")
    if np.isinf([lowest, highest]).any():
        fill = lowest if np.isinf(lowest) else highest
        raise InputError(f"{where}: it holds infinite values. If they mark gaps, say so with data.fill={fill}")


class MRI(File):
    name = "mri"
    defaults_file = "data/mri"
    look = "scan"


class Picture(File):
    name = "image"
    defaults_file = "data/image"
    look = "picture"


class Hyperspectral(File):
    name = "hyperspectral"
    defaults_file = "data/hyperspectral"
    look = "slices"


class FileOrGenerated(File):
    """Generates its sample when it has no path."""

    description: ClassVar[str]
    shape: ShapeKey

    def header(self, restoring: bool) -> Header:
        if self.path is not None:
            return super().header(restoring)
        for key in sorted(type(self).model_fields.keys() - Data.model_fields.keys() - {"shape", "colour"}):
            if getattr(self, key) is not None:
                raise InputError(f"data.{key} needs data.path")
        header = Header(region_shape(self.region(self.shape)), self.description)
        return replace(header, look=self.look) if self.look and header.shape[2] > 1 else header


class Seismic(FileOrGenerated):
    name = "seismic"
    defaults_file = "data/seismic"
    look = "survey"
    description = "a generated survey"

    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        if self.path is not None:
            return super().load(restoring, dtype, rng)
        return Dataset(reflectors(as_shape(self.shape))[self.region(self.shape)])
