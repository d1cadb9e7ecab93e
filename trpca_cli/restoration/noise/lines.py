"""Faults of a sensor that has one detector for each column or row: lines that are dead, and lines with an offset."""

import math

import numpy as np
from scipy import ndimage
from scipy.linalg import solveh_banded

from trpca_cli.algebra.order_statistics import medians
from trpca_cli.algebra.parallel import blocks, parallel_map

#: The fewest entries of a line, and the parts of it that must agree on its offset.
SHORTEST, _PARTS = 24, 4
#: The most faulty lines side by side.
_WIDEST = 3
#: Standard errors by which an offset must stand out.
_SURE = 4.5
#: Neighbouring bends share their noise, which widens an offset's standard error by this much.
_CORRELATED = 1.3
#: Up to 0.6% of the lines of sound scans, surveys and cubes pass those tests. So few must stand out by this much more.
_POPULATION, _ALONE = 0.008, 15
#: Stripes lie in at least this many places. A line or two may be a door frame or a pole.
_PLACES = 4
#: The standard error of the median of n normal values is this many of their median deviations, over √n.
_MEDIAN_ERROR = 1.858


def dead_lines(values: np.ndarray, seen: np.ndarray, along: int, across: int) -> np.ndarray:
    """Lines that hold one value, between lines that change at most steps. The axis `along` has length 1."""
    lines, mask = (np.moveaxis(one, (along, across), (0, 1)) for one in (values, seen))
    constant = lines.max(axis=0, where=mask, initial=-np.inf) == lines.min(axis=0, where=mask, initial=np.inf)
    constant &= mask.sum(axis=0) >= SHORTEST / 2
    dead = np.zeros_like(constant)
    if constant.any():
        pairs = mask[1:] & mask[:-1]
        lively = ((lines[1:] != lines[:-1]) & pairs).sum(axis=0) > 0.7 * pairs.sum(axis=0)
        reach = 2 * _WIDEST
        padded = np.pad(lively, [(reach, reach)] + [(0, 0)] * (lively.ndim - 1), constant_values=False)
        before, after = (
            np.any([padded[start : start + len(lively)] for start in starts], axis=0)
            for starts in (range(reach), range(reach + 1, 2 * reach + 1))
        )
        dead = constant & before & after
    return np.moveaxis(dead[None], (0, 1), (along, across))


def stripes(values: np.ndarray, seen: np.ndarray, along: int, across: int, banded: bool = False) -> np.ndarray:
    """The offset of each line from the lines beside it, where that is abrupt and the same from end to end.

    A stripe bends the picture across it by the same amount all along, which its content seldom does. A road may, but if
    the channels are `banded`, it does so in far more of them than chance would.
    """
    lines, mask = (np.moveaxis(one, (across, along), (-2, -1)) for one in (values, seen))
    width, length = lines.shape[-2], lines.shape[-1] // _PARTS

    def measure(part: slice) -> np.ndarray:
        index = np.unravel_index(np.arange(part.start, part.stop), lines.shape[:-2])
        pictures = np.where(mask[index], lines[index], np.nan)[..., : length * _PARTS]
        bends = np.diff(pictures, 2, axis=-2).reshape(-1, width - 2, _PARTS * length)
        typical, parts = medians(bends), medians(bends.reshape(*bends.shape[:2], _PARTS, length))
        counts = np.count_nonzero(bends == bends, axis=-1)
        errors = _MEDIAN_ERROR * medians(np.abs(bends - typical[..., None])) / np.sqrt(counts + 1e-9)
        errors = np.maximum(errors, parts.std(axis=-1) / math.sqrt(_PARTS - 1)).astype(np.float64)
        # A bend that goes on over many lines is the picture's own.
        errors = _CORRELATED * np.hypot(errors, ndimage.median_filter(typical, (1, 7), mode="mirror"))
        unit = float(np.median(errors[errors > 0])) if errors.any() else 1.0
        weights = (counts >= SHORTEST / 4) / (np.square(errors / unit) + 0.01)
        offsets, precisions = _sparse_profiles(typical / unit, weights)
        offsets -= ndimage.median_filter(offsets, (1, 2 * _WIDEST + 1), mode="constant")
        return np.stack([offsets * unit, np.abs(offsets) * np.sqrt(precisions)], axis=-1)

    runs = blocks(math.prod(lines.shape[:-2]), width * lines.shape[-1], 1 << 16)
    offsets, scores = np.split(np.concatenate(parallel_map(measure, runs)).reshape(*lines.shape[:-1], 2), 2, axis=-1)
    if banded:
        flags = scores > _SURE
        share, bands = flags.mean(), flags.shape[-3]
        scores = scores * (flags.mean(axis=-3, keepdims=True) <= share + _SURE * math.sqrt(share / bands) + 2 / bands)
    faults = _are_faults(scores)
    places = ndimage.label(faults.reshape(-1, width).any(axis=0))[1]
    return np.moveaxis(offsets * (faults & (places >= _PLACES)), (-2, -1), (across, along)).astype(values.dtype)


def _sparse_profiles(bends: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows with few entries off zero whose second differences are `bends`, and the precision of each entry.

    It is the adaptive ridge: a penalty of s²/s₀², about the last solution s₀, comes to count the entries.
    """
    before, middle, after = (np.pad(weights, ((0, 0), (2 - shift, shift))).ravel() for shift in range(3))
    precisions = before + 4 * middle + after + 1e-9
    target = np.diff(np.pad(weights * bends, ((0, 0), (2, 2))), 2).ravel()
    penalties = 0.01 * precisions
    for _ in range(12):
        bands = np.stack([precisions + penalties, -2 * (middle + after), after])
        profiles = solveh_banded(bands, target, lower=True, check_finite=False)
        penalties = 1.5 / (np.square(profiles) + 1e-4 / precisions) + 1e-6 * precisions
    return profiles.reshape(len(bends), -1), precisions.reshape(len(bends), -1)


def shared_offsets(
    residuals: np.ndarray, seen: np.ndarray, along: int, across: int, deviations: np.ndarray
) -> np.ndarray:
    """The median residual of each line where it stands out of its neighbours' and of noise with these deviations."""
    lines, mask = (np.moveaxis(one, (across, along), (0, -1)) for one in (residuals, seen))
    length = lines.shape[-1] // 2

    def measure(part: slice) -> np.ndarray:
        known = np.where(mask[part], lines[part], np.nan)[..., : 2 * length]
        return medians(known.reshape(*known.shape[:-1], 2, length))

    halves = np.concatenate(parallel_map(measure, blocks(len(lines), lines[0].size)))
    halves -= ndimage.median_filter(halves, 2 * _WIDEST + 1, mode="mirror", axes=[0])
    offsets, counts = halves.mean(axis=-1, keepdims=True), mask.sum(axis=-1, keepdims=True)
    scores = np.abs(offsets) * np.sqrt(counts * 2 / math.pi) / deviations[:, None] * (counts >= SHORTEST / 2)
    scores *= np.ptp(halves, axis=-1, keepdims=True) < np.abs(offsets)
    return np.moveaxis(offsets * _are_faults(scores), (0, -1), (across, along))


def _are_faults(scores: np.ndarray) -> np.ndarray:
    """`scores` are the lines' offsets in standard errors."""
    many = np.count_nonzero(scores > _SURE) >= 3 + _POPULATION * scores.size
    return scores > (_SURE if many else _ALONE)
