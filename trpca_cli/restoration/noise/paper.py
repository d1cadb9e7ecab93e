"""Know a page of print or line art, whose thin strokes would pass for outliers, stripes or noise."""

import math

import numpy as np

#: A picture has at most this many channels.
_CHANNELS = 4
#: About the entries that are looked at, in whole rows.
_SAMPLE = 200_000
#: Paper is the median tone, and nothing is lighter by this share of the ink's depth. Noise of 5% gives 0.12.
_LIGHTER = 0.2
#: Ink has ink next to it along both axes this much more often than chance would. Impulses and stripes have not.
_STROKES = 0.1
#: At most this share of it stands alone. With 5% of impulses, stars and plain crops would otherwise pass for pages.
_LONE = 0.1
#: Light ink covers this share of a page, which stars do not.
_COVER = 0.05
#: This far on, under this share of it is still ink. The shapes under a burnt-out sky are wider.
_THIN, _SOLID = 3, 0.5


def paper_grain(pictures: np.ndarray, seen: np.ndarray, light_ink: bool = False) -> float | None:
    """The standard deviation of the paper's noise, or None if these channels × rows × columns are no page."""
    if pictures.ndim != 3 or len(pictures) > _CHANNELS or min(pictures.shape[1:]) <= _THIN + 1:
        return None
    rows = np.arange(1, pictures.shape[1] - _THIN, pictures.size // _SAMPLE | 1)
    sign = -1 if light_ink else 1
    above, here, below, further = (
        np.where(seen[:, rows + n], sign * pictures[:, rows + n], np.nan) for n in (-1, 0, 1, _THIN)
    )
    if np.isnan(here).all():
        return None
    ink, paper, lightest = np.nanquantile(here, [0.01, 0.5, 0.99]).tolist()
    if lightest - paper >= _LIGHTER * (paper - ink):
        return None
    dark = paper - (paper - ink) / 4
    share = np.count_nonzero(here < dark) / np.count_nonzero(here == here)

    def inked(first: np.ndarray, second: np.ndarray) -> float:
        """The share of ink in the second, where the first has it."""
        return np.count_nonzero((first < dark) & (second < dark)) / max(np.sum((first < dark) & (second == second)), 1)

    if share < _COVER * light_ink or min(inked(here, below), inked(here[..., :-1], here[..., 1:])) <= share + _STROKES:
        return None
    if min(inked(here, further), inked(here[..., :-_THIN], here[..., _THIN:])) > _SOLID:
        return None
    around = np.minimum.reduce([above, below, np.roll(here, 1, -1), np.roll(here, -1, -1)])
    if np.sum((here < dark) & (around >= dark)) > _LONE * np.sum((here < dark) & (around == around)):
        return None
    blank = np.minimum(here, below) > 2 * paper - lightest
    # The median of |normal| is 0.6745 deviations.
    return float(np.median(np.abs(here - below)[blank])) / 0.6745 / math.sqrt(2) if blank.any() else 0.0
