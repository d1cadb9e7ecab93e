"""What NetCDF, Zarr and HDF5 share: variables over named dimensions, which a crop cuts in all of them."""

import math
import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.arrays.cf_conventions import Variable, actual_range, auxiliary, encoding_of, meaning_of, role_of
from trpca_cli.formats.conversion import Encoding, value_range
from trpca_cli.formats.file_request import listing
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Region, Values, pieces, region_shape, whole, within
from trpca_cli.formats.source import Source
from trpca_cli.roles import Role, Roles

_EXTENT_ATTRIBUTES = ("geospatial_", "time_coverage_", "GeoTransform")


def blocks(index: Region) -> Iterator[tuple[Region, Region]]:
    """Where each block of a part comes from, and where it goes in an array that holds only that part."""
    shape = region_shape(index)
    if not shape:
        yield (), ()
    elif all(shape):
        yield from ((within(index, piece), piece) for piece in pieces(shape))


class CfSource(ArraySource):
    #: The variables that are smaller copies of the one that is read, and are made anew from it.
    copies: Sequence[str] = ()

    def adopt(self, variables: Mapping[str, Variable], file_attrs: Iterable[str], aliases: Iterable[str] = ()) -> None:
        """Pick one of the variables, by path. `aliases` are second paths to some of them, or copies."""
        numeric = {
            name: variable.shape
            for name, variable in variables.items()
            if variable.dtype.kind in "biufc" or variable.dtype.names == ("real", "imag")
        }
        others = [name for name in variables if name not in numeric]
        self.name = self.request.pick_variable(numeric, others, {*auxiliary(variables), *aliases})
        self.variables, self.variable = variables, variables[self.name]
        self.describe(self.variable.shape, self.variable.dtype)
        self.declare_encoding(encoding_of(self.variable))
        names = [*file_attrs, *(name for variable in variables.values() for name in variable.attrs)]
        self._extent_attrs = sorted({name for name in names if name.startswith(_EXTENT_ATTRIBUTES)})

    @abstractmethod
    def load_variable(self, name: str, index: Region) -> np.ndarray:
        """The stored numbers."""

    @abstractmethod
    def set_attributes(self, target: Path, name: str, attrs: Mapping[str, Any]) -> None:
        """Of one variable in the saved file."""

    def describe_saved(self, values: Values, encoding: Encoding, region: Region, target: Path) -> None:
        if encoding is not self.encoding:
            self.set_attributes(target, self.name, {"scale_factor": encoding.scale, "add_offset": encoding.offset})
        for name, cut in (self.cuts(region) | {self.name: region}).items():
            if "actual_range" not in (variable := self.variables[name]).attrs or variable.dtype.kind not in "iuf":
                continue
            if name == self.name:
                own, extremes = encoding, self.range_of(values, self.fill)
            else:
                own = encoding_of(variable)
                parts = (self.load_variable(name, origin).astype(own.stored) for origin, _ in blocks(cut))
                extremes = value_range(map(own.decode, parts))
            self.set_attributes(target, name, actual_range(variable, own, *extremes))

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        return self.load_variable(self.name, index).astype(self.written_dtype(), copy=False)

    def _coordinate(self, dim: str | None) -> Variable | None:
        found = self.variables.get(dim or "")
        return found if found and found.dims == (dim,) else None

    @property
    def roles(self) -> Roles:
        roles = [role_of(dim, self._coordinate(dim)) if dim else None for dim in self.variable.dims]
        # The one depth of a surface field must not count as a side of its pictures.
        return tuple(
            None if n == 1 and role is Role.SPACE else role for role, n in zip(roles, self.shape, strict=False)
        )

    @property
    def dims(self) -> tuple[str, ...]:
        names = [posixpath.basename(dim or "axis") for dim in self.variable.dims[: len(self.shape)]]
        return tuple(name if names.count(name) == 1 else f"{name}_{axis}" for axis, name in enumerate(names))

    @cached_property
    def coords(self) -> Mapping[str, np.ndarray]:
        found = {}
        for name, dim, length in zip(self.dims, self.variable.dims, self.shape, strict=False):
            if dim and (coordinate := self._coordinate(dim)) and coordinate.shape == (length,):
                with self.request.reading():
                    found[name] = _labels(self.load_variable(dim, whole(coordinate.shape)), coordinate)
        return found

    @property
    def meaning(self) -> Meaning:
        coordinates = {name: self._coordinate(dim) for name, dim in zip(self.dims, self.variable.dims, strict=False)}
        return meaning_of(self.name, self.variable, coordinates)

    def times_along(self, axis: int) -> np.ndarray | None:
        return self.coords.get(self.dims[axis])

    def stated_times(self, axis: int | None, wanted: str = "") -> tuple[np.ndarray, str] | None:
        """Along an axis, or of the file as a whole; and their units, unless they are dates.

        Times in a model's calendar are given in the `wanted` units, if they can be.
        """
        single = [
            name for name, each in self.variables.items() if math.prod(each.shape) == 1 and each.dtype.kind in "iuf"
        ]
        names = [name for name in single if " since " in self.variables[name].text("units")]
        if axis is not None:
            names = [dim for dim in [self.variable.dims[axis]] if dim and self._coordinate(dim)]
        if len(names) != 1:
            return None
        coordinate = self.variables[names[0]]
        with self.request.reading():
            times = _labels(self.load_variable(names[0], whole(coordinate.shape)).ravel(), coordinate)
        units, calendar = coordinate.text("units"), coordinate.text("calendar") or "standard"
        if times.dtype.kind in "iuf" and wanted not in ("", units):
            import cftime

            with suppress(ValueError, OverflowError):
                times, units = cftime.date2num(cftime.num2date(times, units, calendar), wanted, calendar), wanted
        return times, "" if times.dtype.kind == "M" else units

    def aligned(self, companion: Source) -> Source:
        from trpca_cli.formats.arrays.matching import matched  # pandas is not needed without a companion.

        return matched(companion, self)

    def cuts(self, region: Region) -> dict[str, Region]:
        """For each variable that a crop shortens, the part that stays."""
        index, own = self.stored_index(region), self.variable
        parts = dict(zip(zip(own.dims, own.shape, strict=True), index, strict=True))
        cuts = {
            name: tuple(
                parts.get((dim, n), slice(0, n, 1)) if dim else slice(0, n, 1)
                for dim, n in zip(variable.dims, variable.shape, strict=True)
            )
            for name, variable in self.variables.items()
        }
        if any(dim and part != other for dim, part, other in zip(own.dims, index, cuts[self.name], strict=True)):
            raise self.request.error("two axes share one dimension, so data.crop must cut both alike")
        cuts[self.name] = index
        return {name: cut for name, cut in cuts.items() if region_shape(cut) != self.variables[name].shape}

    def check_writable(self, region: Region) -> list[str]:
        if not (cuts := self.cuts(region)):
            return []
        losses = []
        if self._extent_attrs:
            losses.append(f"These attributes still describe the uncropped data: {listing(self._extent_attrs, 4)}.")
        own = zip(self.variable.shape, region_shape(cuts[self.name]), strict=True)
        lengths = {before for before, after in own if before != after}
        uncut = [
            name
            for name, variable in self.variables.items()
            if name not in cuts
            and name not in self.copies
            and any(n in lengths for dim, n in zip(variable.dims, variable.shape, strict=True) if not dim)
        ]
        if uncut:
            losses.append(f"The file does not say which axes these share, so they stay uncropped: {listing(uncut, 4)}.")
        return losses


def _labels(stored: np.ndarray, coordinate: Variable) -> np.ndarray:
    if stored.dtype.kind not in "iuf":
        return np.array([each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in stored])
    encoding = encoding_of(coordinate)
    labels = encoding.decode(stored) if encoding.is_scaled else stored.astype(stored.dtype.newbyteorder("="))
    if " since " in coordinate.text("units"):
        import xarray

        attrs = {"units": coordinate.text("units"), "calendar": coordinate.text("calendar") or "standard"}
        # The calendars of models have no dates, and there the numbers serve as labels.
        with suppress(ValueError, OverflowError):
            return xarray.coders.CFDatetimeCoder(use_cftime=False).decode(xarray.Variable("t", labels, attrs)).values
    return labels
