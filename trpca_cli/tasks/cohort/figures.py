"""A cohort's samples in two dimensions, and its top genes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.style import add_legend, legend_room, line_style, marker, panels
from trpca_cli.scoring.table import number_text
from trpca_cli.spreadsheet import plain_text
from trpca_cli.tasks.cohort.previews import Samples

_MOST_PANELS, _TOP_GENES = 12, 15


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
    figure, grid = panels(*_grid(len(shown)), (3.3, 3.2), legend_room(list(handles)))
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


def genes(results: Results) -> Iterator[Drawing]:
    tables = {
        each: pd.read_csv(path, nrows=_TOP_GENES, dtype={"gene": str}, keep_default_na=False)
        for each in results.pictured(Samples)[:_MOST_PANELS]
        if (path := results.folder.files_path(each.records[0].key) / "genes.csv").exists()
    }
    if not tables:
        return
    figure, grid = panels(*_grid(len(tables)), (3.3, 3.4))
    for axes in grid.flat[len(tables) :]:
        axes.remove()
    for (each, table), axes in zip(tables.items(), grid.flat, strict=False):
        axes.barh(-np.arange(len(table)), table["score"], tick_label=[plain_text(name)[:24] for name in table["gene"]])
        axes.set(xlabel="Sum of |sparse part|", title=each.name(results.keys))
    yield Drawing("genes", "The genes with the largest sparse part.", figure)
