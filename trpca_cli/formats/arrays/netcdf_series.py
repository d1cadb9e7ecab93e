"""A folder or a pattern of NetCDF files, as one series in time. It is written back as a folder."""

import functools
import os
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from trpca_cli.formats.arrays.cf_conventions import encoding_of
from trpca_cli.formats.arrays.netcdf import NetcdfSource
from trpca_cli.formats.dated_names import dates_in_names
from trpca_cli.formats.file_request import Request, size_text
from trpca_cli.formats.frames.members import require_alike
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.recognition import netcdf_series
from trpca_cli.formats.regions import Deferred, Region, Values, indices, region_shape, whole, within
from trpca_cli.formats.source import Source
from trpca_cli.roles import MOST_AXES, Role, Roles


def _open_member(request: Request, path: Path) -> NetcdfSource:
    """`data.variable` and `data.volume` hold for each file, and errors name the file itself."""
    own = replace(request, path=path)
    own.require_file()
    with own.reading():
        return NetcdfSource(own)


def _are_the_same_places(own: np.ndarray, expected: np.ndarray) -> bool:
    """To a hundredth of the grid's step, and the precision in which either is stored."""
    if own.shape != expected.shape or not own.dtype.kind == expected.dtype.kind == "f":
        return np.array_equal(own, expected)
    steps = np.abs(np.diff(expected.ravel()))
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    precision = max(np.finfo(each.dtype).eps for each in (own, expected))
    return np.allclose(own, expected, precision / 2, step / 100, equal_nan=True)


class NetcdfSeries(Source):
    """The files are joined along their axis of time. If they have none, it comes first."""

    kind = "array"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        members = [_open_member(request, path) for path in netcdf_series(self.path)]
        require_alike(request, members, "files hold different variables", lambda one: f"{one.name}{one.dims}")
        require_alike(request, members, "files have different units", lambda one: one.variable.text("units") or "none")
        self._is_stacked = Role.TIME not in members[0].roles
        self.axis = 0 if self._is_stacked else members[0].roles.index(Role.TIME)
        require_alike(request, members, "files have mixed sizes", lambda one: size_text(self._joined(one.shape, 1)))
        self._require_one_grid(members)
        self.members, self._times = self._in_order(members)
        self._ends = np.cumsum([self._length(member) for member in self.members]).tolist()
        self.shape = self._joined(members[0].shape, self._ends[-1])
        if len(self.shape) > MOST_AXES:
            raise request.error(f"with their time, its files would have more than {MOST_AXES} axes")
        self.dtype = np.result_type(*{member.dtype for member in members})
        chunks = (*(members[0].grain or ()), *[1] * MOST_AXES)[: len(members[0].shape)]
        self.storage_order, self.grain = (self.axis,), self._joined(chunks, 1)

    def _joined(self, own: tuple[Any, ...], time: Any) -> tuple[Any, ...]:
        """Something for each axis of the series, from that for each axis of a file."""
        return (*own[: self.axis], time, *own[self.axis + (not self._is_stacked) :])

    def _length(self, member: NetcdfSource) -> int:
        return 1 if self._is_stacked else member.shape[self.axis]

    def _require_one_grid(self, members: list[NetcdfSource]) -> None:
        first = members[0]
        grid = self._grid(first)
        for member in members[1:]:
            for name, own in self._grid(member).items():
                if name in grid and not _are_the_same_places(own, grid[name]):
                    raise self.request.error(f"{member.path.name} has another {name} than {first.path.name}")

    def _grid(self, member: NetcdfSource) -> dict[str, np.ndarray]:
        """The coordinates of its places: those of its dimensions, and maps such as a swath's latitudes."""
        places = set(self._joined(member.dims, None))
        grid = {dim: labels for dim, labels in member.coords.items() if dim in places}
        for name in member.variable.text("coordinates").split():
            if (own := member.variables.get(name)) and len(own.dims) > 1 and places.issuperset(own.dims):
                with member.request.reading():
                    grid[name] = encoding_of(own).decode(member.load_variable(name, whole(own.shape)))
        return grid

    def _in_order(self, members: list[NetcdfSource]) -> tuple[list[NetcdfSource], np.ndarray | None]:
        """By the times that the files state, or else by their names."""
        axis = None if self._is_stacked else self.axis
        first = members[0].stated_times(axis)
        stated = [member.stated_times(axis, first[1] if first else "") for member in members]
        if all(stated) and len({each[1] for each in stated if each}) == 1:
            times = [each[0] for each in stated if each]
            order = sorted(range(len(members)), key=lambda number: times[number].min())
            overlap = next(((a, b) for a, b in pairwise(order) if times[a].max() >= times[b].min()), None)
            if overlap is None:
                order = order[::-1] if any(each[0] > each[-1] for each in times) else order
                return [members[number] for number in order], np.concatenate([times[number] for number in order])
            # Plain numbers may count from each file's own start.
            if times[0].dtype.kind == "M":
                names = " and ".join(members[number].path.name for number in overlap)
                raise self.request.error(
                    f"the times of {names} overlap, so they are no series. Pick files by a pattern"
                )
        by_path = {member.path: member for member in members}
        dates = dates_in_names(self.request, list(by_path))
        basis = "the dates in their names" if dates else "their names"
        self.notes.append(f"The files state no times that can be compared, and are in the order of {basis}.")
        has_times = dates and all(self._length(member) == 1 for member in members)
        times_in_names = np.array(list(dates.values()), "datetime64[s]") if has_times else None
        return [by_path[path] for path in dates or by_path], times_in_names

    @property
    def roles(self) -> Roles:
        return self._joined(self.members[0].roles, Role.TIME)

    @property
    def dims(self) -> tuple[str, ...]:
        own = self.members[0].dims
        return self._joined(own, "file" if "time" in own else "time") if self._is_stacked else own

    @cached_property
    def coords(self) -> Mapping[str, Any]:
        coords = {dim: labels for dim, labels in self.members[0].coords.items() if dim != self.dims[self.axis]}
        return coords if self._times is None else coords | {self.dims[self.axis]: self._times}

    @property
    def meaning(self) -> Meaning:
        return self.members[0].meaning

    def times_along(self, axis: int) -> np.ndarray | None:
        return self._times if axis == self.axis else None

    def files(self) -> list[Path]:
        return [member.path for member in self.members]

    def aligned(self, companion: Source) -> Source:
        from trpca_cli.formats.arrays.matching import matched  # pandas is not needed without a companion.

        return matched(companion, self)

    def target_name(self) -> str:
        return "restored"

    def _shares(self, region: Region) -> Iterator[tuple[NetcdfSource, Region, Region]]:
        """Each file that the region reaches, its own part, and where that lies among the region's values."""
        steps, everything = indices(region[self.axis]), whole(region_shape(region))
        for member, end in zip(self.members, self._ends, strict=True):
            start = end - self._length(member)
            first, last = bisect_left(steps, start), bisect_left(steps, end)
            if first < last:
                own = [slice(steps[first] - start, steps[last - 1] - start + 1, steps.step)] * (not self._is_stacked)
                before, after = slice(self.axis), slice(self.axis + 1, None)
                place = (*everything[before], slice(first, last, 1), *everything[after])
                yield member, (*region[before], *own, *region[after]), place

    def load(self, region: Region) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        for member, own, place in self._shares(region):
            part = member.read(own)
            # Each file has a packing of its own, and so its own value for the user's mark of gaps.
            values[place] = part if self.fill is None else np.where(part == member.fill, self.fill, part)
        return values

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        held = values.copy()
        for member, own, place in self._shares(region):
            held[place] = member.storable(values[place].reshape(region_shape(own)), own)
        return held

    def check_writable(self, region: Region) -> list[str]:
        losses = (loss for member, own, _ in self._shares(self._bounded(region)) for loss in member.check_writable(own))
        return list(dict.fromkeys(losses))

    def save_values(self, values: Values, region: Region, target: Path) -> None:
        self.save(values, self._bounded(region), target)

    def save(self, stored: Values, region: Region, target: Path) -> None:
        home = os.path.commonpath([path.absolute().parent for path in self.files()])
        for member, own, place in self._shares(region):
            copy = target / member.path.absolute().relative_to(home)
            copy.parent.mkdir(parents=True, exist_ok=True)
            fetch = functools.partial(self._of_member, stored, member, place)
            member.writing_notes = []
            member.save_values(Deferred(region_shape(own), stored.dtype, fetch), own, copy)
            self.writing_notes = member.writing_notes or self.writing_notes

    def _of_member(self, values: Values, member: NetcdfSource, place: Region, part: Region) -> np.ndarray:
        own = values[within(place, (slice(0, 1, 1),) * self._is_stacked + part)].reshape(region_shape(part))
        return own if member.fill is None else np.where(own == self.fill, member.fill, own)
