"""Find the pixels of a film, and the traces of a survey, that are wrong throughout. The first axis counts frames."""

import math

import numpy as np

from trpca_cli.algebra.order_statistics import quantiles
from trpca_cli.restoration.detection.spots import Spots, find_spots, windows

#: The frames from which a pixel's level and roughness are measured.
_FRAMES = 15
#: How many pixels may seem stuck by chance.
_FALSE_ALARMS = 0.01
#: A scene is still if its frames differ from their median by under this share of the steps within it.
_STILL = 0.7


def find_stuck(tubes: np.ndarray) -> Spots:
    """Pixels that never change, though most around them do so often that this is no chance."""
    steps = np.abs(np.diff(tubes[:: len(tubes) // 100 + 1], axis=0))
    pairs, changes = np.count_nonzero(steps == steps, axis=0), np.count_nonzero(steps > 0, axis=0)
    rates = np.where(pairs > 0, changes / (pairs + 1), np.nan).reshape(-1, *tubes.shape[-2:]).astype(np.float32)
    # Within a still region no pixel stands out, and such regions can be large.
    still = rates == 0
    beside = np.zeros_like(still)
    for axis, shift in ((1, 1), (1, -1), (2, 1), (2, -1)):
        beside |= np.roll(rates > 0, shift, axis)
    pixels = np.flatnonzero(still & beside)
    usual = quantiles(windows(rates, pixels).reshape(len(pixels), -1 if len(pixels) else 1), 0.2)[0]
    return _throughout(tubes, pixels[pairs.ravel()[pixels] * np.log1p(-usual) < math.log(_FALSE_ALARMS / rates.size)])


def find_hot(tubes: np.ndarray) -> Spots:
    """Specks in the picture of the pixels' levels, or of their roughness in time."""
    frames = _some_frames(len(tubes) - 1)
    steps = np.abs(tubes[frames + 1] - tubes[frames])
    # One spike makes two steps, which among a few would pass for roughness.
    is_telling = np.count_nonzero(steps == steps, axis=0) > 5
    pictures = _median(tubes[frames]), np.where(is_telling, _median(steps), np.nan)
    return _throughout(tubes, np.union1d(*(find_spots(picture).entries for picture in pictures)))


def find_hits(tubes: np.ndarray) -> Spots:
    """Specks in what the frames of a still scene do not share, which shows them even on top of a star."""
    some = tubes[_some_frames(len(tubes))]
    scene = _median(some)
    own, shared = (np.nansum(np.abs(np.diff(each, axis=-1))) for each in (some - scene, some))
    if not own < _STILL * shared:
        return Spots(0, np.empty(0, int), np.empty(0))
    spots = find_spots(tubes - scene)
    return Spots(spots.count, spots.entries, spots.expected + scene.ravel()[spots.entries % scene.size])


def _some_frames(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, _FRAMES).astype(int))


def _median(frames: np.ndarray) -> np.ndarray:
    return quantiles(np.moveaxis(frames, 0, -1), 0.5)[0]


def _throughout(tubes: np.ndarray, pixels: np.ndarray) -> Spots:
    """These pixels in every frame."""
    entries = (np.arange(len(tubes))[:, None] * tubes[0].size + pixels).ravel()
    if not len(pixels):
        return Spots(0, entries, np.empty(0))
    stack = np.ascontiguousarray(tubes).reshape(-1, *tubes.shape[-2:])
    expected = quantiles(windows(stack, entries, 1).reshape(-1, 9), 0.5)[0]
    return Spots(len(np.unique(pixels % math.prod(tubes.shape[-2:]))), entries, expected)
