"""Find frames and lines that their neighbours contradict. Both are slabs: one index of an axis, or a few in a row.

A slab is *discordant* if the steps into it and out of it are far larger than the steps nearby, while its two flanks
agree. It is *void* if it is blank or noise, between flanks that show content.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

#: For lines and for frames: the most in a row, and about the entries of each that are looked at.
_WIDEST, _SAMPLE = {1: 4, 2: 8}, {1: 128, 2: 1024}
#: More in a row that are not void are a band of the picture, or a shot of the film.
_WIDEST_DISCORDANT = 2
#: The fewest observations that allow a verdict.
_FEWEST = 12
#: A step stands out at this many times those nearby.
_ABRUPT = 3
#: The share of a slab's entries that must be discordant, or a few hot pixels would make a line.
_EXTENT = 0.3
#: The share of its steps at which a line, and a frame, must change to show content; and to be never blank by chance.
_LIVELY, _RESTLESS = {1: 0.5, 2: 0.25}, 0.75
#: Noise differs from its next entry by this share of what it does from a far one.
_INCOHERENT = 0.75
#: In a fade, the flanks have lost more than this of the contrast that the slabs beyond them have.
_FADING = 0.25


@dataclass(frozen=True)
class Slabs:
    """The arrays have an item for each frame or line that was found."""

    #: Of the array without the axes that a slab spans, and the flat indices into that.
    shape: tuple[int, ...]
    units: np.ndarray
    #: Straight lines between its flanks, flat.
    expected: np.ndarray
    is_void: np.ndarray
    #: Void, between flanks that agree and do not fade toward it.
    is_lost: np.ndarray

    def is_passing(self, axis: int) -> np.ndarray:
        """Whether the same line is sound in the frames on both sides, along one of the leading axes."""
        flags = np.zeros(self.shape, bool)
        flags.ravel()[self.units] = True
        return ~ndimage.correlate1d(flags.view(np.uint8), [1, 0, 1], axis, mode="constant").ravel()[self.units].astype(
            bool
        )


def find_slabs(values: np.ndarray, span: int) -> Slabs:
    """Each slab spans the last `span` axes, and its neighbours lie along the one before. Gaps are NaN."""
    shape, sides = values.shape[:-span], values.shape[-span:]
    length, (points, nexts) = shape[-1], _pairs(values, span)
    if length < 4 or points.shape[-1] < _FEWEST // 2:
        return Slabs(shape, np.empty(0, int), np.empty((0, math.prod(sides))), np.empty(0, bool), np.empty(0, bool))
    steps = _mean(np.abs(np.diff(points, axis=1)))
    usual = (
        ndimage.median_filter(np.nan_to_num(steps), (1, 4 * _WIDEST[span] - 1), mode="mirror")
        + 1e-3 * _mean(steps, 1)[:, None]
    )
    is_blank = np.fmax.reduce(points, axis=-1) == np.fmin.reduce(points, axis=-1)
    # A slab begins and ends at an abrupt step, where blank meets content, or at an end.
    edges = np.pad(
        (steps > _ABRUPT * usual) | (is_blank[:, 1:] != is_blank[:, :-1]), ((0, 0), (1, 1)), constant_values=True
    )
    found, taken = [], np.zeros(points.shape[:2], bool)
    for width in range(1, min(_WIDEST[span], length - 3) + 1):
        stacks, starts = np.nonzero(edges[:, :-width] & edges[:, width:])
        members = starts[:, None] + np.arange(width)
        is_new = ~taken[stacks[:, None], (starts[:, None] + np.arange(-1, width + 1)).clip(0, length - 1)].any(axis=1)
        stacks, members = stacks[is_new, None], members[is_new]
        is_found, is_void, is_lost = _judged(
            points, nexts, stacks, members, usual[stacks[:, 0], members[:, 0].clip(max=length - 2)], _LIVELY[span]
        )
        taken[stacks[is_found], members[is_found]] = True
        parts = stacks, members, members[:, :1] - 1, members[:, -1:] + 1, is_void[:, None], is_lost[:, None]
        found.append([part[is_found].ravel() for part in np.broadcast_arrays(*parts)])
    stacks, members, before, after, is_void, is_lost = np.concatenate(found, axis=1)
    share = ((members - before) / (after - before)).astype(np.float32)[:, None]
    first, last = (
        values[np.unravel_index(stacks * length + side, shape)].reshape(len(stacks), math.prod(sides))
        for side in _flanks(before, after, length)
    )
    return Slabs(shape, stacks * length + members, first + share * (last - first), is_void > 0, is_lost > 0)


def _pairs(values: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """Stacks × slabs × entries: an even sample of each slab, and the entry next to each."""
    sides = values.shape[-span:]
    step = math.ceil((math.prod(sides) / _SAMPLE[span]) ** (1 / span)) | 1
    rows = values[..., ::step, :] if span > 1 else values
    points, nexts = rows[..., :-1:step], rows[..., 1::step]
    shape = (-1, values.shape[-span - 1], math.prod(points.shape[-span:]))
    return np.ascontiguousarray(points).reshape(shape), nexts.reshape(shape)


def _mean(sizes: np.ndarray, fewest: int = _FEWEST // 2) -> np.ndarray:
    """Of numbers that are not negative, along the last axis; NaN if too few are known."""
    counts = np.count_nonzero(sizes == sizes, axis=-1)
    return np.where(counts >= fewest, np.fmax(sizes, 0).sum(axis=-1) / np.maximum(counts, 1, dtype=np.float32), np.nan)


def _flanks(before: np.ndarray, after: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """At an end, the one flank serves for both."""
    return np.where(before < 0, after, before).clip(0, length - 1), np.where(after >= length, before, after).clip(
        0, length - 1
    )


def _judged(
    points: np.ndarray, nexts: np.ndarray, stacks: np.ndarray, members: np.ndarray, usual: np.ndarray, lively: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For runs of slabs: whether each is discordant or void, whether it is void, and whether it is lost."""
    length, width = points.shape[1], members.shape[1]
    before, after = members[:, :1] - 1, members[:, -1:] + 1
    is_inner = (before[:, 0] >= 0) & (after[:, 0] < length)
    flanks, outer = np.hstack(_flanks(before, after, length)), np.hstack(_flanks(before - 1, after + 1, length))
    own, sides = points[stacks, members], points[stacks, flanks]
    first, last = sides[:, :1], sides[:, 1:]

    excess = np.maximum(own - np.maximum(first, last), np.minimum(first, last) - own)
    disagreement = np.abs(first - last)
    is_off = np.where(excess == excess, excess > np.maximum(disagreement, _ABRUPT * usual[:, None, None]), np.nan)
    is_discordant = np.asarray((_mean(is_off, _FEWEST) > _EXTENT).all(axis=1))

    own_steps, side_steps = np.abs(own - nexts[stacks, members]), np.abs(sides - nexts[stacks, flanks])
    has_content = (_mean(np.sign(side_steps), _FEWEST) > lively).all(axis=1)
    is_constant = np.fmax.reduce(own, axis=-1) == np.fmin.reduce(own, axis=-1)
    is_blank = is_constant & (_mean(own_steps) == 0) & (np.count_nonzero(own == own, axis=-1) >= _FEWEST)
    # Rounding leaves smooth data blank by chance, one level from their flanks.
    contrast = np.stack([_mean(np.abs(sides[:, side] - own[:, -side])) for side in (0, 1)], axis=1)
    is_blank &= is_discordant[:, None] | (_mean(np.sign(side_steps)) > _RESTLESS).all(axis=1, keepdims=True)
    roughness, spread = _mean(own_steps, _FEWEST), _mean(np.abs(own - np.roll(own, own.shape[-1] // 3, axis=-1)))
    is_noise = (roughness > _INCOHERENT * spread) & (roughness > _ABRUPT * _mean(side_steps).max(axis=1, keepdims=True))
    is_void = has_content & ((is_blank & is_inner[:, None]) | (is_noise & is_discordant[:, None])).all(axis=1)

    beyond = np.stack([_mean(np.abs(points[stacks[:, 0], outer[:, side]] - own[:, -side])) for side in (0, 1)], axis=1)
    is_fading = (contrast < (1 - _FADING) * beyond).any(axis=1)
    agree = _mean(disagreement[:, 0]) < np.maximum(contrast.min(axis=1) / 2, 2 * usual * math.sqrt(width))
    return (is_discordant & is_inner & (width <= _WIDEST_DISCORDANT)) | is_void, is_void, is_void & agree & ~is_fading
