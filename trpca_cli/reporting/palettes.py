"""The colours of a preview's layers."""

import numpy as np
from matplotlib import colormaps

from trpca_cli.flags import Flag
from trpca_cli.store.previews import Slices

#: Dark green lies on no colour scale here, so a gap cannot pass for a value.
GAP_COLOUR = (12, 52, 48)
UNCERTAINTY_MAP, REMOVED_MAP = "cividis", "PuOr"
#: From Okabe and Ito's palette, which readers with any common colour blindness tell apart.
FLAG_LEGEND = {
    Flag.FILLED: ("Filled", (86, 180, 233)),
    Flag.REPLACED: ("Replaced", (213, 94, 0)),
    Flag.SUSPECT: ("Suspect, but kept", (240, 228, 66)),
    Flag.EMPTY: ("Left empty", GAP_COLOUR),
}


def value_map(preview: Slices) -> str:
    return "RdBu_r" if preview.look == "survey" else "gray"


def on_scale(levels: np.ndarray, name: str, empty: tuple[int, int, int] = GAP_COLOUR) -> np.ndarray:
    palette = colormaps[name](np.linspace(-1 / 254, 1, 256), bytes=True)[:, :3]
    palette[0] = empty
    return palette[levels[..., 0]]


def in_colour(preview: Slices, levels: np.ndarray) -> np.ndarray:
    """Slices × height × width × RGB."""
    return levels if levels.shape[3] == 3 else on_scale(levels, value_map(preview))


def uncertainty_in_colour(levels: np.ndarray) -> np.ndarray:
    return on_scale(levels, UNCERTAINTY_MAP, empty=(255, 255, 255))


def flags_in_colour(flags: np.ndarray, recovered: np.ndarray) -> np.ndarray:
    """Over a pale copy of the result, which shows where they lie."""
    pictures = (170 + recovered.mean(axis=3, keepdims=True) / 3).astype(np.uint8).repeat(3, axis=3)
    for flag, (_, colour) in FLAG_LEGEND.items():
        pictures[flags[..., 0] == flag] = colour
    return pictures
