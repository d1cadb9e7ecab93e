"""Find small real objects among doubted entries: outliers strike independently, so they seldom touch and agree.

An object shows as entries that agree within a picture, or as one sharp pixel that keeps its value through time.
"""

import math

import numpy as np
from scipy.special import bdtrc

from trpca_cli.algebra.neighbourhoods import neighbour_mean

#: Two values agree if they differ by less than this share of the first one's residual.
_AGREEMENT = 0.2
#: The number of objects that outliers alone may form by chance.
_FALSE_OBJECTS = 0.05
#: A pixel flickers when it changes by under this share of the range, which an outlier on a stuck one seldom does.
_FLICKER = 1 / 32
#: A stuck pixel flickers less than this share as often as those around it. Keeping stuck pixels lost up to 10 dB.
_STUCK = 0.25

#: Steps to an entry's neighbours, in frames, rows and columns.
_Steps = list[tuple[int, int, int]]
_IN_SPACE: _Steps = [(0, down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
_IN_TIME: _Steps = [(later, 0, 0) for later in range(-4, 5) if later]


def find_objects(
    values: np.ndarray, mask: np.ndarray, residual: np.ndarray, doubted: np.ndarray, frames: int
) -> np.ndarray:
    """The flat indices of doubted entries that agree with improbably many neighbours, or with such an entry.

    The slices come in runs of `frames` that follow each other in time.
    """
    entries = np.flatnonzero(doubted)
    if len(entries) < 4:
        return entries[:0]
    _, height, width = values.shape
    shape = (frames, height, width)
    own, tolerance = values.ravel()[entries], _AGREEMENT * np.abs(residual.ravel()[entries])
    places = np.unravel_index(entries % math.prod(shape), shape)
    # Against a far-off doubted entry, agreement is chance. Doubling it allows for values that are commoner than others.
    chance = 2 * max(np.mean(np.abs(np.roll(own, len(own) // 2) - own) < tolerance), 0.1) * len(entries) / values.size
    members = []
    for steps in (_IN_SPACE, _IN_TIME) if frames > 1 else (_IN_SPACE,):
        offsets = np.dot(steps, (height * width, width, 1))
        inside, alike, fellows = np.ones((3, len(steps), len(entries)), bool)
        for at, step in enumerate(steps):
            others = entries + offsets[at]
            for place, move, length in zip(places, step, shape, strict=True):
                inside[at] &= (place >= -move) & (place < length - move)
            near = np.abs(values.take(others, mode="clip") - own) < tolerance
            alike[at] = inside[at] & near & mask.take(others, mode="clip")
            fellows[at] = alike[at] & doubted.take(others, mode="clip")
        expected = len(entries) * bdtrc(np.arange(len(steps)), len(steps), min(chance, 1.0))
        by_chance = max(2, np.count_nonzero(expected > _FALSE_OBJECTS))
        cores = fellows.sum(axis=0) > by_chance
        if steps is _IN_TIME:
            # Trusted frames count only if all agree, since an outlier on a passer-by may match the background.
            cores |= (alike == inside).all(axis=0) & (alike.sum(axis=0) > by_chance)
            cores &= _lives(values, mask, frames)[entries // math.prod(shape), *places[1:]]
        members.append(entries[cores])
        members += [entries[cores & flags] + offset for flags, offset in zip(fellows, offsets, strict=True)]
    return np.unique(np.concatenate(members))


def _lives(values: np.ndarray, mask: np.ndarray, frames: int) -> np.ndarray:
    """Whether each channel's pixels flicker with the scene around them, as a stuck one does not."""
    films, seen = (stack.reshape(-1, frames, *stack.shape[1:]) for stack in (values, mask))
    pairs = seen[:, 1:] & seen[:, :-1]
    sizes = np.diff(films, axis=1)
    np.abs(sizes, out=sizes)
    changes = (pairs & (sizes > 0) & (sizes < _FLICKER * np.ptp(values))).sum(axis=1).astype(np.float32)
    chances = pairs.sum(axis=1).astype(np.float32)
    return changes * neighbour_mean(chances, 1) >= _STUCK * chances * neighbour_mean(changes, 1)
