"""Pictures of slices: the reference, what was observed, each result, and its error or what it changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from trpca_cli.flags import Flag
from trpca_cli.reporting import palettes
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.image_grid import Panel, draw
from trpca_cli.reporting.insets import insets_for
from trpca_cli.reporting.palettes import Bar, in_colour
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys, grouped
from trpca_cli.reporting.wording import case_name
from trpca_cli.roles import Role
from trpca_cli.scoring.table import number_text
from trpca_cli.store.previews import SCALED, FalseColour, Series, Slices

#: A collection may have a figure for each of more cases than a sweep has.
_MOST_FIGURES, _MOST_FILES, _MOST_METHODS = 6, 12, 12
#: About the pixels that a panel has in the PNG file.
_PANEL_SIDE = 250
_SAMPLE = 100_000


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
    # Earlier releases also drew a restored table as stripes, which its series show better.
    tables = {each for each in results.pictured(Series) if _has_variables(each)}
    pictured = [each for each in results.pictured(Slices, having) if each not in tables]
    return list(grouped(pictured, lambda each: (each.identity.source, each.text(damage))).values())


def _has_variables(each: Configuration) -> bool:
    return Role.VARIABLE in (each.records[0].row.get("data.roles") or ())


def slices_of(results: Results, each: Configuration) -> Slices:
    """Earlier releases scaled variables without saying so."""
    preview = results.preview(each, Slices)
    return replace(preview, quantity=np.array(SCALED)) if _has_variables(each) else preview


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
        previews, title = [slices_of(results, each) for each in members], f" ({case_title(results, members)})"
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
        yield "slices", "The most changed slices, before and after", values + _change_panels(first, differences)


def restore_figure(preview: Slices) -> Figure:
    """Of one restore without a reference."""
    layers = {"Before": preview.featured.observed, "After": preview.featured.recovered}
    values = [Panel(title, in_colour(preview, levels)) for title, levels in layers.items()]
    return draw(values + _change_panels(preview, [_changes("", preview)]), preview)


def _errors(group: Group) -> list[Panel]:
    first, errors = group.previews[0], [preview.featured.error for preview in group.previews]
    everything = np.concatenate([np.zeros(1), *(error[np.isfinite(error)] for error in errors if error is not None)])
    top = float(np.quantile(everything[:: len(everything) // _SAMPLE + 1], 0.995) or everything.max() or 1)
    bar = Bar(palettes.in_units("Absolute difference", first), "magma", 0, top * float(np.ptp(first.range)))
    title = "Change" if first.featured.reference is None else "Error"
    return [
        Panel(name or title, palettes.on_scale(levels[..., None], bar), bar)
        for name, error in zip(group.names, errors, strict=True)
        if error is not None
        for levels in [(1.5 + 254 * np.minimum(np.fmax(error, 0) / top, 1)).astype(np.uint8)]
    ]


def _changes(name: str, preview: Slices) -> Panel:
    flags = preview.featured.flags
    assert flags is not None
    flags, reach = flags.copy(), round(max(flags.shape[1:3]) / _PANEL_SIDE)
    for rare in (Flag.SUSPECT, Flag.REPLACED):
        # A lone pixel would vanish as the picture shrinks.
        if 0 < np.mean(found := flags == rare) * (1 + 2 * reach) ** 2 < 0.02:
            number, row, column, _ = (own[:, None, None] for own in np.nonzero(found))
            near = np.arange(-reach, reach + 1)
            flags[
                number, (row + near[:, None]).clip(0, flags.shape[1] - 1), (column + near).clip(0, flags.shape[2] - 1)
            ] = rare
    present = tuple(flag for flag in palettes.FLAG_LEGEND if (flags == flag).any())
    return Panel(name or "Change", palettes.flags_in_colour(flags, preview.featured.recovered), flags=present)


def _change_panels(preview: Slices, differences: list[Panel]) -> list[Panel]:
    layers = preview.featured
    # Denoising flags nothing, and what it removed has a panel of its own.
    columns = [panel for panel in differences if panel.flags != () or layers.removed is None]
    for title, levels, bar in (
        ("Removed", layers.removed, palettes.removed_bar(preview)),
        ("Uncertainty", layers.uncertainty, palettes.uncertainty_bar(preview)),
    ):
        if levels is not None:
            columns.append(Panel(title, palettes.on_scale(levels, bar), bar))
    return columns
