"""SEG-Y surveys, gridded by their trace headers. Missing and dead traces are gaps."""

import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np
import segyio
from scipy.spatial import KDTree
from segyio import BinField, TraceField

from trpca_cli.formats.conversion import to_stored
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.source import Region, Source, indices
from trpca_cli.roles import Role

_FILE_HEADER_BYTES, _TEXT_HEADER_BYTES = 3600, 3200
_SAMPLE_FORMATS = (1, 2, 3, 5, 6, 8, 9, 10, 11, 12, 16)
_LIVE, _DEAD, _DUMMY = 1, 2, 3
_STANDARD_LINES = (TraceField.INLINE_3D, TraceField.CROSSLINE_3D)
#: Where surveys from before revision 1 of the standard usually keep their line numbers.
_OLDER_LINES = (TraceField.FieldRecord, TraceField.CDP)
#: Fields that change steadily over the grid, and so can be extended to a new trace.
_POSITION_FIELDS = (
    *(TraceField.CDP_X, TraceField.CDP_Y, TraceField.SourceX, TraceField.SourceY, TraceField.GroupX, TraceField.GroupY),
    *(TraceField.EnergySourcePoint, *_OLDER_LINES, *_STANDARD_LINES),
)


def _grid_axis(numbers: np.ndarray) -> np.ndarray:
    """Each trace's position on an evenly numbered axis, on which a wholly missing line keeps its place."""
    numbers = numbers.astype(np.int64) - numbers.min()
    return numbers // max(1, np.gcd.reduce(numbers))


def _distinct(places: np.ndarray) -> bool:
    return len(np.unique(places, axis=0)) == len(places)


class SegySource(Source):
    kind = "survey"
    roles = (Role.SPACE, Role.SPACE, Role.TIME)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.endian = self._byte_order()
        with self._open() as file:
            self.sample_dtype = np.dtype(file.dtype)
            self.dtype = np.promote_types(self.sample_dtype, np.float32)
            places = self._grid_places(file)
            self.traces = self._one_offset(file, places)
            self.places = places[self.traces]
            self.flagged = np.isin(file.attributes(TraceField.TraceIdentificationCode)[:], (_DEAD, _DUMMY))
            self.shape = (int(places[:, 0].max()) + 1, int(places[:, 1].max()) + 1, len(file.samples))
        if not self.shape[2]:
            raise request.error("its traces are empty")

    def _byte_order(self) -> Literal["big", "little"]:
        with self.path.open("rb") as file:
            file.seek(BinField.Format - 1)
            code = file.read(2)
        if int.from_bytes(code, "big") in _SAMPLE_FORMATS:
            return "big"
        if int.from_bytes(code, "little") in _SAMPLE_FORMATS:
            return "little"
        raise self.request.error("it is truncated or not SEG-Y: the binary header names no supported sample format")

    def _open(self) -> Any:
        return segyio.open(str(self.path), ignore_geometry=True, endian=self.endian)

    def _grid_places(self, file: Any) -> np.ndarray:
        """The row and column of every trace."""
        standard, older = (
            np.stack([_grid_axis(file.attributes(field)[:]) for field in fields], axis=1)
            for fields in (_STANDARD_LINES, _OLDER_LINES)
        )
        if standard.any():
            return standard
        if _distinct(older) and np.prod(older.max(axis=0) + 1.0) <= 4 * len(older):
            return older
        # A 2-D line, or no geometry at all: one inline, in the file's order.
        return np.stack([np.zeros(len(older), np.int64), np.arange(len(older))], axis=1)

    def _one_offset(self, file: Any, places: np.ndarray) -> np.ndarray:
        if _distinct(places):
            return np.arange(len(places))
        offsets, volumes = np.unique(file.attributes(TraceField.offset)[:], return_inverse=True)
        if not _distinct(np.column_stack([places, volumes])):
            raise self.request.error("several traces share an inline, crossline and offset (bytes 189, 193 and 37)")
        description = f"pre-stack, with offsets {listing(offsets)}"
        return np.flatnonzero(volumes == (self.request.pick_volume(len(offsets), description) or 0))

    def _trace_grid(self, region: Region) -> np.ndarray:
        """The number of the trace at each place of the region, or -1."""
        shape = [len(indices(part)) for part in region[:2]]
        steps, rest = np.divmod(self.places - [part.start for part in region[:2]], [part.step for part in region[:2]])
        inside = ((rest == 0) & (steps >= 0) & (steps < shape)).all(axis=1)
        grid = np.full(shape, -1)
        grid[tuple(steps[inside].T)] = self.traces[inside]
        return grid

    def load(self, region: Region) -> np.ndarray:
        grid = self._trace_grid(region)
        cube = np.full((*grid.shape, len(indices(region[2]))), np.nan, self.dtype)
        with self._open() as file:
            for place, number in np.ndenumerate(grid):
                # Many programs kill a trace by zeroing it, and set no flag.
                if number >= 0 and not self.flagged[number] and (trace := file.trace[int(number)]).any():
                    cube[place] = trace[region[2]]
        return cube

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        grid = self._trace_grid(region)
        dead = np.isnan(stored).all(axis=2)
        # Seismic programs do not expect NaN, whatever the sample format.
        samples = np.nan_to_num(stored, copy=False)
        if self.sample_dtype.kind != "f":
            samples = to_stored(samples, np.zeros(samples.shape, self.sample_dtype), self.sample_dtype)
        with self._open() as original:
            spec = segyio.spec()
            spec.format, spec.endian, spec.ext_headers = int(original.format), self.endian, original.ext_headers
            spec.samples, spec.tracecount = original.samples[region[2]], grid.size
            timing = self._timing(original, region[2])
            new_headers = self._new_headers(original, region, grid)
            with segyio.create(str(target), spec) as copy:
                for position, place in enumerate(self._writing_order(grid)):
                    number, changes = new_headers.get(place, (int(grid[place]), {}))
                    if dead[place] or self.flagged[number]:
                        changes[TraceField.TraceIdentificationCode] = _DEAD if dead[place] else _LIVE
                    # Copying the bytes keeps the fields that segyio has no name for.
                    header = copy.header[position]
                    header.buf = bytearray(original.header[number].buf)
                    header.update(changes | timing)
                    copy.trace[position] = np.array(samples[place], self.sample_dtype)
            self._copy_file_header(original, target, timing)

    def _timing(self, original: Any, times: slice) -> dict[int, int]:
        """The trace header fields that a crop in time changes."""
        if len(indices(times)) == self.shape[2]:
            return {}
        scalar = original.header[0][TraceField.ScalarTraceHeader] or 1
        unit = scalar if scalar > 0 else -1 / scalar
        return {
            TraceField.TRACE_SAMPLE_COUNT: len(indices(times)),
            TraceField.TRACE_SAMPLE_INTERVAL: round(segyio.tools.dt(original) * times.step),
            TraceField.DelayRecordingTime: round(original.samples[times.start] / unit),
        }

    def _writing_order(self, grid: np.ndarray) -> list[tuple[int, int]]:
        """The input's own order, or with new traces, its direction of sorting."""
        rows, columns = np.indices(grid.shape).reshape(2, -1)
        if (grid >= 0).all():
            order = np.argsort(grid, axis=None)
        else:
            moves = np.diff(self.places, axis=0)
            row_sign, column_sign = np.where(np.sign(moves).sum(axis=0) < 0, -1, 1)
            keys = [columns * column_sign, rows * row_sign]
            by_crossline = np.count_nonzero(moves[:, 0]) > np.count_nonzero(moves[:, 1])
            order = np.lexsort(keys[::-1] if by_crossline else keys)
        return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))

    def _new_headers(
        self, original: Any, region: Region, grid: np.ndarray
    ) -> dict[tuple[int, int], tuple[int, dict[int, int]]]:
        """For each missing trace: the nearest trace, and the fields that move its header to the missing place."""
        missing = np.argwhere(grid < 0)
        if not len(missing):
            return {}
        wanted = missing * [part.step for part in region[:2]] + [part.start for part in region[:2]]
        nearest = KDTree(self.places).query(wanted)[1]
        fields = np.stack([original.attributes(field)[:][self.traces] for field in _POSITION_FIELDS], axis=1)
        slopes = np.linalg.lstsq(self.places - self.places.mean(axis=0), fields - fields.mean(axis=0))[0]
        moved = np.rint(fields[nearest] + (wanted - self.places[nearest]) @ slopes).astype(np.int32)
        return {
            (row, column): (number, dict(zip(_POSITION_FIELDS, values, strict=True)))
            for (row, column), number, values in zip(
                missing.tolist(), self.traces[nearest].tolist(), moved.tolist(), strict=True
            )
        }

    def _copy_file_header(self, original: Any, target: Path, timing: dict[int, int]) -> None:
        with self.path.open("rb") as file:
            header = bytearray(file.read(_FILE_HEADER_BYTES + original.ext_headers * _TEXT_HEADER_BYTES))
        if timing:
            order = ">" if self.endian == "big" else "<"
            count = timing[TraceField.TRACE_SAMPLE_COUNT]
            struct.pack_into(f"{order}H", header, BinField.Samples - 1, count % 2**16)
            struct.pack_into(
                f"{order}H", header, BinField.Interval - 1, timing[TraceField.TRACE_SAMPLE_INTERVAL] % 2**16
            )
            if original.bin[BinField.SEGYRevision] >= 2 and original.bin[BinField.ExtSamples]:
                struct.pack_into(f"{order}I", header, BinField.ExtSamples - 1, count)
        with target.open("r+b") as file:
            file.write(header)
