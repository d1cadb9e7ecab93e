"""Still PNG, JPEG, BMP and WebP pictures."""

import shutil
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
import png
from PIL import ExifTags, GifImagePlugin, Image, PngImagePlugin, WebPImagePlugin

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import OTHER_COLOURS, is_untouched
from trpca_cli.formats.frames.picture_metadata import credit_segments, exif_for, xmp_for
from trpca_cli.formats.frames.pixels import as_stored, count_channels, upright
from trpca_cli.formats.regions import Region, indices
from trpca_cli.formats.source import LOSSLESS_NAME, Source
from trpca_cli.roles import Role

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 100, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
}
_ANIMATIONS = (GifImagePlugin.GifImageFile, PngImagePlugin.PngImageFile, WebPImagePlugin.WebPImageFile)
#: PNG chunks that hold the pixels, or that mean something only under the input's type of pixel.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"sBIT", b"hIST", b"iDOT")
#: With the fields that follow it, which XMP leaves empty.
_XMP_KEYWORD = b"XML:com.adobe.xmp" + bytes(5)


def open_picture(request: Request) -> Image.Image:
    """Pillow's reader, for these formats only whatever the file holds. The memory estimate judges its size."""
    try:
        return Image.open(request.path, formats=["PNG", "JPEG", "BMP", "WEBP", "GIF"])
    except Image.DecompressionBombError as error:
        raise request.error("it has too many pixels to decode in memory. Save it as .npy or in tiles") from error


def _without_thumbnail(kind: bytes, content: bytes, size: tuple[int, int]) -> tuple[bytes, bytes]:
    """One chunk of a PNG."""
    if kind == b"eXIf":
        return kind, exif_for(content, size).removeprefix(b"Exif\0\0")
    if kind == b"iTXt" and content.startswith(_XMP_KEYWORD):
        return kind, _XMP_KEYWORD + xmp_for(content.removeprefix(_XMP_KEYWORD))
    return kind, content


def write_png(pixels: np.ndarray, target: Path, compression: int = 6) -> None:
    """Height × width × channels, of 8 or 16 bits. Pillow lacks 16-bit colour, and tries every filter on each row."""
    height, width, channels = pixels.shape
    writer = png.Writer(
        width,
        height,
        greyscale=channels < 3,
        alpha=channels % 2 == 0,
        bitdepth=8 * pixels.itemsize,
        compression=compression,
    )
    with target.open("wb") as file:
        writer.write_packed(file, (row.tobytes() for row in pixels.astype(pixels.dtype.newbyteorder(">"))))


class PictureSource(Source):
    kind = "image"
    roles = (Role.SPACE, Role.SPACE, Role.COLOUR)
    dims = ("row", "column", "colour")

    def __init__(self, request: Request, is_frame: bool = False) -> None:
        super().__init__(request)
        self.is_frame = is_frame
        with open_picture(request) as image:
            # Phones append previews to a JPEG, which Pillow then calls MPO.
            self.has_previews = image.format == "MPO"
            self.format = "JPEG" if self.has_previews else str(image.format)
            if isinstance(image, _ANIMATIONS) and image.is_animated:
                raise request.error("it is animated. Save it as a GIF, a TIFF stack or a folder of frames")
            self.mode, self.has_alpha = image.mode, image.has_transparency_data
            # PNG's own getexif decodes the whole picture in search of a late chunk.
            self.orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            height, width = image.size if self.orientation in (5, 6, 7, 8) else image.size[::-1]
            channels = 1 if image.mode in ("1", "L", "LA", "I;16") else 3
            if image.mode == "P":
                channels = count_channels((np.asarray(one.convert("RGBA"))[..., :3] for one in [image]), height, width)
        self.bits = 8
        if self.format == "PNG":
            # Pillow shows 16-bit colour as 8 bits, and 16-bit grey with alpha as colour.
            with self.path.open("rb") as file:
                header = png.Reader(file=file)
                header.process_chunk()
            self.bits, channels = header.bitdepth, 1 if header.greyscale else channels
        self.dtype = np.dtype(np.uint16 if self.bits == 16 else np.uint8)
        self.shape = (height, width, channels)

    def _decode(self) -> np.ndarray:
        """The upright colours, followed by any alpha."""
        if self.bits == 16 and (self.shape[2] > 1 or self.has_alpha):
            from imagecodecs import png_decode  # Pillow would keep only 8 bits of these.

            pixels = png_decode(self.path.read_bytes())
        else:
            mode = None if self.bits == 16 else ("L" if self.shape[2] == 1 else "RGB") + "A" * self.has_alpha
            # An open file, since imageio takes some names for addresses or for members of an archive.
            with self.path.open("rb") as file:
                pixels = iio.imread(file, plugin="pillow", index=0, mode=mode)
        return upright(np.atleast_3d(pixels), self.orientation)

    def load(self, region: Region) -> np.ndarray:
        return np.ascontiguousarray(self._decode()[region])

    def check_writable(self, region: Region) -> list[str]:
        losses = {
            OTHER_COLOURS: len(indices(self._bounded(region)[2])) == 2,
            "A repaired picture holds its colours themselves, in place of a palette.": self.mode == "P",
            "A repaired picture has 8 bits for each pixel.": self.mode != "P" and self.bits in (2, 4),
            "A repaired picture is RGB, without the CMYK colour profile.": self.mode == "CMYK",
            "A repaired picture loses the previews and depth maps that follow it in the file.": self.has_previews,
            f"JPEG cannot hold exact values, so a repair is also saved as {LOSSLESS_NAME}.": self.format == "JPEG",
        }
        return [loss for loss, applies in losses.items() if applies]

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        is_copy = is_untouched(self, stored, region)
        # A JPEG always gets its exact copy, so that a folder of those has every frame.
        if not is_copy or self.format == "JPEG":
            self.encode(stored, region, target)
        if is_copy:
            shutil.copyfile(self.path, target)

    def encode(self, stored: np.ndarray, region: Region, target: Path) -> None:
        pixels = self._decode()[region[:2]]
        if stored.shape[2] == 2:
            pixels[:, :, region[2]] = stored
        else:
            pixels = np.dstack([stored, pixels[..., self.shape[2] :]])
        pixels = np.ascontiguousarray(as_stored(pixels, self.orientation))
        # A colour profile is for one kind of pixel, and a palette is colour even if it holds only greys.
        fits_profile = self.mode != "CMYK" and (stored.shape[2] > 1) == (self.shape[2] > 1 or self.mode == "P")
        if self.format == "PNG":
            self._save_png(pixels, target, fits_profile)
            return
        with open_picture(self.request) as original:
            names = ["dpi", "comment", "exif", "xmp", *["icc_profile"] * fits_profile]
            metadata = {name: original.info[name] for name in names if original.info.get(name)}
            credits = credit_segments(original.info.get("photoshop", {}))
        image = self._image(pixels)
        if "exif" in metadata:
            metadata["exif"] = exif_for(metadata["exif"], image.size)
        if "xmp" in metadata:
            metadata["xmp"] = xmp_for(metadata["xmp"])
        image.save(target, self.format, extra=credits, **metadata, **_SAVE_OPTIONS.get(self.format, {}))
        if self.format == "JPEG":
            lossless = target.with_name(f"{LOSSLESS_NAME}.png")
            if self.is_frame:
                lossless = target.parent.with_name(LOSSLESS_NAME) / f"{target.name}.png"
            lossless.parent.mkdir(exist_ok=True)
            image.save(lossless, "PNG", compress_level=1, **metadata)  # The default level takes four times as long.

    def _image(self, pixels: np.ndarray) -> Image.Image:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        return image.convert("1", dither=Image.Dither.NONE) if (self.mode, image.mode) == ("1", "L") else image

    def _save_png(self, pixels: np.ndarray, target: Path, fits_profile: bool) -> None:
        """New pixels among the input's own chunks of text, colour space, EXIF, resolution and the rest."""
        if self.bits == 16:
            write_png(pixels, target)
        else:
            self._image(pixels).save(target, "PNG")
        header, *rest = png.Reader(bytes=target.read_bytes()).chunks()
        dropped = _PIXEL_CHUNKS + (b"iCCP",) * (not fits_profile)
        size = (pixels.shape[1], pixels.shape[0])
        chunks = (
            _without_thumbnail(kind, content, size)
            for kind, content in png.Reader(bytes=self.path.read_bytes()).chunks()
        )
        with target.open("wb") as file:
            png.write_chunks(file, [header, *(chunk for chunk in chunks if chunk[0] not in dropped), *rest])
