"""A region of a picture, framed and shown enlarged in a corner."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.reporting.canvas import Box, Canvas
from trpca_cli.reporting.results import Results
from trpca_cli.store.previews import Layers

#: Of the picture's height and width.
_SHARE = 0.4
_USUAL_ZOOM = 2


@dataclass(frozen=True)
class Inset:
    #: In pixels.
    top: int
    left: int
    height: int
    width: int

    def draw(self, canvas: Canvas, picture: np.ndarray, box: Box) -> None:
        """In the corner of the picture's `box` that is farthest from the region."""
        down, across = box.height / picture.shape[0], box.width / picture.shape[1]
        frame = Box(box.left + self.left * across, box.top + self.top * down, self.width * across, self.height * down)
        is_high, is_left = 2 * self.top + self.height <= len(picture), 2 * self.left + self.width < picture.shape[1]
        left, top = box.left + (1 - _SHARE) * box.width * is_left, box.top + (1 - _SHARE) * box.height * is_high
        corner = Box(left, top, _SHARE * box.width, _SHARE * box.height)
        canvas.picture(picture[self.top : self.top + self.height, self.left : self.left + self.width], corner)
        for each in (frame, corner):
            canvas.rectangle(each, fill=False, color="gold")


def insets_for(results: Results, layers: list[Layers]) -> list[Inset]:
    """One for each slice, if the experiment asks for them. `layers` are those of the methods in one figure."""
    zoom, centre = results.experiment.get("zoom"), results.experiment.get("inset")
    if not (zoom or centre):
        return []
    shape = np.array(layers[0].recovered.shape[1:3])
    size = np.maximum(1, shape * _SHARE / (zoom or _USUAL_ZOOM)).astype(int)
    corners = [shape * centre - size / 2 if centre else _heaviest(own, size) for own in _disagreement(layers)]
    return [Inset(*np.clip(np.round(corner), 0, shape - size).astype(int), *size) for corner in corners]


def _disagreement(layers: list[Layers]) -> np.ndarray:
    """Slices × height × width: how far the results lie apart, or a lone one from the data."""
    first = layers[0]
    pictures = [own.recovered for own in layers if np.array_equal(own.numbers, first.numbers)]
    if len(pictures) == 1:
        return np.nan_to_num(first.error) if first.error is not None else first.recovered.std(axis=3)
    # Their range without its farthest end, so that one method that has failed everywhere does not choose the place.
    levels = np.array(pictures, np.int16)
    ordered = np.sort(levels, axis=0)
    steps = np.diff(ordered, axis=0)
    return np.asarray((steps.sum(axis=0) - (len(levels) > 3) * np.maximum(steps[0], steps[-1])).mean(axis=3))


def _heaviest(weights: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The top left corner of the window that holds the most."""
    from scipy.ndimage import uniform_filter

    sums = uniform_filter(weights.astype(np.float32), size, mode="constant")
    return np.asarray(np.unravel_index(sums.argmax(), sums.shape) - size // 2)
