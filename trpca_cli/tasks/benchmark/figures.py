"""A phase transition: how often recovery succeeds over δ and p."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.results import Configuration, Results, grouped
from trpca_cli.reporting.style import panels

_AXES = ("sampling.delta", "sampling.p")


def _success_rate(each: Configuration, limit: float) -> float:
    return sum(error <= limit for error in each.values("rse")) / len(each.records)


def phase_transition(results: Results) -> Iterator[Drawing]:
    limit = results.experiment.get("success")
    shown = [each for each in results.configurations if all(each.settings.get(key) for key in _AXES)]
    if limit is None or not shown:
        return
    others = [key for key in results.keys if key not in _AXES]
    facets = grouped(shown, lambda each: each.name(others))
    columns = min(3, len(facets))
    rows = -(-len(facets) // columns)
    flat, grid = panels(rows, columns, (3.2, 3.0), 0.9)
    solid = Figure((3.7 * columns + 0.9, 3.4 * rows), layout="constrained")
    solid.get_layout_engine().set(wspace=0.12, w_pad=0.25, h_pad=0.2)  # type: ignore[union-attr, call-arg]
    for axes in grid.flat[len(facets) :]:
        axes.remove()
    scale = {"cmap": "viridis", "vmin": 0, "vmax": 1}
    for number, (title, members) in enumerate(facets.items()):
        delta, p = (np.array([each.settings[key] for each in members]) for key in _AXES)
        rates = [_success_rate(each, limit) for each in members]
        (deltas, across), (ps, up) = (np.unique(values, return_inverse=True) for values in (delta, p))
        image = np.full((len(ps), len(deltas)), np.nan)
        image[up, across] = rates
        axes = grid.flat[number]
        drawn = axes.imshow(image, origin="lower", aspect="auto", **scale)
        axes.set(xlabel="δ, the share of rows and columns", ylabel="p, the probability within strips", title=title)
        for axis, values in ((axes.xaxis, deltas), (axes.yaxis, ps)):
            step = -(-len(values) // 6)
            axis.set_ticks(range(0, len(values), step), [f"{value:g}" for value in values[::step]])
        space = solid.add_subplot(rows, columns, number + 1, projection="3d")
        space.scatter(delta, p, 1 - (1 - delta * p) ** 2, c=rates, depthshade=False, **scale)
        space.set(xlabel="δ", ylabel="p", zlabel="α, the observed share", title=title)
        for axis in (space.xaxis, space.yaxis, space.zaxis):
            axis.set_major_locator(MaxNLocator(4))
    for figure in (flat, solid):
        figure.colorbar(drawn, ax=figure.axes, label="Share of trials that succeed", shrink=0.8)
    caption = f"How often the RSE is at most {limit:g}"
    yield Drawing("phase_transition", f"{caption}, over δ and p.", flat)
    yield Drawing("phase_transition_3d", f"{caption}, over δ, p and the observed share.", solid)
