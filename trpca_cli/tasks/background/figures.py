"""A video beside its background and its foreground."""

from collections.abc import Iterator

import numpy as np

from trpca_cli.reporting.drawing import Drawing, Film
from trpca_cli.reporting.image_grid import Panel, draw
from trpca_cli.reporting.insets import insets_for
from trpca_cli.reporting.palettes import in_colour
from trpca_cli.reporting.pictures import pictured_groups
from trpca_cli.reporting.results import Results
from trpca_cli.store.previews import Layers, Slices

_MOST_FILM_ROWS = 4


def _frames(layers: Layers) -> np.ndarray:
    return layers.observed if layers.reference is None else layers.reference


def foreground(results: Results) -> Iterator[Drawing]:
    for group in pictured_groups(results, having="featured_foreground"):
        first = group.previews[0]
        columns = [Panel("Frame", in_colour(first, _frames(first.featured)))]
        if len(group.previews) == 1:
            columns.append(Panel("Background", in_colour(first, first.featured.recovered)))
        for name, preview in zip(group.names, group.previews, strict=True):
            assert preview.featured.foreground is not None
            columns.append(Panel(name or "Foreground", in_colour(preview, preview.featured.foreground)))
        caption = f"What moves in front of the background{group.title}."
        insets = insets_for(results, [preview.featured for preview in group.previews])
        yield Drawing(f"foreground{group.suffix}", caption, draw(columns, first, insets))


def film(results: Results) -> Iterator[Film]:
    """Frames of the video, its background and its foreground side by side, with a row for each of a few results."""
    rows = []
    for each in results.pictured(Slices, having="slider_foreground")[-_MOST_FILM_ROWS:]:
        preview = results.preview(each, Slices)
        assert preview.slider.foreground is not None
        layers = _frames(preview.slider), preview.slider.recovered, preview.slider.foreground
        rows.append(np.concatenate([in_colour(preview, layer) for layer in layers], axis=2))
    if rows:
        yield Film("background", np.concatenate([row for row in rows if row.shape == rows[-1].shape], axis=1))
