"""Pictures of slices: the reference, what was observed, each result, and its error or what it changed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from scipy.ndimage import maximum_filter

from trpca_cli.reporting import palettes
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.palettes import in_colour
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.style import panels
from trpca_cli.scoring.table import number_text
from trpca_cli.store.flags import Flag
from trpca_cli.store.previews import Slices

_MOST_FIGURES, _MOST_METHODS = 6, 12
_INSET_SHARE = 0.4
#: About the pixels that a panel has in the PNG file.
_PANEL_SIDE = 250


@dataclass(frozen=True)
class Bar:
    """A colour scale."""

    label: str
    colours: str
    low: float
    high: float


@dataclass(frozen=True)
class Panel:
    title: str
    #: Slices × height × width × RGB.
    pictures: np.ndarray
    #: None for the data's own values, and for flags.
    bar: Bar | None = None
    flags: tuple[Flag, ...] | None = None

    @property
    def shows_values(self) -> bool:
        return self.bar is None and self.flags is None


@dataclass(frozen=True)
class Group:
    """Results on the same data and damage, which share a figure."""

    members: list[Configuration]
    previews: list[Slices]
    names: list[str]
    #: What sets the figure's file and its caption apart from those of other groups.
    suffix: str
    title: str


def pictured_groups(results: Results, having: str | None = None) -> Iterator[Group]:
    damage = [key for key in results.keys if key == "case" or key.startswith(("sampling.", "noise."))]
    pictured = results.pictured(Slices, having)
    groups = list(grouped(pictured, lambda each: (each.identity.source, each.text(damage))).values())
    if len(groups) > _MOST_FIGURES:
        groups = [groups[round(place)] for place in np.linspace(0, len(groups) - 1, _MOST_FIGURES)]
    titles = [key for key in distinguishing_keys([group[0] for group in groups]) if key in results.keys]
    for number, group in enumerate(groups, 1):
        suffix, title = (f"_{number}", f" ({group[0].name(titles)})") if len(groups) > 1 else ("", "")
        members = group[:_MOST_METHODS]
        keys = distinguishing_keys(members)
        names = [each.name(keys).replace(", ", "\n") for each in members]
        yield Group(members, [results.preview(each, Slices) for each in members], names, suffix, title)


def slices(results: Results) -> Iterator[Drawing]:
    for group in pictured_groups(results):
        for name, caption, columns in _figures(results, group):
            figure = draw(columns, group.previews[0], results.experiment.get("zoom"))
            yield Drawing(name + group.suffix, f"{caption}{group.title}.", figure)


def _figures(results: Results, group: Group) -> Iterator[tuple[str, str, list[Panel]]]:
    first, previews = group.previews[0], dict(zip(group.members, group.previews, strict=True))
    reference, quality = first.featured.reference, results.quality
    given = [] if reference is None else [Panel("Reference", in_colour(first, reference))]
    differ = len({each.identity.observations for each in group.members}) > 1
    for sampling, members in grouped(group.members, lambda each: each.texts["sampling"]).items():
        title = ("Before" if reference is None else "Observed") + f"\n{sampling}" * differ
        given.append(Panel(title, in_colour(first, previews[members[0]].featured.observed)))
    recovered = []
    for name, (each, preview) in zip(group.names, previews.items(), strict=True):
        score = each.records[0].row.get(quality) if quality in ("psnr", "background_psnr") else None
        title = name or ("After" if reference is None else "Recovered")
        title += "" if score is None else f"\n{number_text('psnr', score)} dB"
        recovered.append(Panel(title, in_colour(preview, preview.featured.recovered)))
    if reference is None and first.featured.flags is not None:
        differences = [_changes(name, preview) for name, preview in zip(group.names, group.previews, strict=True)]
    else:
        differences = _errors(group)
    if len(group.members) > 1:
        yield "slices", "The data and each result", given + recovered
        yield "errors", "What each solver changed" if reference is None else "Absolute errors", differences
    elif first.featured.flags is None:
        yield "slices", "The data, the result and their difference", given + recovered + differences
    else:
        yield "slices", "The most changed slices, before and after", given + recovered + differences + _doubts(first)


def _errors(group: Group) -> list[Panel]:
    low, high = group.previews[0].range
    errors = [preview.featured.error * (high - low) for preview in group.previews]
    everything = np.concatenate([np.zeros(1), *(error[np.isfinite(error)] for error in errors)])
    bar = Bar(
        "Absolute difference", "magma", 0, float(np.quantile(everything, 0.995) or everything.max() or high - low)
    )
    title = "Change" if group.previews[0].featured.reference is None else "Error"
    return [
        Panel(name or title, colormaps[bar.colours](np.nan_to_num(error) / bar.high, bytes=True)[..., :3], bar)
        for name, error in zip(group.names, errors, strict=True)
    ]


def _changes(name: str, preview: Slices) -> Panel:
    flags = preview.featured.flags
    assert flags is not None
    flags, width = flags.copy(), 1 + 2 * round(max(flags.shape[1:3]) / _PANEL_SIDE)
    for rare in (Flag.SUSPECT, Flag.REPLACED):
        if np.mean(flags == rare) * width**2 < 0.05:  # A lone pixel would vanish as the picture shrinks.
            flags[maximum_filter(flags == rare, (1, width, width, 1))] = rare
    present = tuple(flag for flag in palettes.FLAG_LEGEND if (flags == flag).any())
    return Panel(name or "Change", palettes.flags_in_colour(flags, preview.featured.recovered), flags=present)


def _doubts(preview: Slices) -> list[Panel]:
    layers, columns = preview.featured, []
    if layers.removed is not None and preview.largest_removed is not None:
        bar = Bar("Removed", palettes.REMOVED_MAP, -float(preview.largest_removed), float(preview.largest_removed))
        columns.append(Panel("Removed", palettes.on_scale(layers.removed, bar.colours), bar))
    if layers.uncertainty is not None and preview.largest_uncertainty is not None:
        bar = Bar("Half-width of the 90% interval", palettes.UNCERTAINTY_MAP, 0, float(preview.largest_uncertainty))
        columns.append(Panel("Uncertainty", palettes.uncertainty_in_colour(layers.uncertainty), bar))
    return columns


def draw(columns: list[Panel], preview: Slices, zoom: float | None) -> Figure:
    """A row for each slice and a column for each panel; panels of a single slice wrap instead."""
    count, height, width = columns[0].pictures.shape[:3]
    shape = float(np.clip(height / width, 0.45, 1.6))
    wraps = -(-len(columns) // 5) if count == 1 else 1
    across = -(-len(columns) // wraps)
    side = min(2.6, 15 / across) / max(1, shape**0.5)
    headroom = 0.2 + 0.15 * max(panel.title.count("\n") for panel in columns)
    flags = sorted({flag for panel in columns for flag in panel.flags or ()})
    headroom += 0.3 * bool(flags)
    figure, grid = panels(count * wraps, across, (side, side * shape + headroom / count + 0.05), 1.0)
    figure.set_layout_engine("compressed")  # The default layout clips titles over pictures of a fixed shape.
    names = preview.featured.names()
    for number, panel in enumerate(columns):
        for row, picture in enumerate(panel.pictures[:count]):
            axes = grid[number // across + row, number % across]
            axes.imshow(picture, aspect=shape * width / height)
            axes.set(xticks=[], yticks=[], frame_on=False, title=panel.title if row == 0 else "")
            axes.xaxis.set_visible(False)
            axes.yaxis.set_visible(number == 0)
            if number == 0 and len(preview.slider.numbers) > 1:
                axes.set_ylabel(f"{'Inline' if preview.look == 'survey' else 'Slice'} {names[row]}")
            if zoom and panel.shows_values:
                _magnify(axes, picture, zoom)
    for axes in grid.flat[len(columns) * count :]:
        axes.remove()
    bars = list(dict.fromkeys(panel.bar for panel in reversed(columns) if panel.bar))
    if preview.featured.observed.shape[3] == 1 and columns[0].shows_values:
        bars.append(Bar("Value", palettes.value_map(preview), *preview.range))
    pictures = list(figure.axes)
    figure.set_figwidth(figure.get_figwidth() + 0.9 * (len(bars) - 1))
    for bar in bars:
        scale = ScalarMappable(Normalize(bar.low, bar.high), bar.colours)
        extend = "max" if bar.low == 0 else "both"
        figure.colorbar(
            scale, ax=pictures, label=bar.label, extend=extend, shrink=0.8, aspect=12 + 6 * count, pad=0.015
        )
    if flags:
        legend = [palettes.FLAG_LEGEND[flag] for flag in flags]
        handles = [Patch(color=tuple(np.divide(colour, 255)), label=label) for label, colour in legend]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _magnify(axes: Axes, picture: np.ndarray, zoom: float) -> None:
    """Frame a region above and right of the centre, and show it enlarged in the bottom left corner."""
    size = np.maximum(1, np.array(picture.shape[:2]) * _INSET_SHARE / zoom).astype(int)
    top, left = np.maximum(0, np.array(picture.shape[:2]) * (0.42, 0.58) - size / 2).astype(int)
    axes.add_patch(Rectangle((left - 0.5, top - 0.5), size[1], size[0], fill=False, color="gold", linewidth=0.8))
    inset = axes.inset_axes((0, 0, _INSET_SHARE, _INSET_SHARE), xticks=[], yticks=[])
    inset.imshow(picture[top : top + size[0], left : left + size[1]], aspect="auto")
    inset.spines[:].set(visible=True, color="gold", linewidth=0.8)
