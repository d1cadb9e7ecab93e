"""The keywords of a FITS header that count pixels, after a crop.

Astropy slices a WCS, but would write it back in other keywords than the file's own, and leave those in place.
"""

import re
import string
from typing import Any

from trpca_cli.formats.regions import Region

#: Sections of the detector, IRAF's physical coordinates, and distortions by look-up table.
_UNCROPPED = re.compile(r"(DATA|TRIM|BIAS|CCD|DET)SEC|LTV\d|CPDIS\d|D2IMDIS\d")


def uncropped_keywords(header: Any) -> list[str]:
    return [key for key in header if _UNCROPPED.fullmatch(key)]


def crop(header: Any, index: Region) -> None:
    """Each pixel that stays keeps its place in every coordinate system of the header."""
    axes = range(1, len(index) + 1)
    for system in ("", *string.ascii_uppercase):
        if not any(f"{key}{axis}{system}" in header for key in ("CTYPE", "CRPIX", "CRVAL") for axis in axes):
            continue
        matrices = [
            kind for kind in ("PC", "CD") if any(f"{kind}{i}_{j}{system}" in header for i in axes for j in axes)
        ]
        for axis, part in zip(axes, index[::-1], strict=True):
            if part.start or part.step > 1:
                key = f"CRPIX{axis}{system}"
                header[key] = (header.get(key, 0) - 1 - part.start) / part.step + 1
            if part.step == 1:
                continue
            # A matrix has a column for each axis of pixels. Without one, the axis has an increment.
            keys = [f"{kind}{row}_{axis}{system}" for kind in matrices for row in axes] or [f"CDELT{axis}{system}"]
            for key in keys:
                is_1_by_default = key in (f"PC{axis}_{axis}{system}", f"CDELT{axis}{system}")
                if key in header or is_1_by_default:
                    header[key] = header.get(key, 1) * part.step
