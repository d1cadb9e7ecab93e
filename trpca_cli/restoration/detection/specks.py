"""Tell specks of damage from the small things that pictures show, by the spots of the same data.

A speck has no shoulder, and its excess over its ring dwarfs both that ring's unrest and the excess of the data's
own detail. In a series of pictures it is also absent from the next ones, and lies on no object's path.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from trpca_cli.restoration.detection.spots import MARGIN, Spots, framed, measure_rise, measure_spots

#: Entries are looked at if they rise by this many times what nine in ten stay under: 8 deviations of Gaussian noise.
_NOTABLE = 2.5
#: Multiples of a ring's unrest: for a speck within the data's range, and for one beyond it or a doubt. The sharpest
#: glints of 23 clean pictures had an excess of 3 to 6 times their unrest, but never that plus the detail's.
_CLEAR, _PLAIN = 4, 1.5
#: Multiples of the excess of the data's sharpest detail, and the least share of their range.
_DETAIL, _VISIBLE = 1.5, 0.05
#: A shoulder of this many deviations of the outer ring is blur.
_BLUR = 2.5
#: The most entries of a speck, of a clump that towers over the data's range, and of a particle's thin track.
_SPECK, _CLUMP, _TRACK = 4, 9, 24
#: The reach within which spots are company for each other.
_NEAR = 6
#: The entries, in runs of `_RUN`, from which the data's own detail is learned.
_TRAINING_SIZE, _RUN = 1 << 20, 1 << 16


@dataclass(frozen=True)
class Specks:
    #: Flat indices into the pictures, the level around each, its spot's number, and whether that spot is damage.
    entries: np.ndarray
    expected: np.ndarray
    owners: np.ndarray
    certain: np.ndarray
    #: Whether that spot's excess is greater than the whole range of the pictures' content.
    towering: np.ndarray


@dataclass(frozen=True)
class _Detail:
    """What the data's own content is like."""

    #: The rise that is not noise, and the excess that its sharpest detail reaches.
    notable: float
    excess: float
    #: The ratio of excess to unrest that its blurred points reach, and whether it has such points.
    contrast: float
    has_points: bool
    #: Whether it shows anything but specks. If not, they may be what it is a picture of.
    has_scene: bool
    top: float
    extent: float


def find_specks(pictures: np.ndarray, sign: int, series: tuple[int, ...] = (), bands: tuple[int, ...] = ()) -> Specks:
    """Bright or dark specks of pictures on the last two axes. `series` are the other ordered axes, with `bands`."""
    stack = framed(pictures, sign)
    rise = measure_rise(stack)
    detail = _learn(stack, rise)
    spots = measure_spots(stack, rise, np.flatnonzero(rise > max(detail.notable, detail.excess / 2)), detail.excess)
    height = stack.ravel()[spots.summit] - spots.base
    beyond = spots.base + height > detail.top + detail.extent / 4
    towering = beyond & (spots.excess > detail.extent)
    odd = (spots.size <= _TRACK) & (spots.excess > _PLAIN * spots.unrest + detail.excess)
    # A gap beside a spot may hide its shoulder.
    assured = spots.excess / (1 + 2 * spots.unseen)
    clear = assured > max(_CLEAR, 2 * detail.contrast) * spots.unrest + detail.excess
    certain = clear | (beyond & (assured > max(1, detail.contrast) * spots.unrest + detail.excess))
    certain &= odd & ~_is_blurred(spots, margin=0.5 if detail.contrast > _PLAIN else 1)
    track = _is_small(spots) & (spots.size <= 2 * spots.length) & (detail.has_points or bool(series))
    certain &= (spots.size <= _SPECK) | track | (towering & _is_small(spots))
    # A group at a border or a gap may be the tip of something larger, and dots on a perfectly even ground were drawn.
    certain &= towering | (spots.size == 1) | (spots.unseen < 0.3)
    certain &= (spots.noise > 0) | (towering & (spots.size <= _SPECK))
    if not (detail.has_scene or (series and detail.notable)):
        certain[:], odd = False, odd & bool(detail.notable)
    certain[certain] = ~_is_crowded(rise, stack.shape[-1], spots.summit[certain], spots.size[certain])
    for axis in series:
        certain &= _is_brief(stack, rise, spots.summit, towering, axis, axis in bands)
        if axis not in bands and certain.any():
            certain &= ~_is_moving(stack.shape, spots, height, axis)
    members = odd[spots.owners]
    *places, rows, columns = np.unravel_index(spots.entries[members], stack.shape)
    entries = np.ravel_multi_index((*places, rows - MARGIN, columns - MARGIN), pictures.shape)
    owners = spots.owners[members]
    return Specks(entries, sign * spots.base[owners], owners, certain[owners], towering[owners])


def _is_blurred(spots: Spots, margin: float = 1) -> np.ndarray:
    """Under a blur of half an entry, the shoulder of a lone entry is 0.13 of its height, and that of four is 0.02."""
    return spots.shoulder > margin * _BLUR * spots.noise + np.where(spots.size == 1, 0.05, 0.01) * spots.excess


def _is_small(spots: Spots) -> np.ndarray:
    return spots.size <= np.clip(2 * spots.length, _CLUMP, _TRACK)


def _learn(stack: np.ndarray, rise: np.ndarray) -> _Detail:
    flat = stack.ravel()
    starts = np.linspace(0, max(len(flat) - _RUN, 0), min(-(-len(flat) // _RUN), _TRAINING_SIZE // _RUN)).astype(int)
    stops = np.minimum(starts + _RUN, np.append(starts[1:], len(flat)))
    lesson = np.concatenate([np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)])
    lesson = lesson[rise[lesson] >= 0]
    some = lesson[:: len(lesson) // 100_000 | 1]
    if not len(some):
        return _Detail(np.inf, np.inf, 0, False, False, np.inf, 0)
    common, rare = np.quantile(rise[some], [0.7, 0.9])
    notable = _NOTABLE * float(rare)
    # Noise has these quantiles in a ratio of about 1.4. Anything more is texture, which a ring's unrest accounts for.
    noise = min(notable, _NOTABLE * 1.6 * common) if common else notable
    spots = measure_spots(stack, rise, lesson[rise[lesson] > notable], 0)
    raised = spots.excess > 0
    suspect = raised & _is_small(spots) & (spots.excess > _PLAIN * spots.unrest) & ~_is_blurred(spots)
    points = raised & _is_small(spots) & _is_blurred(spots, margin=2)
    bottom, top = np.quantile(flat[some[~np.isin(some, spots.entries[suspect[spots.owners]])]], [0.001, 0.999])
    details = spots.excess[raised & ~suspect & ~_is_blurred(spots, margin=2)]
    # About one speck in ten lies on an edge, and passes for detail.
    sharpest = _high(np.sort(details)[: max(len(details) - suspect.sum() // 10, 0)], 0.99)
    # Sharp strokes too large for specks show that the picture was drawn, so its dots may have been too.
    strokes = ~_is_small(spots) & (spots.excess > _CLEAR * spots.unrest)
    if spots.size[strokes].sum() > 4 * _TRACK:
        sharpest = max(sharpest, float(np.median(spots.excess[strokes])))
    has_points = bool(points.sum() > 2)
    relief = np.ptp(np.quantile(flat[some] - rise[some], [0.005, 0.995]))
    return _Detail(
        notable=notable,
        excess=max(_DETAIL * sharpest, 1.7 * noise, _VISIBLE * (top - bottom)),
        contrast=_high(spots.excess[points] / (spots.unrest[points] + notable / 8 + 1e-30), 0.98),
        has_points=has_points,
        has_scene=has_points or bool(relief > notable / 2),
        top=top,
        extent=top - bottom,
    )


def _high(values: np.ndarray, share: float) -> float:
    """A high quantile that the two largest values, which may be misjudged damage, do not decide."""
    rank = int(share * len(values)) - 2
    return float(np.partition(values, rank)[rank]) if rank >= 0 else 0.0


def _is_crowded(rise: np.ndarray, width: int, summits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether each spot has enough like it nearby to be a piece of a letter, a line or a pattern."""
    near = np.arange(-_NEAR, _NEAR + 1)
    alike = sum(
        (rise.take(summits + near[:, None] + row * width, mode="clip") > rise[summits] / 2).sum(axis=0) for row in near
    )
    return alike > sizes + _NEAR


def _is_brief(
    stack: np.ndarray, rise: np.ndarray, summits: np.ndarray, towering: np.ndarray, axis: int, band: bool
) -> np.ndarray:
    """Whether each spot is in one picture only or, if it towers as a cosmic ray does, in up to three bands."""
    step = stack.strides[axis] // stack.itemsize
    lags = np.array([-1, 1, -2, 2, -3, 3])[:, None]
    index = summits // step % stack.shape[axis] + lags
    others = np.where((index >= 0) & (index < stack.shape[axis]), rise.take(summits + lags * step, mode="clip"), 0)
    if not band:
        return ~(others[:2] > 0.25 * rise[summits]).any(axis=0)
    # A gap in the next band may hide the flank of a real peak.
    alone = (others[:2] <= 0.25 * rise[summits]).all(axis=0)
    return alone | (towering & ((others > 0.1 * rise[summits]).sum(axis=0) < 3))


def _is_moving(shape: tuple[int, ...], spots: Spots, heights: np.ndarray, axis: int) -> np.ndarray:
    """Whether each spot is one of three alike, evenly spaced along a line through nearby pictures."""
    moving = np.zeros(len(heights), bool)
    apart = np.append(np.full(len(shape) - 2, 1e6), [1, 1])
    centres = [np.bincount(spots.owners, at) / spots.size for at in np.unravel_index(spots.entries, shape)]
    points = np.transpose(centres) * apart
    tree, onward = KDTree(points), np.eye(len(shape))[axis] * apart
    for lag in (1, 2):
        for seconds in tree.query(points + lag * onward, k=3, distance_upper_bound=max(shape[-2:]) / 4)[1].T:
            first = np.flatnonzero(seconds < len(points))
            thirds = tree.query(2 * points[seconds[first]] - points[first], distance_upper_bound=1.5)[1]
            trios = np.array([first, seconds[first], thirds])[:, thirds < len(points)]
            moving[trios[:, heights[trios].max(axis=0) < 1.5 * heights[trios].min(axis=0)]] = True
    return moving
