"""TIFF: a picture, a page of bands, a stack of pages, or an OME or ImageJ hyperstack."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TIFF

from trpca_cli.formats.file_request import Request, size_text
from trpca_cli.formats.frames.frame_stack import OTHER_COLOURS, grey_of, is_untouched
from trpca_cli.formats.frames.pixels import NEAREST_COLOUR, as_stored, count_channels, nearest, sample, upright
from trpca_cli.formats.frames.tiff_descriptions import Cut
from trpca_cli.formats.frames.tiff_series import (
    Plane,
    Stack,
    find_stacks,
    joined,
    open_tiff_file,
    planes_of,
    require_plausible_size,
)
from trpca_cli.formats.frames.tiff_writing import copy_file, holds_thumbnail, rewrite, rewriting_losses
from trpca_cli.formats.regions import Region, Values, indices, whole
from trpca_cli.formats.source import Source
from trpca_cli.roles import MOST_AXES, Role

_MAP_TAGS = (
    "GeoKeyDirectoryTag",
    "ModelTiepointTag",
    "ModelPixelScaleTag",
    "ModelTransformationTag",
    "RPCCoefficientTag",
    "GDAL_METADATA",
    "GDAL_NODATA",
)
#: Files beside `scene.tif` that give it a place or a mask: `scene.tfw`, `scene.tif.msk`.
_MAP_ENDINGS = (".tfw", ".tifw", ".wld", ".rpb", "_rpc.txt", "{}.msk", "{}.aux.xml")
#: By tifffile's letters. I and Q are pages of no stated meaning.
_ROLES = dict.fromkeys("XYZ", Role.SPACE) | dict.fromkeys("TIQH", Role.TIME) | dict.fromkeys("RMJK", Role.ITEM)
_ROLES |= dict.fromkeys("CES", Role.BAND)
_MOST_COLOURS = 4


def open_tiff(request: Request) -> Source:
    if not is_map(request):
        return TiffSource(request)
    from trpca_cli.formats.frames.geotiff import GeoTiffSource

    return GeoTiffSource(request)


def is_map(request: Request) -> bool:
    """Whether this is one picture with a place, a mask or a no-data value, which are GDAL's to read."""
    path = request.path
    with open_tiff_file(request) as file:
        if file.is_imagej or file.is_ome or not all(page.is_reduced or page.is_mask for page in _later_pages(file)):
            return False
        if any(name in file.pages.first.tags for name in _MAP_TAGS) or any(p.is_mask for p in _later_pages(file)):
            return True
    endings = (spelling.format(path.suffix) for ending in _MAP_ENDINGS for spelling in (ending, ending.upper()))
    return any(path.with_name(path.stem + ending).is_file() for ending in endings)


def _is_plain(page: Any) -> bool:
    """Whether tifffile reads and writes these pixels by itself."""
    return (
        page.compression in (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
        and page.predictor in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL)
        and page.bitspersample in (1, 8, 16, 32, 64)
    )


def _later_pages(file: Any) -> Iterator[Any]:
    return (file.pages.get(number) for number in range(1, len(file.pages)))


class TiffSource(Source):
    """Height × width × the axes across pages (depth first, channels last) × the samples of a pixel."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._open_planes: list[Plane] | None = None
        with open_tiff_file(request) as file:
            require_plausible_size(request, file)
            self.stack = self._pick_stack(file)
            page = file.series[self.stack.series[0]].keyframe
            if page.imagedepth > 1:
                raise request.error("volumetric tiles are not supported. Save one page per slice")
            if not _is_plain(page):
                import_module("imagecodecs")  # Without it, tifffile would fail only on reading or writing the pixels.
            self._find_samples(page, file.is_imagej)
            self.orientation = int(page.tags.valueof("Orientation", 1))
            size = (page.imagelength, page.imagewidth)[:: -1 if self.orientation > 4 else 1]
            self.kind = "video" if self.stack.lengths else "image"
            if self.is_rgb and (self.has_palette or self.kind == "video"):
                planes = planes_of(file, self.stack)
                frames = (self._values(planes[number]) for number in sample(len(planes), *size))
                self.is_grey = count_channels(frames, *size) == 1
            self._find_axes(size)
            if "GDAL_NODATA" in page.tags and not self.has_palette:
                self.declare_gap_value(float(page.tags["GDAL_NODATA"].value))

    def _pick_stack(self, file: Any) -> Stack:
        stacks, wanted = find_stacks(file), self.request.wanted_variable()
        if len(stacks) == 1 and wanted is None:
            return stacks[0]
        if wanted is None and (together := joined(file, stacks)):
            if any(stack.lengths for stack in stacks):
                self.notes.append(f"The file's {len(stacks)} nameless series are one stack; data.variable picks one.")
            return together
        choices = {stack.name: stack for stack in stacks}
        if wanted is not None and wanted.isdecimal() and int(wanted) < len(stacks):
            return choices.get(wanted, stacks[int(wanted)])
        shapes = {name: file.series[stack.series[0]].shape for name, stack in choices.items()}
        return choices[self.request.pick_variable(shapes)]

    def _find_samples(self, page: Any, is_imagej: bool) -> None:
        self.request.require_real(np.dtype(page.dtype))
        # ImageJ's palettes only tint the display.
        self.has_palette = page.photometric == PHOTOMETRIC.PALETTE and not is_imagej
        self.dtype = np.dtype(np.uint8 if self.has_palette else page.dtype)
        extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
        self.alphas = [number for number, extra in extras if extra != EXTRASAMPLE.UNSPECIFIED]
        #: The samples of a pixel that are data.
        self.samples = [number for number in range(page.samplesperpixel) if number not in self.alphas]
        is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and len(self.samples) == 3
        self.is_rgb, self.is_grey = is_colour or self.has_palette, False
        self.is_inks = page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)

    def _find_axes(self, size: tuple[int, int]) -> None:
        """The file's axes are those across pages, and then the samples. `data.volume` fixes one of them."""
        channels = 1 if self.is_grey else 3 if self.is_rgb else len(self.samples)
        letters, self.lengths = self.stack.letters + "S", (*self.stack.lengths, channels)
        outer = len(self.stack.lengths)
        description = f"{size_text((*self.stack.lengths, *size))}, axes {self.stack.letters}YX"
        self.fixed: dict[int, int] = {}
        if outer > 1 or (outer and channels > 1 and not self.is_rgb):
            axis = max(letters.find("C"), 0) if outer > 1 else outer
            if (volume := self.request.pick_volume(self.lengths[axis], description)) is not None:
                self.fixed = {axis: volume}
        shown = [axis for axis in reversed(range(outer + (channels > 1 or not outer))) if axis not in self.fixed]
        #: For each axis after the second, the file's.
        self.order = sorted(shown, key=lambda axis: {"Z": -1, "C": 1, "S": 2}.get(letters[axis], 0))
        self.shape = (*size, *(self.lengths[axis] for axis in self.order))
        if len(self.shape) > MOST_AXES:
            raise self.request.error(f"it has over {MOST_AXES} axes ({description}). Pick a part with data.volume")
        self.letters = "".join(letters[axis] for axis in self.order)
        self.storage_order = tuple(2 + self.order.index(axis) for axis in sorted(self.order) if axis < outer)
        self.grain = (*size, *(1 if axis < outer else channels for axis in self.order))

    @property
    def roles(self) -> tuple[Role | None, ...]:
        roles = [_ROLES.get(letter) for letter in "YX" + self.letters]
        is_colours = self.is_rgb or self.is_inks or self.shape[-1] == 1
        is_channels = self.letters[-1] == "C" and len(self.letters) > 1 and self.shape[-1] <= _MOST_COLOURS
        if is_channels or (self.letters[-1] == "S" and is_colours):
            roles[-1] = Role.COLOUR
        return tuple(roles)

    @property
    def dims(self) -> tuple[str, ...]:
        names = [TIFF.AXES_NAMES.get(letter, letter) if letter not in "IQ" else "page" for letter in self.letters]
        return ("row", "column", *(f"{name}_{n}" if name in names[:n] else name for n, name in enumerate(names)))

    def _ranges(self, region: Region) -> list[range]:
        """What the region holds of each of the file's axes."""
        parts = dict(zip(self.order, map(indices, region[2:]), strict=True))
        parts |= {axis: range(index, index + 1) for axis, index in self.fixed.items()}
        return [parts.get(axis, range(1)) for axis in range(len(self.lengths))]

    def _numbers(self, ranges: list[range]) -> Iterator[int]:
        return (int(np.ravel_multi_index((*index, 0), (*self.stack.lengths, 1))) for index in product(*ranges[:-1]))

    def _values(self, plane: Plane) -> np.ndarray:
        """The plane's data, upright."""
        pixels = plane.read(self.request)
        values = plane.palette[pixels[..., 0].astype(np.intp)] if self.has_palette else pixels[..., self.samples]
        return upright(values, self.orientation)

    def _transposition(self) -> list[int]:
        """From the file's axes followed by height and width, to ours followed by those that are not shown."""
        count = len(self.lengths)
        return [count, count + 1, *self.order, *(axis for axis in range(count) if axis not in self.order)]

    @contextmanager
    def kept_open(self) -> Iterator[list[Plane]]:
        if self._open_planes is not None:
            yield self._open_planes
            return
        try:
            with open_tiff_file(self.request) as file:
                self._open_planes = planes_of(file, self.stack)
                yield self._open_planes
        finally:
            self._open_planes = None

    def load(self, region: Region) -> np.ndarray:
        ranges, size = self._ranges(region), [len(indices(part)) for part in region[:2]]
        values = np.empty((*map(len, ranges), *size), self.written_dtype())
        with self.kept_open() as planes:
            for number, place in zip(self._numbers(ranges), values.reshape(-1, *values.shape[-3:]), strict=True):
                part = self._values(planes[number])[region[:2]]
                place[...] = np.moveaxis(grey_of(self, part, number) if self.is_grey else part[..., ranges[-1]], 2, 0)
        return values.transpose(self._transposition()).squeeze(tuple(range(len(region), values.ndim)))

    def _cut(self, region: Region, channels: int) -> Cut:
        *across, chosen = self._ranges(region)
        if self.has_palette or self.is_grey or (self.is_rgb and channels > 1):
            samples = self.samples
        else:
            # In a folder of colour frames, a repair may give a grey one three channels.
            samples = [self.samples[number] for number in chosen] * (channels // len(chosen))
        rows, columns = (indices(part) for part in region[:2][:: -1 if self.orientation > 4 else 1])
        is_whole = region == whole(self.shape) and not self.fixed and samples == self.samples
        return Cut(self.stack, rows, columns, across, samples, self.alphas, is_whole)

    def _can_patch(self, file: Any, cut: Cut) -> bool:
        """Smaller copies of the picture would still show the gaps."""
        has_copies = (
            any(file.series[number].is_pyramidal for number in self.stack.series)
            or any(series.keyframe.index and series.keyframe.is_reduced for series in file.series)
            or bool(file.pages.first.subifds)
            or any(map(holds_thumbnail, file.pages.first.tags))
        )
        return cut.is_whole and not has_copies and all(plane.is_raw for plane in planes_of(file, self.stack))

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        channels = len(self._ranges(region)[-1])
        cut = self._cut(region, channels)
        keeps_others = self.is_rgb and not self.is_grey and channels < 3 and cut.samples == self.samples
        losses = [OTHER_COLOURS] * keeps_others + [NEAREST_COLOUR] * self.has_palette
        with open_tiff_file(self.request) as file:
            return losses + ([] if self._can_patch(file, cut) else rewriting_losses(self.request, file, cut))

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        if not self.has_palette:
            return super().storable(values, region)
        ranges, held = self._ranges(region), values.copy()
        channels = slice(1) if self.is_grey else list(ranges[-1])
        with self.kept_open() as planes:
            for number, index in zip(self._numbers(ranges), np.ndindex(*map(len, ranges[:-1])), strict=True):
                place: tuple[Any, ...] = (*whole(held.shape[:2]), *(index[n] for n in self.order if n < len(index)))
                colours, palette = np.atleast_3d(held[place]), planes[number].palette[:, channels]
                known = ~np.isnan(colours).any(axis=2)
                colours[known] = palette[nearest(palette, colours[known])]
        return np.where(np.abs(held - values) > 0.5, held, values)

    def save(self, stored: Values, region: Region, target: Path) -> None:
        if not self.fixed and is_untouched(self, stored, region):
            with open_tiff_file(self.request) as file:
                copy_file(file, target)
            return
        ranges = self._ranges(region)
        samples = len(ranges) - 1
        cut = self._cut(region, stored.shape[-1] if samples in self.order else 1)

        def values_of(index: tuple[int, ...]) -> np.ndarray:
            place: tuple[Any, ...] = (
                *whole(stored.shape[:2]),
                *(index[axis] for axis in self.order if axis != samples),
            )
            return np.atleast_3d(stored[place])

        with open_tiff_file(self.request) as file:
            planes = planes_of(file, self.stack)
            chosen = [planes[number] for number in self._numbers(ranges)]
            repaired = (
                (plane, self._repaired(plane, values_of(index), region, cut))
                for plane, index in zip(chosen, np.ndindex(*map(len, ranges[:-1])), strict=True)
            )
            if not self._can_patch(file, cut):
                rewrite(self.request, file, cut, repaired, target)
                return
            copy_file(file, target)
            with target.open("r+b") as copy:
                for plane, pixels in repaired:
                    plane.overwrite(pixels, copy)

    def _repaired(self, plane: Plane, values: np.ndarray, region: Region, cut: Cut) -> np.ndarray:
        """The plane's crop as it is to be stored, alpha included."""
        pixels = as_stored(upright(plane.read(self.request), self.orientation)[region[:2]], self.orientation)
        values = as_stored(values, self.orientation)
        channels = slice(None) if self.is_grey else list(self._ranges(region)[-1])
        if self.has_palette:
            old = plane.palette[pixels[..., 0].astype(np.intp)]
            new = old.copy()
            new[..., channels] = values
            changed = (new != old).any(axis=2)
            pixels[changed, 0] = nearest(plane.palette, new[changed])
            return pixels
        if cut.samples != self.samples:
            return np.dstack([values, pixels[..., self.alphas]])
        pixels[..., np.array(self.samples)[channels]] = values
        return pixels
