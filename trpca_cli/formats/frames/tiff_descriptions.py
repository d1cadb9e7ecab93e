"""What OME, ImageJ and tifffile write about a stack, made true of a crop of it."""

import json
import math
from dataclasses import dataclass
from typing import Any
from xml.dom import minidom

import numpy as np
import tifffile

from trpca_cli.formats.frames.tiff_series import Stack


@dataclass(frozen=True)
class Cut:
    """The part of a stack that is written."""

    stack: Stack
    rows: range
    columns: range
    #: For each of the stack's axes across pages.
    across: list[range]
    #: Of a pixel's samples, those written as data, and those that follow them as alpha.
    samples: list[int]
    alphas: list[int]
    is_whole: bool

    @property
    def by_letter(self) -> dict[str, range]:
        return {"Y": self.rows, "X": self.columns, **dict(zip(self.stack.letters, self.across, strict=True))}

    @property
    def count(self) -> int:
        return math.prod(map(len, self.across))


def shaped_description(text: str, cut: Cut, page_shape: tuple[int, ...], page_axes: str) -> bytes:
    fields = json.loads(text) if text.startswith("{") else {}
    fields.pop("truncated", None)
    if len(cut.stack.series) > 1:
        fields.pop("shape", None)
    else:
        axes = [(letter, len(part)) for letter, part in zip(cut.stack.letters, cut.across, strict=True)]
        axes = [axis for axis in axes if axis[1] > 1]
        fields["shape"] = [*(length for _, length in axes), *page_shape]
        if "axes" in fields:
            fields["axes"] = "".join(letter for letter, _ in axes) + page_axes
    return json.dumps(fields).encode()


def imagej_description(content: bytes, cut: Cut) -> bytes:
    """As bytes, since ImageJ writes its units in the encoding of the machine."""
    fields = dict(line.split(b"=", 1) for line in content.splitlines() if b"=" in line)
    parts = cut.by_letter
    fields[b"images"] = b"%d" % cut.count
    for letter, key in (("C", b"channels"), ("Z", b"slices"), ("T", b"frames")):
        if letter in parts:
            fields[key] = b"%d" % len(parts[letter])
    for letter, key in (("Z", b"spacing"), ("T", b"finterval")):
        if letter in parts and key in fields and parts[letter].step > 1:
            fields[key] = b"%a" % (float(fields[key]) * parts[letter].step)
    for letter, key in (("X", b"xorigin"), ("Y", b"yorigin"), ("Z", b"zorigin")):
        if letter in parts and key in fields:
            fields[key] = b"%a" % ((float(fields[key]) - parts[letter].start) / parts[letter].step)
    return b"".join(b"%s=%s\n" % field for field in fields.items())


def imagej_tags(file: Any, cut: Cut) -> tuple[Any, ...]:
    """The notes, and the labels, lookup tables and display ranges of the planes and channels that stay."""
    old, channels = file.imagej_metadata, cut.by_letter.get("C")
    new = {name: old[name] for name in ("Info", "Properties", "LUTs", "Ranges") if name in old}
    if len(labels := np.atleast_1d(old.get("Labels", []))) == math.prod(cut.stack.lengths):
        new["Labels"] = labels.reshape(cut.stack.lengths)[np.ix_(*cut.across)].ravel().tolist()
    if channels and "LUTs" in new:
        new["LUTs"] = list(np.reshape(new["LUTs"], (-1, 3, 256))[channels.start : channels.stop : channels.step])
    if channels and "Ranges" in new:
        new["Ranges"] = (
            np.reshape(new["Ranges"], (-1, 2))[channels.start : channels.stop : channels.step].ravel().tolist()
        )
    return tuple(tifffile.imagej_metadata_tag(new, file.byteorder))


def ome_description(file: Any, cut: Cut) -> bytes:
    """For a file that holds the planes of each series in turn."""
    document = minidom.parseString(file.ome_metadata)
    images = [pixels for pixels in document.getElementsByTagNameNS("*", "Pixels") if _children(pixels, "TiffData")]
    first = 0
    for number, (pixels, series) in enumerate(zip(images, file.series, strict=True)):
        count = series.size // series.keyframe.size
        if number in cut.stack.series:
            count = cut.count
            _cut_ome_image(pixels, cut)
        kept, *others = _children(pixels, "TiffData")
        for other in others:
            pixels.removeChild(other)
        place = document.createElementNS(kept.namespaceURI, kept.tagName)
        place.setAttribute("IFD", str(first))
        place.setAttribute("PlaneCount", str(count))
        pixels.replaceChild(place, kept)
        first += count
    return document.toxml(encoding="UTF-8")


def ome_without_own_name(file: Any) -> bytes | None:
    """Planes without a UUID lie in the file that holds the header, whatever its name. None if there is no change."""
    document = minidom.parseString(file.ome_metadata)
    own_id, own_name = document.documentElement.getAttribute("UUID"), file.filename.lower()  # type: ignore[union-attr]
    references = document.getElementsByTagNameNS("*", "UUID")
    own = [
        each
        for each in references
        if each.getAttribute("FileName").lower() == own_name
        or (own_id and "".join(getattr(node, "data", "") for node in each.childNodes).strip() == own_id)
    ]
    for reference in own:
        reference.parentNode.removeChild(reference)  # type: ignore[union-attr]
    return document.toxml(encoding="UTF-8") if own else None


def _children(element: Any, name: str) -> list[Any]:
    return [child for child in element.childNodes if child.localName == name]


def _cut_ome_image(pixels: Any, cut: Cut) -> None:
    if cut.is_whole:
        return
    parts = dict.fromkeys("ZCT", range(1)) | cut.by_letter
    samples = len(cut.samples) + len(cut.alphas)
    for letter in "XYZCT":
        pixels.setAttribute(f"Size{letter}", str(len(parts[letter]) * (samples if letter == "C" else 1)))
    for letter, name in (*((letter, f"PhysicalSize{letter}") for letter in "XYZ"), ("T", "TimeIncrement")):
        if pixels.hasAttribute(name) and parts[letter].step > 1:
            pixels.setAttribute(name, repr(float(pixels.getAttribute(name)) * parts[letter].step))
    for number, channel in enumerate(_children(pixels, "Channel")):
        channel.setAttribute("SamplesPerPixel", str(samples))
        if number not in parts["C"]:
            pixels.removeChild(channel)
    for plane in _children(pixels, "Plane"):
        place = {letter: int(plane.getAttribute(f"The{letter}")) for letter in "ZCT"}
        if all(index in parts[letter] for letter, index in place.items()):
            for letter, index in place.items():
                plane.setAttribute(f"The{letter}", str(parts[letter].index(index)))
        else:
            pixels.removeChild(plane)
