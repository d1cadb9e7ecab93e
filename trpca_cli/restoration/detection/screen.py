"""Screen an array for damage that is too rare or too clumped to show as a population of outliers.

Each unit of the data, from a frame down to an entry, is compared with its neighbours on every side. The larger go
first, and the damage that they find is a gap to the smaller.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from trpca_cli.restoration.detection.findings import Finding, Kind
from trpca_cli.restoration.detection.gross import GrossOutliers, find_gross_outliers, sample
from trpca_cli.restoration.detection.slabs import Search, Verdict, find_slabs
from trpca_cli.restoration.detection.specks import Specks, find_specks
from trpca_cli.restoration.detection.tubes import find_hits, find_hot, find_stuck
from trpca_cli.roles import Role, Roles, axes_with, is_imagery
from trpca_cli.solvers.driver import Driver

#: The shortest side of a picture, and the fewest frames in which a pixel can be wrong throughout.
_SIDE, _SERIES = 6, 3
#: Values are cut at this many times the data's range, so that squares stay within single precision.
_FARTHEST = 1e6
#: The side of a square of sentinels that is no longer a clump or a few lines.
_WIDE = 11


def screen(values: np.ndarray, roles: Roles, offset: float = 0, driver: Driver | None = None) -> list[Finding]:
    """`values` has NaN in its gaps, and `offset` taken off. Only imagery has more than wild values. No two overlap."""
    wild = find_gross_outliers(values, offset)
    found = []
    if is_imagery(roles):
        found.append(_collar(wild.sentinels, values, axes_with(roles, Role.SPACE)))
        # A third of the time, since the fit must follow. Each search runs only when its finding is asked for.
        clock, searches = (
            (driver or Driver()).search("screening", 1 / 3),
            _Imagery(values, roles, wild, offset).findings(),
        )
        while not clock.stops_for_time() and (finding := next(searches, None)) is not None:
            found.append(finding)
    for kind, flags in ((Kind.SENTINEL, wild.sentinels), (Kind.STRAY, wild.strays)):
        found.append(Finding(kind, kind is Kind.SENTINEL, int(np.count_nonzero(flags)), np.flatnonzero(flags)))
    found.sort(key=lambda one: (one.kind is not Kind.COLLAR, not one.certain, one.expected is not None))
    taken, distinct = np.zeros(values.size, bool), []
    for one in found:
        if (new := ~taken[one.entries]).any():
            taken[one.entries] = True
            distinct.append(one.among(new))
    return distinct


def _collar(sentinels: np.ndarray, values: np.ndarray, space: list[int]) -> Finding:
    """Wide regions at the border that hold nothing but sentinels. Data may not exist there, so none are made up."""
    if not sentinels.any():
        return Finding(Kind.COLLAR, False, 0, np.empty(0, int))
    others = tuple(axis for axis in range(values.ndim) if axis not in space)
    empty = (sentinels | np.isnan(values)).all(axis=others, keepdims=True) & sentinels.any(axis=others, keepdims=True)
    labels = ndimage.label(empty)[0]
    sides = [min(_WIDE, length) for length in empty.shape]
    wide = labels[ndimage.minimum_filter(empty, sides, mode="constant", cval=True)]
    outer = np.concatenate([labels.take([0, -1], axis).ravel() for axis in space])
    regions = np.intersect1d(wide, outer)
    return Finding(Kind.COLLAR, False, len(regions), np.flatnonzero(np.isin(labels, regions) & sentinels))


class _Imagery:
    def __init__(self, values: np.ndarray, roles: Roles, wild: GrossOutliers, offset: float) -> None:
        self._strays = wild.strays
        self._roles = tuple(role if length > 1 else None for role, length in zip(roles, values.shape, strict=True))
        self._space = axes_with(self._roles, Role.SPACE)
        #: The values about zero, within about ±1, and with gaps for the damage found so far.
        self._work = work = np.empty(values.shape, np.float32)
        rest = np.where(wild.sentinels, np.nan, values) if wild.sentinels.any() else values
        low, high = np.quantile(np.unique(sample(rest)).astype(float), [0.1, 0.9])
        self._centre, self._unit = float(low + high) / 2, float(high - low) or 1.0
        self._zero = (-offset - self._centre) / self._unit
        with np.errstate(over="ignore"):
            np.divide(rest - self._centre, self._unit, out=work)
        np.clip(work, -_FARTHEST, _FARTHEST, out=work)

    def findings(self) -> Iterator[Finding]:
        yield from self._slabs()
        ordered = self._space + axes_with(self._roles, Role.TIME, Role.BAND)
        plane = sorted([axis for axis in ordered if self._work.shape[axis] >= _SIDE][:2])
        if len(plane) < 2:
            return
        for axis in axes_with(self._roles, Role.TIME, Role.BAND):
            if axis not in plane and self._work.shape[axis] >= _SERIES:
                yield from self._tubes(axis, plane)
        pictures, order = self._arranged([], plane)
        series = [axis for axis in ordered if axis not in plane]
        bands = tuple(order.index(axis) for axis in series if self._roles[axis] is Role.BAND)
        for sign in (1, -1):
            specks = find_specks(pictures, sign, tuple(map(order.index, series)), bands)
            yield from self._damaged(specks, order)
            doubted = ~specks.certain
            count = len(np.unique(specks.owners[doubted]))
            yield self._claim(Kind.POINT, count, order, specks.entries[doubted], specks.expected[doubted])

    def _arranged(self, first: list[int], last: list[int]) -> tuple[np.ndarray, list[int]]:
        order = [*first, *(axis for axis in range(self._work.ndim) if axis not in first + last), *last]
        return self._work.transpose(order), order

    def _claim(
        self, kind: Kind, count: int, order: list[int], places: np.ndarray, expected: np.ndarray | None = None
    ) -> Finding:
        """A finding at these flat places of the array with its axes in `order`; certain unless `expected` is given."""
        index = np.unravel_index(places, [self._work.shape[axis] for axis in order])
        entries = np.ravel_multi_index([index[at] for at in np.argsort(order)], self._work.shape)
        seen = ~np.isnan(self._work.flat[entries])
        if expected is None:
            self._work.flat[entries] = np.nan
            return Finding(kind, True, count, entries[seen])
        seen &= ~np.isnan(expected)
        return Finding(kind, False, count, entries[seen], expected[seen].astype(float) * self._unit + self._centre)

    def _slabs(self) -> Iterator[Finding]:
        """Bands are never compared: one that is dark or noisy throughout is an absorption band."""
        low, high = np.quantile(sample(self._work), [0.002, 0.998])
        real = [axis for axis in range(self._work.ndim) if self._work.shape[axis] > 1]
        scenery = len(self._space) == 2 and Role.BAND not in self._roles
        for axis in axes_with(self._roles, Role.TIME) + self._space:
            timed = self._roles[axis] is Role.TIME
            others = [other for other in self._space if other != axis]
            spans = [[other for other in real if other != axis], others, *([other] for other in others if not timed)]
            for span in filter(None, dict.fromkeys(map(tuple, spans))):
                frames = len(set(span) & set(others)) > 1
                view, order = self._arranged([], [axis, *span])
                slabs = list(find_slabs(view, Search(len(span), frames, timed, (low, high), self._zero, scenery)))
                for verdict in (Verdict.DAMAGED, Verdict.DOUBTED):
                    if some := [slab for slab in slabs if slab.verdict is verdict]:
                        size = some[0].expected.size
                        starts = np.ravel_multi_index(
                            np.transpose([one.index for one in some]), view.shape[: -len(span)]
                        )
                        parts = np.ravel([one.part for one in some])
                        places = (starts[:, None] * size + np.arange(size)).ravel()[parts]
                        doubted = verdict is Verdict.DOUBTED
                        expected = np.ravel([one.expected for one in some])[parts] if doubted else None
                        in_one_frame = sum(self._roles[other] is not Role.COLOUR for other in real) > len(span) + 1
                        line = Kind.LOST_LINE if in_one_frame and not doubted else Kind.LINE
                        kind = (Kind.FLASH if doubted else Kind.FRAME) if frames else line
                        yield self._claim(kind, len({one.index[-1] for one in some}), order, places, expected)

    def _tubes(self, axis: int, plane: list[int]) -> Iterator[Finding]:
        tubes, order = self._arranged([axis], plane)
        size = tubes[0].size

        def claim(kind: Kind, pixels: np.ndarray) -> Finding:
            count = len(np.unique(pixels % (tubes.shape[-2] * tubes.shape[-1])))
            return self._claim(kind, count, order, (np.arange(len(tubes))[:, None] * size + pixels).ravel())

        yield claim(Kind.STUCK, np.flatnonzero(find_stuck(tubes)))
        series = tuple(at for at, other in enumerate(order[1:-2]) if other in self._space)
        yield claim(Kind.HOT, find_hot(tubes, series, spectra=self._roles[axis] is Role.BAND))
        if self._roles[axis] is Role.TIME:
            yield from self._damaged(find_hits(tubes, series), order)

    def _damaged(self, specks: Specks, order: list[int]) -> Iterator[Finding]:
        wild = self._strays.transpose(order).flat[specks.entries]
        impulses = ~np.isin(specks.owners, specks.owners[wild])
        for kind, chosen in ((Kind.IMPULSE, specks.certain & impulses), (Kind.SPECK, specks.certain & ~impulses)):
            yield self._claim(kind, len(np.unique(specks.owners[chosen])), order, specks.entries[chosen])
