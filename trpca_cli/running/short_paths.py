"""Paths for a bundle, in which whole ones would name the authors.

An input in the project lies as it lay there. Any other goes by its name, after as few of its folders as tell it apart.
So each is a tail of the whole path, which is how `input_dir` finds it.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trpca_cli.config.cell import INPUT_KEYS
from trpca_cli.reporting.results import grouped
from trpca_cli.store.records import Recipe, Record

#: Where a path may begin: not inside another, an address or a formula.
_START = r"(?<![^\s=,'\"(\[])"
#: The folders of a plug-in, in an error's place; and those of any other path, up to the first that is a pattern.
_OTHER_FOLDERS = re.compile(
    rf"^/[^\n:]*/(?=[^/]+\.py, line \d)|{_START}(?:~\w*|\.\.)?/(?:[^\s/,'\"*?\[]+/)+(?=[^\s,'\"])"
)


class ShortPaths:
    def __init__(self, recipes: list[Recipe], records: list[Record]) -> None:
        self._projects = sorted({Path(each.directory) for each in recipes if Path(each.directory).name}, reverse=True)
        values = {(key, own) for record in records for key in INPUT_KEYS if (own := record.settings.get(key))}
        named = {_normal(value) for _, value in values if Path(value).is_absolute()}
        files = {_normal(path) for recipe in recipes for path in recipe.inputs}
        cases = grouped({_normal(value) for key, value in values if key == "data.path"}, lambda path: path.parent)
        #: Several files of one folder, which a pattern may have named.
        self._collected = {path for own in cases.values() if len(own) > 1 for path in own}
        #: For each input, the folder that is left out. What lies in a named folder keeps its place in it.
        self._roots = {
            path: self._project_of(path) or min(named.intersection([path, *path.parents]), default=path).parent
            for path in named | files
        }
        while lifted := self._ambiguous_roots():
            self._lift(lifted)
        self._files = files
        roots = {Path.home(): f"~{os.sep}"} | dict.fromkeys([*self._projects, *self._roots.values()], "")
        tops = (Path(*path.parts[:2]) for path, root in self._roots.items() if not root.name)
        roots |= {top: f"{top.name}{os.sep}" for top in tops}
        self._short = {f"{text}{os.sep}": new for root, new in roots.items() for text in self._spellings(root)}
        longest_first = sorted(self._short, key=len, reverse=True)
        self._known = re.compile(f"{_START}(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def place(self, path: str | Path) -> str:
        """Where an input lies in the folder of the data."""
        return _normal(path).relative_to(self._roots[_normal(path)]).as_posix()

    def kept_folders(self) -> list[str]:
        """Those outside the project whose names remain."""
        places = (self.place(path) for path in self._files if not self._project_of(path))
        return sorted({place.partition("/")[0] for place in places if "/" in place})

    def within(self, value: Any) -> Any:
        """Plain data with every path shortened. One that is no input keeps only its name."""
        if isinstance(value, str):
            return _OTHER_FOLDERS.sub("", self._known.sub(lambda found: self._short[found[0]], value))
        if isinstance(value, dict):
            return {self.within(key): self.within(each) for key, each in value.items()}
        return list(map(self.within, value)) if isinstance(value, list) else value

    def in_config(self, text: str) -> str:
        """Only known folders, since Hydra's groups look like paths. The dot keeps `*.png` from being a YAML alias."""
        return self._known.sub(lambda found: self._short[found[0]] or f".{os.sep}", text)

    def _project_of(self, path: Path) -> Path | None:
        return next((project for project in self._projects if project in path.parents), None)

    def _ambiguous_roots(self) -> set[Path]:
        """The deepest of those whose inputs would share a place, or fall under the pattern of another's."""
        places = {path: path.relative_to(root) for path, root in self._roots.items()}
        alike = grouped(places, lambda path: (places[path].parent, path.suffix)).values()
        rivals = [own for own in alike if self._collected.intersection(own)]
        for own in [*grouped(places, places.get).values(), *rivals]:
            outside = {self._roots[path] for path in own if not self._project_of(path) and self._roots[path].name}
            if outside and len({self._roots[path] for path in own}) > 1:
                deepest = max(len(root.parts) for root in outside)
                return {root for root in outside if len(root.parts) == deepest}
        return set()

    def _lift(self, roots: set[Path]) -> None:
        """Keep one more folder, and so too for the inputs beside it, which one pattern may span."""
        parents = {root.parent for root in roots}
        for path, root in self._roots.items():
            if root.name and not self._project_of(path):
                above = [parent for parent in root.parents if parent in parents and (parent.name or root in roots)]
                self._roots[path] = min(above, default=root)

    def _spellings(self, folder: Path) -> Iterator[str]:
        """As a user may have typed it, and as the settings then hold it."""
        if not folder.name:
            return
        yield str(folder)
        if Path.home() in (folder, *folder.parents):
            yield str("~" / folder.relative_to(Path.home()))
        for project in (project for project in self._projects if project.anchor == folder.anchor):
            if (relative := os.path.relpath(folder, project)).startswith(os.pardir):
                yield from (relative, str(project / relative))


def _normal(path: str | Path) -> Path:
    return Path(os.path.normpath(path))
