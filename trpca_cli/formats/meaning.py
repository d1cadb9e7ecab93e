"""What a file says of its numbers, for pictures and sentences. No fit depends on it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

#: Where an axis's labels rise: to the right or to the top of a map, or up or down in a vertical section.
Direction = Literal["x", "y", "up", "down"]

_DEGREES = r"deg(ree)?s?[ _]?"
_SYMBOLS = {
    rf"{_DEGREES}c|({_DEGREES})?celsius": "°C",
    rf"{_DEGREES}f|({_DEGREES})?fahrenheit": "°F",
    rf"{_DEGREES}k|({_DEGREES})?kelvin": "K",
    rf"{_DEGREES}n(orth)?": "°N",
    rf"{_DEGREES}e(ast)?": "°E",
    r"met(er|re)s?": "m",
    r"nanomet(er|re)s?": "nm",
    r"micromet(er|re)s?|microns?": "µm",
    r"1|-+|none|unknown|unitless|dimensionless": "",
}


@dataclass(frozen=True)
class Meaning:
    #: The name and the unit of the values.
    name: str = ""
    unit: str = ""
    #: For some axes, by their names: the unit of their labels, and their direction.
    label_units: Mapping[str, str] = field(default_factory=dict)
    directions: Mapping[str, Direction] = field(default_factory=dict)
    #: What an axis's labels are, where its name says something else.
    label_names: Mapping[str, str] = field(default_factory=dict)
    #: For an axis such as a table's columns, the unit of the values at each index.
    value_units: Mapping[str, Sequence[str]] = field(default_factory=dict)


def unit_symbol(unit: str) -> str:
    """Such as °C for degree_Celsius. Other units stay as the file spells them."""
    unit = unit.strip()
    return next((symbol for spelling, symbol in _SYMBOLS.items() if re.fullmatch(spelling, unit.lower())), unit)


def upright(affine: np.ndarray | None, dims: Sequence[str]) -> dict[str, Direction]:
    """For a scan's first two axes: the one that runs toward the head, or else toward the face, is drawn upward."""
    if affine is None or not np.isfinite(affine).all():
        return {}
    nearest = np.abs(affine[:3, :2]).argmax(axis=0)
    vertical = int(nearest[1] >= nearest[0])
    return {dims[1 - vertical]: "x", dims[vertical]: "up" if affine[nearest[vertical], vertical] > 0 else "down"}
