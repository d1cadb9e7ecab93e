"""Open each file once for as long as it stays unchanged: planning and every trial ask for the same ones."""

import functools
import hashlib
from pathlib import Path

from trpca_cli.errors import InputError
from trpca_cli.formats import Hints, Source, open_source
from trpca_cli.formats.folder_listing import matching_files


def stamp(path: Path) -> tuple[object, ...]:
    """Changes whenever the file does, or a file in the folder, or one that the pattern matches."""
    try:
        entries = matching_files(path) or (path, *(sorted(path.rglob("*")) if path.is_dir() else ()))
        states = [entry.stat() for entry in entries]
    except OSError:
        return ()  # Opening it will say why.
    return tuple((state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states)


def opened(
    path: str | Path, key: str, variable: str | None = None, volume: int | None = None, hints: Hints | None = None
) -> Source:
    return _opened(Path(path), key, variable, volume, hints, stamp(Path(path)))


@functools.lru_cache(8)
def _opened(
    path: Path, key: str, variable: str | None, volume: int | None, hints: Hints | None, _stamp: object
) -> Source:
    return open_source(path, variable, volume, key, hints)


def forget_sources() -> None:
    """An open table holds all its text and numbers."""
    _opened.cache_clear()


def fingerprint(files: list[Path]) -> str:
    """A digest of the files' contents."""
    return hashlib.sha256(b"".join(_digest(path, stamp(path)) for path in files)).hexdigest()[:12] if files else ""


def sha256_of(path: Path) -> str:
    return _digest(path, stamp(path)).hex()


@functools.cache
def _digest(path: Path, _stamp: object) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
