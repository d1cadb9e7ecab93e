"""Where each trace lies: on the grid of a survey, along a line, or in a gather."""

import itertools
from dataclasses import dataclass, replace
from math import prod
from typing import Literal

import numpy as np
from segyio import TraceField

from trpca_cli.formats.arrays.segy.headers import FIRST_FREE_BYTE, TRACE_HEADER_BYTES, Headers
from trpca_cli.formats.file_request import Request, size_text

STANDARD_LINES = (TraceField.INLINE_3D, TraceField.CROSSLINE_3D)
#: Where surveys from before revision 1 of the standard usually keep their line numbers.
_OLDER_LINES = (TraceField.FieldRecord, TraceField.CDP)
_SHOTS = (TraceField.FieldRecord, TraceField.TraceNumber)
#: Other places for them, likeliest first. Coordinates and counters come last: they form grids too.
_OTHER_LINES = (*range(189, TRACE_HEADER_BYTES, 4), FIRST_FREE_BYTE, 185, 5, 9, 17, 21, 13, 25, 1)
#: The share of a grid that traces must fill for us to believe in it: if we guessed its fields, and if they are stated.
_GUESSED, _STATED = 1 / 4, 1 / 200


@dataclass(frozen=True)
class Axis:
    name: str
    labels: range | np.ndarray
    #: For each trace, its index on this axis.
    index: np.ndarray
    #: The header field that holds the label, if one does.
    byte: int | None = None


@dataclass(frozen=True)
class Layout:
    """Two axes, or three with pre-stack offsets."""

    axes: tuple[Axis, ...]
    #: Which empty places may get a trace: any, those between the channels of a shot, or none.
    additions: Literal["grid", "shots", "none"]
    note: str | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.labels) for axis in self.axes)

    @property
    def places(self) -> np.ndarray:
        return np.stack([axis.index for axis in self.axes], axis=1)

    @property
    def coverage(self) -> float:
        """The share of places that have a trace; 0 if two traces have the same place."""
        count, size = len(self.axes[0].index), prod(self.shape)
        return count / size if count <= size and _in_order_of_appearance(self.places).max() + 1 == count else 0


def _numbered(name: str, headers: Headers, byte: int) -> Axis:
    """Evenly numbered, so that a wholly missing line keeps its place."""
    numbers = headers.key(byte).astype(np.int64)
    first = int(numbers.min())
    step = max(1, int(np.gcd.reduce(numbers - first)))
    return Axis(name, range(first, int(numbers.max()) + 1, step), (numbers - first) // step, byte)


def _listed(name: str, headers: Headers, byte: int) -> Axis:
    labels, index = np.unique(headers.key(byte).astype(np.int64), return_inverse=True)
    return Axis(name, labels, index, byte)


def _counted(name: str, index: np.ndarray) -> Axis:
    return Axis(name, range(1, int(index.max()) + 2), index)


def _in_order_of_appearance(rows: np.ndarray) -> np.ndarray:
    """Numbers the distinct rows of whole numbers."""
    codes = np.zeros(len(rows), np.int64)
    for column in rows.T:
        _, first, codes = np.unique(codes * (column.max() + 1) + column, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]


def _grid(headers: Headers, lines: tuple[int, ...]) -> Layout:
    return Layout((_numbered("inline", headers, lines[0]), _numbered("crossline", headers, lines[1])), "grid")


def _line(index: np.ndarray, note: str) -> Layout:
    return Layout((_counted("line", np.zeros_like(index)), _counted("trace", index)), "none", note)


def _is_oblique_line(grid: Layout) -> bool:
    """A line crosses its rectangle about once, whereas the traces of a survey sweep over it again and again."""
    moves, extent = np.diff(grid.places, axis=0), sum(grid.shape)
    stations = _in_order_of_appearance(grid.places).max() + 1
    if min(grid.shape) == 1 or stations > 0.6 * prod(grid.shape) or np.abs(moves).sum() > 2 * extent:
        return False
    # A survey flies back to start each of its lines, and a jump across half of the rectangle is a wrong number.
    steps = [column[column != 0] for column in moves.T]
    flybacks = sum(np.count_nonzero((each[1:] * each[:-1] < 0) & (np.abs(each[1:]) > 1)) for each in steps)
    return bool(flybacks <= stations / 20 and np.abs(moves).sum(axis=1).max() <= extent / 2)


def _gathers(name: str, gather: np.ndarray) -> Layout:
    """Traces in the file's order within each gather, since their offsets need not repeat from one to the next."""
    order = np.argsort(gather, kind="stable")
    index = np.empty_like(gather)
    index[order] = np.arange(len(gather)) - np.searchsorted(gather[order], gather[order])
    note = f"The traces form {gather.max() + 1} {name} gathers, and are read as gathers × traces × time."
    return Layout((_counted("gather", gather), _counted("trace", index)), "none", note)


def _shots(headers: Headers) -> Layout | None:
    axes = (_listed("shot", headers, _SHOTS[0]), _listed("channel", headers, _SHOTS[1]))
    note = f"The traces form {len(axes[0].labels)} shot gathers, and are read as shots × channels × time."
    shots = Layout(axes, "shots", note)
    return shots if shots.shape[1] > 1 and shots.coverage >= _GUESSED else None


def _by_lines(headers: Headers, lines: tuple[int, ...], request: Request) -> Layout:
    layout, offsets = _grid(headers, lines), _listed("offset", headers, TraceField.offset)
    stations = _in_order_of_appearance(layout.places)
    is_stacked = stations.max() + 1 == len(headers)
    if _is_oblique_line(layout):
        along = np.arange(len(headers)) if len(offsets.labels) == 1 else stations
        layout = _line(along, "The traces lie along one line across the grid, and are read in the file's order.")
        is_stacked |= len(offsets.labels) == 1
    shots = None if request.hints.line_bytes else _shots(headers)
    if is_stacked and shots and len(offsets.labels) > 1 and shots.coverage == 1 > layout.coverage:
        return shots
    where = f"bytes {lines[0]} and {lines[1]}"
    if not is_stacked:
        regular = Layout((_counted("station", stations), offsets), "none").coverage >= _GUESSED
        is_shot_sorted = np.count_nonzero(np.diff(stations)) > 2 * np.count_nonzero(np.diff(headers.key(_SHOTS[0])))
        if shots and is_shot_sorted and shots.coverage > replace(layout, axes=(*layout.axes, offsets)).coverage:
            return shots
        if not regular and len(offsets.labels) > 1:
            return _gathers("common-midpoint", stations)
        if not regular:
            raise request.error(
                f"several traces share an inline, crossline ({where}) and offset. If the line numbers are elsewhere, "
                "give their bytes with data.line_bytes"
            )
        layout = replace(layout, axes=(*layout.axes, offsets))
    if layout.coverage < _STATED:
        raise request.error(
            f"the numbers at {where} spread {len(headers)} traces over {size_text(layout.shape)} places. If the line "
            "numbers are elsewhere, give their bytes with data.line_bytes"
        )
    return layout


def find_layout(headers: Headers, request: Request) -> Layout:
    def varies(*fields: int) -> bool:
        return any(headers.key(byte).min() < headers.key(byte).max() for byte in fields)

    if lines := request.hints.line_bytes:
        if not varies(*lines):
            raise request.error(f"data.line_bytes: every trace has the same numbers at bytes {lines[0]} and {lines[1]}")
        return _by_lines(headers, lines, request)
    if varies(*STANDARD_LINES):
        return _by_lines(headers, STANDARD_LINES, request)
    older, shots = _grid(headers, _OLDER_LINES), _shots(headers)
    if shots and (varies(TraceField.offset) or shots.coverage == 1 > older.coverage):
        return shots
    offsets = _listed("offset", headers, TraceField.offset)
    prestack = replace(older, axes=(*older.axes, offsets))
    if min(older.shape) > 1 and not older.coverage and prestack.coverage >= _GUESSED:
        return prestack
    midpoints = _listed("cdp", headers, TraceField.CDP)
    if varies(TraceField.offset) and 1 < len(midpoints.labels) < len(headers):
        return _gathers("common-midpoint", midpoints.index)
    if min(older.shape) > 1 and older.coverage >= _GUESSED:
        return older
    # A line number is shared by many traces.
    shared = [byte for byte in _OTHER_LINES if 1 < len(np.unique(headers.key(byte))) <= len(headers) / 2]
    for lines in itertools.combinations(shared, 2):
        if (grid := _grid(headers, lines)).coverage >= _GUESSED:
            found = f"Line numbers were found at bytes {lines[0]} and {lines[1]}; data.line_bytes names other bytes."
            return replace(grid, note=found)
    note = "The traces are read as one line. If they form a survey, name its line numbers with data.line_bytes."
    return replace(older, note=note) if older.coverage >= _GUESSED else _line(np.arange(len(headers)), note)
