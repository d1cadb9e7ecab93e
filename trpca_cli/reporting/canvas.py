"""A figure on which pictures and text are placed in inches.

An axes and a colour bar for each picture, and matplotlib's resampling in floats, took most of a small run's drawing.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D
from PIL import Image

from trpca_cli.reporting.markup import one_line

#: In points, and in inches: a line of text, and a wide letter.
TYPE, LINE, LETTER = 9, 0.17, 0.08
#: Inches. Shrunk to the width of an A4 page, such a figure still has type of 7 points.
WIDEST = 9.2
#: Some PDF viewers blur an enlarged picture, so the pixels of a smaller one than this are repeated.
_SHARP_SIDE = 200


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class _Picture(AxesImage):
    """RGB bytes. A PDF holds them as they are; for a PNG they are repeated or averaged."""

    def draw(self, renderer: RendererBase) -> None:
        box, picture = self.get_window_extent(renderer), Image.fromarray(np.asarray(self.get_array()))
        is_vector = renderer.option_scale_image()
        if is_vector:
            size = [side * -(-_SHARP_SIDE // side) for side in picture.size]
        else:
            size = [max(1, round(abs(side))) for side in box.size]
        # Enlarging with a box filter repeats pixels.
        pixels = np.asarray(picture.resize((size[0], size[1]), Image.Resampling.BOX).convert("RGBA"))[::-1]
        stretch = [Affine2D().scale(*np.abs(box.size))] * is_vector
        context = renderer.new_gc()
        renderer.draw_image(context, box.xmin, box.ymin, pixels, *stretch)
        context.restore()


class Canvas:
    """Places count from the top left. `scale` enlarges everything, for the sake of a PNG's resolution."""

    def __init__(self, width: float, height: float, scale: float = 1) -> None:
        self.figure, self._scale = Figure((scale * width, scale * height)), scale
        self.figure.suppressComposite = True
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self._axes.set_axis_off()

    def picture(self, pixels: np.ndarray, box: Box) -> None:
        image = _Picture(self._axes, extent=(box.left, box.left + box.width, box.top + box.height, box.top))
        image.set_data(pixels)
        self._axes.add_image(image)

    def text(self, x: float, y: float, text: str, ha: str = "center", va: str = "center", **style: Any) -> None:
        text = "\n".join(map(one_line, text.split("\n")))
        self._axes.text(x, y, text, ha=ha, va=va, fontsize=TYPE * self._scale, parse_math=False, **style)

    def strokes(self, segments: Sequence[tuple[float, float, float, float]]) -> None:
        """Each from one x and y to another."""
        points = np.array([[*segment, np.nan, np.nan] for segment in segments]).reshape(-1, 2)
        self._axes.add_artist(Line2D(*points.T, color="black", linewidth=0.6 * self._scale))

    def rectangle(self, box: Box, **style: Any) -> None:
        self._axes.add_artist(Rectangle(box[:2], box.width, box.height, linewidth=0.8 * self._scale, **style))
