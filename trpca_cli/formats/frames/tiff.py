"""TIFF: a picture, a page of spectral bands, or a stack of pages."""

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from trpca_cli.formats.file_request import Request, size_text
from trpca_cli.formats.frames.frame_stack import FrameStack, each_frame, has_colour, upright
from trpca_cli.formats.source import Region, indices, whole

_DESCRIPTIVE_TAGS = ("DocumentName", "Make", "Model", "Artist", "HostComputer", "Copyright", "GDAL_NODATA")
_GEO_TAGS = ("GeoKeyDirectoryTag", "GeoDoubleParamsTag", "GeoAsciiParamsTag", "GDAL_METADATA")
_PLACEMENT_TAGS = ("ModelPixelScaleTag", "ModelTiepointTag", "ModelTransformationTag")
_IMAGEJ_CALIBRATION = ("unit", "spacing", "finterval", "fps", "tunit", "yunit", "zunit", "Info")


class TiffSource(FrameStack):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with self._open() as file:
            self._refuse_broken_chain(file)
            page = file.pages.first
            request.require_real(np.dtype(page.dtype))
            self.orientation = int(page.tags.valueof("Orientation", 1))
            self.palette = None
            if page.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej:
                # Palettes should have 16 bits, but some programs store 8. ImageJ's only tint the display.
                colours = page.colormap.T
                self.palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
            self.dtype = np.dtype(page.dtype if self.palette is None else np.uint8)
            self.is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or self.palette is not None
            alphas = sum(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
            self.bands = 3 if self.is_colour else page.samplesperpixel - alphas
            height, width = (page.imagelength, page.imagewidth)[:: -1 if self.orientation > 4 else 1]
            self.pages = self._find_pages(file)
            if "GDAL_NODATA" in page.tags and self.palette is None:
                self.declare_gap_value(float(page.tags["GDAL_NODATA"].value))
        self.is_stack = len(self.pages) > 1
        if not self.is_stack:
            self.kind = "image"
            grey = self.palette is not None and not has_colour(next(self.frames([0])))
            self.shape = (height, width, 1 if grey else self.bands)
        elif self.bands > 1 and not self.is_colour:
            self.band = request.pick_volume(self.bands, f"{len(self.pages)} pages of {self.bands} bands") or 0
        if self.is_stack:
            self.shape = (height, width, len(self.pages))
            if self.is_colour:
                self.find_channels(self.frames(self.probe_numbers()))

    def _open(self) -> Any:
        # An OME header could otherwise pull in other files, and fill missing pages with zeros.
        return tifffile.TiffFile(self.path, _multifile=False)

    def _refuse_broken_chain(self, file: Any) -> None:
        """tifffile only logs a link to a page beyond the end, and carries on with fewer pages."""
        file.filehandle.seek(file.pages.next_page_offset)
        if struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]:
            raise self.request.error(f"it is truncated after page {len(file.pages)}")

    def _find_pages(self, file: Any) -> list[int]:
        first = file.pages.first
        if first.imagedepth > 1:
            raise self.request.error("volumetric tiles are not supported. Save one page per slice")
        pages = [page for page in file.pages if page.index == 0 or not (page.is_reduced or page.is_mask)]
        for page in pages:
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                found, expected = (f"{size_text(p.shape)} {p.dtype}" for p in (page, first))
                raise self.request.error(f"its pages have mixed sizes: page {page.index} is {found}, not {expected}")
        numbers = np.array([page.index for page in pages])
        # ImageJ describes only the first page of a large stack, and stores the others behind it.
        described = (file.imagej_metadata or {}).get("images", 1)
        self.is_one_block = len(pages) == 1 and (described > 1 or file.series[0].is_truncated)
        if self.is_one_block:
            numbers = np.arange(max(described, file.series[0].size // first.size))
            if first.dataoffsets[0] + len(numbers) * first.nbytes > file.filehandle.size:
                raise self.request.error(f"it is truncated: its header promises {len(numbers)} pages")
        series = file.series[0]
        outer = {n: axis for n, axis in enumerate(series.axes[: series.ndim - first.ndim]) if series.shape[n] > 1}
        lengths = [series.shape[n] for n in outer]
        self.stack_axis = "".join(outer.values())
        if len(outer) < 2 or math.prod(lengths) != len(numbers):
            return numbers.tolist()
        description = f"{size_text(series.shape)}, axes {series.axes}"
        if len(outer) > 2:
            raise self.request.error(f"it has more than 4 axes ({description})")
        axis = max(self.stack_axis.find("C"), 0)
        self.stack_axis = self.stack_axis[1 - axis]
        return numbers.reshape(lengths).take(self.request.pick_volume(lengths[axis], description) or 0, axis).tolist()

    def _decode(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        """Upright pages as h × w × samples, alpha included."""
        with self._open() as file:
            first = file.pages.first
            for number in numbers:
                if self.is_one_block:
                    file.filehandle.seek(first.dataoffsets[0] + self.pages[number] * first.nbytes)
                    pixels = file.filehandle.read_array(file.byteorder + first.dtype.char, first.size)
                else:
                    page = file.pages[self.pages[number]]
                    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.filehandle.size:
                        raise self.request.error(f"it is truncated in page {page.index}")
                    pixels = page.asarray(maxworkers=1)
                planes, _, height, width, samples = first.shaped
                pixels = np.moveaxis(pixels.reshape(planes, height, width, samples), 0, 2).reshape(height, width, -1)
                if self.palette is not None:
                    pixels = self.palette[pixels[..., 0].astype(np.intp)]
                yield upright(pixels, self.orientation)

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        one_band = self.is_stack and self.bands > 1 and not self.is_colour
        bands = slice(self.band, self.band + 1) if one_band else slice(self.bands)
        return (pixels[..., bands] for pixels in self._decode(numbers))

    def load(self, region: Region) -> np.ndarray:
        return super().load(region) if self.is_stack else np.ascontiguousarray(next(self.frames([0]))[region])

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        pages = each_frame(stored) if self.is_stack else stored[None]
        if self.is_stack and self.is_colour and self.palette is None:
            pages = np.broadcast_to(pages, (*pages.shape[:3], 3))
        with self._open() as file:
            first = file.pages.first
            options = self._metadata(file, region)
            rgb = self.is_colour and pages.shape[3] == 3
            extras = list(first.extrasamples)[len(first.extrasamples) - (first.samplesperpixel - self.bands) :]
            if self.palette is None and extras:
                numbers = indices(region[2]) if self.is_stack else [0]
                alpha = np.stack(
                    [pixels[(*region[:2], slice(self.bands, None))].copy() for pixels in self._decode(numbers)]
                )
                options["extrasamples"] = [0] * (0 if rgb else pages.shape[3] - 1) + extras
                pages = np.concatenate([pages, alpha], axis=3)
            grey = PHOTOMETRIC.MINISWHITE if first.photometric == PHOTOMETRIC.MINISWHITE else PHOTOMETRIC.MINISBLACK
            options["photometric"] = PHOTOMETRIC.RGB if rgb else grey
            if first.photometric == PHOTOMETRIC.SEPARATED and pages.shape[3] == first.samplesperpixel:
                options["photometric"] = PHOTOMETRIC.SEPARATED
            if pages.shape[3] > 1:
                options["planarconfig"] = first.planarconfig
        if pages.shape[3] == 1:
            pages = pages[..., 0]
        elif options["planarconfig"] == tifffile.PLANARCONFIG.SEPARATE:
            pages = np.moveaxis(pages, 3, 1)
        if options.get("imagej") and self.is_stack:
            axis = self.stack_axis if self.stack_axis in ("T", "Z", "C") else "Z"
            options["metadata"]["axes"] = f"{axis}YXS"[: pages.ndim]
        tifffile.imwrite(target, pages if self.is_stack else pages[0], **options)

    def _metadata(self, file: Any, region: Region) -> dict[str, Any]:
        first = file.pages.first
        uncropped = region == whole(self.shape) and self.orientation == 1
        across, down = first.resolution[:: -1 if self.orientation > 4 else 1]
        placed = region[:2] == whole(self.shape)[:2] and self.orientation == 1
        names = _DESCRIPTIVE_TAGS + (_GEO_TAGS + _PLACEMENT_TAGS if placed else ())
        options = {
            "resolution": (across / region[1].step, down / region[0].step),
            "resolutionunit": first.resolutionunit,
            # The input's own codec may be lossy.
            "compression": None if first.compression == tifffile.COMPRESSION.NONE else "zlib",
            "iccprofile": first.iccprofile,
            "extratags": [first.tags[name].astuple() for name in names if name in first.tags],
            "metadata": None,
        }
        if file.is_imagej:
            calibration = {name: value for name, value in file.imagej_metadata.items() if name in _IMAGEJ_CALIBRATION}
            interval = "finterval" if self.stack_axis == "T" else "spacing"
            if interval in calibration and self.is_stack:
                calibration[interval] *= region[2].step
            return options | {"imagej": True, "metadata": calibration}
        # OME and tifffile descriptions state the shape, which readers trust over the pages.
        same_layout = uncropped and len(self.pages) == len(file.pages) and self.palette is None
        if first.description and (not (file.is_ome or file.is_shaped) or (same_layout and len(file.series) == 1)):
            options["description"] = first.description.encode()
        return options
