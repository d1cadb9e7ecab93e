"""Find small real objects among doubted entries: outliers strike independently, so they seldom touch and agree."""

import numpy as np
from scipy.special import bdtrc

#: Two values agree if they differ by less than this share of the first one's residual.
_AGREEMENT = 0.2
#: The number of objects that outliers alone may form by chance.
_FALSE_OBJECTS = 0.05
_STEPS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def find_objects(values: np.ndarray, residual: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """The flat indices of doubted entries that agree with improbably many doubted neighbours, or with such an entry."""
    entries = np.flatnonzero(doubted)
    if len(entries) < 4:
        return entries[:0]
    _, height, width = values.shape
    own, tolerance = values.ravel()[entries], _AGREEMENT * np.abs(residual.ravel()[entries])
    rows, columns = np.divmod(entries % (height * width), width)
    agreeing = []
    for down, right in _STEPS:
        others = entries + down * width + right
        inside = (rows + down >= 0) & (rows + down < height) & (columns + right >= 0) & (columns + right < width)
        alike = np.abs(values.take(others, mode="clip") - own) < tolerance
        agreeing.append(inside & alike & doubted.take(others, mode="clip"))
    # Against a far-off doubted entry, agreement is chance. Doubling it allows for values that are commoner than others.
    chance = 2 * max(np.mean(np.abs(np.roll(own, len(own) // 2) - own) < tolerance), 0.1) * len(entries) / values.size
    expected = len(entries) * bdtrc(np.arange(len(_STEPS)), len(_STEPS), min(chance, 1.0))
    cores = np.sum(agreeing, axis=0) > max(2, np.count_nonzero(expected > _FALSE_OBJECTS))
    members = [
        entries[cores & flags] + down * width + right for flags, (down, right) in zip(agreeing, _STEPS, strict=True)
    ]
    return np.unique(np.concatenate([entries[cores], *members]))
