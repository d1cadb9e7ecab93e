"""A decoded video frame as pixels, and repaired pixels put back among its own planes."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange

from trpca_cli.formats.frames.pixels import as_stored, upright
from trpca_cli.formats.regions import Region

#: In 8-bit levels. Lossy coding leaves the chroma of a grey film a level or two from neutral.
_CHROMA_NOISE = 2
#: The EXIF orientation for the signs of a, b, c and d in a display matrix.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
#: FFmpeg's number for the matrix of frames that are RGB.
RGB_MATRIX = 0


def display_matrix(frame: Any) -> list[int] | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return None if matrix is None else np.frombuffer(bytes(matrix), np.int32).tolist()


def orientation_of(frame: Any) -> int:
    a, b, _, c, d = np.sign(display_matrix(frame) or [0] * 5)[:5].tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)


def bits_of(frame: Any) -> int:
    return int(np.clip(max(component.bits for component in frame.format.components), 8, 16))


def has_alpha(frame: Any) -> bool:
    return not frame.format.has_palette and any(component.is_alpha for component in frame.format.components)


def family(frame: Any) -> str:
    """How the frame stores its colours, as FFmpeg's planar formats start their names."""
    if frame.format.is_rgb or frame.format.has_palette or frame.format.is_bayer:
        return "gbrp"
    return "gray" if len(frame.format.components) < 3 else "yuv"


def with_depth(name: str, bits: int) -> str:
    return name if bits == 8 else f"{name}{bits}le"


def is_limited(frame: Any) -> bool:
    """Whether black and white are at 16 and 235, as in YUV unless it says otherwise."""
    return family(frame) == "yuv" and frame.color_range != ColorRange.JPEG and "yuvj" not in frame.format.name


def _views(frame: Any) -> list[np.ndarray]:
    """The planes of a planar frame, without the padding of their rows."""
    dtype = np.dtype(np.uint8 if bits_of(frame) == 8 else "<u2")
    return [
        np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))
        for plane in frame.planes
    ]


def _converted(frame: Any, name: str) -> Any:
    """In another format of its family, with the same range of levels."""
    levels = ColorRange.MPEG if is_limited(frame) else ColorRange.JPEG
    return frame.reformat(format=name, src_color_range=levels, dst_color_range=levels, threads=1)


def _yuv(frame: Any) -> list[np.ndarray]:
    is_plain = frame.format.name.startswith("yuv") and not frame.format.is_big_endian
    return _views(frame if is_plain else _converted(frame, with_depth("yuv444p", bits_of(frame))))


def is_grey(frame: Any) -> bool:
    """Whether the frame is stored as grey, or as YUV with neutral chroma."""
    if family(frame) != "yuv":
        return family(frame) == "gray"
    level = 2 ** (bits_of(frame) - 8)
    lowest, highest = (128 - _CHROMA_NOISE) * level, (128 + _CHROMA_NOISE) * level
    return all(lowest <= plane.min() and plane.max() <= highest for plane in _yuv(frame)[1:3])


def _luma_scale(frame: Any) -> tuple[float, float]:
    """The luma of black, and of one step of grey."""
    level = 2 ** (bits_of(frame) - 8)
    return (16 * level, 219 * level / (256 * level - 1)) if is_limited(frame) else (0, 1)


def to_pixels(frame: Any, as_grey: bool) -> np.ndarray:
    """h × w × 1 or h × w × 3, from 0 for black to the largest number that the frame's own bits hold."""
    bits = bits_of(frame)
    if not as_grey:
        return frame.to_ndarray(format="rgb24" if bits == 8 else with_depth("gbrp", bits), threads=1)
    if family(frame) == "gray":
        return frame.to_ndarray(format=with_depth("gray", bits), threads=1)[..., None]
    luma, (black, step) = _yuv(frame)[0], _luma_scale(frame)
    greys = np.clip(np.rint((np.arange(2**bits) - black) / step), 0, 2**bits - 1).astype(luma.dtype)
    return greys.take(luma, mode="clip")[..., None]


class Planes:
    """The upright crop of a frame, in the format in which it will be written."""

    def __init__(self, frame: Any, pixel_format: str, orientation: int, crop: Region) -> None:
        self.source, self.format, self.orientation = frame, pixel_format, orientation
        if pixel_format.startswith("gbr"):
            # From the pixels as read, since FFmpeg rounds differently on the way to each RGB format.
            planes = list(np.moveaxis(to_pixels(frame, as_grey=False)[..., [1, 2, 0]], 2, 0))
            planes += _views(frame.reformat(format=pixel_format))[3:] if has_alpha(frame) else []
        elif pixel_format.startswith("gray"):
            planes = [to_pixels(frame, as_grey=True)[..., 0]]
        else:
            planes = _views(_converted(frame, pixel_format))
        self.planes = [upright(plane, orientation)[crop].copy() for plane in planes]

    def patch(self, original: np.ndarray, repaired: np.ndarray) -> None:
        """Touch only the pixels that differ. A grey film keeps its chroma, and so its tint."""
        changed = (original != repaired).any(axis=2)
        if not changed.any():
            return
        values = repaired[changed]
        if self.format.startswith("gbr"):
            new = list(np.broadcast_to(values, (len(values), 3)).T[[1, 2, 0]])
        elif repaired.shape[2] == 1:
            black, step = _luma_scale(self.source)
            new = [np.rint(black + step * values[:, 0])]
        else:
            rgb = av.VideoFrame.from_ndarray(repaired, with_depth("gbrp", bits_of(self.source)))
            rgb.colorspace = self.source.colorspace
            levels = ColorRange.MPEG if is_limited(self.source) else ColorRange.JPEG
            new = [plane[changed] for plane in _views(rgb.reformat(format=self.format, dst_color_range=levels))[:3]]
        for plane, entries in zip(self.planes, new, strict=False):
            plane[changed] = entries

    def frame(self) -> Any:
        planes = [as_stored(plane, self.orientation) for plane in self.planes]
        height, width = planes[0].shape
        frame = av.VideoFrame(width, height, self.format)
        for view, plane in zip(_views(frame), planes, strict=True):
            view[...] = plane
        return frame
