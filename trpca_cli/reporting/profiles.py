"""Along the axis that pictures leave out: the spectra of a few pixels, and a few series in time."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from trpca_cli.reporting import palettes
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.facets import line_styles
from trpca_cli.reporting.markup import one_line
from trpca_cli.reporting.pictures import pictured_groups
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import add_legend, legend_width, panels
from trpca_cli.store.labels import with_unit
from trpca_cli.store.previews import SCALED, Profiles

#: With more steps, large dots for the observations would hide the lines.
_FEW_STEPS = 120


def profiles(results: Results) -> Iterator[Drawing]:
    for group in pictured_groups(results, "profile_recovered"):
        previews = [results.preview(each, Profiles) for each in group.members]
        first, is_comparison = previews[0], len(previews) > 1
        is_spectral = first.profile_role == "band"
        if not (is_spectral or is_comparison or first.profile_stands_alone):
            continue
        styles = line_styles(results, group.members, group.keys)
        # Each result's distance from the reference has its own panel, as good results all lie on top of it.
        shows_errors = is_comparison and first.profile_reference is not None
        size = (4.4, 1.9) if is_spectral else (6.0, 1.7)
        figure, grid = panels(len(first.profile_names), 1 + shows_errors, size, legend_width([*styles, "Reference"]))
        steps, handles, along = first.profile_steps, {}, first.profile_along
        title, has_numbers = "Band" if is_spectral else "Time step", False
        if along.labels is not None:
            title, has_numbers = with_unit(along.name or title, along.unit), along.labels.dtype.kind in "iuf"
            steps = along.labels if has_numbers else steps
        labels = palettes.value_bar(group.previews[0]).label, palettes.in_units("Error", group.previews[0])
        labels = ("Value", "Error") if group.previews[0].quantity == SCALED else labels
        for row, (axes, *others) in enumerate(grid):
            if first.profile_reference is not None:
                handles["Reference"] = axes.plot(steps, first.profile_reference[row], color="black", lw=1.6)[0]
            dots = {
                "color": "black",
                "mfc": "white",
                "mew": 0.7,
                "ms": 4 if len(steps) <= _FEW_STEPS else 1.5,
                "zorder": 3,
            }
            if len({each.identity.observations for each in group.members}) == 1:
                (handles["Observed"],) = axes.plot(steps, first.profile_observed[row], "o", **dots)
            for each, preview in zip(group.members, previews, strict=True):
                name, line = each.name(group.keys), preview.profile_recovered[row]
                style = styles[name] | {"marker": None, "linewidth": 0.9}
                handles[name or "Result"] = axes.plot(steps, line, **style)[0]
                if others and first.profile_reference is not None:
                    others[0].plot(steps, line - first.profile_reference[row], **style)
            _fit_view(axes, [own.profile_recovered[row] for own in previews], first, row)
            for own, label in zip((axes, *others), labels, strict=False):
                own.set(ylabel=one_line(label), xlabel=one_line(title) * (row == len(grid) - 1))
                own.xaxis.set_major_locator(MaxNLocator("auto", integer=steps.dtype.kind != "f"))
                if along.labels is not None and not has_numbers:
                    ticks = np.unique(np.array([1, 3, 5]) * len(steps) // 6)
                    own.set_xticks(steps[ticks], [one_line(text[:20]) for text in along.labels[ticks]])
                own.margins(x=0.01)
            axes.set_title(f"At {one_line(first.profile_names[row])}", loc="left")
        add_legend(figure, handles)
        name, caption = ("spectra", "Spectra of a few pixels") if is_spectral else ("time_series", "A few series")
        yield Drawing(name + group.suffix, f"{caption}{group.title}.", figure)


def _fit_view(axes: Axes, lines: list[np.ndarray], first: Profiles, row: int) -> None:
    """To the results and the reference, which an outlier among the observations would flatten."""
    values = np.concatenate(lines + ([] if first.profile_reference is None else [first.profile_reference[row]]))
    if (values := values[np.isfinite(values)]).size and (margin := 0.06 * np.ptp(values)):
        axes.set_ylim(values.min() - margin, values.max() + margin)
