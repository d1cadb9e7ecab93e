"""A user's array as the pipeline takes it, and results in that array's own type and labels."""

import sys
from typing import Any

import numpy as np

from trpca_cli.api import real_values
from trpca_cli.data.skipped_steps import spacing_of
from trpca_cli.errors import InputError
from trpca_cli.formats.arrays.cf_conventions import Variable, meaning_of, role_of
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.source import positions_of
from trpca_cli.restoration.spacing import Spacing
from trpca_cli.roles import Role, Roles, axes_with


class Labelled:
    """A plain array. A single axis is taken for time."""

    #: With the input's own axes, and NaN where it marks a gap.
    values: np.ndarray
    roles: Roles
    #: For each axis, its name and the label of each index.
    labels: dict[str, np.ndarray]
    #: True for the entries that the input has no place for.
    unwritten = np.zeros((), bool)
    meaning = Meaning()

    def __init__(self, data: Any, fill: float | None) -> None:
        self.data, self.values = data, real_values(data, fewest_axes=1)
        if fill is not None:  # In the input's own type, which may not hold that very number.
            self.values = np.where(np.asarray(data) == fill, np.nan, self.values)
        self.roles = (Role.TIME,) if self.values.ndim == 1 else (None,) * self.values.ndim
        self.labels = {f"axis_{axis}": np.arange(length) for axis, length in enumerate(self.values.shape)}
        self.coordinates: dict[int, np.ndarray] = {}
        self.notes: list[str] = []

    def spacing(self, roles: Roles) -> Spacing | None:
        return None

    def spread(self, flags: Any, name: str) -> np.ndarray:
        """A mask or a domain, laid over the values."""
        return broadcast(flags, self.values.shape, name)

    def where(self, entry: tuple[int, ...]) -> str:
        return ", ".join(f"{name} {own[at]}" for (name, own), at in zip(self.labels.items(), entry, strict=True))

    def like_the_data(self, values: np.ndarray) -> Any:
        """Restored values, in the input's type of number too."""
        original = np.asarray(self.data)
        return self.like(in_type(values, original), np.isnan(values))

    def like(self, array: np.ndarray, empty: np.ndarray | None = None) -> Any:
        if isinstance(self.data, np.ma.MaskedArray):
            return np.ma.MaskedArray(array, array != array if empty is None else empty)
        return array


class LabelledArray(Labelled):
    """An xarray.DataArray, whose dimensions have their roles by the rules for NetCDF."""

    def __init__(self, data: Any, fill: float | None) -> None:
        super().__init__(data, fill)
        declared = data.attrs.get("roles")
        roles = [declared.get(dim) if isinstance(declared, dict) else self._role_of(dim) for dim in data.dims]
        roles = [
            None if length == 1 and role is Role.SPACE else role for role, length in zip(roles, data.shape, strict=True)
        ]
        self.roles = tuple(roles) if any(roles) else self.roles
        self.labels = {str(dim): data[dim].to_numpy() for dim in data.dims}
        positions = {
            axis: positions_of(data[dim].to_numpy()) for axis, dim in enumerate(data.dims) if dim in data.coords
        }
        self.coordinates = {axis: own for axis, own in positions.items() if own is not None}
        coordinates = {str(dim): _variable(data[dim]) if dim in data.coords else None for dim in data.dims}
        self.meaning = meaning_of(str(data.name or ""), _variable(data), coordinates)
        marks = [data.attrs[key] for key in ("_FillValue", "missing_value") if key in data.attrs]  # If not decoded.
        if marks:
            self.values = np.where(np.isin(data.to_numpy(), np.hstack(marks)), np.nan, self.values)

    def _role_of(self, dim: Any) -> Role | None:
        own = self.data[dim]
        if own.dtype.kind in "mM":
            return Role.TIME
        return role_of(str(dim), _variable(own))

    def spacing(self, roles: Roles) -> Spacing | None:
        times = (spacing_of(axis, list(self.labels.values())[axis]) for axis in axes_with(roles, Role.TIME))
        return next(filter(None, times), None)

    def spread(self, flags: Any, name: str) -> np.ndarray:
        if isinstance(flags, type(self.data)):
            try:
                aligned = sys.modules["xarray"].align(flags, self.data, join="exact")[0]
                flags = aligned.broadcast_like(self.data).transpose(*self.data.dims)
            except ValueError as error:
                raise InputError(f"{name} does not have the data's dimensions and coordinates: {error}") from None
        return super().spread(flags, name)

    def like_the_data(self, values: np.ndarray) -> Any:
        restored = self.data.copy(data=in_type(values, self.data.to_numpy()))
        # A file's packing need not hold the fills, which would then wrap round as they are saved.
        for key in ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value"):
            restored.encoding.pop(key, None)
        return restored

    def like(self, array: np.ndarray, empty: np.ndarray | None = None) -> Any:
        return type(self.data)(array, self.data.coords, self.data.dims, self.data.name)


def _variable(array: Any) -> Variable:
    return Variable(array.shape, array.dtype, tuple(map(str, array.dims)), array.encoding | array.attrs)


def broadcast(flags: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    array = np.asarray(flags)
    if np.ma.isMaskedArray(flags) or (array.dtype != bool and not np.isin(array, (0, 1)).all()):
        raise InputError(f"{name} must be a plain array of true and false, or of 1 and 0")
    try:
        return np.broadcast_to(array.astype(bool), shape)
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}, which does not broadcast to the data's {shape}") from None


def in_type(values: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Whole numbers are rounded and stay within their type; one that stays empty keeps the value that it had."""
    if original.dtype.kind == "f":
        return values.astype(original.dtype)
    low, high = (0, 1) if original.dtype.kind == "b" else (np.iinfo(original.dtype).min, np.iinfo(original.dtype).max)
    # A float may not hold a large integer exactly, nor the largest at all.
    changed, result = ~np.isnan(values) & (values != original.astype(values.dtype)), original.copy()
    result[changed] = np.rint(values[changed].astype(float)).clip(low, np.nextafter(high + 1.0, 0))
    return result
