"""Write a TIFF anew, page by page with each page's own tags, where a copy cannot be patched."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.frames.tiff_descriptions import (
    Cut,
    imagej_description,
    imagej_tags,
    ome_description,
    ome_without_own_name,
    shaped_description,
)
from trpca_cli.formats.frames.tiff_series import Plane, find_stacks, planes_of

_LOSSLESS = {COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")}
#: Tags that describe how the pixels are stored, or that `_options` passes on by name.
_STORAGE_TAGS = {254, 255, 256, 257, 258, 259, 262, 266, 270, 273, 277, 278, 279, 282, 283, 284, 292, 293, 296, 305}
_STORAGE_TAGS |= {317, 320, 322, 323, 324, 325, 330, 338, 339, 347, 530, 34675, *range(512, 522)}
#: Other private tags may hold places in the file. These are copyright, IPTC, Photoshop, GeoTIFF's keys and no-data.
_SAFE_PRIVATE_TAGS = {33432, 33723, 34377, 34735, 34736, 34737, 42113}
#: These hold for a whole page only: its place on a map, and GDAL's notes on bands.
_UNCROPPED_TAGS = {33550, 33922, 34264, 42112, 50844}
_IMAGEJ_TAGS = {50838, 50839}
_THUMBNAIL_MARKS = {34377: (b"8BIM\x04\x09", b"8BIM\x04\x0c"), 700: (b":Thumbnails",)}
_FIRST_PRIVATE_TAG = 32768
#: A classic TIFF ends at 4 GB, and its tags need room too.
_BIG_BYTES = 2**32 - 2**27


def holds_thumbnail(tag: Any) -> bool:
    """Among Photoshop's resources, or in XMP."""
    return tag.code in _THUMBNAIL_MARKS and any(mark in tag.astuple()[3] for mark in _THUMBNAIL_MARKS[tag.code])


def copy_file(file: Any, target: Path) -> None:
    """An OME header may name the file itself, which would send readers of the copy to the input."""
    shutil.copyfile(file.filehandle.path, target)
    if file.is_ome and (description := ome_without_own_name(file)):
        tifffile.tiffcomment(target, description)


def _copied_tags(page: Any, cut: Cut | None) -> list[Any]:
    private = set(_SAFE_PRIVATE_TAGS)
    if cut is None or len(cut.rows) * len(cut.columns) * len(cut.samples + cut.alphas) == page.size:
        private |= _UNCROPPED_TAGS
    if cut is None or cut.is_whole:
        private |= _IMAGEJ_TAGS
    return [
        tag
        for tag in page.tags
        if (tag.code in private or (tag.code < _FIRST_PRIVATE_TAG and tag.code not in _STORAGE_TAGS))
        and not holds_thumbnail(tag)
    ]


def rewriting_losses(request: Request, file: Any, cut: Cut) -> list[str]:
    series = file.series[cut.stack.series[0]]
    page, is_ome = series.keyframe, series.kind == "ome"
    if is_ome and not cut.is_whole and set(cut.stack.letters) - set("ZCT"):
        raise request.error(f"its OME axes {cut.stack.letters} cannot be described after a crop. Restore all of it")
    with request.reading():
        _description(file, Plane(series, 0), cut, page.shape, page.axes)
    kept = {tag.code for tag in _copied_tags(page, cut)} | _STORAGE_TAGS | _IMAGEJ_TAGS
    lost = [tag.name for tag in page.tags if tag.code not in kept]
    if not cut.is_whole:
        lost += [name for name in ("ROI", "Overlays") if name in (file.imagej_metadata or {})]
        lost += ["OME header, which describes other files too"] * (file.is_ome and not is_ome)
    has_previews = len(find_stacks(file)) < len(file.series) or any(each.is_pyramidal for each in file.series)
    lost += ["smaller copies and masks"] * has_previews
    has_places = is_ome and not cut.is_whole and any(mark in file.ome_metadata for mark in ("PositionX", "ROIRef"))
    losses = {
        f"A repaired or cropped file loses the input's {listing(lost)}.": bool(lost),
        "OME stage positions and regions of interest still refer to the uncropped picture.": has_places,
        "A repaired file is compressed with Deflate, which is exact, in place of the input's codec.": (
            page.compression not in _LOSSLESS
        ),
        f"A repaired file has {8 * page.dtype.itemsize} bits for each sample.": (
            page.bitspersample not in (1, 8 * page.dtype.itemsize)
        ),
    }
    return [loss for loss, applies in losses.items() if applies]


def rewrite(request: Request, file: Any, cut: Cut, repaired: Iterator[tuple[Plane, np.ndarray]], target: Path) -> None:
    """`repaired` in place of the cut's stack, and the file's other series as they are."""
    is_big = file.is_bigtiff or sum(series.nbytes for series in file.series) > _BIG_BYTES
    is_first = True
    with tifffile.TiffWriter(target, bigtiff=is_big, byteorder=file.byteorder, ome=False) as writer:
        for stack in find_stacks(file):
            is_cut = stack.series[0] in cut.stack.series
            planes = repaired if is_cut else ((plane, plane.read(request)) for plane in planes_of(file, stack))
            for place, (plane, pixels) in enumerate(planes):
                page = plane.page.aspage()
                options = _options(page, pixels, cut if is_cut else None)
                is_apart = options["planarconfig"] == PLANARCONFIG.SEPARATE
                axes = "YX" if pixels.shape[2] == 1 else "SYX" if is_apart else "YXS"
                pixels = pixels[..., 0] if axes == "YX" else np.moveaxis(pixels, 2, 0) if is_apart else pixels
                kind = plane.series.kind
                if kind in ("ome", "imagej"):
                    options["description"] = _description(file, plane, cut, pixels.shape, axes) if is_first else None
                elif is_cut and not cut.is_whole and (place == 0 or page.is_shaped):
                    options["description"] = _description(file, plane, cut, pixels.shape, axes)
                if kind == "imagej":
                    # ImageJ expects uncompressed planes to follow each other, and has its notes on the first.
                    options["contiguous"] = page.compression == COMPRESSION.NONE and not page.is_tiled
                    options["extratags"] += imagej_tags(file, cut) if is_first and not cut.is_whole else ()
                writer.write(pixels, **options)
                is_first = False


def _description(file: Any, plane: Plane, cut: Cut, shape: tuple[int, ...], axes: str) -> bytes | None:
    """For the first page that is written of the cut's stack, or of an OME or ImageJ file."""
    series = plane.series
    if series.kind == "ome":
        return ome_description(file, cut)
    if series.kind == "imagej":
        return imagej_description(_text(file.pages.first) or b"", cut)
    if series.kind == "shaped":
        return shaped_description(series.keyframe.shaped_description, cut, shape, axes)
    return None if file.is_ome else _text(plane.page.aspage())


def _text(page: Any) -> bytes | None:
    tag = page.tags.get("ImageDescription")
    return None if tag is None else tag.astuple()[3].rstrip(b"\0")


def _options(page: Any, pixels: np.ndarray, cut: Cut | None) -> dict[str, Any]:
    samples = pixels.shape[2]
    photometric, extras, profile = page.photometric, list(page.extrasamples), page.iccprofile
    if photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # The codec has converted them.
    if cut and sorted(cut.samples + cut.alphas) != list(range(page.samplesperpixel)):
        is_rgb = cut.samples == [0, 0, 0] or (photometric == PHOTOMETRIC.RGB and cut.samples[:3] == [0, 1, 2])
        if is_rgb or photometric != PHOTOMETRIC.MINISWHITE:
            photometric = PHOTOMETRIC.RGB if is_rgb else PHOTOMETRIC.MINISBLACK
        extras, profile = [0] * (len(cut.samples) - (3 if is_rgb else 1)) + [extra for extra in extras if extra], None
    across, down = page.resolution
    is_lossless = page.compression in _LOSSLESS
    options = {
        "photometric": photometric,
        "extrasamples": extras or None,
        "planarconfig": page.planarconfig if samples > 1 else None,
        "colormap": page.colormap,
        "iccprofile": profile,
        "compression": page.compression if is_lossless else COMPRESSION.ADOBE_DEFLATE,
        "predictor": page.predictor if is_lossless and page.predictor > 1 else None,
        "tile": page.tile,
        "software": page.software.encode() or False,
        "description": _text(page),
        "subfiletype": page.subfiletype or None,
        "extratags": [(*tag.astuple()[:4], tag.code in _IMAGEJ_TAGS) for tag in _copied_tags(page, cut)],
        "metadata": None,
        "maxworkers": 1,
    }
    if "XResolution" in page.tags:
        options["resolution"] = (across / cut.columns.step, down / cut.rows.step) if cut else (across, down)
        options["resolutionunit"] = page.resolutionunit
    return options
