"""Colour frames as grey ones."""

import numpy as np

from trpca_cli.algebra.parallel import blocks

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def to_grey(colour: np.ndarray, axis: int = -1) -> np.ndarray:
    """Rec. 601 luma of red, green and blue, or the mean of other channels, in the same type."""
    colour = np.moveaxis(colour, axis, -1)
    count = colour.shape[-1]
    weights = _LUMA if count == 3 else np.full(count, 1 / count, np.float32)
    grey = np.empty(colour.shape[:-1], colour.dtype)
    for rows in blocks(len(colour), colour[0].size):
        luma = colour[rows] @ weights
        grey[rows] = luma if grey.dtype.kind == "f" else np.rint(luma)
    return grey
