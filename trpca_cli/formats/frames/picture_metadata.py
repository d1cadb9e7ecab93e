"""A picture's EXIF, XMP and IPTC for a changed copy: all that they say, but no thumbnail of the input."""

import struct
from collections.abc import Mapping
from typing import Any

from lxml import etree
from PIL import ExifTags, Image

#: Photoshop's resources for IPTC, the copyright flag, its address, and IPTC's digest. The others describe the pixels.
_CREDITS = (0x0404, 0x040A, 0x040B, 0x0425)
_APP13, _LONGEST_SEGMENT = b"\xff\xed", 2**16 - 3
_PHOTOSHOP = b"Photoshop 3.0\0"
_SIZE_TAGS: tuple[int, int] = (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)


def exif_for(content: bytes, size: tuple[int, int]) -> bytes:
    """`size` is the width and the height as stored. Pillow leaves out the thumbnail's directory as it writes."""
    exif = Image.Exif()
    exif.load(content)
    details = exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else {}
    stale = {tag: length for tag, length in zip(_SIZE_TAGS, size, strict=True) if details.get(tag, length) != length}
    if not (stale or exif.get_ifd(ExifTags.IFD.IFD1)):
        return content  # A maker's notes may count on their place.
    details.update(stale)
    return exif.tobytes()


def xmp_for(content: bytes) -> bytes:
    if b"Thumbnails" not in content:
        return content
    root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, recover=True))
    if root is None:
        return b""
    etree.strip_elements(root, "{http://ns.adobe.com/xap/1.0/}Thumbnails", with_tail=False)
    return bytes(etree.tostring(root.getroottree(), encoding="utf-8"))


def credit_segments(resources: Mapping[int, Any]) -> bytes:
    """JPEG segments for the resources that Pillow has read, and does not write."""
    blocks = b"".join(
        b"8BIM" + struct.pack(">HHI", code, 0, len(content)) + content + bytes(len(content) % 2)
        for code, content in resources.items()
        if code in _CREDITS
    )
    room = _LONGEST_SEGMENT - len(_PHOTOSHOP)
    parts = (_PHOTOSHOP + blocks[start : start + room] for start in range(0, len(blocks), room))
    return b"".join(_APP13 + struct.pack(">H", len(part) + 2) + part for part in parts)
