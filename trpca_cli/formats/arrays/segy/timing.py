"""The times of the samples, and the header fields that a crop in time changes."""

import numpy as np
from segyio import BinField, TraceField

from trpca_cli.formats.arrays.segy.headers import Headers
from trpca_cli.formats.regions import indices

#: Revision 2's interval, a double that overrides the whole number of microseconds.
_EXTENDED_INTERVAL = 3273
#: The times, from the uphole time to the end of the mute, that share one scalar.
_SCALED_TIMES = range(TraceField.SourceUpholeTime, TraceField.TRACE_SAMPLE_COUNT, 2)
_USUAL_INTERVAL = 4000
LONGEST_INTERVAL = 2**16 - 1


def is_revision_2(binary: Headers) -> bool:
    """Before it, the bytes of its fields were free for anything."""
    return bool(binary.field(BinField.SEGYRevision, "u1")[0] == 2)


def sample_interval(binary: Headers, traces: Headers) -> float:
    """In microseconds."""
    extended = binary.field(_EXTENDED_INTERVAL, "f8")[0] if is_revision_2(binary) else 0
    stated = binary.field(BinField.Interval, "u2")[0] or traces.field(TraceField.TRACE_SAMPLE_INTERVAL, "u2")[0]
    return float(extended or stated or _USUAL_INTERVAL)


def delays(traces: Headers) -> np.ndarray:
    """Each trace's first time, in milliseconds."""
    return traces.field(TraceField.DelayRecordingTime) * traces.unit(TraceField.ScalarTraceHeader)


def crop_file_header(binary: Headers, times: slice) -> None:
    binary.field(BinField.Samples, "u2")[0] = len(indices(times)) % 2**16
    binary.field(BinField.Interval, "u2")[:] *= times.step
    if is_revision_2(binary):
        binary.field(_EXTENDED_INTERVAL, "f8")[:] *= times.step
        if binary.field(BinField.ExtSamples, "u4")[0]:
            binary.field(BinField.ExtSamples, "u4")[0] = len(indices(times))


def crop_traces(traces: Headers, times: slice, interval: float) -> float:
    """Move each trace's own delay. Returns the largest error that the fields force, in milliseconds."""
    traces.field(TraceField.TRACE_SAMPLE_COUNT, "u2")[:] = len(indices(times)) % 2**16
    traces.field(TraceField.TRACE_SAMPLE_INTERVAL, "u2")[:] *= times.step
    starts = delays(traces) + times.start * interval / 1000
    old_unit = traces.unit(TraceField.ScalarTraceHeader)
    exact = np.stack([traces.field(byte) * old_unit for byte in _SCALED_TIMES], axis=1)
    exact[:, _SCALED_TIMES.index(TraceField.DelayRecordingTime)] = starts

    def stored(unit: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(exact / unit[:, None]), -(2**15), 2**15 - 1)

    def error(unit: np.ndarray) -> float:
        return round(float(np.abs(stored(unit) * unit[:, None] - exact).max()), 6)

    # A start such as 1.5 ms needs a finer unit. Bytes that hold anything but a scalar are not ours to change.
    scalar = traces.field(TraceField.ScalarTraceHeader)
    is_free = (np.isin(scalar, (-1, 0, 1)) | (old_unit != 1)).all()
    others = [np.full(len(traces), each) for each in (1, 0.1, 0.01, 0.001, 10) if is_free]
    unit = min([old_unit, *others], key=error)
    for byte, column in zip(_SCALED_TIMES, stored(unit).T, strict=True):
        traces.field(byte)[:] = column
    if unit is not old_unit:
        scalar[:] = np.rint(np.where(unit < 1, -1 / unit, unit))
    return error(unit)
