"""Frames that are decoded one at a time, and stacked as height × width × frames (× 3)."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from trpca_cli.formats.file_request import size_text
from trpca_cli.formats.frames.pixels import has_colour
from trpca_cli.formats.regions import Region, Values, indices, whole
from trpca_cli.formats.source import Kind, Source
from trpca_cli.roles import Role, Roles

OTHER_COLOURS = "The format needs all three colours, so those outside the crop are written as they were."


def is_untouched(source: Source, stored: Values, region: Region) -> bool:
    """Whether a copy of the file is the result, which spares it whatever encoding would cost."""
    pairs = ((stored[piece], source.load(piece)) for piece in source.pieces(source.shape))
    return region == whole(source.shape) and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def grey_of(source: Source, frame: np.ndarray, number: int) -> np.ndarray:
    """The one channel of a frame in a stack whose sample was grey."""
    if has_colour(frame):
        raise source.request.error(f"frame {number} is in colour among grey ones. Leave it out with data.crop")
    return frame[..., :1]


class FrameStack(Source):
    kind: Kind = "video"
    storage_order = (2,)

    @property
    def roles(self) -> Roles:
        return (Role.SPACE, Role.SPACE, Role.TIME, Role.COLOUR)[: len(self.shape)]

    @property
    def dims(self) -> tuple[str, ...]:
        return ("row", "column", "frame", "colour")[: len(self.shape)]

    @abstractmethod
    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        """The upright frames with these ascending numbers, each h × w × 1 or h × w × 3."""

    def set_channels(self, channels: int) -> None:
        self.shape = self.shape[:3] + (3,) * (channels == 3)

    @property
    def frame_grain(self) -> tuple[int, ...]:
        return (*self.shape[:2], 1, 3)

    def each(self, region: Region) -> Iterator[np.ndarray]:
        """The region's frames in order, with all their colours."""
        numbers, done = indices(region[2]), 0
        for number, frame in zip(numbers, self.frames(numbers), strict=False):
            if frame.shape[:2] != self.shape[:2]:
                sizes = f"{size_text(frame.shape[:2])}, the first is {size_text(self.shape[:2])}"
                raise self.request.error(f"its frames have mixed sizes: frame {number} is {sizes}")
            part = grey_of(self, frame[region[:2]], number) if len(self.shape) == 3 else frame[region[:2]]
            yield np.broadcast_to(part.astype(self.dtype, copy=False), (*part.shape[:2], *(self.shape[3:] or [1])))
            done += 1
        if done < len(numbers):
            raise self.request.error(f"it is truncated or damaged: frame {numbers[done]} cannot be decoded")

    def load(self, region: Region) -> np.ndarray:
        rows, columns, numbers = (indices(part) for part in region[:3])
        is_grey = len(self.shape) == 3
        stack = np.empty((len(numbers), len(rows), len(columns), 1 if is_grey else 3), self.dtype)
        for place, frame in enumerate(self.each(region)):
            stack[place] = frame
        stack = np.moveaxis(stack, 0, 2)
        return stack[..., 0] if is_grey else stack[..., region[3]]

    def check_writable(self, region: Region) -> list[str]:
        return [OTHER_COLOURS] * (self._bounded(region)[3:] != whole(self.shape)[3:])

    def patched(self, original: np.ndarray, stored: Values, region: Region, place: int) -> np.ndarray:
        """Frame `place` of `stored`, with the channels of `original`, which is that frame's crop as decoded."""
        frame = np.array(np.broadcast_to(original, (*original.shape[:2], max((original.shape[2], *self.shape[3:])))))
        frame[(..., *(region[3:] or [slice(None)]))] = np.atleast_3d(stored[:, :, place])
        return frame
