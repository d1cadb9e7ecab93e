"""A plug-in for pydicom, for what Pillow cannot decode. GDCM would end the process on a damaged file."""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_CODECS = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg8"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls"),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL), "jpeg2k"
    ),
}


def is_available(syntax: uid.UID) -> bool:
    return syntax in _CODECS


def decode(frame: bytes, runner: DecodeRunner) -> bytes:
    codec = _CODECS[runner.transfer_syntax]
    if codec == "jpeg8":
        # libjpeg paints what is cut off grey, and pydicom converts the colours itself.
        if b"\xff\xd9" not in frame[-16:]:
            raise ValueError("the frame has no end")
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    else:
        pixels = imagecodecs.jpegls_decode(frame) if codec == "jpegls" else imagecodecs.jpeg2k_decode(frame)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", int(pixels.shape[-1] != runner.samples_per_pixel))
    return pixels.astype(runner.pixel_dtype).tobytes()


def register() -> None:
    for decoder in map(get_decoder, _CODECS):
        if "imagecodecs" not in decoder.available_plugins:
            decoder.add_plugin("imagecodecs", (__name__, "decode"))
