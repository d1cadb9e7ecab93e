"""Pictures of slices: the reference, what was observed, each result and its error."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.scores import number_text
from trpca_cli.reporting.style import Drawing, panels

_MOST_FIGURES, _MOST_METHODS = 6, 12
_INSET_SHARE = 0.4
#: Dark green lies on neither colour scale, so a gap cannot pass for a value.
_GAP_COLOUR = (12, 52, 48)


def _colour_map(preview: Any) -> str:
    return "RdBu_r" if preview["look"] == "survey" else "gray"


def in_colour(preview: Any, name: str) -> np.ndarray:
    """Slices × height × width × RGB."""
    levels = preview[name]
    if levels.shape[3] == 3:
        return levels
    palette = colormaps[_colour_map(preview)](np.linspace(-1 / 254, 1, 256), bytes=True)[:, :3]
    palette[0] = _GAP_COLOUR
    return palette[levels[..., 0]]


@dataclass(frozen=True)
class _Panel:
    title: str
    #: RGB pictures, or errors.
    pictures: np.ndarray

    @property
    def is_error(self) -> bool:
        return self.pictures.ndim == 3


def slices(results: Results) -> Iterator[Drawing]:
    pictured = [each for each in results.previews if "featured_recovered" in results.previews[each]]
    damage = [key for key in results.keys if key == "case" or key.startswith(("sampling.", "noise."))]
    groups = list(grouped(pictured, lambda each: (each.identity["source"], each.text(damage))).values())
    if len(groups) > _MOST_FIGURES:
        groups = [groups[round(place)] for place in np.linspace(0, len(groups) - 1, _MOST_FIGURES)]
    titles = [key for key in distinguishing_keys([group[0] for group in groups]) if key in results.keys]
    for number, group in enumerate(groups, 1):
        suffix, title = (f"_{number}", f" ({group[0].name(titles)})") if len(groups) > 1 else ("", "")
        for name, caption, columns in _figures(results, group[:_MOST_METHODS]):
            figure = _draw(columns, results.previews[group[0]], results.experiment.get("zoom"))
            yield Drawing(name + suffix, f"{caption}{title}.", figure)


def _figures(results: Results, group: list[Configuration]) -> Iterator[tuple[str, str, list[_Panel]]]:
    first, keys = results.previews[group[0]], distinguishing_keys(group)
    has_reference, quality = "featured_reference" in first, results.quality
    given = [_Panel("Reference", in_colour(first, "featured_reference"))] if has_reference else []
    observations = grouped(group, lambda each: each.identity["observations"])
    for members in list(grouped(group, lambda each: each.texts["sampling"]).values()):
        title = "Observed" if has_reference else "Before"
        title += f"\n{members[0].texts['sampling']}" if len(observations) > 1 else ""
        given.append(_Panel(title, in_colour(results.previews[members[0]], "featured_observed")))
    recovered, errors, foregrounds = [], [], []
    for each in group:
        preview, name = results.previews[each], each.name(keys).replace(", ", "\n")
        score = each.records[0]["row"].get(quality) if quality in ("psnr", "background_psnr") else None
        title = (name or ("Recovered" if has_reference else "After")) + (
            f"\n{number_text('psnr', score)} dB" if score is not None else ""
        )
        recovered.append(_Panel(title, in_colour(preview, "featured_recovered")))
        errors.append(_Panel(name or ("Error" if has_reference else "Change"), preview["featured_error"]))
        if "featured_foreground" in preview:
            foregrounds.append(_Panel(name or "Foreground", in_colour(preview, "featured_foreground")))
    if len(group) == 1:
        yield "slices", "The data, the result and their difference", given + recovered + errors
    else:
        yield "slices", "The data and each result", given + recovered
        yield "errors", "Absolute errors" if has_reference else "What each solver changed", errors
    if foregrounds:
        background = [_Panel("Background", recovered[0].pictures)] if len(group) == 1 else []
        frames = _Panel("Frame", given[0].pictures)
        yield "foreground", "What moves in front of the background", [frames, *background, *foregrounds]


def _draw(columns: list[_Panel], preview: Any, zoom: float | None) -> Figure:
    """A row for each slice and a column for each panel; panels of a single slice wrap instead."""
    count, height, width = columns[0].pictures.shape[:3]
    shape = float(np.clip(height / width, 0.45, 1.6))
    wraps = -(-len(columns) // 5) if count == 1 else 1
    across = -(-len(columns) // wraps)
    side = min(2.6, 15 / across) / max(1, shape**0.5)
    headroom = 0.2 + 0.15 * max(panel.title.count("\n") for panel in columns)
    figure, grid = panels(count * wraps, across, (side, side * shape + headroom / count + 0.05), 1.0)
    figure.set_layout_engine("compressed")  # The default layout clips titles over pictures of a fixed shape.
    low, high = preview["range"]
    errors = [panel.pictures[np.isfinite(panel.pictures)] * (high - low) for panel in columns if panel.is_error]
    everything = np.concatenate([np.zeros(1), *errors])
    error_scale = Normalize(0, float(np.quantile(everything, 0.995) or everything.max() or high - low))
    for number, panel in enumerate(columns):
        for row, picture in enumerate(panel.pictures):
            axes = grid[number // across + row, number % across]
            if panel.is_error:
                picture = colormaps["magma"](error_scale(np.nan_to_num(picture) * (high - low)), bytes=True)[..., :3]
            axes.imshow(picture, aspect=shape * width / height)
            axes.set(xticks=[], yticks=[], frame_on=False, title=panel.title if row == 0 else "")
            if number == 0 and count > 1:
                axes.set_ylabel(
                    f"{'Inline' if preview['look'] == 'survey' else 'Slice'} {preview['featured_numbers'][row]}"
                )
            if zoom and not panel.is_error:
                _magnify(axes, picture, zoom)
    for axes in grid.flat[len(columns) * count :]:
        axes.remove()
    bars = [(ScalarMappable(error_scale, "magma"), "Absolute difference", "max")] if errors else []
    if preview["featured_observed"].shape[3] == 1 and not columns[0].is_error:
        bars.append((ScalarMappable(Normalize(low, high), _colour_map(preview)), "Value", "neither"))
    pictures = list(figure.axes)
    figure.set_figwidth(figure.get_figwidth() + 0.9 * (len(bars) - 1))
    for scale, label, extend in bars:
        figure.colorbar(scale, ax=pictures, label=label, extend=extend, shrink=0.8, aspect=12 + 6 * count, pad=0.015)
    return figure


def _magnify(axes: Axes, picture: np.ndarray, zoom: float) -> None:
    """Frame a region above and right of the centre, and show it enlarged in the bottom left corner."""
    size = np.maximum(1, np.array(picture.shape[:2]) * _INSET_SHARE / zoom).astype(int)
    top, left = np.maximum(0, np.array(picture.shape[:2]) * (0.42, 0.58) - size / 2).astype(int)
    axes.add_patch(Rectangle((left - 0.5, top - 0.5), size[1], size[0], fill=False, color="gold", linewidth=0.8))
    inset = axes.inset_axes((0, 0, _INSET_SHARE, _INSET_SHARE), xticks=[], yticks=[])
    inset.imshow(picture[top : top + size[0], left : left + size[1]], aspect="auto")
    inset.spines[:].set(visible=True, color="gold", linewidth=0.8)
