"""GIF animations and stills."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import FrameStack, is_untouched
from trpca_cli.formats.frames.pictures import PictureSource, open_picture
from trpca_cli.formats.frames.pixels import count_channels, nearest, sample
from trpca_cli.formats.regions import Region, indices
from trpca_cli.formats.source import LOSSLESS_NAME, Source

_TRAILER = b";"
_CLEAR_AFTERWARDS = 2
_FEW_COLOURS = f"A GIF frame holds 256 colours. If a repair needs more, it is also saved as {LOSSLESS_NAME}.tif."


def open_gif(request: Request) -> Source:
    with open_picture(request) as image:
        if not isinstance(image, GifImagePlugin.GifImageFile):
            return PictureSource(request)
        shape = (image.height, image.width, image.n_frames)
    with request.path.open("rb") as file:
        # Pillow takes a file that is cut between frames for a shorter animation.
        file.seek(max(0, request.path.stat().st_size - 1024))
        if not file.read().rstrip(b"\0\r\n ").endswith(b"\0" + _TRAILER):
            raise request.error("it is truncated: the end mark of the GIF is missing")
    return _Animation(request, shape) if shape[2] > 1 else _Still(request)


class _Animation(FrameStack):
    def __init__(self, request: Request, shape: tuple[int, int, int]) -> None:
        super().__init__(request)
        self.shape, self.dtype = shape, np.dtype(np.uint8)
        self.set_channels(count_channels(self.frames(sample(shape[2], *shape[:2])), *shape[:2]))

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (pixels[..., :3] for pixels, _ in _decode(self.request, numbers))

    def check_writable(self, region: Region) -> list[str]:
        return super().check_writable(region) + [_FEW_COLOURS] * (len(self.shape) == 4)

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        if is_untouched(self, stored, region):
            shutil.copyfile(self.path, target)
            return
        originals = (pixels[region[:2]] for pixels in self.frames(indices(region[2])))
        frames = [self.patched(original, stored, region, place) for place, original in enumerate(originals)]
        _write(self.request, frames, region, target)


class _Still(PictureSource):
    def check_writable(self, region: Region) -> list[str]:
        return [_FEW_COLOURS] * (self.shape[2] == 3)

    def encode(self, stored: np.ndarray, region: Region, target: Path) -> None:
        colours = next(_decode(self.request, [0]))[0][(*region[:2], slice(3))]
        colours[..., region[2] if stored.shape[2] == 2 else slice(None)] = stored
        _write(self.request, [colours], (*region[:2], slice(0, 1, 1)), target)


def _decode(request: Request, numbers: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
    """Each frame as RGBA, with its duration in milliseconds."""
    with open_picture(request) as image:
        for number in numbers:
            image.seek(number)
            yield np.array(image.convert("RGBA")), image.info.get("duration", 0)


def _write(request: Request, frames: list[np.ndarray], region: Region, target: Path) -> None:
    with open_picture(request) as image:
        info: dict[str, Any] = {name: image.info[name] for name in ("loop", "comment") if name in image.info}
    canvas = Image.new("P", frames[0].shape[1::-1])
    canvas.info["version"] = b"89a"
    is_exact = True
    # Image.save would merge equal frames, and so shorten the animation.
    with target.open("wb") as file:
        file.writelines(GifImagePlugin.getheader(canvas, info=info)[0])
        for colours, (original, duration) in zip(frames, _decode(request, indices(region[2])), strict=True):
            original = original[region[:2]]
            paletted = _with_palette(colours, original)
            is_exact &= (np.asarray(paletted.convert("RGBA"))[..., :3] == colours)[original[..., 3] > 0].all()
            options: dict[Any, Any] = {"duration": duration * region[2].step, "disposal": _CLEAR_AFTERWARDS}
            options |= paletted.info
            file.writelines(GifImagePlugin.getdata(paletted, include_color_table=True, **options))
        file.write(_TRAILER)
    if not is_exact:
        first, *rest = map(Image.fromarray, frames)
        first.save(
            target.with_name(f"{LOSSLESS_NAME}.tif"),
            save_all=True,
            append_images=rest,
            compression="tiff_adobe_deflate",
        )


def _with_palette(colours: np.ndarray, original: np.ndarray) -> Image.Image:
    """The unchanged pixels have first call on the palette, and the repaired ones share what is left."""
    opaque = original[..., 3] > 0
    room = 256 if opaque.all() else 255
    palette = _main_colours(colours[opaque & (colours == original[..., :3]).all(axis=2)], room)
    is_new = opaque & (palette[nearest(palette, colours)] != colours).any(axis=2) if len(palette) else opaque
    palette = np.concatenate([palette, _main_colours(colours[is_new], room - len(palette))])
    numbers = np.full(opaque.shape, len(palette) % 256, np.uint8)
    numbers[opaque] = nearest(palette, colours[opaque])
    image = Image.fromarray(numbers)
    image.putpalette(np.concatenate([palette, colours[~opaque][:1]]).tobytes())
    if not opaque.all():
        image.info["transparency"] = len(palette)
    return image


def _main_colours(colours: np.ndarray, most: int) -> np.ndarray:
    """Median cut, which gives the colours themselves if there are few enough."""
    palette = Image.fromarray(colours[None]).quantize(most).getpalette() if most and len(colours) else []
    return np.array(palette, np.uint8).reshape(-1, 3)[:most]
