"""Find where one camera's scene gives way to another among the frames that were read ahead."""

from collections.abc import Sequence

import numpy as np

_SAMPLE = 1000
#: Frames on two sides of a cut correlate by less than this share of what successive ones usually do.
_UNLIKE = 0.5
#: Over this many frames on each side, so that a few garbled ones are no cut.
_REACH = 8
#: The median pixel changes this many times as much as usual. On a plain wall, one object is all the pattern.
_CHANGE = 3


def scene_length(window: Sequence[np.ndarray]) -> int:
    """The number of frames before the first cut. A correlation ignores changes of light."""
    step = window[0].size // _SAMPLE | 1
    samples = np.ma.masked_invalid(np.array([frame.ravel()[::step] for frame in window], np.float64))
    changes = np.ma.median(np.abs(np.diff(samples, axis=0)), axis=1).filled(0)
    samples = (samples - samples.mean(axis=1, keepdims=True)).filled(0)
    norms = np.linalg.norm(samples, axis=1, keepdims=True)
    shown = np.flatnonzero(norms)  # A blank frame belongs to any scene.
    if len(shown) <= _REACH:
        return len(window)
    units = samples[shown] / norms[shown]
    successive = np.sum(units[1:] * units[:-1], axis=1)
    if (usual := float(np.median(successive))) < _UNLIKE:
        return len(window)  # Noise or motion hides the scene.
    for cut in np.flatnonzero(successive < _UNLIKE * usual) + 1:
        before, after = units[max(cut - _REACH, 0) : cut], units[cut : cut + _REACH]
        is_wide = changes[shown[cut] - 1] > _CHANGE * np.median(changes)
        if is_wide and len(before) > 1 and (before @ after.T).max() < _UNLIKE * usual:
            return int(shown[cut])
    return len(window)
