"""Files that a later command resumes from. Each appears only once it is whole, and none holds pickles."""

import json
import os
import secrets
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

from pydantic import TypeAdapter

Record = TypeVar("Record")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f"{secrets.token_hex(6)}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def to_text(record: object) -> str:
    return json.dumps(TypeAdapter(type(record)).dump_python(record))


def from_text(kind: type[Record], text: str | bytes) -> Record:
    return TypeAdapter(kind).validate_python(json.loads(text))


def kept(path: Path, kind: type[Record], make: Callable[[], Record]) -> Record:
    """The record that an earlier command left, or else a new one, which is left for the next."""
    try:
        return from_text(kind, path.read_bytes())
    except (FileNotFoundError, ValueError):
        text = to_text(make())
    with replacing(path) as file:
        file.write(text.encode())
    return from_text(kind, text)


def is_sound(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as file:
            return file.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False
