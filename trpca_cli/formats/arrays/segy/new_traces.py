"""Headers for the traces that a restore adds or revives, and their order in the file."""

import numpy as np
from scipy.spatial import KDTree
from segyio import TraceField

from trpca_cli.formats.arrays.segy.headers import LIVE, Headers
from trpca_cli.formats.arrays.segy.layout import STANDARD_LINES, Layout

_COORDINATES = (
    *(TraceField.CDP_X, TraceField.CDP_Y, TraceField.SourceX, TraceField.SourceY),
    *(TraceField.GroupX, TraceField.GroupY),
)
#: Other fields that change steadily from place to place.
_NUMBERS = (
    *(TraceField.FieldRecord, TraceField.TraceNumber, TraceField.EnergySourcePoint, TraceField.CDP),
    *(TraceField.offset, TraceField.ShotPoint, *STANDARD_LINES),
)
_SEQUENCES = (TraceField.TRACE_SEQUENCE_LINE, TraceField.TRACE_SEQUENCE_FILE)


def _has_coordinates(headers: Headers) -> np.ndarray:
    return np.any([headers.field(byte) != 0 for byte in _COORDINATES], axis=0)


def may_add(layout: Layout, places: np.ndarray) -> np.ndarray:
    """Whether a trace could have been at each of these places."""
    if layout.additions != "shots":
        return np.full(len(places), layout.additions == "grid")
    shots, channels = layout.places.T
    first, last = np.full(layout.shape[0], layout.shape[1]), np.full(layout.shape[0], -1)
    np.minimum.at(first, shots, channels)
    np.maximum.at(last, shots, channels)
    return (first[places[:, 0]] < places[:, 1]) & (places[:, 1] < last[places[:, 0]])


def modelled_headers(headers: Headers, layout: Layout, places: np.ndarray) -> Headers:
    """For each place, the header of the nearest live trace, moved there."""
    # Dead traces, flagged or only zeroed, often have zeros for coordinates.
    is_live, is_located = ~headers.is_flagged_dead() & ~headers.is_auxiliary(), _has_coordinates(headers)
    live = np.flatnonzero(next(each for each in (is_live & is_located, is_live, is_live | True) if each.any()))
    known = layout.places[live]
    # A channel's neighbours are in its own shot.
    weights = [layout.shape[1], 1] if layout.additions == "shots" else 1
    nearest = KDTree(known * weights).query(places * weights)[1]
    new = headers.take(live[nearest])
    here, there = (
        np.stack([np.asarray(axis.labels, float)[index] for axis, index in zip(layout.axes, each.T, strict=True)], 1)
        for each in (known, places)
    )
    units = headers.unit(TraceField.SourceGroupScalar)[live]
    for byte in (*_COORDINATES, *_NUMBERS):
        unit = units if byte in _COORDINATES else np.ones(len(live))
        values = headers.field(byte)[live] * unit
        if layout.additions == "shots":
            moved = values[nearest]
            for shot in np.intersect1d(there[:, 0], here[:, 0]):
                own, wanted = np.flatnonzero(here[:, 0] == shot), there[:, 0] == shot
                own = own[np.argsort(here[own, 1])]
                moved[wanted] = np.interp(there[wanted, 1], here[own, 1], values[own])
        else:
            slopes = np.linalg.lstsq(here - here.mean(axis=0), values - values.mean())[0]
            moved = values[nearest] + (there - here[nearest]) @ slopes
        new.field(byte)[:] = np.clip(np.rint(moved / unit[nearest]), -(2**31), 2**31 - 1)
    for byte in _SEQUENCES:
        if last := headers.field(byte).max():
            new.field(byte)[:] = last + np.arange(1, len(new) + 1)
    for axis, labels in zip(layout.axes, there.T, strict=True):
        if axis.byte:
            new.key(axis.byte)[:] = labels
    return new


def revive(revived: Headers, modelled: Headers) -> None:
    """Mark dead traces as live, and give coordinates to those that have none."""
    revived.field(TraceField.TraceIdentificationCode)[revived.is_flagged_dead()] = LIVE
    is_lost = ~_has_coordinates(revived)
    for byte in (*_COORDINATES, TraceField.SourceGroupScalar, TraceField.CoordinateUnits):
        revived.field(byte)[is_lost] = modelled.field(byte)[is_lost]


def sorted_like(known: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The order that sorts `places` by the axes, and in the directions, that the input's `known` places follow."""
    moves = np.diff(known, axis=0)
    directions = np.where(np.sign(moves).sum(axis=0) < 0, -1, 1)
    slowest_first = np.argsort(np.count_nonzero(moves, axis=0), kind="stable")
    return np.lexsort((places * directions).T[slowest_first[::-1]])
