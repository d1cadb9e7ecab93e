"""A table's file as rows of text cells, and the changes with which it is written again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request

#: A row's number and its cells. Rows and columns count from 0, as `Sheet.rows` yields them.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Edit:
    #: The new numbers of a row, by column, spelled with a decimal point or as true and false. "NaN" makes a gap.
    numbers: Callable[[int], Mapping[int, str]]
    data_rows: frozenset[int]
    dropped_rows: frozenset[int]
    dropped_columns: frozenset[int]
    header_row: int | None
    #: 1 if the header lacks a cell above the row names, as R writes it.
    header_shift: int
    decimal_mark: str


class Sheet(ABC):
    #: None for a workbook, whose rows simply end at their last filled cell.
    delimiter: str | None = None
    #: Whether the format itself says that the first row names the columns, and that the data follow it.
    has_header = False
    #: The columns that the file itself declares to label its rows.
    label_columns = range(0)
    #: The memory that it takes to keep the file and to save it again.
    held_bytes: int

    def __init__(self, request: Request) -> None:
        self.request = request

    @abstractmethod
    def rows(self) -> Iterator[list[str]]: ...

    @abstractmethod
    def save(self, edit: Edit, target: Path) -> None: ...

    @abstractmethod
    def losses(self, is_cropped: bool) -> list[str]:
        """How the saved file will differ, other than in its repaired cells."""

    def encoding_of(self, column: int) -> Encoding | None:
        """The type of a column that stores numbers as such. The sheet then rounds new ones itself."""
        return None

    def filled_rows(self) -> Iterator[Row]:
        return ((number, cells) for number, cells in enumerate(self.rows()) if any(map(str.strip, cells)))
