"""The files of a folder that its owner put there."""

from collections.abc import Collection
from pathlib import Path

from natsort import natsorted, ns

# Hidden files and macOS resource forks, Office lock files, and Windows cover art.
_SYSTEM_PREFIXES = (".", "~$", "folder.jpg", "albumart")


def visible_files(folder: Path, extensions: Collection[str]) -> list[Path]:
    """In natural order: frame_2 before frame_10."""
    paths = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in extensions
        and not path.name.lower().startswith(_SYSTEM_PREFIXES)
        and not path.is_dir()
    ]
    return natsorted(paths, key=lambda path: path.stem, alg=ns.IGNORECASE)
