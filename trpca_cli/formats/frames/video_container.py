"""A video file's streams: when its frames are shown, whether all are there, and a lossless copy with new frames."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import av
import av.logging
from av.video.reformatter import ColorRange

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.frames.video_planes import (
    RGB_MATRIX,
    bits_of,
    display_matrix,
    family,
    has_alpha,
    is_limited,
    with_depth,
)
from trpca_cli.notes import counted

_MUXERS = {".avi": "avi", ".mkv": "matroska", ".mov": "mov", ".mp4": "mp4", ".m4v": "mp4"}
#: What H.264 holds without loss. In MP4, players know it better than FFV1.
_H264_FORMATS = re.compile(r"gbrp|yuv4(20|22|44)p(10le)?")
_UNSPECIFIED = 2
_AVI_INDEX_ENTRY_BYTES = 16


def open_video(path: Path) -> Any:
    # A playlist under a video's extension could otherwise make FFmpeg open other files or the network.
    options = {"format_whitelist": "avi,mov,mp4,matroska,webm", "protocol_whitelist": "file"}
    return av.open(str(path.absolute()), container_options=options, metadata_errors="replace")


@contextmanager
def _logged_errors() -> Iterator[list[tuple[int, str, str]]]:
    level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skips)


def find_times(request: Request) -> list[int]:
    """Each frame's time stamp. Packets give them quickly, and show whether the file is cut short."""
    times, packets, end = [], 0, 0
    with _logged_errors() as errors, open_video(request.path) as container:
        if not container.streams.video:
            raise request.error("it holds no video stream, or is truncated before one")
        stream, is_avi = container.streams.video[0], container.format.name == "avi"
        for packet in container.demux():
            end = max(end, (packet.pos or 0) + packet.size)
            if packet.size and packet.stream is stream:
                if packet.is_corrupt:
                    raise request.error(f"it is truncated or damaged at frame {packets}")
                packets += 1
                times += [] if packet.is_discard else [packet.dts if is_avi or packet.pts is None else packet.pts]
        promised, size = stream.frames, request.path.stat().st_size
        if is_avi:
            # The header counts dropped frames too. A whole file goes on after its last frame, with an index.
            is_cut = max(packets, max(times, default=0) + 1) < promised and size - end < _AVI_INDEX_ENTRY_BYTES
        else:
            # An edit list may hide the end of an MP4.
            is_cut = packets < promised and any(entry.pos + entry.size > size for entry in stream.index_entries)
    # Matroska states no number of frames.
    if is_cut or any("ended prematurely" in message for _, _, message in errors):
        raise request.error(f"it is truncated after {counted(packets, 'frame')}")
    if is_avi and packets != promised:
        # Some of the packets are placeholders, which only the decoder can tell.
        with open_video(request.path) as container:
            times = [frame.pts for frame in container.decode(video=0)]
    # Two frames cannot be written with one time stamp.
    return list(accumulate(sorted(times), lambda before, time: max(time, before + 1)))


@dataclass(frozen=True)
class VideoCodec:
    """How repaired frames are stored without loss, as nearly as the input's were as that allows."""

    extension: str
    name: str
    #: Planar.
    pixel_format: str
    #: The encoder's attributes for the matrix, range, primaries and transfer function.
    colour_tags: dict[str, int]
    display_matrix: list[int] | None
    #: A pixel's width over its height.
    aspect: Fraction | None
    losses: tuple[str, ...]

    @classmethod
    def of(cls, frame: Any, extension: str, is_grey: bool, is_cropped: bool, aspect: Fraction | None) -> Self:
        bits, alpha, losses = bits_of(frame), "a" * has_alpha(frame), []
        if family(frame) == "gray" and not alpha:
            name = "gray"
        elif family(frame) == "gbrp" or (bits == 8 and not is_grey) or family(frame) == "gray":
            # 8-bit YUV has fewer colours than RGB, and could not hold the repaired ones.
            name = f"gbr{alpha}p"
        else:
            # Pixels that share their chroma can be neither cut apart nor given a new colour.
            shared = re.match(r"yuvj?(420|422)p", frame.format.name)
            can_share = is_grey and not (is_cropped or frame.width % 2 or frame.height % 2)
            name = f"yuv{alpha}{shared[1] if shared and can_share else 444}p"
        pixel_format = with_depth(name, bits)
        is_rgb = name.startswith("gbr")
        is_full_yuv = family(frame) == "yuv" and not is_limited(frame)
        is_tagged = {frame.color_primaries, frame.color_trc} != {_UNSPECIFIED} or (
            name.startswith("yuv") and (is_full_yuv or frame.colorspace != _UNSPECIFIED)
        )
        # QuickTime cannot hold FFV1, and neither AVI nor FFV1 has a place for colour tags.
        bars_ffv1 = extension == ".mov" or (extension == ".avi" and is_tagged)
        is_mp4, is_stretched = _MUXERS[extension] in ("mp4", "mov"), aspect not in (None, 1)
        is_h264 = (bars_ffv1 or is_mp4 or is_stretched) and _H264_FORMATS.fullmatch(pixel_format)
        if is_stretched and not (is_h264 or is_mp4):
            losses.append(f"A repaired video no longer says that its pixels have an aspect of {aspect}.")
        codec = ("libx264rgb" if is_rgb else "libx264") if is_h264 else "ffv1"
        if bars_ffv1 and not is_h264:
            old, extension = extension, ".mp4" if extension == ".mov" else ".mkv"
            losses.append(f"No codec holds {pixel_format} without loss in {old}, so the result is restored{extension}.")
        if is_rgb and family(frame) == "yuv":
            losses.append("Repaired frames are stored as RGB, to be exact; their matrix and range tags then say so.")
        if any(frame.side_data.get(kind) for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL")):
            losses.append("A repaired video loses its HDR mastering data. Its primaries and transfer function stay.")
        if frame.interlaced_frame:
            losses.append("A repaired video keeps both fields of each frame, but is not marked as interlaced.")
        tags = {
            "colorspace": RGB_MATRIX if is_rgb else frame.colorspace,
            "color_range": ColorRange.JPEG if is_rgb or is_full_yuv else frame.color_range,
            "color_primaries": frame.color_primaries,
            "color_trc": frame.color_trc,
        }
        return cls(extension, codec, pixel_format, tags, display_matrix(frame), aspect, tuple(losses))

    def add_stream(self, container: Any, rate: Fraction, height: int, width: int) -> Any:
        options = {"qp": "0", "preset": "veryfast"}
        if self.name == "ffv1":
            # The default level cuts each frame into slices, which a sliver is too small for.
            options = {"level": "1"} if min(height, width) < 16 else {}
        stream = container.add_stream(self.name, rate, options=options, height=height, width=width)
        stream.pix_fmt = {"gbrp": "bgr0", "gbrap": "bgra"}.get(self.pixel_format, self.pixel_format)
        for name, value in self.colour_tags.items():
            setattr(stream.codec_context, name, value)
        if self.aspect:
            stream.codec_context.sample_aspect_ratio = self.aspect
        stream.set_display_matrix(self.display_matrix)
        return stream

    def try_out(self, request: Request, height: int, width: int) -> None:
        try:
            with av.open(io.BytesIO(), "w", format=_MUXERS[self.extension]) as container:
                self.add_stream(container, Fraction(25), height, width)
                container.start_encoding()
        except (av.FFmpegError, ValueError) as error:
            raise request.error(f"FFmpeg cannot write its {self.pixel_format} frames without loss ({error})") from error


def _copy_streams(original: Any, container: Any) -> dict[int, Any]:
    """For the sound, subtitles and attachments that the container can hold, their new streams by the old index."""
    copies = {}
    for stream in original.streams:
        is_track = stream.type in ("audio", "subtitle") and stream.codec_context
        if stream.type == "attachment" and container.format.name == "matroska":
            copies[stream.index] = container.add_attachment(stream.name, stream.mimetype, stream.data)
        elif is_track and stream.codec_context.codec.canonical_name in container.supported_codecs:
            copy = copies[stream.index] = container.add_stream_from_template(stream)
            copy.metadata.update(stream.metadata)
            copy.disposition = stream.disposition.value
    return copies


def left_out(path: Path, codec: VideoCodec, has_all_frames: bool) -> list[str]:
    with open_video(path) as original, av.open(io.BytesIO(), "w", format=_MUXERS[codec.extension]) as container:
        kept = {original.streams.video[0].index, *_copy_streams(original, container)}
        # The muxer makes a new track from the time code among the video's metadata.
        lost = [each for each in original.streams if each.index not in kept and "timecode" not in each.metadata]
        names = [f"{stream.type} stream {stream.index}" for stream in lost]
        names += ["chapters"] * bool(original.chapters() and not has_all_frames)
    return [f"A repaired video leaves out the input's {listing(names)}."] if names else []


def write_video(
    path: Path, target: Path, codec: VideoCodec, frames: Iterator[Any], times: list[int], numbers: range
) -> None:
    """The frames with these numbers at their own times, counted from the first, with the sound that goes with them."""
    with open_video(path) as original, av.open(str(target.absolute()), "w", _MUXERS[codec.extension]) as container:
        old = original.streams.video[0]
        rate, tick = old.average_rate or old.guessed_rate or Fraction(25), old.time_base
        shift = times[numbers[0]] if numbers[0] else 0
        last = round((old.start_time or 0) + (old.duration or 0))
        ends = [*times[1:], last if last > times[-1] else times[-1] + max(1, round(1 / (rate * tick)))]
        durations = {times[n] - shift: ends[min(n + numbers.step, len(times)) - 1] - times[n] for n in numbers}
        start = shift * tick if numbers[0] else -float("inf")
        stop = ends[numbers[-1] + numbers.step - 1] * tick if numbers[-1] + numbers.step < len(times) else float("inf")

        frame = next(frames)
        stream = codec.add_stream(container, rate / numbers.step, frame.height, frame.width)
        stream.time_base = stream.codec_context.time_base = tick
        container.metadata.update(original.metadata)
        stream.metadata.update({name: text for name, text in old.metadata.items() if name.lower() != "encoder"})
        if len(numbers) == len(times):
            container.set_chapters(original.chapters())
        copies = _copy_streams(original, container)
        others = (
            packet
            for packet in (original.demux() if copies else ())
            if packet.size and packet.stream.index in copies and start <= _time(packet) < stop
        )
        waiting = next(others, None)

        def mux(packets: list[Any], until: Fraction | float) -> None:
            nonlocal waiting
            for packet in packets:
                packet.duration = durations[packet.pts]
                container.mux(packet)
            while waiting is not None and _time(waiting) <= until:
                if waiting.pts is not None:
                    waiting.pts = waiting.dts = waiting.pts - round(shift * tick / waiting.time_base)
                waiting.stream = copies[waiting.stream.index]
                container.mux(waiting)
                waiting = next(others, None)

        for number in numbers:
            frame.pts, frame.time_base = times[number] - shift, tick
            for name, value in codec.colour_tags.items():
                setattr(frame, name, value)
            mux(stream.encode(frame), times[number] * tick)
            frame = next(frames, frame)
        mux(stream.encode(), float("inf"))


def _time(packet: Any) -> Fraction:
    return (packet.pts or 0) * packet.time_base
