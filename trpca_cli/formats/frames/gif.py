"""GIF animations and stills."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import GifImagePlugin, Image
from scipy.spatial import KDTree

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import FrameStack, each_frame
from trpca_cli.formats.frames.pictures import open_picture
from trpca_cli.formats.source import LOSSLESS_NAME, Region, indices

_TRAILER = b";"
_CLEAR_AFTERWARDS = 2


class GifSource(FrameStack):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with open_picture(request) as image:
            self.shape = (image.height, image.width, getattr(image, "n_frames", 1))
            is_gif = image.format == "GIF"
        with self.path.open("rb") as file:
            # Pillow takes a file that is cut between frames for a shorter animation.
            file.seek(max(0, self.path.stat().st_size - 1024))
            if is_gif and not file.read().rstrip(b"\0\r\n ").endswith(b"\0" + _TRAILER):
                raise request.error("it is truncated: the end mark of the GIF is missing")
        self.dtype = np.dtype(np.uint8)
        self.find_channels(self.frames(self.probe_numbers()))
        if self.shape[2] == 1:
            self.kind, self.shape, self.channels = "image", (*self.shape[:2], self.channels), 1

    def _decode(self, numbers: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
        """Each frame as RGBA, with its duration in milliseconds."""
        with open_picture(self.request) as image:
            for number in numbers:
                image.seek(number)
                yield np.array(image.convert("RGBA")), image.info.get("duration", 0)

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return (pixels[..., :3] for pixels, _ in self._decode(numbers))

    def load(self, region: Region) -> np.ndarray:
        return super().load(region) if self.kind == "video" else next(self.frames([0]))[region].copy()

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        numbers, frames = (indices(region[2]), each_frame(stored)) if self.kind == "video" else (range(1), stored[None])
        with open_picture(self.request) as image:
            info: dict[str, Any] = {name: image.info[name] for name in ("loop", "comment") if name in image.info}
        exact = True
        # Image.save would merge equal frames, and so shorten the animation.
        with target.open("wb") as file:
            canvas = Image.new("P", (stored.shape[1], stored.shape[0]))
            canvas.info["version"] = b"89a"
            file.writelines(GifImagePlugin.getheader(canvas, info=info)[0])
            for frame, (original, duration) in zip(frames, self._decode(numbers), strict=True):
                original = original[region[:2]]
                colours = original[..., :3].copy()
                colours[..., region[2] if frame.shape[2] == 2 else slice(None)] = frame
                paletted = _with_palette(colours, original)
                exact &= np.array_equal(np.asarray(paletted.convert("RGBA"))[..., :3], colours)
                options: dict[Any, Any] = {
                    "duration": duration * numbers.step,
                    "disposal": _CLEAR_AFTERWARDS,
                    **paletted.info,
                }
                file.writelines(GifImagePlugin.getdata(paletted, include_color_table=True, **options))
            file.write(_TRAILER)
        if not exact:
            pages = frames if self.kind == "video" else frames[0]
            photometric = "rgb" if frames.shape[3] == 3 else "minisblack"
            tifffile.imwrite(
                target.with_name(f"{LOSSLESS_NAME}.tif"), pages, photometric=photometric, compression="zlib"
            )


def _with_palette(colours: np.ndarray, original: np.ndarray) -> Image.Image:
    """At most 256 colours: first those of unchanged pixels, then a summary of the changed ones."""
    opaque = original[..., 3] > 0
    room = 256 if opaque.all() else 255
    packed = colours.astype(np.int32) @ np.array([2**16, 2**8, 1], np.int32)
    codes, places, counts = np.unique(packed[opaque], return_inverse=True, return_counts=True)
    found = np.stack([codes >> 16, codes >> 8, codes], axis=1).astype(np.uint8)
    unchanged = np.isin(codes, packed[opaque & (colours == original[..., :3]).all(axis=2)])
    palette = found
    if len(found) > room:
        palette = found[unchanged][np.argsort(-counts[unchanged], kind="stable")[:room]]
        if len(palette) < room:
            changed = Image.fromarray(np.repeat(found[~unchanged], counts[~unchanged], axis=0)[None])
            extra = np.array(changed.quantize(room - len(palette)).getpalette(), np.uint8).reshape(-1, 3)
            palette = np.concatenate([palette, extra])[:room]
        places = KDTree(palette).query(found)[1][places]
    numbers = np.full(opaque.shape, len(palette) % 256, np.uint8)
    numbers[opaque] = places
    image = Image.fromarray(numbers)
    image.putpalette(np.concatenate([palette, colours[~opaque][:1]]).tobytes())
    if not opaque.all():
        image.info["transparency"] = len(palette)
    return image
