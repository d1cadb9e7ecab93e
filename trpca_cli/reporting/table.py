"""A table, as cells that Markdown, LaTeX, HTML and the terminal all print."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

Rival = TypeVar("Rival")


@dataclass(frozen=True)
class Entry:
    text: str
    #: What a number sorts by.
    value: float | None = None
    #: 1 for the best and 2 for the second; otherwise 0.
    place: int = 0


@dataclass(frozen=True)
class Column:
    title: str
    group: str = ""
    is_numeric: bool = False

    @property
    def full_title(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


Row = list[Entry]


@dataclass
class Table:
    title: str
    columns: list[Column]
    #: Runs of rows that belong together, such as those of one score. Sorting never mixes them.
    blocks: list[list[Row]]
    notes: list[str]
    #: How many of the first columns say what a row is.
    labels: int
    #: Blocks that sum up the others, and are never sorted.
    footer: list[list[Row]] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks + self.footer for row in block]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The headings over the columns, with their widths; empty if there are none."""
        spans = [(group, len(list(run))) for group, run in groupby(column.group for column in self.columns)]
        return spans if any(group for group, _ in spans) else []


def places(merits: Mapping[Rival, tuple[Hashable, float]]) -> dict[Rival, int]:
    """The best and the second among those that share the first of their pair.

    After a tie for the best there is no second, and the last of a field is neither.
    """
    fields: dict[Hashable, list[float]] = {}
    for shared, merit in merits.values():
        fields.setdefault(shared, []).append(merit)
    ahead = {rival: sum(other > merit for other in fields[shared]) for rival, (shared, merit) in merits.items()}
    return {
        rival: 1 + ahead[rival]
        for rival, (shared, merit) in merits.items()
        if ahead[rival] < 2 and merit > min(fields[shared])
    }
