"""A `data.path` that stands for several files, each of which is a case of its own."""

import glob
import os
from pathlib import Path

from natsort import natsorted, ns

from trpca_cli.errors import InputError


def members(path: Path, holds_photographs: bool, outputs: list[Path], joins_series: bool) -> list[Path]:
    """The files that an absolute path stands for. What exists under that very name is no pattern."""
    if holds_photographs and path.is_dir():
        return _photographs(path) or [path]
    root = next(place for place in (path, *path.parents) if place.exists())
    pattern = str(path.relative_to(root))
    if glob.escape(pattern) == pattern:
        return [path]
    from trpca_cli.formats.recognition import netcdf_series

    if joins_series and netcdf_series(path):
        return [path]
    # Unlike Path.glob, this leaves out hidden files, as a shell does.
    matches = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    own = [folder for folder in outputs if not root.is_relative_to(folder)]
    matches = [match for match in matches if not any(map(match.is_relative_to, own))]
    if not matches:
        raise InputError(f"data.path: no file matches {path}")
    return natsorted(matches, key=str, alg=ns.IGNORECASE | ns.PATH)


def relocated(path: Path, folder: Path, key: str) -> Path:
    """A path or pattern of another machine in this folder, by as many of its last parts as are found there."""
    parts = Path(os.path.normpath(path)).parts[1:]
    for tail in (Path(*parts[start:]) for start in range(len(parts))):
        if (folder / tail).exists() or glob.glob(str(tail), root_dir=folder, recursive=True):  # noqa: PTH207
            return folder / tail
    raise InputError(f"{key}: input_dir={folder} holds no {path.name}")


def _photographs(folder: Path) -> list[Path]:
    from trpca_cli.formats.folder_listing import visible_files
    from trpca_cli.formats.recognition import PICTURE_EXTENSIONS, holds_dicom

    return [] if holds_dicom(folder) else visible_files(folder, PICTURE_EXTENSIONS)
