"""How data are best seen: which axes form a picture and which way up, or which run along a series."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.data.dataset import Axis, Header
from trpca_cli.roles import Role, axes_with
from trpca_cli.store.labels import label_texts
from trpca_cli.store.previews import Side

#: Slices with no more entries are no pictures, if they are many times more than that in number.
_FEW_PIXELS, _MANY_TIMES = 24, 20


def title_of(axis: Axis) -> str:
    """Empty for an axis that its file does not name."""
    return axis.title or ("" if axis.name.startswith("axis_") else axis.name)


def place_texts(axes: list[Axis], numbers: np.ndarray, with_names: bool = False, with_units: bool = True) -> list[str]:
    """The labels of these flat indices along the axes, without those of axes that have only one number."""
    places = np.unravel_index(numbers, [len(axis.labels) for axis in axes]) if axes else ()
    parts = []
    for axis, place in zip(axes, places, strict=True):
        if len(axis.labels) > 1 or axis.labels.dtype.kind not in "iu":
            before, after = f"{title_of(axis)} " * with_names, f" {axis.unit}" * with_units
            texts = label_texts(axis.labels)
            parts.append([f"{before}{texts[at]}{after}".strip() for at in place.tolist()])
    return list(map(", ".join, zip(*parts, strict=True))) if parts else [""] * len(numbers)


def side_of(axis: Axis, usual_name: str) -> Side:
    labels = axis.labels if axis.labels.dtype.kind in "iuf" else np.array(label_texts(axis.labels))
    return Side(np.array(title_of(axis) or usual_name), np.array(axis.unit), labels)


def _space(header: Header) -> list[int]:
    return [axis for axis in axes_with(header.roles, Role.SPACE) if header.shape[axis] > 1]


def _is_thin(header: Header) -> bool:
    others = math.prod(header.shape) // max(header.shape)
    return others == 1 or (others <= _FEW_PIXELS and max(header.shape) >= _MANY_TIMES * _FEW_PIXELS)


def forms_no_picture(header: Header) -> bool:
    """As variables with units of their own do not, nor a few long lines."""
    if len(_space(header)) > 1:
        return _is_thin(header) and header.roles[int(np.argmax(header.shape))] is Role.TIME
    return Role.VARIABLE in header.roles or _is_thin(header)


def series_axes(header: Header) -> list[int]:
    """The axes that series run along, read as one; none for pictures."""
    if (len(_space(header)) > 1 or header.look == "survey") and not forms_no_picture(header):
        return []
    if (times := axes_with(header.roles, Role.TIME)) or not forms_no_picture(header):
        return times
    if Role.VARIABLE in header.roles:
        return [axis for axis, role in enumerate(header.roles) if role is not Role.VARIABLE] or [0]
    return [int(np.argmax(header.shape))]


@dataclass(frozen=True)
class Camera:
    """Which axes form a picture. All others count the slices."""

    axes: list[Axis]
    down: int
    across: int
    colour: int | None
    #: The data's `Look`, or "field" for a measured quantity that no photograph shows.
    look: str

    @classmethod
    def of(cls, header: Header, axes: list[Axis]) -> Self:
        roles, space = header.roles, _space(header)
        colour = next((axis for axis in axes_with(roles, Role.COLOUR) if header.shape[axis] == 3), None)
        plain = [axis for axis in range(len(roles)) if axis != colour]
        # An axis of length 1, such as the one depth of a surface field, is a side only if no other is left.
        first, second = space[:2] if len(space) > 1 else sorted(sorted(plain, key=lambda n: header.shape[n] == 1)[:2])
        if header.look == "survey":
            time = roles.index(Role.TIME) if Role.TIME in roles else 2
            sides = [axis for axis in (*axes_with(roles, Role.SPACE)[1::-1], *plain[::-1]) if axis != time]
            return cls(axes, time, min(sides, key=lambda n: header.shape[n] == 1), None, "survey")
        directed = {axes[axis].direction: axis for axis in space}
        is_directed = any(directed)
        if "x" in directed and "y" in directed:
            first, second = directed["y"], directed["x"]
        elif is_directed:
            if axes[second].direction in ("y", "up", "down") and axes[first].direction not in ("up", "down"):
                first, second = second, first
        elif header.look == "scan":  # A scan's first axis usually runs from side to side.
            first, second = second, first
        is_field = header.look == "slices" and bool(header.unit or is_directed)
        return cls(axes, first, second, colour, "field" if is_field else header.look)

    def _is_reversed(self, number: int) -> bool:
        axis = self.axes[number]
        falls = axis.labels.dtype.kind in "iuf" and bool(axis.labels[-1] < axis.labels[0])
        if number == self.across:
            return axis.direction in ("x", "y") and falls and not _wraps(axis.labels)
        if axis.direction is None:
            return self.look == "scan"
        return falls != (axis.direction in ("y", "up"))

    def _order(self, number: int) -> slice:
        return slice(None, None, -1 if self._is_reversed(number) else 1)

    def film(self, tensor: np.ndarray) -> np.ndarray:
        """A view: one or more axes of slices, then height × width × colours."""
        tensor, colour = (tensor[..., None], tensor.ndim) if self.colour is None else (tensor, self.colour)
        film = np.moveaxis(tensor, (self.down, self.across, colour), (-3, -2, -1))
        film = film[..., self._order(self.down), self._order(self.across), :]
        return film if film.ndim > 3 else film[None]

    def sides(self) -> tuple[Side, Side]:
        # Only a picture that lies as it is stored has rows and columns.
        words = (
            ("row", "column") if (self.down, self.across) == (0, 1) else (f"axis {self.down}", f"axis {self.across}")
        )
        down, across = (self.axes[number][self._order(number)] for number in (self.down, self.across))
        return side_of(down, words[0]), side_of(across, words[1])

    def _slice_axes(self) -> list[Axis]:
        return [axis for number, axis in enumerate(self.axes) if number not in (self.down, self.across, self.colour)]

    def titles(self, numbers: np.ndarray) -> list[str]:
        return place_texts(self._slice_axes(), numbers)

    def slice_word(self) -> str:
        """Empty if the file names none of those axes."""
        axes = [axis for axis in self._slice_axes() if place_texts([axis[:2]], np.zeros(1, int))[0]]
        return ", ".join(map(title_of, axes)) if all(map(title_of, axes)) else ""


def _wraps(labels: np.ndarray) -> bool:
    """Whether they rise but for a jump back, as longitudes do across the date line."""
    return bool(np.mean(np.diff(labels.astype(float)) > 0) > 0.5)
