"""Formats that no extension gives away. Telling them apart needs none of their libraries."""

import gzip
import re
from pathlib import Path

from trpca_cli.formats.folder_listing import matching_files, visible_files

NETCDF_EXTENSIONS = (".nc", ".nc4", ".cdf", ".netcdf")
DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
PICTURE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")
_DICOM_MARK_AT = 128
_NIFTI_HEADER_BYTES = {348, 540}


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_dicom(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_file():
        return False
    if path.suffix.lower() in DICOM_EXTENSIONS:
        return True
    with path.open("rb") as file:
        return file.read(_DICOM_MARK_AT + 4)[_DICOM_MARK_AT:] == b"DICM"


def holds_dicom(folder: Path) -> bool:
    """An export may come with a few previews, and a folder of frames with the scan that they were made from."""
    paths = list(folder.iterdir()) if folder.is_dir() else []
    others = [path for path in paths if path.suffix.lower() not in PICTURE_EXTENSIONS]
    pictures = len(paths) - len(others)
    return any(path.name.upper() == "DICOMDIR" for path in others) or sum(map(is_dicom, others)) > pictures


def netcdf_series(path: Path) -> list[Path]:
    """The NetCDF files that a folder or a pattern stands for; none if it stands for something else."""
    if path.is_dir():
        found = visible_files(path, NETCDF_EXTENSIONS)
        # A download may come with a preview of each file.
        return found if found and len(found) >= len(visible_files(path, (*PICTURE_EXTENSIONS, ".hdr"))) else []
    found = matching_files(path)
    return found if all(each.suffix.lower() in NETCDF_EXTENSIONS for each in found) else []


def medical_header(path: Path) -> Path | None:
    """The header of the NIfTI or Analyze pair that this file belongs to. Unlike ENVI's, it starts with its size."""
    if not (found := re.fullmatch(r"(.*\.)(hdr|img)(\.gz)?", path.name, re.IGNORECASE)):
        return None
    header = path if found[2].lower() == "hdr" else partner(path)
    if not header.is_file():
        return None
    with gzip.open(header) if found[3] else header.open("rb") as file:
        size = file.read(4)
    return header if {int.from_bytes(size, "big"), int.from_bytes(size, "little")} & _NIFTI_HEADER_BYTES else None


def partner(path: Path) -> Path:
    """`scan.img` for `scan.hdr`, and the reverse, also before `.gz`."""

    def other(found: re.Match[str]) -> str:
        ending = "img" if found[0].lower() == "hdr" else "hdr"
        return ending.upper() if found[0].isupper() else ending

    return path.with_name(re.sub(r"(?i)(hdr|img)(?=(\.gz)?$)", other, path.name))


def has_envi_header(path: Path) -> bool:
    """ENVI's data files have any extension or none, and are known by the header beside them."""
    return any(
        path.with_name(name + ending).is_file() for name in (path.stem, path.name) for ending in (".hdr", ".HDR")
    )
