"""Still PNG, JPEG, BMP and WebP pictures."""

import io
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import has_colour, upright
from trpca_cli.formats.source import LOSSLESS_NAME, Region, Source
from trpca_cli.roles import Role

# Positions in a PNG file: its first chunk, IHDR, has a fixed size.
_PNG_DEPTH, _PNG_COLOUR_TYPE, _PNG_HEADER_END = 24, 25, 33
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 100, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
}


def open_picture(request: Request) -> Image.Image:
    """Pillow's reader, for these formats only whatever the file holds. The memory estimate judges its size."""
    try:
        return Image.open(request.path, formats=["PNG", "JPEG", "BMP", "WEBP", "GIF"])
    except Image.DecompressionBombError as error:
        raise request.error("it has too many pixels to decode in memory. Save it as .npy or in tiles") from error


class PictureSource(Source):
    kind = "image"
    roles = (Role.SPACE, Role.SPACE, Role.COLOUR)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with open_picture(request) as image:
            # Phones append previews to a JPEG, which Pillow then calls MPO.
            self.format = "JPEG" if image.format == "MPO" else str(image.format)
            if self.format != "JPEG" and getattr(image, "is_animated", False):
                raise request.error("it is animated. Save it as a GIF, a TIFF stack or a folder of frames")
            self.mode, self.has_alpha = image.mode, image.has_transparency_data
            # PNG's own getexif decodes the whole picture in search of a late chunk.
            self.orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            height, width = image.size if self.orientation in (5, 6, 7, 8) else image.size[::-1]
            grey = image.mode in ("1", "L", "LA", "I;16")
            if image.mode == "P":
                grey = not has_colour(np.asarray(image.convert("RGBA"))[..., :3])
        self.dtype = np.dtype(np.uint8)
        if self.format == "PNG":
            with self.path.open("rb") as file:
                header = file.read(_PNG_HEADER_END)
            if header[_PNG_DEPTH] == 16:
                self.dtype, grey = np.dtype(np.uint16), not header[_PNG_COLOUR_TYPE] & 2
        self.shape = (height, width, 1 if grey else 3)

    def _decode(self) -> tuple[np.ndarray, np.ndarray]:
        """The upright colours, and an alpha plane of depth 0 or 1."""
        if self.dtype == np.uint16:
            # Pillow would reduce 16-bit colour to 8 bits.
            pixels = np.atleast_3d(imagecodecs.png_decode(self.path.read_bytes()))
        else:
            with open_picture(self.request) as image:
                mode = ("L" if self.shape[2] == 1 else "RGB") + ("A" if self.has_alpha else "")
                pixels = np.atleast_3d(np.array(image.convert(mode)))
        pixels = upright(pixels, self.orientation)
        return pixels[..., : self.shape[2]], pixels[..., self.shape[2] :]

    def load(self, region: Region) -> np.ndarray:
        return np.ascontiguousarray(self._decode()[0][region])

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        self.save_with_copy(stored, region, target, target.with_name(f"{LOSSLESS_NAME}.png"))

    def save_with_copy(self, stored: np.ndarray, region: Region, target: Path, lossless: Path) -> None:
        """JPEG cannot hold exact values, so it also gets a PNG copy at `lossless`."""
        colours, alpha = (planes[region[:2]] for planes in self._decode())
        if stored.shape[2] == 2:
            colours[:, :, region[2]] = stored
            stored = colours
        pixels = np.concatenate([stored, alpha], axis=2)
        metadata = self._metadata(same_colours=self.mode != "CMYK" and stored.shape[2] == self.shape[2])
        if self.dtype == np.uint16:
            target.write_bytes(_png_16_bits(pixels, metadata))
            return
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if self.mode == "1" and not self.has_alpha:
            image = image.convert("1", dither=Image.Dither.NONE)
        image.save(target, self.format, **metadata, **_SAVE_OPTIONS.get(self.format, {}))
        if self.format == "JPEG":
            lossless.parent.mkdir(exist_ok=True)
            image.save(lossless, "PNG", compress_level=1, **metadata)  # The default level takes four times as long.

    def _metadata(self, same_colours: bool) -> dict[str, Any]:
        with open_picture(self.request) as image:
            names = ["dpi", "comment", *(["icc_profile"] if same_colours else [])]
            metadata = {name: image.info[name] for name in names if image.info.get(name)}
            exif = image.getexif()
            # The pixels are written upright.
            exif.pop(ExifTags.Base.Orientation, None)
            if exif:
                metadata["exif"] = exif
            if isinstance(image, PngImagePlugin.PngImageFile):
                metadata["pnginfo"] = PngImagePlugin.PngInfo()
                for name, text in image.text.items():
                    if name not in ("XML:com.adobe.xmp", "Raw profile type exif") or self.orientation == 1:
                        metadata["pnginfo"].add_text(name, text)
        return metadata


def _png_16_bits(pixels: np.ndarray, metadata: dict[str, Any]) -> bytes:
    """libpng encodes the pixels, and Pillow the metadata chunks that go between the header and them."""
    encoded = bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    bare, described = io.BytesIO(), io.BytesIO()
    Image.new("L", (1, 1)).save(bare, "PNG")
    Image.new("L", (1, 1)).save(described, "PNG", **metadata)
    chunks = described.getvalue()[_PNG_HEADER_END:][: described.tell() - bare.tell()]
    return encoded[:_PNG_HEADER_END] + chunks + encoded[_PNG_HEADER_END:]
