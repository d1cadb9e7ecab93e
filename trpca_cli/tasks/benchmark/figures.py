"""A phase transition: how often recovery succeeds over two swept keys."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.maps import SUCCESS_RATE, phase, success_rate
from trpca_cli.reporting.results import Results, grouped
from trpca_cli.reporting.sweeps import swept_keys

_CROSS = ("sampling.delta", "sampling.p")


def phase_transition(results: Results) -> Iterator[Drawing]:
    if (limit := results.experiment.get("success")) is None:
        return
    swept = swept_keys(results)
    is_cross = set(_CROSS) <= set(swept)
    if len(swept) < 2:
        raise InputError("success draws a phase transition over two swept keys, and there are not two")
    yield phase(results, "phase_transition", _CROSS if is_cross else swept[:2])
    if is_cross:
        caption = f"How often the RSE is at most {limit:g}, over δ, p and the observed share."
        yield Drawing("phase_transition_3d", caption, _over_observed_share(results, limit))


def _over_observed_share(results: Results, limit: float) -> Figure:
    shown = [each for each in results.configurations if all(each.settings.get(key) for key in _CROSS)]
    facets = grouped(shown, lambda each: each.name(key for key in results.keys if key not in _CROSS))
    columns = min(3, len(facets))
    rows = -(-len(facets) // columns)
    figure = Figure((3.7 * columns + 0.9, 3.4 * rows), layout="constrained")
    figure.get_layout_engine().set(wspace=0.12, w_pad=0.25, h_pad=0.2)  # type: ignore[union-attr, call-arg]
    for number, (title, members) in enumerate(facets.items()):
        delta, p = (np.array([each.settings[key] for each in members]) for key in _CROSS)
        rates = np.array([success_rate(each, limit) for each in members], float)
        space = figure.add_subplot(rows, columns, number + 1, projection="3d")
        drawn = space.scatter(delta, p, 1 - (1 - delta * p) ** 2, c=rates, depthshade=False, vmin=0, vmax=1)
        space.set(xlabel="δ", ylabel="p", zlabel="α, the observed share", title=title)
        for axis in (space.xaxis, space.yaxis, space.zaxis):
            axis.set_major_locator(MaxNLocator(4))
    figure.colorbar(drawn, ax=figure.axes, label=SUCCESS_RATE.title, shrink=0.8)
    return figure
