"""What the attributes of the Climate and Forecast conventions, and the usual names of dimensions, mean."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.meaning import Direction, Meaning
from trpca_cli.roles import Role

_NAMES = {
    Role.TIME: r"t|\w*time\w*|date|year|month|week|day|dayofyear|hour|step|frame",
    Role.SPACE: r"[xyzij][ct]?|n[xyzij]|r?lat|r?lon|latitude|longitude|depth\w?|height|altitude|p?lev|level|zlev|layer"
    r"|row|col|column|easting|northing|south_north|west_east|bottom_top|inline|crossline|xline|xi|eta",
    Role.BAND: r"band|wavelength|wavenumber|wl|frequency|freq|energy",
    Role.COLOUR: r"rgb|colou?r",
    Role.ITEM: r"station|site|sensor|member|ensemble|ens|realization|number|sample|subject|direction|trajectory",
    Role.VARIABLE: r"variable|feature",
}
_DIRECTIONS: dict[Direction, str] = {
    "x": r"r?lon|\w*longitude|easting|west_east|projection_x_coordinate",
    "y": r"r?lat|\w*latitude|northing|south_north|projection_y_coordinate",
    "up": r"height|altitude|bottom_top",
    "down": r"depth\w?|plev|air_pressure",
}
#: Attributes that name the variables which describe this one.
_REFERENCES = ("bounds", "climatology", "coordinates", "ancillary_variables", "cell_measures", "formula_terms")
_AUXILIARY_NAME = r"(\w+_)?(bnds|bounds|vertices|lat|lon|latitude|longitude)"
_DEGREES = r"degrees?[ _]?(north|east|n|e)"


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype
    #: For each axis, the path of its dimension, which is also that of its coordinates; None if it has none.
    dims: tuple[str | None, ...]
    attrs: Mapping[str, Any]
    #: The number that the container gives to entries which were never written, if that means a gap.
    unwritten: float | None = None

    def text(self, name: str) -> str:
        value = self.attrs.get(name)
        return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""

    def numbers(self, name: str) -> np.ndarray:
        """Some programs write a number as text."""
        found = np.ravel(self.attrs.get(name, ()))
        try:
            return found if found.dtype.kind in "iuf" else found.astype(float)
        except (TypeError, ValueError):
            return np.empty(0)


def telling_fill(fill: Any) -> float | None:
    """HDF5 and Zarr arrays all have a fill value. Those made by `zeros` and `ones` do not mean gaps by it."""
    return None if not isinstance(fill, np.integer | np.floating) or fill in (0, 1) or np.isnan(fill) else fill.item()


def encoding_of(variable: Variable) -> Encoding:
    declared = stored = variable.dtype.newbyteorder("=")
    # NetCDF 3 has no unsigned types.
    if declared.kind == "i" and variable.text("_Unsigned").lower() == "true":
        stored = np.dtype(f"u{declared.itemsize}")

    def numbers(name: str) -> np.ndarray:
        found = variable.numbers(name)
        if stored != declared and found.dtype.kind == "i":
            return np.where(found < 0, found.astype(stored), found)
        return found

    scales, offsets = (variable.numbers(name) for name in ("scale_factor", "add_offset"))
    scale = scales[0] if scales.size == 1 and np.isfinite(scales[0]) and scales[0] else np.float32(1)
    offset = offsets[0] if offsets.size == 1 and np.isfinite(offsets[0]) else np.float32(0)
    encoding = Encoding(stored, scale, offset)

    def bounds(name: str) -> list[float]:
        found = numbers(name)
        if stored.kind == "f":
            return found.astype(stored).tolist()
        # The conventions ask for stored units, but a range of floats for packed integers is in the values' units.
        return (np.rint(encoding.pack(found)) if encoding.is_scaled and found.dtype.kind == "f" else found).tolist()

    valid = bounds("valid_range")
    if len(valid) != 2:
        valid = [*(bounds("valid_min")[:1] or [-np.inf]), *(bounds("valid_max")[:1] or [np.inf])]
    gaps = [*numbers("_FillValue"), *numbers("missing_value"), *numbers("FillValue")]
    if variable.unwritten is not None and "_FillValue" not in variable.attrs and stored == declared:
        # Not every reader knows of it, so a float that is left empty gets NaN.
        gaps += [np.nan, variable.unwritten]
    # A valid range is its author's word on what the quantity can be, which a new packing would widen.
    if encoding.is_scaled and not np.isfinite(valid).any():
        encoding = replace(encoding, adjustable="scale and offset")
    return replace(encoding, valid=(min(valid), max(valid))).with_gaps(*gaps)


def actual_range(variable: Variable, encoding: Encoding, low: float, high: float) -> dict[str, np.ndarray]:
    """That attribute for these values as they are stored, if the variable has it."""
    old = variable.numbers("actual_range")
    if old.size != 2 or np.isnan(low):
        return {}
    stored = encoding.encode(np.array([low, high]), np.zeros(2, encoding.stored))
    is_packed = encoding.is_scaled and old.dtype.kind != "f"  # As before version 1.7 of the conventions.
    return {"actual_range": (stored if is_packed else encoding.decode(stored)).astype(old.dtype)}


def role_of(dim: str, coordinate: Variable | None) -> Role | None:
    names = [posixpath.basename(dim).lower()]
    if coordinate:
        axis, units = coordinate.text("axis").upper(), coordinate.text("units").lower()
        if axis == "T" or " since " in units:
            return Role.TIME
        if axis in ("X", "Y", "Z") or coordinate.text("positive") or re.fullmatch(_DEGREES, units):
            return Role.SPACE
        names.insert(0, coordinate.text("standard_name").lower())
    # Whole names first, and then the words of such names as lat_rho and number_of_bands.
    words = [word for name in names for word in re.findall("[a-z]+", name)[::-1]]
    for word in (*names, *words):
        for role, pattern in _NAMES.items():
            if re.fullmatch(f"({pattern})s?", word):
                return role
    return None


def meaning_of(name: str, variable: Variable, coordinates: Mapping[str, Variable | None]) -> Meaning:
    """`coordinates` has an entry for each axis, by its name."""
    units = {dim: own.text("units") for dim, own in coordinates.items() if own}
    directions = {dim: found for dim, own in coordinates.items() if (found := _direction_of(dim.lower(), own))}
    name = variable.text("long_name") or posixpath.basename(name)
    # A number, such as the level of a pyramid, names no quantity.
    return Meaning("" if name.isdecimal() else name, variable.text("units"), units, directions)


def _direction_of(dim: str, coordinate: Variable | None) -> Direction | None:
    stated, names = [], [dim]
    if coordinate:
        units = coordinate.text("units").lower()
        if degrees := re.fullmatch(_DEGREES, units):
            return "y" if degrees[1].startswith("n") else "x"
        # Without coordinates, y may as well count the rows of a picture from its top.
        stated = [coordinate.text("positive").lower(), coordinate.text("axis").lower(), dim]
        stated += ["down"] * (units in ("pa", "hpa", "mbar", "millibar", "millibars", "dbar"))
        names.append(coordinate.text("standard_name").lower())
    for direction in _DIRECTIONS:
        if direction in stated[:2]:
            return direction
    for direction, pattern in _DIRECTIONS.items():
        if direction in stated or any(re.fullmatch(pattern, name) for name in names):
            return direction
    return None


def auxiliary(variables: Mapping[str, Variable]) -> set[str]:
    """The variables that only say where, or how good, the others are."""
    named = {
        posixpath.basename(word)
        for variable in variables.values()
        for reference in _REFERENCES
        for word in variable.text(reference).split()
    }
    return {
        path
        for path, variable in variables.items()
        if (name := posixpath.basename(path)) in named
        or re.fullmatch(_AUXILIARY_NAME, name.lower())
        or re.fullmatch(_DEGREES, variable.text("units").lower())
        or "flag_meanings" in variable.attrs
    }
