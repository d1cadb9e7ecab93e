"""Pictures of slices: the reference, what was observed, each result, and its error or what it changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib import colormaps
from scipy.ndimage import maximum_filter

from trpca_cli.flags import Flag
from trpca_cli.reporting import palettes
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.insets import insets_for
from trpca_cli.reporting.palettes import in_colour
from trpca_cli.reporting.plate import Bar, Panel, draw
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.wording import case_name
from trpca_cli.scoring.table import number_text
from trpca_cli.store.previews import FalseColour, Slices

#: A collection may have a figure for each of more cases than a sweep has.
_MOST_FIGURES, _MOST_FILES, _MOST_METHODS = 6, 12, 12
#: About the pixels that a panel has in the PNG file.
_PANEL_SIDE = 250


@dataclass(frozen=True)
class Group:
    """Results on the same data and damage, which share a figure."""

    members: list[Configuration]
    previews: list[Slices]
    #: The keys that tell the members apart.
    keys: list[str]
    #: What sets the figure's file apart from those of other groups.
    suffix: str
    #: For a caption: the case and the trial, in brackets.
    title: str

    @property
    def names(self) -> list[str]:
        return [each.name(self.keys).replace(", ", "\n") for each in self.members]


def cases(results: Results, having: str | None = None) -> list[list[Configuration]]:
    """The configurations that have pictures, by their data and damage."""
    damage = [key for key in results.keys if key == "case" or key.startswith(("sampling.", "noise."))]
    pictured = results.pictured(Slices, having)
    return list(grouped(pictured, lambda each: (each.identity.source, each.text(damage))).values())


def case_title(results: Results, members: list[Configuration]) -> str:
    first = members[0]
    keys = results.keys if "case" in first.texts else [*results.keys, "sampling.rate"]
    shared = [key for key in keys if len({each.texts.get(key) for each in members}) == 1]
    trial = "" if first.settings["mode"] == "restore" else f", trial {first.records[0].trial}"
    return case_name(first, shared) + trial


def pictured_groups(results: Results, having: str | None = None) -> Iterator[Group]:
    groups = cases(results, having)
    most = _MOST_FIGURES if len({group[0].identity.source for group in groups}) <= _MOST_FIGURES else _MOST_FILES
    if len(groups) > most:
        groups = [groups[round(place)] for place in np.linspace(0, len(groups) - 1, most)]
    for number, group in enumerate(groups, 1):
        members = group[:_MOST_METHODS]
        previews, title = [results.preview(each, Slices) for each in members], f" ({case_title(results, members)})"
        yield Group(members, previews, distinguishing_keys(members), f"_{number}" * (len(groups) > 1), title)


def slices(results: Results) -> Iterator[Drawing]:
    for group in pictured_groups(results):
        insets = insets_for(results, [preview.featured for preview in group.previews])
        for name, caption, columns in _figures(results, group):
            yield Drawing(name + group.suffix, f"{caption}{group.title}.", draw(columns, group.previews[0], insets))


def false_colour(results: Results) -> Iterator[Drawing]:
    for group in pictured_groups(results, having="false_colour_bands"):
        cubes = [results.preview(each, FalseColour) for each in group.members]
        previews = [cube.false_colour for cube in cubes]
        columns = _data_and_results(results, replace(group, previews=previews))
        figure = draw(columns, previews[0], insets_for(results, [preview.featured for preview in previews]))
        caption = "Bands {}, {} and {} as red, green and blue".format(*cubes[0].false_colour_bands)
        yield Drawing(f"false_colour{group.suffix}", f"{caption}{group.title}.", figure)


def _data_and_results(results: Results, group: Group) -> list[Panel]:
    first, previews = group.previews[0], dict(zip(group.members, group.previews, strict=True))
    reference, quality = first.featured.reference, results.quality
    given = [] if reference is None else [Panel("Reference", in_colour(first, reference))]
    differ = len({each.identity.observations for each in group.members}) > 1
    for sampling, members in grouped(group.members, lambda each: each.texts["sampling"]).items():
        title = ("Before" if reference is None else "Observed") + f"\n{sampling}" * differ
        given.append(Panel(title, in_colour(first, previews[members[0]].featured.observed)))
    recovered = []
    for name, (each, preview) in zip(group.names, previews.items(), strict=True):
        score = each.records[0].row.get(quality) if quality in ("psnr", "mpsnr", "snr", "background_psnr") else None
        title = name or ("After" if reference is None else "Recovered")
        title += "" if score is None else f"\n{number_text('psnr', score)} dB"
        recovered.append(Panel(title, in_colour(preview, preview.featured.recovered)))
    return given + recovered


def _figures(results: Results, group: Group) -> Iterator[tuple[str, str, list[Panel]]]:
    first, values = group.previews[0], _data_and_results(results, group)
    reference = first.featured.reference
    if reference is None and first.featured.flags is not None:
        differences = [_changes(name, preview) for name, preview in zip(group.names, group.previews, strict=True)]
    else:
        differences = _errors(group)
    if len(group.members) > 1:
        yield "slices", "The data and each result", values
        yield "errors", "What each solver changed" if reference is None else "Absolute errors", differences
    elif first.featured.flags is None:
        yield "slices", "The data, the result and their difference", values + differences
    else:
        # Denoising flags nothing, and what it removed has a panel of its own.
        shown = [panel for panel in differences if panel.flags != () or first.featured.removed is None]
        yield "slices", "The most changed slices, before and after", values + shown + _doubts(first)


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
