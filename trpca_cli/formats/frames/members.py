"""The files of a folder that is read as one stack."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.source import Source

Opened = TypeVar("Opened")
Member = TypeVar("Member", bound=Source)


def open_member(folder: Request, path: Path, opener: Callable[[Request], Opened]) -> Opened:
    """Errors name the file itself."""
    request = Request(path, key=folder.key, hints=folder.hints)
    request.require_file()
    with request.reading():
        return opener(request)


def require_alike(folder: Request, members: Sequence[Member], fault: str, trait: Callable[[Member], object]) -> None:
    first = members[0]
    for member in members:
        if trait(member) != trait(first):
            found, expected = (f"{each.path.name} is {trait(each)}" for each in (member, first))
            raise folder.error(f"its {fault}: {found}, but {expected}")
