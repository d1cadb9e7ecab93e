"""AVI, MP4 and QuickTime video through FFmpeg, written back with lossless codecs."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.frames.frame_stack import PROBE_PIXELS, FrameStack, each_frame
from trpca_cli.formats.source import Region, whole

#: Lossy coding leaves the chroma of a grey video a level or two from neutral, which is this much in 8-bit RGB.
_CHROMA_NOISE = 4
_SPREAD_PROBES = 16


class VideoSource(FrameStack):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with self._open() as container:
            if not container.streams.video:
                raise request.error("it holds no video stream")
            stream = container.streams.video[0]
            self.is_avi = container.format.name == "avi"
            self.rate = stream.average_rate or stream.guessed_rate or Fraction(25)
            first = next(container.decode(stream), None)
            if first is None:
                raise request.error("it holds no frames")
        deep = max(component.bits for component in first.format.components) > 8
        self.dtype = np.dtype(np.uint16 if deep else np.uint8)
        stored_grey = first.format.name.startswith("gray")
        self.pixel_format = _pixel_format(self.dtype, 1 if stored_grey else 3)
        if not (stored_grey or first.format.is_rgb or first.format.has_palette):
            self.grey_tolerance = _CHROMA_NOISE * (257 if deep else 1)
        self.quarter_turns = round(first.rotation / 90)
        height, width, _ = self._pixels(first).shape
        self.shape = (height, width, self._count_frames())
        if not stored_grey:
            self.find_channels(self._probes())

    def _open(self) -> Any:
        # A playlist under a video's extension could otherwise make FFmpeg open other files or the network.
        options = {"format_whitelist": "avi,mov,mp4,matroska,webm", "protocol_whitelist": "file"}
        return av.open(str(self.path.absolute()), container_options=options, metadata_errors="replace")

    def _pixels(self, frame: Any) -> np.ndarray:
        return np.rot90(np.atleast_3d(frame.to_ndarray(format=self.pixel_format)), self.quarter_turns)

    def _count_frames(self) -> int:
        """Count packets, which is quick. Decode only if they disagree with the header, as placeholder frames do."""
        packets = shown = last = 0
        with self._open() as container:
            stream = container.streams.video[0]
            promised = stream.frames
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise self.request.error(f"it is truncated or damaged at frame {packets}")
                if packet.size:
                    packets, shown, last = packets + 1, shown + (not packet.is_discard), packet.dts or 0
            # AVI counts dropped frames too, and an edit list may hide the end of an MP4.
            reached = max(packets, last + 1) if self.is_avi else packets
            size = self.path.stat().st_size
            if reached < promised and (self._riff_size() > size if self.is_avi else _index_end(stream) > size):
                raise self.request.error(f"it is truncated: {packets} of {promised} frames are there")
        if packets == promised or not self.is_avi:
            return shown
        with self._open() as container:
            return sum(1 for _ in container.decode(video=0))

    def _riff_size(self) -> int:
        """The length that an AVI's top-level chunks declare."""
        end = 0
        with self.path.open("rb") as file:
            while (header := file.read(8)).startswith(b"RIFF"):
                end += 8 + int.from_bytes(header[4:], "little")
                file.seek(end)
        return end

    def _probes(self) -> Iterator[np.ndarray]:
        """Every frame of a short video; of a long one, the start and then key frames spread over the rest."""
        height, width, count = self.shape
        budget = max(1, PROBE_PIXELS // (height * width))
        yield from self.frames(range(min(count, budget)))
        if count > budget:
            with self._open() as container:
                for step in range(1, _SPREAD_PROBES + 1):
                    container.seek((container.duration or 0) * step // _SPREAD_PROBES)
                    yield from map(self._pixels, islice(container.decode(video=0), 1))

    def frames(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        # Seeking goes by time, which does not give exact frame numbers.
        with self._open() as container:
            for number, frame in enumerate(islice(container.decode(video=0), numbers[-1] + 1)):
                if number in numbers:
                    yield self._pixels(frame)

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        frames = each_frame(stored)
        pixel_format = _pixel_format(self.dtype, frames.shape[3])
        muxer = {".avi": "avi", ".mov": "mov"}.get(target.suffix, "mp4")
        with self._open() as original, av.open(str(target.absolute()), "w", format=muxer) as container:
            container.metadata.update(original.metadata)
            rate = self.rate / region[2].step
            stream: Any
            if muxer == "avi" or self.dtype == np.uint16:
                stream = container.add_stream("ffv1", rate)
                stream.pix_fmt = {"rgb24": "bgr0", "rgb48le": "gbrp16le"}.get(pixel_format, pixel_format)
            else:
                stream = container.add_stream("libx264rgb", rate, options={"qp": "0", "preset": "veryfast"})
                stream.pix_fmt = pixel_format = "rgb24"
                frames = np.broadcast_to(frames, (*frames.shape[:3], 3))
            stream.height, stream.width = stored.shape[:2]
            if aspect := original.streams.video[0].sample_aspect_ratio:
                aspect = 1 / aspect if self.quarter_turns % 2 else aspect
                stream.codec_context.sample_aspect_ratio = aspect * region[1].step / region[0].step
            tracks = original.streams.audio if region[2] == whole(self.shape)[2] else ()
            sound = {
                track.index: container.add_stream_from_template(track)
                for track in tracks
                if track.codec_context and track.codec_context.codec.canonical_name in container.supported_codecs
            }
            for number, pixels in enumerate(frames):
                pixels = np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
                frame = av.VideoFrame.from_ndarray(pixels, format=pixel_format)
                frame.pts = number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
            for packet in original.demux() if sound else ():
                if packet.size and packet.stream.index in sound:
                    packet.stream = sound[packet.stream.index]
                    container.mux(packet)


def _pixel_format(dtype: np.dtype, channels: int) -> str:
    grey, colour = ("gray", "rgb24") if dtype == np.uint8 else ("gray16le", "rgb48le")
    return grey if channels == 1 else colour


def _index_end(stream: Any) -> int:
    """Where the last frame that the index lists ends in the file."""
    return max((entry.pos + entry.size for entry in stream.index_entries), default=0)
