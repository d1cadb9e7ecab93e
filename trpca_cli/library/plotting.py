"""The picture of a restore in Python: its most changed series, or its most changed slice."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trpca_cli.flags import Flag
from trpca_cli.reporting.palettes import FLAG_LEGEND, GAP_COLOUR, UNCERTAINTY_MAP
from trpca_cli.reporting.style import panels
from trpca_cli.restoration.pipeline import Restoration
from trpca_cli.restoration.variables import other_axes
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.tasks.restore.figures import series_figure
from trpca_cli.tasks.restore.previews import series_of


def plot_restoration(
    observed: np.ndarray, restoration: Restoration, roles: Roles, labels: dict[str, np.ndarray]
) -> Figure:
    values, flags, widths = restoration.values, restoration.flags, restoration.half_widths
    if series := series_of(observed, values, widths, flags, roles, list(labels.values())):
        return series_figure(series)
    space = axes_with(roles, Role.SPACE)
    plane = space[-2:] if len(space) == 2 else [0, 1]
    others = other_axes(plane, flags.ndim)
    touched, kept = (np.count_nonzero(each, axis=tuple(plane)) for each in (flags % Flag.EMPTY, flags == Flag.TRUSTED))
    # A slice that is all gap shows less than one where fills lie among observations.
    at = dict(zip(others, np.unravel_index(np.argmax(np.minimum(touched, kept + 1)), touched.shape), strict=True))
    index = tuple(at.get(axis, slice(None)) for axis in range(flags.ndim))
    figure, grid = panels(2, 2, (4.4, 3.2))
    names, known = [*labels, "", ""], values[index][np.isfinite(values[index])]
    low, high = np.quantile(known, [0.002, 0.998]) if known.size else (0, 1)
    gap = "#" + bytes(GAP_COLOUR).hex()
    tones = {"cmap": colormaps["gray"].with_extremes(bad=gap), "vmin": low, "vmax": high}
    colours = ListedColormap(np.divide([(255,) * 3, *(colour for _, colour in FLAG_LEGEND.values())], 255))
    layers: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        "Observed": (observed, tones),
        "Restored": (values, tones),
        "What changed": (flags, {"cmap": colours, "vmin": -0.5, "vmax": len(Flag) - 0.5}),
        "Half-width of the 90% interval": (widths, {"cmap": UNCERTAINTY_MAP}),
    }
    rows = list(labels.values())[plane[0]]
    # Positions that rise with the row, as latitudes do, are drawn upward.
    origin = "lower" if rows.dtype.kind == "f" and rows[-1] > rows[0] else "upper"
    for axes, (title, (layer, style)) in zip(grid.flat, layers.items(), strict=True):
        image = axes.imshow(layer[index], origin=origin, aspect="auto", interpolation="nearest", **style)
        axes.set(title=title, xticks=[], yticks=[])
        axes.set_xlabel(names[plane[1]], parse_math=False)
        axes.set_ylabel(names[plane[0]], parse_math=False)
        if layer is not flags:
            figure.colorbar(image, ax=axes)
    shown = [Patch(color=colours(flag), label=name) for flag, (name, _) in FLAG_LEGEND.items() if flag in flags[index]]
    figure.legend(handles=shown, loc="outside lower center", ncols=len(FLAG_LEGEND))
    places = [f"{name} {own[at[axis]]}" for axis, (name, own) in enumerate(labels.items()) if axis in at]
    figure.suptitle(", ".join(places), parse_math=False)
    return figure
