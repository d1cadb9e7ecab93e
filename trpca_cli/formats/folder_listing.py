"""The files of a folder that its owner put there."""

import glob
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


def matching_files(pattern: Path) -> list[Path]:
    """As a shell finds them, in natural order, but for those in a folder of results. Empty if it is no pattern."""
    root = next(place for place in (pattern, *pattern.parents) if place.exists())
    if root == pattern or glob.escape(rest := str(pattern.relative_to(root))) == rest:
        return []
    names = map(Path, glob.glob(rest, root_dir=root, recursive=True))  # noqa: PTH207
    own = [name for name in names if not any((root / part / "format.json").exists() for part in name.parents[:-1])]
    return natsorted((root / name for name in own), key=str, alg=ns.IGNORECASE | ns.PATH)
