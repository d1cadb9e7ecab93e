"""Bring a data set of the catalogue into the cache. Nothing gets its final name before it is whole and checked."""

import logging
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from trpca_cli.data.catalogue import Entry
from trpca_cli.data.dataset import shape_text
from trpca_cli.data.opening import opened
from trpca_cli.errors import InputError

#: Announces a download, and gives a function to call with the size of each piece that arrives.
Announce = Callable[[Entry], AbstractContextManager[Callable[[int], object]]]

_PIECE_BYTES = 1 << 16


def fetch(entry: Entry, announce: Announce) -> None:
    """Make sure that `entry.path` holds the data. A file that is already there is checked, and never overwritten.

    Raises
    ------
    InputError
        If the download fails, or a file is not the one that the catalogue describes.
    """
    if not entry.path.exists():
        try:
            entry.path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".fetching-", dir=entry.path.parent) as scratch:
                _obtain(entry, Path(scratch), announce)
        except OSError as error:
            raise InputError(
                f"data.sample={entry.name}: cannot write to {entry.path.parent}: {error.strerror or error}. "
                "Choose another folder with the environment variable TRPCA_DATA_DIR"
            ) from None
    check(entry)


def check(entry: Entry) -> None:
    """Refuse a foreign file at `entry.path`. An archive's member has no published checksum, so its shape must do."""
    if not entry.member:
        _require_checksum(entry, entry.path)
    elif (shape := opened(entry.path, f"data.sample={entry.name}").shape) != entry.shape:
        raise _foreign(entry, entry.path, f"holds {shape_text(shape)} entries, not {shape_text(entry.shape)}")


def _obtain(entry: Entry, scratch: Path, announce: Announce) -> None:
    if entry.download_path.exists():
        _require_checksum(entry, file := entry.download_path)
    else:
        file = _download(entry, scratch, announce)
    found = _extract(entry, file, scratch / "member") if entry.member else file
    if not entry.path.exists():  # Another command may have been quicker.
        found.rename(entry.path)


def _foreign(entry: Entry, path: Path, cause: str) -> InputError:
    return InputError(f"data.sample={entry.name}: {path} {cause}. Remove it, and it will be fetched again")


def _require_checksum(entry: Entry, path: Path) -> None:
    import pooch

    algorithm, _, digest = entry.checksum.partition(":")
    try:
        is_sound = pooch.file_hash(str(path), algorithm) == digest
    except OSError as error:
        raise _foreign(entry, path, f"cannot be read: {error.strerror}") from None
    if not is_sound:
        raise _foreign(entry, path, "does not have the catalogue's checksum")


class _Bar:
    """What pooch takes for a progress bar. At the end it resets one and fills it anew, which must not count."""

    total = 0

    def __init__(self, advance: Callable[[int], object]) -> None:
        self.update = advance

    def reset(self) -> None:
        self.update = lambda size: None

    def close(self) -> None:
        pass


def _download(entry: Entry, scratch: Path, announce: Announce) -> Path:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with announce(entry) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), chunk_size=_PIECE_BYTES)
            file = Path(pooch.retrieve(entry.url, entry.checksum, "download", scratch, downloader=downloader))
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        cause = f"the connection failed ({type(error).__name__})"
    except ValueError:
        cause = "what arrived does not have the catalogue's checksum"
    else:
        file.chmod(scratch.parent.stat().st_mode & 0o666)  # pooch leaves it private, but a group may share the cache.
        return file
    raise InputError(
        f"data.sample={entry.name} could not be downloaded: {cause}. "
        f"Fetch {entry.url} by hand, and save it as {entry.download_path}"
    )


def _extract(entry: Entry, archive: Path, target: Path) -> Path:
    """The member, or the visible files directly inside it. No path in the archive decides where anything goes."""
    wanted = PurePosixPath(entry.member)
    with tarfile.open(archive) as tar:
        for item in tar:
            name = PurePosixPath(item.name)
            is_wanted = name == wanted or (name.parent == wanted and not name.name.startswith("."))
            if is_wanted and item.isfile() and (content := tar.extractfile(item)):
                place = target if name == wanted else target / name.name
                place.parent.mkdir(exist_ok=True)
                with place.open("wb") as file:
                    shutil.copyfileobj(content, file)
    if not target.exists():
        raise InputError(f"data.sample={entry.name}: its archive lacks {entry.member}. Save the data as {entry.path}")
    return target
