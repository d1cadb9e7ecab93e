"""Follow each pixel through the frames or bands: it may be stuck, have a level or a noise of its own, or be hit."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from trpca_cli.restoration.detection.specks import Specks, find_specks

#: The most frames from which a pixel's level and noise are taken, and the fewest observations among them.
_FRAMES, _VOTES = 17, 6
#: The share of steps in which the pixels around a stuck one must change.
_LIVELY = 0.7
#: The most stuck pixels in a clump. Larger shapes and crowds are captions or masks, as are dots this near to them.
_CLUMP, _NEAR = 9, 6


def find_hot(tubes: np.ndarray, series: tuple[int, ...], spectra: bool) -> np.ndarray:
    """The flat indices of the pixels whose level or noise along the first axis is a speck among the others'."""
    frames = np.unique(np.linspace(0, len(tubes) - 2, _FRAMES).astype(int))
    found = []
    for noise, samples in enumerate((tubes[np.append(frames, -1)], np.abs(tubes[frames + 1] - tubes[frames]))):
        median = _median(samples, fewest=min(_VOTES, len(samples) - 1))
        for sign in (1,) if noise else (1, -1):
            specks = find_specks(median, sign, series)
            # A spectrum of its own, of a size like the others', may be another material.
            chosen = specks.certain & (specks.towering | (not spectra))
            at = np.unravel_index(specks.entries[chosen], median.shape)
            own, ring = _through(tubes, at), _through(tubes, _ring(at, median.shape, 2))
            if noise:
                own, ring = np.abs(np.diff(own, axis=0)), np.abs(np.diff(ring, axis=0))
            # Where things pass half of the time, one pixel's median may tip over although it is never the odd one.
            lead = (own - _median(ring.swapaxes(0, 1))) / (median[at] - specks.expected[chosen])
            least, majority = (0.15, 5) if noise else (0.6, 2.5)
            found.append(specks.entries[chosen][(lead > least).sum(axis=0) > majority * (lead <= least).sum(axis=0)])
    return np.unique(np.concatenate(found))


def find_hits(tubes: np.ndarray, series: tuple[int, ...]) -> Specks:
    """Bright specks that show once the still scene is taken away, such as cosmic rays on stars."""
    scene = _median(tubes[:: len(tubes) // _FRAMES + 1], fewest=3)
    specks = find_specks(tubes - scene, 1, (0, *(axis + 1 for axis in series)))
    at = np.unravel_index(specks.entries, tubes.shape)
    # Whatever passes over a dark detail of the scene leaves a bright speck too.
    dip = _median(scene[_ring(at[1:], scene.shape, 2)]) - scene[at[1:]]
    return replace(specks, certain=specks.certain & (dip < 0.25 * (tubes[at] - scene[at[1:]] - specks.expected)))


def _median(frames: np.ndarray, fewest: int = 1) -> np.ndarray:
    """The lower median of the observations, if there are enough. `np.nanmedian` takes ten times as long."""
    ranked = np.sort(np.ascontiguousarray(np.moveaxis(frames, 0, -1)))
    counts = np.count_nonzero(~np.isnan(ranked), axis=-1, keepdims=True)
    return np.where(counts >= fewest, np.take_along_axis(ranked, (counts - 1) // 2, axis=-1), np.nan)[..., 0]


def find_stuck(tubes: np.ndarray) -> np.ndarray:
    """The pixels, on the last two axes, that keep one value along the first although chance cannot explain it."""
    level = np.fmax.reduce(tubes)
    still = level == np.fmin.reduce(tubes)
    if not still.any():
        return still
    counts = np.count_nonzero(~np.isnan(tubes), axis=0)
    steps = np.abs(np.diff(tubes[: 4 * _FRAMES], axis=0))

    def around(picture: np.ndarray, side: int) -> np.ndarray:
        return ndimage.uniform_filter(picture.astype(float), side, mode="constant", axes=(-2, -1)) * side**2

    lively = around((steps > 0).sum(axis=0), 3) / (around((steps >= 0).sum(axis=0) * ~still, 3) + 1)
    stuck = still & (lively > _LIVELY) & ((counts - 1) * np.log1p(-lively) < -math.log(1000 * still.size))
    if not stuck.any():
        return stuck
    touching = np.zeros((3,) * still.ndim, bool)
    touching[(1,) * (still.ndim - 2)] = True
    labels = ndimage.label(still & (counts > 2), touching)[0]
    shapes = (labels > 0) & (
        (np.bincount(labels.ravel())[labels] > _CLUMP) | (around(still, 2 * _NEAR + 1) > 2 * _CLUMP)
    )
    stuck &= ~ndimage.maximum_filter(shapes, 2 * _NEAR + 1, axes=(-2, -1))
    pixels = np.nonzero(np.isin(labels, labels[stuck]))
    blending = labels[pixels][~_stands_apart(tubes[: 4 * _FRAMES], level, still, pixels)]
    return np.isin(labels, np.setdiff1d(labels[pixels], blending))


def _stands_apart(
    tubes: np.ndarray, level: np.ndarray, still: np.ndarray, pixels: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Whether the neighbours keep away from each pixel's value, as they do not where it is dithered or saturated."""
    ring = _ring(pixels, still.shape, 1)
    distances = np.where(still[ring], np.nan, np.abs(_through(tubes, ring) - level[pixels]))
    shared = (distances == 0).sum(axis=(0, 1)) > 0.05 * (distances >= 0).sum(axis=(0, 1))
    typical = _median(distances)
    at_limit = np.isin(level[pixels], [np.nanmin(tubes), np.nanmax(tubes)])
    farther = _median(_median(np.abs(_through(tubes, _ring(pixels, still.shape, 3)) - level[pixels])))
    return ~shared & ~(at_limit & (np.fmin.reduce(typical) < 0.6 * np.fmax(farther, _median(typical))))


def _through(tubes: np.ndarray, pixels: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.moveaxis(np.moveaxis(tubes, 0, -1)[pixels], -1, 0)


def _ring(pixels: tuple[np.ndarray, ...], shape: tuple[int, ...], radius: int) -> tuple[np.ndarray, ...]:
    """An index of the eight places around each pixel, mirrored at the borders."""
    steps = radius * np.delete(np.mgrid[-1:2, -1:2].reshape(2, 9, 1), 4, axis=1)
    rows, columns = (
        np.where((at + step >= 0) & (at + step < length), at + step, at - step)
        for at, step, length in zip(pixels[-2:], steps, shape[-2:], strict=True)
    )
    return (*pixels[:-2], rows, columns)
