"""The bytes of a table's file, which may be compressed, and whether there is memory for them."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from copy import copy
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from trpca_cli.formats.file_request import Request, listing
from trpca_cli.machine import usable_memory

TEXT_EXTENSIONS = (".csv", ".tsv", ".txt")
_CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: Peak memory for each byte, cell and line, to read and write. Measured on tables of 10,000 × 300 and 100,000 × 3.
_BYTE_COST, _CELL_COST, _LINE_COST = 4, 64, 700


def require_memory(request: Request, needed: float, usable: int | None = None) -> None:
    usable = usable_memory() if usable is None else usable
    if needed > usable:
        amounts = f"about {needed / 1e9:,.1f} GB of memory, and {usable / 1e9:,.1f} GB are free"
        raise request.error(f"reading this table would take {amounts}. Split it, or save its numbers as .npy")


class TextFile:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.suffix = request.path.suffix.lower()
        self.member = self._pick_member() if self.suffix == ".zip" else None

    def _pick_member(self) -> str:
        with ZipFile(self.request.path) as archive:
            paths = {name: PurePosixPath(name.lower()) for name in archive.namelist()}
        tables = [name for name, path in paths.items() if path.suffix in TEXT_EXTENSIONS and path.name[0] != "."]
        if (wanted := self.request.wanted_variable()) in tables:
            return wanted
        tables = [name for name in tables if not paths[name].name.startswith(("readme", "licen"))]
        if wanted is None and len(tables) == 1:
            return tables[0]
        if not tables:
            raise self.request.error(f"it holds no table ({' '.join(TEXT_EXTENSIONS)}). Unpack it")
        advice = "Pick one of its tables with data.variable" if self.request.can_pick else "Keep one table in each file"
        raise self.request.error(f"{advice}: {listing(tables)}")

    def read(self) -> bytes:
        if self.member:
            with ZipFile(self.request.path) as archive, archive.open(self.member) as stream:
                size = archive.getinfo(self.member).file_size
                return self._read_if_it_fits(stream, lambda: stream.tell() / size)
        with self.request.path.open("rb") as file, _CODECS.get(self.suffix, nullcontext)(file) as stream:
            size = self.request.path.stat().st_size
            return self._read_if_it_fits(stream, lambda: file.tell() / size)

    def _read_if_it_fits(self, stream: IO[bytes], progress: Callable[[], float]) -> bytes:
        """No header states a table's size, so the cost of the whole is foretold from each part that is read."""
        chunks, cost, usable = [], 0, usable_memory()
        while chunk := stream.read(2**20):
            lines = max(chunk.count(b"\n"), chunk.count(b"\r"))
            cells = lines + max(map(chunk.count, b",;\t| "))
            cost += _BYTE_COST * len(chunk) + _CELL_COST * cells + _LINE_COST * lines
            require_memory(self.request, cost / progress(), usable)
            chunks.append(chunk)
        return b"".join(chunks)

    def write(self, parts: Iterable[bytes], target: Path) -> None:
        if self.member:
            copy_archive(self.request.path, target, {self.member: b"".join(parts)})
        else:
            with _CODECS.get(self.suffix, open)(target, "wb") as file:
                file.writelines(parts)


def copy_archive(source: Path, target: Path, replaced: Mapping[str, bytes], omitted: Iterable[str] = ()) -> None:
    with ZipFile(source) as old, ZipFile(target, "w", ZIP_DEFLATED) as new:
        for member in old.infolist():
            if member.filename in replaced:
                new.writestr(member.filename, replaced[member.filename])
            elif member.filename not in omitted:
                with old.open(member) as content, new.open(copy(member), "w") as duplicate:
                    copyfileobj(content, duplicate)
