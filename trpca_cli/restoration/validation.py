"""The one splitter: it hides observations in the shapes of the real gaps, and as deep as those lie.

The mask of the gaps is shifted onto the observations, and thinned out in cells that keep its shapes whole. Where that
leaves a depth without hidden values, real gaps of that depth are copied, each in a box of its own size. What imbalance
remains is taken out by weights (post-stratification).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from trpca_cli.algebra.flanks import Flanks
from trpca_cli.restoration.geometry import DEPTH_GROUPS, Geometry
from trpca_cli.restoration.variables import other_axes
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.holdout import comes_in_runs, held_out_entries, run_length, seen_lines

#: Fewer hidden values than this, in all or of one variable, say nothing about a model.
LEAST_HELD = 12
#: The largest share of a variable's observations that is hidden.
_MOST_HELD = 0.35
#: The real gaps whose depths are measured, and the most that are copied for each depth.
_SAMPLE, _COPIES = 20_000, 12
#: A depth is copied if it has this share of the gaps, and under a third of that among the hidden values.
_NOTABLE = 0.01
#: No hidden value counts for more than this many, or a few would decide everything.
_LARGEST_WEIGHT = 10
#: Of the observations.
_LARGEST_TRACK = 0.2
_TRIES = 20
#: Real gaps narrower than this do not part a hidden one.
_BRIDGED = 5
_STRATA = 2 * DEPTH_GROUPS


@dataclass(frozen=True)
class Fold:
    held: np.ndarray
    #: The observations, with those that are held.
    seen: np.ndarray
    #: For each hidden value: its flat index, its stratum, and the weight that matches those to the real gaps'.
    entries: np.ndarray
    strata: np.ndarray
    weights: np.ndarray
    #: The mean number of values in one hidden gap. They are missed alike, so they tell little more than one.
    run: float

    @property
    def groups(self) -> np.ndarray:
        """Of depth."""
        return self.strata % DEPTH_GROUPS

    @cached_property
    def separate_gaps(self) -> float:
        """How many gaps of one size would tell as much (Kish's effective number)."""
        joined = self.held.copy()
        for axis in range(joined.ndim):  # A thin real gap that cuts a hidden line does not make two of it.
            joined |= ndimage.grey_closing(self.held, _BRIDGED, axes=[axis]) & ~self.seen
        sizes = np.bincount(ndimage.label(joined)[0].ravel()[self.entries])
        return float(sizes.sum() ** 2 / np.square(sizes).sum())


@dataclass(frozen=True)
class Splitter:
    geometry: Geometry
    #: Along these axes a gap moves only by multiples of so many steps; 0 keeps its index, as a variable's gaps must.
    strides: Mapping[int, int] = field(default_factory=dict)
    #: Of the observations, and the most that are needed.
    share: float = 0.08
    enough: float = math.inf
    #: The fewest that each variable with gaps should give.
    least: int = 0

    def split(self, seen: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> Fold:
        """`gaps` are those to imitate; entries that are neither seen nor gaps lie outside the domain."""
        wanted = min(self.share * np.count_nonzero(seen), self.enough)
        if not gaps.any():
            return self.fold(scattered(seen, wanted / np.count_nonzero(seen), rng), seen)
        flat, domain = (*seen.shape[:2], math.prod(seen.shape[2:])), seen | gaps
        is_sparse = not self.strides and 2 * np.count_nonzero(gaps) > np.count_nonzero(seen)
        if is_sparse and _is_a_cross(seen.reshape(flat)):
            held = held_out_entries(flat, seen.reshape(flat), rng, self.share, domain.reshape(flat))
            return self.fold(held.reshape(seen.shape) & seen, seen)
        inside = None if domain.all() else domain
        cell = [self._cell(~gaps, axis, inside) for axis in range(seen.ndim)]
        tracks = self._tracks(seen, wanted, rng) if is_sparse and seen.mean() < 1 / 3 else None
        held = self._shifted(seen, gaps, wanted, cell, rng) if tracks is None else tracks
        if self.least:
            held = self._for_each_variable(held, seen, gaps, wanted, cell, rng)
        if not self.geometry.axes or not any(comes_in_runs(~gaps, axis, inside) for axis in self.geometry.axes):
            return self.fold(self._capped(held, seen, rng), seen)
        real, strata, shares = gaps_by_stratum(self.geometry, seen, gaps)
        fold = self.fold(self._capped(held, seen, rng), seen, shares)
        reached = np.bincount(fold.strata, minlength=_STRATA) / max(len(fold.strata), 1)
        lacking = np.flatnonzero((shares >= _NOTABLE) & (reached < shares / 3))
        if not lacking.any() or tracks is not None:
            return fold
        for kind in np.unique(lacking[lacking > 0] // DEPTH_GROUPS).tolist():
            deepest = lacking[lacking // DEPTH_GROUPS == kind].max()
            chosen = real[(strata >= deepest) & (strata // DEPTH_GROUPS == kind)]
            held = held | self._copied(seen, gaps, chosen, wanted, rng)
        return self.fold(self._capped(held, seen, rng), seen, shares)

    def fold(self, held: np.ndarray, seen: np.ndarray, shares: np.ndarray | None = None) -> Fold:
        """`shares` has the real gaps' share in each stratum. Without it, all values are of one."""
        entries = np.flatnonzero(held)
        strata, weights = np.zeros(len(entries), np.int8), np.ones(len(entries))
        if shares is not None and len(entries):
            strata = _strata(self.geometry, seen & ~held, entries)
            counts = np.bincount(strata, minlength=_STRATA)
            # A stratum that was not reached is stood for by the nearest in depth, and then in kind, that was.
            reached, every = np.flatnonzero(counts), np.arange(_STRATA)[:, None]
            distances = 2 * np.abs(every % DEPTH_GROUPS - reached % DEPTH_GROUPS)
            nearest = reached[(distances + (every // DEPTH_GROUPS != reached // DEPTH_GROUPS)).argmin(axis=1)]
            due = np.bincount(nearest, shares, _STRATA) * len(entries)
            weights = (due / np.maximum(counts, 1)).clip(1 / _LARGEST_WEIGHT**2, _LARGEST_WEIGHT)[strata]
            weights /= weights.mean()
        starts = held.copy()
        for axis in self.geometry.axes:
            starts.swapaxes(0, axis)[1:] &= ~held.swapaxes(0, axis)[:-1]
        return Fold(held, seen, entries, strata, weights, len(entries) / max(int(np.count_nonzero(starts)), 1) or 1.0)

    def _tracks(self, seen: np.ndarray, wanted: float, rng: np.random.Generator) -> np.ndarray | None:
        """Some whole tracks, if the observations lie along many, as a vehicle's or a satellite's do.

        A piece of a track is told by the rest of it, and the real gaps lie between the tracks.
        """
        axes = self.geometry.axes
        if len(axes) < 2 or not any(comes_in_runs(seen, axis) for axis in axes):
            return None
        touching = np.zeros((3,) * seen.ndim, bool)
        is_shared = [axis in axes or (seen == seen.take([0], axis)).all() for axis in range(seen.ndim)]
        touching[tuple(slice(None) if shared else 1 for shared in is_shared)] = True
        labels = ndimage.label(seen, touching)[0]
        sizes = np.bincount(labels[seen])
        order = rng.permutation(np.flatnonzero(sizes < _LARGEST_TRACK * sizes.sum()))
        boxes = sum(math.prod(side.stop - side.start for side in box) for box in ndimage.find_objects(labels))
        if sizes[order].sum() < sizes.sum() / 2 or sizes.sum() > boxes / 3:  # Lines and blocks fill their boxes.
            return None
        return np.isin(labels, order[: np.searchsorted(sizes[order].cumsum(), wanted) + 1]) & seen

    def _cell(self, mask: np.ndarray, axis: int, domain: np.ndarray | None) -> int:
        """The side of the cells that are kept or dropped together."""
        if axis in self.geometry.axes:
            return run_length(mask, axis, domain) if len(self.geometry.axes) > 1 else 1
        return mask.shape[axis] if comes_in_runs(mask, axis, domain) else 1

    def _shift(self, shape: tuple[int, ...], rng: np.random.Generator) -> list[int]:
        strides = [self.strides.get(axis, 1) for axis in range(len(shape))]
        return [
            stride and stride * int(rng.integers(-(-n // stride))) for n, stride in zip(shape, strides, strict=True)
        ]

    def _shifted(
        self, seen: np.ndarray, gaps: np.ndarray, wanted: float, cell: list[int], rng: np.random.Generator
    ) -> np.ndarray:
        shape, axes = seen.shape, tuple(range(seen.ndim))
        for _ in range(int(math.log2(max(wanted / np.count_nonzero(gaps), 1)))):  # A few gaps are too few to judge by.
            gaps = gaps | np.roll(gaps, self._shift(shape, rng), axes)
        held, grid = np.zeros_like(seen), [-(-length // side) for length, side in zip(shape, cell, strict=True)]
        for _ in range(_TRIES):
            moved = np.roll(gaps, self._shift(shape, rng), axes) & seen
            kept = rng.random(grid, np.float32) * np.count_nonzero(moved) < wanted - np.count_nonzero(held)
            for axis in np.flatnonzero(np.array(cell) > 1).tolist():
                kept = kept.take(np.arange(shape[axis]) // cell[axis], axis=axis)
            if len(self.geometry.axes) == 1:  # Each run shares the lot of the entry before it.
                (axis,) = self.geometry.axes
                steps = np.arange(shape[axis]).reshape(-1, *[1] * (seen.ndim - axis - 1))
                kept = np.take_along_axis(kept, np.maximum.accumulate(steps * ~moved, axis), axis)
            if np.count_nonzero(more := held | (moved & kept)) <= np.count_nonzero(seen) / 2:
                held = more
            if np.count_nonzero(held) > wanted / 2:
                break
        return held if held.any() else scattered(seen, wanted / np.count_nonzero(seen), rng)

    def _counts(self, flags: np.ndarray) -> np.ndarray:
        """For each variable, broadcastable to the flags."""
        fixed = [axis for axis, stride in self.strides.items() if not stride]
        return np.asarray(np.count_nonzero(flags, axis=other_axes(fixed, flags.ndim), keepdims=True))

    def _for_each_variable(
        self,
        held: np.ndarray,
        seen: np.ndarray,
        gaps: np.ndarray,
        wanted: float,
        cell: list[int],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """One variable's long gap may have been shifted onto itself, and another's few gaps thinned away."""
        own = self._counts(gaps)
        due = np.minimum(np.maximum(wanted * own / own.sum(), self.least), _MOST_HELD * self._counts(seen)) * (own > 0)
        if not (is_short := self._counts(held) < due / 2).any():
            return held
        return held | self._shifted(seen & is_short, gaps & is_short, float(due[is_short].sum()), cell, rng)

    def _copied(
        self, seen: np.ndarray, gaps: np.ndarray, deep: np.ndarray, wanted: float, rng: np.random.Generator
    ) -> np.ndarray:
        """The gaps around some of the `deep` entries, each moved to the best observed of a few places."""
        chosen, held = rng.choice(deep, _COPIES), np.zeros_like(seen)
        flanks = [Flanks.of(~gaps, chosen, axis) for axis in range(seen.ndim)]
        for number, centre in enumerate(np.transpose(np.unravel_index(chosen, seen.shape))):
            box = [
                np.arange(at + 1 - (int(one.back[number]) or at + 1), at + (int(one.ahead[number]) or length - at))
                for at, one, length in zip(centre, flanks, seen.shape, strict=True)
            ]
            shape = gaps[np.ix_(*box)]
            places = [
                np.ix_(
                    *(
                        (side + by) % n
                        for side, by, n in zip(box, self._shift(seen.shape, rng), seen.shape, strict=True)
                    )
                )
                for _ in range(4)
            ]
            place = max(places, key=lambda place: np.count_nonzero(seen[place] & shape))
            held[place] |= shape & seen[place]
            if np.count_nonzero(held) > wanted / 2:
                break
        return held

    def _capped(self, held: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Most of each variable must remain. One stretch stays hidden, so that long gaps stay long."""
        counts, most = self._counts(held), (_MOST_HELD * self._counts(seen)).astype(int)
        for index in np.argwhere(counts > most):
            own = held[tuple(slice(None) if n == 1 else at for at, n in zip(index, counts.shape, strict=True))]
            entries = np.flatnonzero(own)
            own.flat[np.roll(entries, rng.integers(len(entries)))[most[tuple(index)] :]] = False
        return held


def _strata(geometry: Geometry, seen: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Each entry's group of depth. Where all series are missing at once none can help, so such gaps count apart."""
    has_several = seen.size > math.prod(seen.shape[axis] for axis in geometry.axes)
    is_shared = has_several & ~geometry.is_helped(seen, entries)
    return geometry.groups(seen, entries) + np.int8(DEPTH_GROUPS) * is_shared


def gaps_by_stratum(geometry: Geometry, seen: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, ...]:
    """A sample of the gaps as flat indices, each one's stratum, and each stratum's share."""
    real = np.flatnonzero(gaps)
    real = real[:: len(real) // _SAMPLE + 1]
    strata = _strata(geometry, seen, real)
    return real, strata, np.bincount(strata, minlength=_STRATA) / len(real)


def _is_a_cross(seen: np.ndarray) -> bool:
    """Clouds have a cross's shape too, but its hole is then one solid block, or holds few of the gaps."""
    if (cross := find_cross(seen)) is None:
        return False
    for axis, lines in enumerate((cross.rows, cross.columns)):
        if run_length(np.isin(np.arange(seen.shape[axis]), lines).reshape(-1, 1, 1), 0, None) > 2:
            return False
    return 10 * len(cross.other_rows) * len(cross.other_columns) * seen.shape[2] > np.count_nonzero(~seen)


def cycle_stride(gaps: np.ndarray, axis: int, period: int) -> int:
    """Gaps that come at night are hidden on other nights, unless most nights have them."""
    is_free = np.roll(gaps, gaps.shape[axis] // period // 2 * period, axis) & ~gaps
    return period if 4 * np.count_nonzero(is_free) > np.count_nonzero(gaps) else 1


def slabs_over(gaps: np.ndarray, axis: int, thickness: int, count: int, place: int | None = None) -> list[slice]:
    """Up to `count` slabs along an axis, spread as the gaps are. One is centred on `place`, if that is given."""
    shares = (np.count_nonzero(gaps, axis=other_axes([axis], gaps.ndim)) + 1e-9).cumsum()
    middles = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
    starts = middles // thickness * thickness
    if place is not None:
        starts[np.abs(middles - place).argmin()] = place - thickness // 2
    return [slice(at, at + thickness) for at in np.unique(starts.clip(0, gaps.shape[axis] - thickness)).tolist()]


def longest_run(gaps: np.ndarray, axis: int) -> tuple[int, int]:
    """The length and the middle of the longest gap along an axis."""
    edges = np.flatnonzero(np.diff(np.moveaxis(gaps, axis, -1), prepend=False, append=False))
    starts, ends = np.append(edges, [0, 0]).reshape(-1, 2).T % (gaps.shape[axis] + 1)
    longest = np.argmax(ends - starts)
    return int(ends[longest] - starts[longest]), int(starts[longest] + ends[longest]) // 2


def scattered(seen: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return seen & (rng.random(seen.shape, np.float32) < share)


def regular_decimation(mask: np.ndarray) -> tuple[list[np.ndarray], np.ndarray] | None:
    """If only every k-th line is observed: the lines to keep along each axis, and the same gaps among those lines.

    Such gaps cannot be shifted onto the observations, and hiding a few lines more would widen its gaps unevenly.
    """
    kept, gaps = [np.arange(length) for length in mask.shape], np.zeros((1,) * mask.ndim, bool)
    for axis in range(mask.ndim):
        lines = np.flatnonzero(seen_lines(mask, axis))
        steps = np.diff(lines)
        # A few more lines may be lost, as in any real survey.
        if len(steps) > 1 and 1 < (step := steps.min()) <= len(steps) / 2 and np.mean(steps == step) > 0.75:
            kept[axis] = lines[: len(lines) - len(steps) % step]
            gaps = gaps | np.expand_dims(
                np.arange(len(kept[axis])) % step > 0, tuple(np.delete(range(mask.ndim), axis))
            )
    return (kept, gaps) if gaps.any() else None
