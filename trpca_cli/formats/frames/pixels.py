"""What all pictures share: turning them upright, telling grey from colour, and palettes."""

from collections.abc import Iterable

import numpy as np

#: How many pixels opening may decode to tell grey from colour: under a second.
SAMPLE_PIXELS = 5 * 10**7
NEAREST_COLOUR = "The file keeps its palette, so a repaired pixel gets the nearest colour in it."


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view with an EXIF or TIFF orientation, 1 to 8, applied to the first two axes."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `upright`."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def has_colour(pixels: np.ndarray) -> bool:
    """Whether the channels on the last axis differ anywhere."""
    return bool(np.any(pixels[..., 1:] != pixels[..., :1]))


def sample(count: int, height: int, width: int) -> range:
    """Every frame of a short stack, and an even spread over a long one."""
    return range(0, count, 1 + count // max(3, SAMPLE_PIXELS // (height * width)))


def count_channels(frames: Iterable[np.ndarray], height: int, width: int) -> int:
    """1 if frames that are stored in colour show only greys. Frames too large to decode on opening count as 3."""
    return 3 if height * width > SAMPLE_PIXELS or any(map(has_colour, frames)) else 1


def nearest(palette: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """For each colour, the number of the closest in the palette."""
    from scipy.spatial import KDTree  # Slow to import.

    return np.asarray(KDTree(palette).query(colours)[1])
