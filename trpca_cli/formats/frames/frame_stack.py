"""What pictures, videos and folders of frames share: telling grey from colour, turning, and stacking."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from trpca_cli.formats.file_request import size_text
from trpca_cli.formats.source import Kind, Region, Source, indices
from trpca_cli.roles import Role, Roles

#: How many pixels opening may decode to tell grey from colour: a second or two.
PROBE_PIXELS = 10**8
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def has_colour(frame: np.ndarray, tolerance: int = 0) -> bool:
    """Whether the channels of an h × w × c frame differ by more than `tolerance` anywhere."""
    if frame.shape[2] == 1:
        return False
    red, green, blue = np.moveaxis(frame, 2, 0)
    highest, lowest = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    return bool(np.any(highest - lowest > tolerance))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation, 1 to 8, to the first two axes."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


class FrameStack(Source):
    """Frames that are decoded one at a time, and stacked as height × width × frames (× 3)."""

    kind: Kind = "video"
    #: By how much a lossy codec may set apart the channels of a grey frame.
    grey_tolerance = 0
    channels = 1

    @property
    def roles(self) -> Roles:
        if self.kind == "image":
            return Role.SPACE, Role.SPACE, Role.COLOUR if self.shape[2] <= 4 else Role.BAND
        return (Role.SPACE, Role.SPACE, Role.TIME, Role.COLOUR)[: len(self.shape)]

    @abstractmethod
    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        """The frames with these ascending numbers, each h × w × 1 or h × w × 3."""

    def probe_numbers(self) -> range:
        """Every frame of a short stack, and an even spread over a long one."""
        height, width, count = self.shape[:3]
        return range(0, count, 1 + count // max(3, PROBE_PIXELS // (height * width)))

    def find_channels(self, frames: Iterable[np.ndarray]) -> None:
        self.channels = 3 if any(has_colour(frame, self.grey_tolerance) for frame in frames) else 1
        self.shape = self.shape[:3] + (3,) * (self.channels == 3)

    def load(self, region: Region) -> np.ndarray:
        rows, columns, numbers = (indices(part) for part in region[:3])
        stack = np.empty((len(numbers), len(rows), len(columns), self.channels), self.dtype)
        done = 0
        for number, frame in zip(numbers, self.frames(numbers), strict=False):
            if frame.shape[:2] != self.shape[:2]:
                sizes = f"{size_text(frame.shape[:2])}, the first is {size_text(self.shape[:2])}"
                raise self.request.error(f"its frames have mixed sizes: frame {number} is {sizes}")
            part = frame[region[:2]]
            stack[done] = self._grey(part, number) if part.shape[2] > self.channels else part
            done += 1
        if done < len(numbers):
            raise self.request.error(f"it is truncated or damaged: frame {numbers[done]} cannot be decoded")
        stack = np.moveaxis(stack, 0, 2)
        return stack[..., region[3]] if self.channels == 3 else stack[..., 0]

    def _grey(self, frame: np.ndarray, number: int) -> np.ndarray:
        if has_colour(frame, self.grey_tolerance):
            raise self.request.error(f"frame {number} is in colour among grey ones. Leave it out with data.crop")
        return np.rint(frame @ _LUMA)[..., None] if self.grey_tolerance else frame[..., :1]


def each_frame(stack: np.ndarray) -> np.ndarray:
    """A stack as `read` returns it, viewed as frames × h × w × channels."""
    return np.moveaxis(stack if stack.ndim == 4 else stack[..., None], 2, 0)
