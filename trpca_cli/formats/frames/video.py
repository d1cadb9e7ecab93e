"""AVI, MP4, QuickTime and Matroska video through FFmpeg."""

import shutil
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import FrameStack, is_untouched
from trpca_cli.formats.frames.pixels import SAMPLE_PIXELS, count_channels, upright
from trpca_cli.formats.frames.video_container import VideoCodec, find_times, left_out, open_video, write_video
from trpca_cli.formats.frames.video_planes import Planes, bits_of, family, is_grey, orientation_of, to_pixels
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Deferred, Region, indices, region_shape, whole

_KEY_FRAME_SAMPLES = 16


class _SequentialDecoder:
    """Decodes on from where it stopped. Seeking goes by time, which does not give exact frame numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._decoder, self._position = self._from_the_start(), 0

    def _from_the_start(self) -> Generator[Any, None, None]:
        with open_video(self._path) as container:
            yield from container.decode(video=0)

    def frames(self, numbers: Sequence[int]) -> Iterator[Any]:
        if numbers[0] < self._position:
            self.close()
            self._decoder, self._position = self._from_the_start(), 0
        for frame in islice(self._decoder, numbers[-1] + 1 - self._position):
            self._position += 1
            if self._position - 1 in numbers:
                yield frame

    def close(self) -> None:
        self._decoder.close()


class VideoSource(FrameStack):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.times = find_times(request)
        with open_video(self.path) as container:
            stream = container.streams.video[0]
            self.time_base: Fraction = stream.time_base
            self.aspect: Fraction | None = stream.sample_aspect_ratio
            first = next(container.decode(stream), None)
        if first is None:
            raise request.error("it holds no frames")
        bits = bits_of(first)
        self.declare_encoding(Encoding(np.dtype(np.uint16 if bits > 8 else np.uint8), storable=(0, 2**bits - 1)))
        self.orientation = orientation_of(first)
        height, width = (first.height, first.width)[:: -1 if self.orientation > 4 else 1]
        self.shape = (height, width, len(self.times))
        self.grain = self.frame_grain
        self._decoder: _SequentialDecoder | None = None
        self.set_channels(1 if family(first) == "gray" else self._count_channels())

    def _count_channels(self) -> int:
        return count_channels((to_pixels(frame, is_grey(frame)) for frame in self._sample()), *self.shape[:2])

    def _sample(self) -> Iterator[Any]:
        """Every frame of a short video; of a long one, the start and then key frames spread over the rest."""
        budget = SAMPLE_PIXELS // (self.shape[0] * self.shape[1])
        with open_video(self.path) as container:
            yield from islice(container.decode(video=0), budget)
            for time in self.times[budget:][:: -1 - len(self.times) // _KEY_FRAME_SAMPLES]:
                container.seek(time, stream=container.streams.video[0])
                yield from islice(container.decode(video=0), 1)

    def _decode(self, numbers: Sequence[int]) -> Iterator[Any]:
        with closing(_SequentialDecoder(self.path)) as decoder:
            yield from decoder.frames(numbers)

    def _pixels(self, frame: Any) -> np.ndarray:
        return upright(to_pixels(frame, len(self.shape) == 3 and is_grey(frame)), self.orientation)

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self._pixels, self._decoder.frames(numbers) if self._decoder else self._decode(numbers))

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        try:
            with closing(decoder := _SequentialDecoder(self.path)):
                self._decoder = decoder
                yield
        finally:
            self._decoder = None

    @property
    def coords(self) -> Mapping[str, Any]:
        """When each frame is shown, in seconds."""
        return {"frame": np.array(self.times) * float(self.time_base)}

    @property
    def meaning(self) -> Meaning:
        return Meaning(label_units={"frame": "s"}, label_names={"frame": "time"})

    def _codec(self, region: Region) -> VideoCodec:
        is_cropped = region[:2] != whole(self.shape)[:2]
        stretch = Fraction(region[1].step, region[0].step) ** (-1 if self.orientation > 4 else 1)
        aspect = self.aspect if stretch == 1 else (self.aspect or 1) * stretch
        first, extension = next(self._decode([0])), self.request.extension.lower()
        return VideoCodec.of(first, extension, len(self.shape) == 3, is_cropped, aspect)

    def target_name(self) -> str:
        return f"restored{self._codec(whole(self.shape)).extension}"

    def check_writable(self, region: Region) -> list[str]:
        region = self._bounded(region)
        codec = self._codec(region)
        codec.try_out(self.request, *region_shape(region)[:2])
        streams = left_out(self.path, codec, has_all_frames=region[2] == whole(self.shape)[2])
        return [*super().check_writable(region), *codec.losses, *streams]

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        if target.suffix == self.path.suffix.lower() and is_untouched(self, stored, region):
            shutil.copyfile(self.path, target)
            return
        codec = self._codec(region)

        def repaired() -> Iterator[Any]:
            for place, frame in enumerate(self._decode(indices(region[2]))):
                original = self._pixels(frame)[region[:2]]
                planes = Planes(frame, codec.pixel_format, self.orientation, region[:2])
                planes.patch(original, self.patched(original, stored, region, place))
                yield planes.frame()

        write_video(self.path, target, codec, repaired(), self.times, indices(region[2]))
