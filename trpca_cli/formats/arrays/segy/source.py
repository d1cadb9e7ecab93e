"""SEG-Y traces, placed by their headers. Missing and dead traces are gaps."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from segyio import BinField, TraceField

from trpca_cli.formats.arrays.segy import new_traces, timing
from trpca_cli.formats.arrays.segy.headers import DEAD, TRACE_HEADER_BYTES, Headers, PackedHeaders
from trpca_cli.formats.arrays.segy.layout import STANDARD_LINES, find_layout
from trpca_cli.formats.arrays.segy.samples import FILE_HEADER_BYTES, Samples, open_segy
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.mapped import MappedArray
from trpca_cli.formats.meaning import Meaning
from trpca_cli.formats.regions import Deferred, Region, indices, pieces, region_shape, within
from trpca_cli.formats.source import RESCALED, Source
from trpca_cli.roles import Role, Roles

_SAMPLE_FORMATS = (1, 2, 3, 5, 6, 8, 9, 10, 11, 12, 16)
#: The standard's others, which segyio does not read.
_UNREAD_FORMATS = {4: "fixed point with gain", 7: "integers of 3 bytes", 15: "integers of 3 bytes"}
#: Fields of revision 2 that segyio has no names for.
_EXTRA_TRACE_HEADERS, _TRACE_COUNT, _TRAILERS = 3507, 3513, 3529
#: What finding the layout, and modelling new headers, take for each place of a survey.
_PLACE_BYTES = 250


def _runs(numbers: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Each run of consecutive numbers: where it is among them, and what it spans."""
    starts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1).tolist()
    for start, stop in itertools.pairwise([*starts, len(numbers)]):
        yield slice(start, stop), slice(int(numbers[start]), int(numbers[stop - 1]) + 1)


class SegySource(Source):
    kind = "survey"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.order = self._byte_order()
        binary = self._file_header(FILE_HEADER_BYTES)
        is_revision_2 = timing.is_revision_2(binary)
        if is_revision_2 and (binary.field(_EXTRA_TRACE_HEADERS, "u4")[0] or binary.field(_TRAILERS, "u4")[0]):
            raise request.error("it has revision 2's extra trace headers or trailers, which are not read")
        if any(not 1 <= byte <= TRACE_HEADER_BYTES - 3 for byte in request.hints.line_bytes or ()):
            raise request.error(f"data.line_bytes must be between 1 and {TRACE_HEADER_BYTES - 3}")
        if (
            binary.field(BinField.SEGYRevision, "u1")[0] in (1, 2)
            and binary.field(BinField.ExtendedHeaders, "i2") == -1
        ):
            raise request.error("it has an unstated number of extended textual headers, which is not read")
        self.samples = samples = Samples.of(self.path, binary)
        self.sample_dtype, self.count, self.length = samples.dtype, samples.count, samples.length
        if not self.length:
            raise request.error("its traces are empty")
        if is_revision_2 and self.count < (stated := binary.field(_TRACE_COUNT, "u8")[0]):
            raise request.error(f"it is truncated: {self.count} of {stated} traces are there")
        self.dtype = np.promote_types(self.sample_dtype, np.float32)
        size = TRACE_HEADER_BYTES + self.length * self.sample_dtype.itemsize
        #: A row of bytes for each trace of the file: its header, and then its samples.
        self.records = MappedArray(self.path, (self.count, size), np.dtype(np.uint8), (0, 1), samples.start)
        runs = (self.records.read(piece) for piece in pieces((self.count, TRACE_HEADER_BYTES)))
        headers = PackedHeaders.of(runs, self.order)
        is_auxiliary = headers.is_auxiliary()
        #: The numbers, in the file, of the traces that have a place. The layout counts only these.
        self.placed = self._placed_traces(headers, is_auxiliary)
        #: And of the auxiliary traces that have none, which are copied as they are.
        self.passed = np.setdiff1d(np.flatnonzero(is_auxiliary), self.placed)
        self.is_auxiliary, self.headers = is_auxiliary[self.placed], headers.among(self.placed)
        self.has_domain, headers = bool(self.is_auxiliary.any()), self.headers
        self.exponents = samples.exponents(headers)
        self.layout, self.is_flagged = find_layout(headers, request), headers.is_flagged_dead()
        self.volume = None
        if len(self.layout.axes) == 3:
            offsets = self.layout.axes[2].labels
            self.volume = request.pick_volume(len(offsets), f"pre-stack, with offsets {listing(offsets)}")
        self.shape = (*self.layout.shape[:2], self.length, *self.layout.shape[2:] * (self.volume is None))
        changes = [np.count_nonzero(np.diff(axis.index)) for axis in self.layout.axes]
        self.storage_order = (*((0, 1, 3)[axis] for axis in np.argsort(changes, kind="stable")), 2)
        self.grain = (1, 1, self.length)
        self.interval = timing.sample_interval(binary, headers)
        self.delays = np.unique(timing.delays(headers)[~self.is_flagged | self.is_flagged.all()])
        self.notes += [self.layout.note] if self.layout.note else []
        if count := np.count_nonzero(is_auxiliary):
            self.notes.append(f"Traces marked as auxiliary: {count:,}. They are no data, and stay as they are.")
        if len(self.delays) > 1:
            span = f"{self.delays[0]:g} to {self.delays[-1]:g} ms"
            self.notes.append(f"The traces start at different times, {span}, and are compared sample by sample.")

    def _file_header(self, size: int) -> Headers:
        return Headers(np.fromfile(self.path, np.uint8, size)[None], self.order)

    def _byte_order(self) -> str:
        header = np.fromfile(self.path, np.uint8, FILE_HEADER_BYTES)[None]
        for order in "><" * (header.size == FILE_HEADER_BYTES):
            if (code := int(Headers(header, order).field(BinField.Format, "u2")[0])) in _SAMPLE_FORMATS:
                return order
            if code in _UNREAD_FORMATS:
                raise self.request.error(f"its sample format {code}, {_UNREAD_FORMATS[code]}, is not read")
        raise self.request.error("it is truncated or not SEG-Y: the binary header names no supported sample format")

    def _read_records(self, numbers: np.ndarray) -> np.ndarray:
        rows = np.empty((len(numbers), self.records.shape[1]), np.uint8)
        with self.path.open("rb") as file:
            for own, in_file in _runs(numbers):
                file.seek(self.samples.start + in_file.start * rows.shape[1])
                file.readinto(rows[own].data)
        return rows

    def _batches(self, count: int) -> Iterator[slice]:
        return (piece[0] for piece in pieces((count, self.length), grain=(1, self.length)))

    def _placed_traces(self, headers: Headers, is_auxiliary: np.ndarray) -> np.ndarray:
        """All but the dead traces whose line numbers were wiped with them, and auxiliary ones without own numbers."""
        lines = np.stack([headers.key(byte) for byte in self.request.hints.line_bytes or STANDARD_LINES], axis=1)
        is_wiped = np.count_nonzero(lines, axis=1) == 0
        if is_wiped.all() or (lines[~is_wiped].min(axis=0) <= 0).all():
            is_wiped[:] = False
        unsure = np.flatnonzero(is_wiped & ~headers.is_flagged_dead() & ~is_auxiliary)
        for batch in self._batches(len(unsure)) if len(unsure) else ():
            is_wiped[unsure[batch]] = ~self._read_records(unsure[batch])[:, TRACE_HEADER_BYTES:].any(axis=1)
        if is_auxiliary.any():
            channels = [headers.key(byte) for byte in (TraceField.FieldRecord, TraceField.TraceNumber)]
            _, own, counts = np.unique(np.c_[lines, *channels], axis=0, return_inverse=True, return_counts=True)
            is_wiped |= is_auxiliary & (counts[own] > 1)
        return np.flatnonzero(~is_wiped)

    @property
    def meaning(self) -> Meaning:
        return Meaning("Amplitude", label_units={"time": "ms"})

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

    @cached_property
    def _grid(self) -> np.ndarray:
        grid = np.full(self.layout.shape, -1)
        grid[tuple(self.layout.places.T)] = np.arange(len(self.placed))
        return grid

    def _trace_grid(self, region: Region) -> np.ndarray:
        """For each place of the region, the index of its trace in `placed`, or -1."""
        return self._grid[self._parts(region)]

    def working_bytes(self) -> int:
        return super().working_bytes() + _PLACE_BYTES * math.prod(self.layout.shape)

    def load(self, region: Region) -> np.ndarray:
        grid = self._trace_grid(region)
        own = grid.ravel()
        traces = np.full((grid.size, len(indices(region[2]))), np.nan, self.dtype)
        live = np.flatnonzero((own >= 0) & ~self.is_flagged[own])
        live = live[own[live].argsort()]
        for batch in self._batches(len(live)) if len(live) else ():
            chosen = own[live[batch]]
            samples = self.samples.decode(self._read_records(self.placed[chosen])[:, TRACE_HEADER_BYTES:])
            if self.exponents is not None:
                samples = np.ldexp(samples.astype(self.dtype), -self.exponents[chosen, None])
            # Many programs kill a trace by zeroing it, and set no flag.
            is_live = samples.any(axis=1)
            traces[live[batch][is_live]] = samples[is_live, region[2]]
        return np.moveaxis(traces.reshape(*grid.shape, -1), -1, 2).reshape(region_shape(region))

    def domain(self, region: Region) -> np.ndarray:
        grid, shape = self._trace_grid(region), region_shape(region)
        inside = ~((grid >= 0) & self.is_auxiliary[grid])
        return np.broadcast_to(inside.reshape(*shape[:2], 1, *shape[3:]), shape)

    @property
    def _coarsest_exponent(self) -> int:
        """The standard has no weighting factor below 0, though some files do."""
        return 0 if self.exponents is None else min(0, int(self.exponents.min()))

    def storable(self, values: np.ndarray, region: Region) -> np.ndarray:
        return Encoding(self.sample_dtype, 2.0**-self._coarsest_exponent).clip(values, self.fill)

    def check_writable(self, region: Region) -> list[str]:
        times, losses = self._bounded(region)[2], []
        if times.step > 1 and self.interval * times.step > timing.LONGEST_INTERVAL:
            raise self.request.error(f"data.crop's step of {times.step} gives an interval too long for SEG-Y to state")
        if times.start:
            grid = self._trace_grid(self._bounded(region))
            kept = grid[grid >= 0]
            batches = (self.headers.take(kept[batch]) for batch in self._batches(max(len(kept), 1)))
            if len(kept) and (error := max(timing.crop_traces(batch, times, self.interval) for batch in batches)):
                losses.append(f"SEG-Y cannot state the crop's first time exactly: it is off by up to {error:g} ms.")
        if self._file_header(FILE_HEADER_BYTES).field(BinField.ExtendedHeaders, "i2") != self.samples.extended_headers:
            losses.append("The restored file has 0 in bytes 3505 and 3506, where other programs expect a count.")
        if wiped := self.count - len(self.placed) - len(self.passed):
            losses.append(f"{wiped} dead traces have no line numbers, and are left out of the restored file.")
        return losses

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        grid, parts = self._trace_grid(region), self._parts(region)
        numbers = np.arange(grid.size).reshape(grid.shape)

        def compared(piece: Region) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """The flat numbers of the piece's places, and the trace at each, as restored and as it was."""
            own = numbers[(*piece[:2], *piece[3:])].ravel()
            after, before = (np.moveaxis(cube, 2, -1) for cube in (stored[piece], self._load(within(region, piece))))
            return own, after.reshape(len(own), -1), before.reshape(len(own), -1)

        is_empty, was_empty, is_changed = np.zeros((3, grid.size), bool)
        changed_pieces, finest = [], np.zeros(grid.size, int)
        for piece in self.pieces(stored.shape):
            own, after, before = compared(piece)
            is_empty[own], was_empty[own] = np.isnan(after).all(axis=1), np.isnan(before).all(axis=1)
            is_changed[own] = ((after != before) & ~(np.isnan(after) & np.isnan(before))).any(axis=1)
            changed_pieces += [piece] * bool(is_changed[own].any())
            if self.exponents is not None:
                finest[own] = self.samples.finest_exponents(after)
        places = np.indices(grid.shape).reshape(grid.ndim, -1).T * [p.step for p in parts] + [p.start for p in parts]
        traces = grid.ravel()
        is_new = (traces < 0) & ~is_empty & new_traces.may_add(self.layout, places)
        kept = np.flatnonzero((traces >= 0) | is_new)
        kept = kept[
            new_traces.sorted_like(self.layout.places, places[kept]) if is_new.any() else traces[kept].argsort()
        ]
        if not len(kept):
            raise self.request.error("data.crop holds no trace")
        exponents = self._restored_exponents(traces, finest, was_empty, is_changed)
        headers = self._restored_headers(traces[kept], places[kept], was_empty[kept], is_empty[kept], exponents[kept])
        positions = np.full(grid.size, -1)
        positions[kept] = self._copy_traces(headers, traces[kept], region, target)
        with open_segy(target, self.order, "r+") as file:
            for own, after, _ in map(compared, changed_pieces):
                if not (wanted := is_changed[own] & (positions[own] >= 0)).any():
                    continue
                # Seismic programs do not expect NaN, whatever the sample format.
                samples = np.nan_to_num(after[wanted], copy=False, posinf=np.inf, neginf=-np.inf)
                samples = np.ldexp(samples, exponents[own[wanted], None])
                samples = Encoding(self.sample_dtype).encode(samples, np.zeros(samples.shape, self.sample_dtype))
                for position, trace in zip(positions[own[wanted]].tolist(), samples, strict=True):
                    file.trace[position] = trace

    def _restored_exponents(
        self, traces: np.ndarray, finest: np.ndarray, was_empty: np.ndarray, is_changed: np.ndarray
    ) -> np.ndarray:
        """A trace keeps its weighting factor if that holds its values. A new one is as fine as any in the file."""
        if self.exponents is None:
            return np.zeros(len(traces), int)
        old = np.where(was_empty & is_changed, self.exponents.max(), self.exponents[traces])
        new = np.where(is_changed, np.clip(finest, self._coarsest_exponent, old), old)
        if (new != old)[~was_empty].any():
            self.writing_notes.append(RESCALED)
        return new

    def _restored_headers(
        self, traces: np.ndarray, places: np.ndarray, was_empty: np.ndarray, is_empty: np.ndarray, exponents: np.ndarray
    ) -> Iterator[Headers]:
        """Batch by batch."""
        filled = np.flatnonzero(was_empty & ~is_empty)
        models = new_traces.modelled_headers(self.headers, self.layout, places[filled]) if len(filled) else None
        for batch in self._batches(len(traces)):
            headers = self.headers.take(traces[batch])
            if models and len(among := np.arange(*np.searchsorted(filled, [batch.start, batch.stop]))):
                own, is_new = filled[among] - batch.start, traces[filled[among]] < 0
                modelled, revived = models.take(among), headers.take(own)
                revived.raw[is_new] = modelled.raw[is_new]
                new_traces.revive(revived, modelled)
                headers.raw[own] = revived.raw
            headers.field(TraceField.TraceIdentificationCode)[is_empty[batch] & ~was_empty[batch]] = DEAD
            if self.exponents is not None:
                headers.field(TraceField.TraceWeightingFactor)[:] = exponents[batch]
            yield headers

    def _passed_among(self, traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The passed traces of the records that stay, and how many of `traces` come before each."""
        records = Headers(self._read_records(self.passed), self.order).field(TraceField.FieldRecord)
        kept = self.headers.field(TraceField.FieldRecord)
        passed = self.passed[np.isin(records, kept[traces[traces >= 0]]) | ~np.isin(records, kept)]
        numbers = np.maximum.accumulate(np.where(traces >= 0, self.placed[traces], -1))
        return passed, np.searchsorted(numbers, passed)

    def _copy_traces(self, batches: Iterator[Headers], traces: np.ndarray, region: Region, target: Path) -> np.ndarray:
        """Copying bytes keeps the fields that segyio has no names for, and IBM floats as they were rounded.

        Returns the number that each of `traces` has in the new file.
        """
        binary, times = self._file_header(self.samples.start), region[2]
        passed, slots = self._passed_among(traces)
        total = len(traces) + len(passed)
        binary.field(BinField.ExtendedHeaders, "i2")[0] = self.samples.extended_headers
        if is_cropped := len(indices(times)) < self.length:
            timing.crop_file_header(binary, times)
        if timing.is_revision_2(binary) and binary.field(_TRACE_COUNT, "u8")[0]:
            binary.field(_TRACE_COUNT, "u8")[0] = total
        # Writers take for an ensemble the whole file, a line or a gather.
        ensemble = binary.field(BinField.Traces, "u2")
        sizes = {self.layout.shape[-1]: region_shape(self._parts(region))[-1], self.count: total}
        ensemble[0] = min(sizes.get(int(ensemble[0]), ensemble[0]), 2**16 - 1)
        with target.open("wb") as file:
            file.write(binary.raw.tobytes())
            for batch, headers in zip(self._batches(len(traces)), batches, strict=True):
                own = traces[batch]
                rows = np.zeros((len(own), self.records.shape[1]), np.uint8)
                rows[own >= 0] = self._read_records(self.placed[own[own >= 0]])
                rows[:, :TRACE_HEADER_BYTES] = headers.raw
                if (here := (batch.start <= slots) & (slots < batch.stop + (batch.stop == len(traces)))).any():
                    rows = np.insert(rows, slots[here] - batch.start, self._read_records(passed[here]), axis=0)
                if is_cropped:
                    timing.crop_traces(Headers(rows[:, :TRACE_HEADER_BYTES], self.order), times, self.interval)
                kept = rows[:, TRACE_HEADER_BYTES:].reshape(len(rows), self.length, -1)[:, times]
                file.write(np.hstack([rows[:, :TRACE_HEADER_BYTES], kept.reshape(len(rows), -1)]).data)
        numbers = np.arange(len(traces))
        return numbers + np.searchsorted(slots, numbers, "right")
