"""The series that tifffile finds in a file, as stacks of planes that can be read and patched one at a time."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import tifffile

from trpca_cli.formats.file_request import Request

#: tifffile only logs these, and carries on with fewer pages or tags.
_SIGNS_OF_DAMAGE = ("offset", "corrupted tag list", "ImageJ series metadata invalid")
#: Well under the tags of one page, since an OME header also counts samples, and the pages of other files.
_LEAST_PAGE_BYTES = 8


@contextmanager
def open_tiff_file(request: Request) -> Iterator[Any]:
    damage: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and any(sign in record.getMessage() for sign in _SIGNS_OF_DAMAGE):
            damage.append(record.getMessage().rpartition("> ")[2].strip("')"))
        return False

    silenced = logging.root.manager.disable
    logging.disable(logging.NOTSET)
    tifffile.logger().addFilter(note)
    try:
        # An OME header could otherwise pull in other files.
        with tifffile.TiffFile(request.path, _multifile=False) as file:
            yield file
    finally:
        tifffile.logger().removeFilter(note)
        logging.disable(silenced)
    if damage:
        raise request.error(f"it is truncated or damaged ({damage[0]})")


@dataclass(frozen=True)
class Stack:
    """Planes of one size and type, which are the pages of these series."""

    name: str
    series: tuple[int, ...]
    #: tifffile's letters for the axes across planes, and their lengths, which are all over 1.
    letters: str
    lengths: tuple[int, ...]


def require_plausible_size(request: Request, file: Any) -> None:
    """Listing the planes that a header declares takes time and memory, so first see that they could be there."""

    def require(count: int, plane_bytes: int = _LEAST_PAGE_BYTES) -> None:
        if count * min(plane_bytes, _LEAST_PAGE_BYTES) > file.filehandle.size:
            raise request.error(f"it is truncated: its header promises {count} pages")

    images = re.findall(r"<(?:\w+:)?Pixels\s[^>]*", file.ome_metadata or "")
    require(sum(math.prod(map(int, re.findall(r"Size[ZCT]=.(\d+)", image))) for image in images))
    for series in file.series:
        require(_count(series), series.keyframe.nbytes)


def find_stacks(file: Any) -> list[Stack]:
    """A stack for each series, named by its number unless the file gives all of them different names."""
    found = {number: series for number, series in enumerate(file.series) if not _is_aside(series.keyframe)}
    names = {series.name for series in found.values() if series.name}
    stacks = []
    for place, (number, series) in enumerate(found.items()):
        outer = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) >= _count(series))
        axes = [(letter, n) for letter, n in zip(series.axes, series.shape[:outer], strict=False) if n > 1]
        name = series.name if len(names) == len(found) else str(place)
        stacks.append(Stack(name, (number,), "".join(letter for letter, _ in axes), tuple(n for _, n in axes)))
    return stacks


def joined(file: Any, stacks: list[Stack]) -> Stack | None:
    """Programs that add pages as they record make a nameless series of each addition. Those are one stack."""
    parts = [file.series[stack.series[0]] for stack in stacks]
    kinds = {(part.keyframe.shape, part.keyframe.photometric, part.dtype) for part in parts}
    if len(kinds) > 1 or any(part.name for part in parts) or any(len(stack.lengths) > 1 for stack in stacks):
        return None
    return Stack("", tuple(stack.series[0] for stack in stacks), "I", (sum(map(_count, parts)),))


def _is_aside(page: Any) -> bool:
    return bool(page.index and (page.is_reduced or page.is_mask))


def _count(series: Any) -> int:
    return int(series.size // series.keyframe.size)


@dataclass(frozen=True)
class Plane:
    series: Any
    number: int

    @property
    def page(self) -> Any:
        """Of a large stack, ImageJ and tifffile describe only the first page, and store the others behind it."""
        return self.series[0 if self.series.is_truncated else self.number]

    @property
    def palette(self) -> np.ndarray:
        """Each page has its own. It should have 16 bits, but some programs store 8."""
        colours = self.page.aspage().colormap.T
        return np.asarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)

    def _segments(self) -> list[tuple[int, int]]:
        if self.series.is_truncated:
            size = self.series.keyframe.nbytes
            return [(self.page.dataoffsets[0] + self.number * size, size)]
        return list(zip(self.page.dataoffsets, self.page.databytecounts, strict=True))

    def read(self, request: Request) -> np.ndarray:
        """Height × width × samples, as stored."""
        file, first = self.series.parent, self.series.keyframe
        if self.page is None:
            raise request.error(f"it is truncated: plane {self.number} of those that its header lists is not there")
        segments = self._segments()
        request.require_bytes(max(map(sum, segments)), file.filehandle.size)
        if self.series.is_truncated:
            file.filehandle.seek(segments[0][0])
            pixels = file.filehandle.read_array(file.byteorder + first.dtype.char, first.size)
        else:
            pixels = self.page.asarray(maxworkers=1)
        apart, _, height, width, together = first.shaped
        return np.moveaxis(pixels.reshape(apart, height, width, together), 0, 2).reshape(height, width, -1)

    @property
    def is_raw(self) -> bool:
        first = self.series.keyframe
        return bool(first.is_final and sum(size for _, size in self._segments()) == first.nbytes)

    def overwrite(self, pixels: np.ndarray, copy: BinaryIO) -> None:
        """Put the bytes of a raw plane in their place in a copy of the file."""
        first = self.series.keyframe
        pixels = np.moveaxis(pixels, 2, 0) if first.shaped[0] > 1 else pixels
        content = memoryview(pixels.astype(self.series.parent.byteorder + first.dtype.char).tobytes())
        for offset, size in self._segments():
            copy.seek(offset)
            content = content[copy.write(content[:size]) :]


def planes_of(file: Any, stack: Stack) -> list[Plane]:
    planes = [Plane(file.series[n], number) for n in stack.series for number in range(_count(file.series[n]))]
    # tifffile also sorts pages into series by their compression.
    return planes if len(stack.series) == 1 else sorted(planes, key=lambda plane: plane.page.treeindex)
