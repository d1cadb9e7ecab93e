"""A results folder. Each trial is one file, written atomically, so nothing finished is ever lost or half there.

format.json      the format's version
trials/KEY.json  a trial's settings, scores and history; KEY.npz holds its pictures
files/KEY/       its arrays, restored file and tables
runs/NAME.json   a command that ran here, with versions and hardware
runs/config-*/   the user's configs and plug-ins, as a command found them
.tiles/KEY/      the finished tiles of a trial that has not finished
"""

import filecmp
import fnmatch
import json
import os
import secrets
import shutil
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from trpca_cli.errors import InputError
from trpca_cli.store.records import Command, Record

FORMAT = 1
_Model = TypeVar("_Model", Record, Command)

#: What every trial may leave under `files/`, and what every report writes. Tasks name their own files.
ARRAYS = ("observed.npy", "recovered.npy", "sparse.npy", "reference.npy", "factors.npz")
REPORTS = (
    *("results.csv", "slices.csv", "summary.md", "summary.tex", "report.html", "figures"),
    *("main_table.csv", "main_table.md", "main_table.tex", "selected.csv", "tables"),
)
_OURS = (*ARRAYS, *REPORTS, "trials", "files", "runs")


def unique_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}"


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in patterns)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Another disk, or one without hard links.
        shutil.copyfile(source, target)


def link_tree(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, copy_function=_link)
    else:
        _link(source, target)


def _is_copy(path: Path, original: Path) -> bool:
    if path.is_dir():
        return all(_is_copy(entry, original / entry.name) for entry in path.iterdir())
    return original.is_file() and (path.samefile(original) or filecmp.cmp(path, original, shallow=False))


def _legible(value: object) -> object:
    """A file's name need not be UTF-8. Python holds its other bytes as surrogates, which no report can show."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    if isinstance(value, dict):
        return {key: _legible(each) for key, each in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], str | list | dict):
        return [_legible(each) for each in value]
    return value


def _read(path: Path, model: type[_Model]) -> _Model | None:
    try:
        content = path.read_bytes()
        fields = json.loads(content)
        return model.model_validate(_legible(fields) if rb"\udc" in content else fields)
    except (FileNotFoundError, ValueError):
        return None


class Folder:
    def __init__(self, path: Path, run: str | None = None) -> None:
        self.path = path
        #: Names this command's entry in `runs/` and its scratch folder.
        self.run = run or unique_name()
        self.scratch = path / ".scratch" / self.run

    def require_results(self) -> None:
        try:
            version = json.loads((self.path / "format.json").read_bytes())["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is not a results folder: it has no readable format.json") from None
        if version != FORMAT:
            raise InputError(f"{self.path} has format {version}, and this release reads {FORMAT}; upgrade trpca-run")

    def require_safe(self, inputs: Iterable[Path], key: str, names: Iterable[str]) -> None:
        """Refuse a folder in which writing, these `names` too, would destroy an input or a file that is not ours."""
        home, ours = self.path.resolve(), (*_OURS, *names)
        if home.exists() and not home.is_dir():
            raise InputError(f"{key}: {self.path} is a file, not a folder")
        for file in inputs:
            for place in (file.resolve(), file.absolute().parent.resolve() / file.name):
                if place != home and place.is_relative_to(home) and _is_among(place.relative_to(home).parts[0], ours):
                    raise InputError(f"{key}: the results would overwrite the input {file}. Choose another folder")
        # Listed first: another command that is starting here writes format.json before anything else.
        taken = sorted(entry.name for entry in home.glob("*") if _is_among(entry.name, ours))
        if (home / "format.json").exists():
            self.require_results()
        elif taken:
            raise InputError(f"{key}: {self.path} holds {taken[0]}, which the results would overwrite. Choose another")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Create the folder and this command's scratch space, and clear what killed commands left."""
        try:
            self.scratch.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"output_dir: {self.path} cannot be written: {error.strerror}") from None
        own = FileLock(self.scratch / "alive")
        with self.locked():
            for other in self.scratch.parent.glob("*/"):
                with suppress(Timeout), FileLock(other / "alive", timeout=0):
                    remove(other)
            own.acquire()
        try:
            if not (self.path / "format.json").exists():
                self.write_json(self.path / "format.json", {"format": FORMAT})
            yield
        finally:
            own.release()
            remove(self.scratch)

    def locked(self) -> FileLock:
        """Held while the files that all commands share are rewritten."""
        return FileLock(self.scratch.parent / "lock")

    @contextmanager
    def replacing(self, target: Path) -> Iterator[Path]:
        """Yields a scratch path, for a file or a folder, that becomes `target` only once it is complete."""
        draft = self.scratch / f"{secrets.token_hex(6)}-{target.name}"
        try:
            yield draft
            target.parent.mkdir(exist_ok=True)
            if draft.is_dir():
                remove(target)
            try:
                draft.replace(target)
            except OSError:
                if not (draft.is_dir() and target.is_dir()):  # Otherwise another command has just written the same.
                    raise
        finally:
            remove(draft)

    def write_json(self, target: Path, value: object) -> None:
        with self.replacing(target) as draft, draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(value))
            file.flush()
            os.fsync(file.fileno())

    def write_text(self, target: Path, text: str) -> None:
        with self.replacing(target) as draft:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")

    def keep_only(self, home: Path, names: list[str]) -> None:
        """Remove the other files that an earlier report put into `home`, but never a user's own."""
        listing = home / ".drawn"
        earlier = set(listing.read_text(encoding="utf-8").split()) if listing.exists() else set()
        for path in home.glob("*"):
            if path.name in earlier.difference(names):
                path.unlink()
        if names or earlier:
            self.write_text(listing, "\n".join(names))

    def record_path(self, key: str) -> Path:
        return self.path / "trials" / f"{key}.json"

    def preview_path(self, key: str) -> Path:
        return self.path / "trials" / f"{key}.npz"

    def files_path(self, key: str) -> Path:
        return self.path / "files" / key

    def tiles_path(self, key: str) -> Path:
        return self.path / ".tiles" / key

    def keys_with_tiles(self) -> set[str]:
        return {path.name for path in self.path.glob(".tiles/*")}

    def has_tiles(self, key: str) -> bool:
        return any(self.tiles_path(key).glob("tile-*"))

    @contextmanager
    def keeping_tiles(self, key: str) -> Iterator[None]:
        """One command at a time works on a trial's tiles. They are removed once it has finished."""
        home = self.tiles_path(key)
        with FileLock(self.scratch.parent / f"{key}.lock"):
            home.mkdir(parents=True, exist_ok=True)
            yield
            record = self.record(key)
            if (record and record.is_finished and record.run == self.run) or not self.has_tiles(key):
                self.remove_tiles(key)

    def remove_tiles(self, key: str) -> None:
        remove(self.tiles_path(key))

    def write_record(self, record: Record) -> None:
        self.write_json(self.record_path(record.key), record.model_dump())

    def write_command(self, command: Command) -> None:
        self.write_json(self.path / "runs" / f"{command.name}.json", command.model_dump())

    def record(self, key: str) -> Record | None:
        """None if the trial has not ended, or if its file was damaged from outside, so that it runs again."""
        return _read(self.record_path(key), Record)

    def has_finished(self, key: str) -> bool:
        return (record := self.record(key)) is not None and record.is_finished

    def trial_keys(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("trials/[!.]*.json"))

    def command_paths(self) -> list[Path]:
        return sorted(self.path.glob("runs/[!.]*.json"))

    def config_paths(self) -> list[Path]:
        return sorted(self.path.glob("runs/config-*/"))

    def commands(self) -> list[Command]:
        """Oldest first, without those whose files are damaged."""
        commands = (_read(path, Command) for path in self.command_paths())
        return sorted(filter(None, commands), key=lambda command: command.started)

    def file_sizes(self, key: str) -> dict[str, int]:
        home = self.files_path(key)
        return {path.relative_to(home).as_posix(): path.stat().st_size for path in home.rglob("*") if path.is_file()}

    def has_sound_preview(self, key: str) -> bool:
        try:
            with zipfile.ZipFile(self.preview_path(key)) as archive:
                return archive.testzip() is None
        except (OSError, zipfile.BadZipFile):
            return False

    def is_damaged(self, key: str) -> bool:
        record = self.record(key)
        return self.record_path(key).exists() if record is None else not self.is_whole(record)

    def is_whole(self, record: Record) -> bool:
        """Whether the trial's files are still as it left them."""
        has_files = not record.files or record.files.items() <= self.file_sizes(record.key).items()
        return has_files and (not record.has_preview or self.has_sound_preview(record.key))

    def is_shared(self, keys: Iterable[str]) -> bool:
        """Whether the top is not these trials' alone: others have files here, or another command is at work."""
        is_alone = all(other == self.scratch for other in self.scratch.parent.glob("*/"))
        return not (is_alone and {home.name for home in self.path.glob("files/*/")} <= set(keys))

    def show_at_top(self, key: str | None, names: Iterable[str]) -> None:
        """Put one trial's arrays and these files, or nobody's, at the top. Earlier ones stay under `files/`."""
        products = (*ARRAYS, *names)
        with self.locked():
            for entry in [entry for entry in self.path.iterdir() if _is_among(entry.name, products)]:
                originals = [home / entry.name for home in self.path.glob("files/*/") if (home / entry.name).exists()]
                if any(_is_copy(entry, original) for original in originals):
                    remove(entry)
                elif originals:  # The user has changed it.
                    entry.rename(self.path / f"edited_{self.run}_{entry.name}")
            for product in self.files_path(key).glob("*") if key else ():
                if _is_among(product.name, products):
                    with self.replacing(self.path / product.name) as draft:
                        # People edit a restored file, and through a link that would change the trial's own too.
                        if (product.suffix == ".npy" or product.is_dir()) and not product.name.startswith("restored"):
                            link_tree(product, draft)
                        elif product.is_dir():
                            shutil.copytree(product, draft)
                        else:
                            shutil.copyfile(product, draft)
