"""Examine an array from its largest units to its smallest: values out of range, frames, lines, pixels and specks.

Each unit is predicted from its neighbours, and its residuals are pooled into one score. What is blank or noise becomes
a gap to the smaller units.
"""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.detection.findings import Finding, Findings
from trpca_cli.restoration.detection.gross import beyond, find_fences, lone_among, no_data_border
from trpca_cli.restoration.detection.population import is_numerous
from trpca_cli.restoration.detection.slabs import Slabs, find_slabs
from trpca_cli.restoration.detection.spots import Spots, find_spots
from trpca_cli.restoration.detection.tubes import find_hits, find_hot, find_stuck
from trpca_cli.restoration.policy import Kind, Policy
from trpca_cli.roles import Role, Roles, axes_with, is_imagery
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The shortest side of a picture, and the fewest frames in which a pixel can be wrong throughout.
_SIDE, _SERIES = 6, 3
#: Values are cut at this many times the data's range, so that squares stay within single precision.
_FARTHEST = 1e6


def examine(problem: Problem, policy: Policy, driver: Driver) -> Findings:
    """`problem` has its axes arranged and its roles measured. Gross outliers are sought in any data."""
    values, roles = problem.observed(), problem.roles
    if not any(policy.roles):  # A bare array's further axes are more likely frames than depth.
        roles = (*roles[:2], *(Role.TIME if role is Role.SPACE else role for role in roles[2:]))
    fences = find_fences(values, problem.offset)
    codes, gross = beyond(values, fences.codes), beyond(values, fences.gross)
    # A restore has taken the codes out of imagery, since a part of the data cannot tell them.
    kind = Kind.GROSS if policy.restoring and is_imagery(policy.roles) else Kind.NO_DATA
    if not is_imagery(policy.roles) and is_numerous(np.count_nonzero(codes), problem.observed_share * codes.size):
        kind = Kind.POPULATION
    found = [Finding.where(kind, codes), Finding.where(Kind.GROSS, lone_among(gross & ~codes, values))]
    if policy.examines_pictures and is_imagery(roles):
        if kind is not Kind.GROSS and codes.any():
            found.append(Finding.where(Kind.NO_DATA_BORDER, no_data_border(codes, np.isnan(values), roles)))
        # A third of the time, since the fit must follow. Each search runs only when its finding is asked for.
        clock = driver.search("looking for artefacts", 1 / 3)
        searches = _Pictures(np.where(codes, np.nan, values) if codes.any() else values, roles).findings()
        while not clock.stops_for_time() and (finding := next(searches, None)) is not None:
            found.append(finding)
    return Findings.of(problem, policy, found)


class _Pictures:
    def __init__(self, values: np.ndarray, roles: Roles) -> None:
        self._roles = tuple(role if length > 1 else None for role, length in zip(roles, values.shape, strict=True))
        self._space = axes_with(self._roles, Role.SPACE)
        low, high = np.quantile(np.unique(sample(values)).astype(float), [0.1, 0.9])
        self._centre, self._unit = float(low + high) / 2, float(high - low) or 1.0
        #: The values about zero, within about ±1, and with gaps for the damage found so far.
        self._work = np.empty(values.shape, np.float32)
        with np.errstate(over="ignore"):
            np.divide(values - self._centre, self._unit, out=self._work)
        np.clip(self._work, -_FARTHEST, _FARTHEST, out=self._work)

    def findings(self) -> Iterator[Finding]:
        ordered = self._space + axes_with(self._roles, Role.TIME, Role.BAND)
        plane = sorted([axis for axis in ordered if self._work.shape[axis] >= _SIDE][:2])
        if len(plane) < 2:
            return
        series = [axis for axis in ordered if axis not in plane]
        # Bands are never compared: one that is dark or noisy throughout is an absorption band.
        for axis in axes_with(self._roles, Role.TIME) + self._space:
            span = [other for other in self._space if other != axis][:2]
            if len(span) == 2:
                yield from self._frames(axis, span)
        for across, along in itertools.permutations(plane):
            if self._roles[across] is not Role.BAND:
                yield from self._lines(across, along, series)
        for axis in series:
            if self._roles[axis] is not Role.SPACE and self._work.shape[axis] >= _SERIES:
                yield from self._tubes(axis, plane)
        pictures, order = self._arranged([], plane)
        yield self._spots(Kind.SPECK, find_spots(pictures), order)

    def _arranged(self, first: list[int], last: list[int]) -> tuple[np.ndarray, list[int]]:
        order = [*first, *(axis for axis in range(self._work.ndim) if axis not in first + last), *last]
        return self._work.transpose(order), order

    def _finding(self, kind: Kind, count: int, order: list[int], places: np.ndarray, expected: np.ndarray) -> Finding:
        """At these flat places of the array with its axes in `order`."""
        index = np.unravel_index(places, [self._work.shape[axis] for axis in order])
        entries = np.ravel_multi_index([index[at] for at in np.argsort(order)], self._work.shape)
        seen = ~np.isnan(self._work.ravel()[entries])
        if not kind.is_like_content:
            self._work.ravel()[entries] = np.nan
        # Beside a gap there may be no prediction, and the middle of the range stands in.
        return Finding(
            kind, count, entries[seen], np.nan_to_num(expected[seen]).astype(float) * self._unit + self._centre
        )

    def _spots(self, kind: Kind, spots: Spots, order: list[int]) -> Finding:
        return self._finding(kind, spots.count, order, spots.entries, spots.expected)

    def _slabs(self, kind: Kind, slabs: Slabs, chosen: np.ndarray, order: list[int]) -> Finding:
        size, units = slabs.expected.shape[1], slabs.units[chosen]
        places = (units[:, None] * size + np.arange(size)).ravel()
        return self._finding(
            kind, len(np.unique(units % slabs.shape[-1])), order, places, slabs.expected[chosen].ravel()
        )

    def _frames(self, axis: int, span: list[int]) -> Iterator[Finding]:
        view, order = self._arranged([], [axis, *span])
        slabs = find_slabs(view, 2)
        yield self._slabs(Kind.LOST_FRAME, slabs, slabs.is_lost, order)
        yield self._slabs(Kind.ODD_FRAME, slabs, ~slabs.is_lost, order)

    def _lines(self, across: int, along: int, series: list[int]) -> Iterator[Finding]:
        view, order = self._arranged([], [across, along])
        slabs = find_slabs(view, 1)
        passing = functools.reduce(
            np.logical_and, (slabs.is_passing(order.index(axis)) for axis in series), slabs.is_lost & bool(series)
        )
        yield self._slabs(Kind.LOST_LINE, slabs, passing, order)
        yield self._slabs(Kind.DEAD_LINE, slabs, slabs.is_void & ~passing, order)
        yield self._slabs(Kind.STRIPE, slabs, ~slabs.is_void, order)

    def _tubes(self, axis: int, plane: list[int]) -> Iterator[Finding]:
        tubes, order = self._arranged([axis], plane)
        yield self._spots(Kind.STUCK, find_stuck(tubes), order)
        yield self._spots(Kind.HOT, find_hot(tubes), order)
        if self._roles[axis] is Role.TIME:
            yield self._spots(Kind.SPECK, find_hits(tubes), order)
