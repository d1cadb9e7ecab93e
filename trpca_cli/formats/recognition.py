"""Formats that no extension gives away. Telling them apart needs none of their libraries."""

from pathlib import Path

DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
PICTURE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")
_DICOM_MARK_AT = 128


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


def has_envi_header(path: Path) -> bool:
    """ENVI's data files have any extension or none, and are known by the header beside them."""
    return any(
        path.with_name(name + ending).is_file() for name in (path.stem, path.name) for ending in (".hdr", ".HDR")
    )
