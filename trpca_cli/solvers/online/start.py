"""A first background, from frames in which things already move."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter

from trpca_cli.algebra.parallel import blocks
from trpca_cli.solvers.online.light import Light
from trpca_cli.solvers.online.noise import known_quantile, mean_square, sample_numbers

#: Motion is averaged over a square of this side.
_REACH = 5
#: Frames vote if they have at most 1.25 times the motion of the calmest tenth. On slow walkers, a plain median
#: scored an F1 of 0.77, and this 0.81.
_CALM_SHARE, _AS_CALM = 0.1, 1.25
_FEWEST = 9


def _median(frames: np.ndarray, is_left_out: np.ndarray | None = None) -> np.ndarray:
    median = np.empty_like(frames[0])
    for rows in blocks(median.shape[1], frames[:, :, 0].size):
        part = frames[:, :, rows]
        part = part if is_left_out is None else np.where(is_left_out[:, None, rows], np.nan, part)
        median[:, rows] = known_quantile(part, 0.5)
    return median


def first_scene(window: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Each pixel's median over the frames in which least moves around it, as in LaBGen (Laugraud et al. 2017).

    A plain median keeps whoever covers a pixel for half of the time. NaN where a pixel is never seen.
    """
    frames = np.array([window[number] for number in sample_numbers(window)], dtype)
    rough = _median(frames)
    scene, light = np.nan_to_num(rough), Light(rough.shape, dtype)
    for frame in frames:
        frame -= light.fit(scene, frame) - scene
    if len(frames) <= _FEWEST:
        return _median(frames)
    steps = [np.sqrt(np.nan_to_num(mean_square(after - before))) for before, after in pairwise(frames)]
    motion = np.array([before + after for before, after in pairwise([steps[0], *steps, steps[-1]])])
    motion = uniform_filter(motion, (1, _REACH, _REACH))
    # All frames that are about as calm vote, since the inside of a plain, slow object is calm too.
    limit = _AS_CALM * np.maximum(known_quantile(motion, _CALM_SHARE), np.median(motion[:, ::4, ::4]))
    calm = _median(frames, motion > limit)
    return np.where(np.isnan(calm), rough, calm)
