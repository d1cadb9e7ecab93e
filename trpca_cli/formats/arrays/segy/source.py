"""SEG-Y traces, placed by their headers. Missing and dead traces are gaps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import segyio
from segyio import BinField, TraceField

from trpca_cli.formats.arrays.segy import new_traces, timing
from trpca_cli.formats.arrays.segy.headers import DEAD, TRACE_HEADER_BYTES, Headers
from trpca_cli.formats.arrays.segy.layout import STANDARD_LINES, find_layout
from trpca_cli.formats.conversion import to_stored
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.source import Region, Source, indices, region_shape
from trpca_cli.roles import Role, Roles

_FILE_HEADER_BYTES, _TEXT_HEADER_BYTES = 3600, 3200
_SAMPLE_FORMATS = (1, 2, 3, 5, 6, 8, 9, 10, 11, 12, 16)
#: Fields of revision 2 that segyio has no names for.
_EXTRA_TRACE_HEADERS, _TRACE_COUNT, _TRAILERS = 3507, 3513, 3529


class SegySource(Source):
    kind = "survey"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.order = self._byte_order()
        binary = self._file_header(_FILE_HEADER_BYTES)
        is_revision_2 = timing.is_revision_2(binary)
        if is_revision_2 and (binary.field(_EXTRA_TRACE_HEADERS, "u4")[0] or binary.field(_TRAILERS, "u4")[0]):
            raise request.error("it has revision 2's extra trace headers or trailers, which are not read")
        if any(not 1 <= byte <= TRACE_HEADER_BYTES - 3 for byte in request.hints.line_bytes or ()):
            raise request.error(f"data.line_bytes must be between 1 and {TRACE_HEADER_BYTES - 3}")
        with self._open(self.path) as file:
            self.sample_dtype, self.count, self.length = np.dtype(file.dtype), file.tracecount, len(file.samples)
            self.start = _FILE_HEADER_BYTES + file.ext_headers * _TEXT_HEADER_BYTES
        if not self.length:
            raise request.error("its traces are empty")
        if is_revision_2 and self.count < (stated := binary.field(_TRACE_COUNT, "u8")[0]):
            raise request.error(f"it is truncated: {self.count} of {stated} traces are there")
        self.dtype = np.promote_types(self.sample_dtype, np.float32)
        #: The numbers, in the file, of the traces that have a place. The layout counts only these.
        self.placed = self._placed_traces()
        headers = self._headers()
        self.layout, self.is_flagged = find_layout(headers, request), headers.is_flagged_dead()
        self.volume = None
        if len(self.layout.axes) == 3:
            offsets = self.layout.axes[2].labels
            self.volume = request.pick_volume(len(offsets), f"pre-stack, with offsets {listing(offsets)}")
        self.shape = (*self.layout.shape[:2], self.length, *self.layout.shape[2:] * (self.volume is None))
        self.interval = timing.sample_interval(binary, headers)
        self.delays = np.unique(timing.delays(headers)[~self.is_flagged | self.is_flagged.all()])
        self.notes += [self.layout.note] if self.layout.note else []
        if len(self.delays) > 1:
            span = f"{self.delays[0]:g} to {self.delays[-1]:g} ms"
            self.notes.append(f"The traces start at different times, {span}, and are compared sample by sample.")

    def _file_header(self, size: int) -> Headers:
        return Headers(np.fromfile(self.path, np.uint8, size)[None], self.order)

    def _byte_order(self) -> str:
        header = np.fromfile(self.path, np.uint8, _FILE_HEADER_BYTES)[None]
        for order in "><" * (header.size == _FILE_HEADER_BYTES):
            if Headers(header, order).field(BinField.Format, "u2")[0] in _SAMPLE_FORMATS:
                return order
        raise self.request.error("it is truncated or not SEG-Y: the binary header names no supported sample format")

    def _open(self, path: Path, mode: str = "r") -> Any:
        return segyio.open(str(path), mode, ignore_geometry=True, endian="big" if self.order == ">" else "little")

    def _records(self) -> np.ndarray:
        """A row of bytes for each trace of the file: its header, and then its samples."""
        size = TRACE_HEADER_BYTES + self.length * self.sample_dtype.itemsize
        return np.asarray(np.memmap(self.path, np.uint8, "r", self.start, (self.count, size)))

    def _headers(self) -> Headers:
        raw = self._records()[:, :TRACE_HEADER_BYTES]
        return Headers(raw if len(self.placed) == self.count else raw[self.placed], self.order)

    def _placed_traces(self) -> np.ndarray:
        """All but the dead traces whose line numbers were wiped with them."""
        records = self._records()
        headers = Headers(records, self.order)
        lines = np.stack([headers.key(byte) for byte in self.request.hints.line_bytes or STANDARD_LINES], axis=1)
        is_wiped = np.count_nonzero(lines, axis=1) == 0
        if is_wiped.all() or (lines[~is_wiped].min(axis=0) <= 0).all():
            return np.arange(self.count)
        is_wiped[is_wiped] = headers.is_flagged_dead()[is_wiped] | ~records[is_wiped, TRACE_HEADER_BYTES:].any(axis=1)
        return np.flatnonzero(~is_wiped)

    @property
    def roles(self) -> Roles:
        return (Role.SPACE, Role.SPACE, Role.TIME, Role.SPACE)[: len(self.shape)]

    @property
    def dims(self) -> tuple[str, ...]:
        return (self.layout.axes[0].name, self.layout.axes[1].name, "time", "offset")[: len(self.shape)]

    @property
    def coords(self) -> Mapping[str, Any]:
        """Times are in milliseconds; from each trace's own start, if the starts differ."""
        times = self.delays[0] * (len(self.delays) == 1) + np.arange(self.length) * self.interval / 1000
        return {axis.name: axis.labels for axis in self.layout.axes if axis.name in self.dims} | {"time": times}

    def _parts(self, region: Region) -> Region:
        """The region on the layout's axes."""
        return (*region[:2], *(region[3:] if self.volume is None else [slice(self.volume, self.volume + 1, 1)]))

    def _trace_grid(self, region: Region) -> np.ndarray:
        """For each place of the region, the index of its trace in `placed`, or -1."""
        parts = self._parts(region)
        steps, rest = np.divmod(self.layout.places - [part.start for part in parts], [part.step for part in parts])
        inside = ((rest == 0) & (steps >= 0) & (steps < region_shape(parts))).all(axis=1)
        grid = np.full(region_shape(parts), -1)
        grid[tuple(steps[inside].T)] = np.flatnonzero(inside)
        return grid

    def load(self, region: Region) -> np.ndarray:
        grid = self._trace_grid(region)
        traces = np.full((*grid.shape, len(indices(region[2]))), np.nan, self.dtype)
        with self._open(self.path) as file:
            for place, index in np.ndenumerate(grid):
                # Many programs kill a trace by zeroing it, and set no flag.
                if index >= 0 and not self.is_flagged[index] and (trace := file.trace[int(self.placed[index])]).any():
                    traces[place] = trace[region[2]]
        return np.moveaxis(traces, -1, 2).reshape(region_shape(region))

    def check_writable(self, region: Region) -> list[str]:
        times, losses = self._bounded(region)[2], []
        if times.step > 1 and self.interval * times.step > timing.LONGEST_INTERVAL:
            raise self.request.error(f"data.crop's step of {times.step} gives an interval too long for SEG-Y to state")
        if times.start:
            grid = self._trace_grid(self._bounded(region))
            kept = self._headers().take(grid[grid >= 0])
            if len(kept) and (error := timing.crop_traces(kept, times, self.interval)):
                losses.append(f"SEG-Y cannot state the crop's first time exactly: it is off by up to {error:g} ms.")
        if wiped := self.count - len(self.placed):
            losses.append(f"{wiped} dead traces have no line numbers, and are left out of the restored file.")
        return losses

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        grid, parts = self._trace_grid(region), self._parts(region)
        after, before = (np.moveaxis(cube, 2, -1).reshape(grid.size, -1) for cube in (stored, self._load(region)))
        places = np.indices(grid.shape).reshape(grid.ndim, -1).T * [p.step for p in parts] + [p.start for p in parts]
        traces, is_empty = grid.ravel(), np.isnan(after).all(axis=1)
        is_new = (traces < 0) & ~is_empty & new_traces.may_add(self.layout, places)
        kept = np.flatnonzero((traces >= 0) | is_new)
        kept = kept[
            new_traces.sorted_like(self.layout.places, places[kept]) if is_new.any() else traces[kept].argsort()
        ]
        if not len(kept):
            raise self.request.error("data.crop holds no trace")
        was_empty = np.isnan(before).all(axis=1)[kept]
        headers = self._restored_headers(traces[kept], places[kept], was_empty, is_empty[kept])
        self._copy_traces(headers, traces[kept], region, target)
        is_changed = ((after != before) & ~(np.isnan(after) & np.isnan(before))).any(axis=1)[kept]
        if is_changed.any():
            # Seismic programs do not expect NaN, whatever the sample format.
            samples = np.nan_to_num(after[kept[is_changed]], copy=False, posinf=np.inf, neginf=-np.inf)
            samples = to_stored(samples, np.zeros(samples.shape, self.sample_dtype), self.sample_dtype)
            with self._open(target, "r+") as file:
                for position, trace in zip(np.flatnonzero(is_changed).tolist(), samples, strict=True):
                    file.trace[position] = trace

    def _restored_headers(
        self, traces: np.ndarray, places: np.ndarray, was_empty: np.ndarray, is_empty: np.ndarray
    ) -> Headers:
        originals = self._headers()
        headers, filled = originals.take(traces), np.flatnonzero(was_empty & ~is_empty)
        if len(filled):
            modelled, revived = (
                new_traces.modelled_headers(originals, self.layout, places[filled]),
                headers.take(filled),
            )
            revived.raw[traces[filled] < 0] = modelled.raw[traces[filled] < 0]
            new_traces.revive(revived, modelled)
            headers.raw[filled] = revived.raw
        headers.field(TraceField.TraceIdentificationCode)[is_empty & ~was_empty] = DEAD
        return headers

    def _copy_traces(self, headers: Headers, traces: np.ndarray, region: Region, target: Path) -> None:
        """Copying bytes keeps the fields that segyio has no names for, and IBM floats as they were rounded."""
        binary, times = self._file_header(self.start), region[2]
        if len(indices(times)) < self.length:
            timing.crop_file_header(binary, times)
            timing.crop_traces(headers, times, self.interval)
        if timing.is_revision_2(binary) and binary.field(_TRACE_COUNT, "u8")[0]:
            binary.field(_TRACE_COUNT, "u8")[0] = len(traces)
        # Writers take for an ensemble the whole file, a line or a gather.
        ensemble = binary.field(BinField.Traces, "u2")
        sizes = {self.layout.shape[-1]: region_shape(self._parts(region))[-1], self.count: len(traces)}
        ensemble[0] = min(sizes.get(int(ensemble[0]), ensemble[0]), 2**16 - 1)
        samples = self._records()[:, TRACE_HEADER_BYTES:].view(f"V{self.sample_dtype.itemsize}")[:, times]
        with target.open("wb") as file:
            file.write(binary.raw.tobytes())
            for header, index in zip(headers.raw, traces, strict=True):
                file.write(header.tobytes())
                file.write(samples[self.placed[index]].tobytes() if index >= 0 else bytes(samples[0].nbytes))
