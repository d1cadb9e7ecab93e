"""A cohort's samples in two dimensions, its markers, its survival and its outlying genes."""

from collections.abc import Iterator

import numpy as np
from matplotlib.lines import Line2D

from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import add_colour_bar, add_legend, legend_width, line_style, marker, panels
from trpca_cli.scoring.table import number_text
from trpca_cli.spreadsheet import plain_text
from trpca_cli.tasks.cohort.previews import FollowUp, MarkerMap, Samples

_MOST_PANELS, _MOST_MAPS, _TOP_GENES = 12, 2, 15


def _grid(count: int) -> tuple[int, int]:
    rows = -(-count // 4)
    return rows, -(-count // rows)


def clusters(results: Results) -> Iterator[Drawing]:
    shown = {each: results.preview(each, Samples) for each in results.pictured(Samples)[:_MOST_PANELS]}
    if not shown:
        return
    labels = {each: preview.labels for each, preview in shown.items()}
    classes = sorted({str(label) for own in labels.values() if own is not None for label in own} - {""})
    colours = {label: line_style(number)["color"] for number, label in enumerate(classes)} | {"": "lightgrey"}
    found = sorted({int(cluster) for each in shown for cluster in shown[each].clusters})
    handles = {label: Line2D([], [], linestyle="", marker="o", color=colours[label]) for label in classes[:12]}
    for cluster in found[:12]:
        colour = "black" if classes else line_style(cluster - 1)["color"]
        handles[f"Cluster {cluster}"] = Line2D([], [], linestyle="", marker=marker(cluster - 1), color=colour)
    figure, grid = panels(*_grid(len(shown)), (3.3, 3.2), legend_width(list(handles)))
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    for each, axes in zip(shown, grid.flat, strict=False):
        points, assigned, own = shown[each].embedding, shown[each].clusters, labels[each]
        for cluster in np.unique(assigned):
            members = assigned == cluster
            colour = line_style(cluster - 1)["color"] if own is None else [colours[label] for label in own[members]]
            axes.scatter(*points[members].T, s=16, color=colour, marker=marker(cluster - 1), linewidths=0)
        ari = each.records[0].row.get("ari")
        title = [each.name(results.keys), "" if ari is None else f"ARI {number_text('ari', ari)}"]
        axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", title=", ".join(filter(None, title)))
    add_legend(figure, handles)
    caption = "Samples by their low-rank part. " + ("Colours are classes and shapes are clusters." if classes else "")
    yield Drawing("clusters", caption.strip(), figure)


def markers(results: Results) -> Iterator[Drawing]:
    shown = {each: results.preview(each, MarkerMap) for each in results.pictured(MarkerMap)[:_MOST_MAPS]}
    if not shown:
        return
    rows = max(len(preview.marker_names) for preview in shown.values())
    figure, grid = panels(1, len(shown), (6.5, 1.2 + 0.125 * rows), 0.8)
    for (each, preview), axes in zip(shown.items(), grid.flat, strict=True):
        values = preview.marker_values.astype(float)
        image = axes.imshow(values, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto", interpolation="nearest")
        numbers, starts, sizes = np.unique(preview.column_clusters, return_index=True, return_counts=True)
        for start in starts[1:]:
            axes.axvline(start - 0.5, color="black", linewidth=0.8)
        for end in np.flatnonzero(np.diff(preview.marker_clusters)):
            axes.axhline(end + 0.5, color="black", linewidth=0.8)
        axes.set_xticks(starts + sizes / 2 - 0.5, list(map(str, numbers)))
        axes.set_yticks(range(len(values)), [name[:44] for name in preview.marker_names], fontsize=7)
        axes.set(xlabel="Samples, by cluster", title=each.name(results.keys), facecolor="darkgrey")
    add_colour_bar(figure, image, "z-score", shrink=0.6, extend="both")
    yield Drawing("markers", "Each cluster's strongest markers. Grey cells were not measured.", figure)


def survival(results: Results) -> Iterator[Drawing]:
    shown = {each: results.preview(each, FollowUp) for each in results.pictured(FollowUp)[:_MOST_PANELS]}
    if not shown:
        return
    from scipy import stats  # Slow to import, and every report loads this file.

    figure, grid = panels(*_grid(len(shown)), (4.2, 3.2))
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    for (each, preview), axes in zip(shown.items(), grid.flat, strict=False):
        for cluster in np.unique(preview.survival_clusters):
            members = preview.survival_clusters == cluster
            time, censored = preview.survival_time[members], preview.survival_event[members] == 0
            curve, style = stats.ecdf(stats.CensoredData.right_censored(time, censored)).sf, line_style(cluster - 1)
            label = f"Cluster {cluster} (n = {len(time)})"
            axes.step([0, *curve.quantiles], [1, *curve.probabilities], where="post", label=label, **style)
            axes.plot(time[censored], curve.evaluate(time[censored]), "|", color=style["color"])
        p = each.records[0].row.get("logrank_p")
        title = [each.name(results.keys), "" if p is None else f"log-rank p = {number_text('logrank_p', p)}"]
        axes.set(xlabel="Time", ylabel="Share without an event", ylim=(0, 1.03), title=", ".join(filter(None, title)))
        axes.legend()
    yield Drawing("survival", "Kaplan–Meier curves of the clusters. Ticks mark censored times.", figure)


def genes(results: Results) -> Iterator[Drawing]:
    if not (shown := results.pictured(Samples)[:_MOST_PANELS]):
        return
    import pandas as pd  # Slow to import.

    tables = {
        each: pd.read_csv(path, nrows=_TOP_GENES, dtype={"gene": str}, keep_default_na=False)
        for each in shown
        if (path := results.folder.files_path(each.records[0].key) / "genes.csv").exists()
    }
    if not tables:
        return
    figure, grid = panels(*_grid(len(tables)), (3.3, 3.4))
    for axes in grid.flat[len(tables) :]:
        axes.remove()
    for (each, table), axes in zip(tables.items(), grid.flat, strict=False):
        axes.barh(-np.arange(len(table)), table["score"], tick_label=[plain_text(name)[:24] for name in table["gene"]])
        axes.set(xlabel="Sum of |sparse part| or |residual|", title=each.name(results.keys))
    yield Drawing("genes", "The genes whose samples lie farthest from the model. They need not mark a cluster.", figure)
