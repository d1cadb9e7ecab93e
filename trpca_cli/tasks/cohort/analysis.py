"""Cluster a cohort's samples on the low-rank part, and rank its genes by the sparse part."""

from pathlib import Path

import numpy as np
import pandas as pd

from trpca_cli.data.omics import Omics
from trpca_cli.scoring.clustering import cluster_samples, cluster_scores, embed
from trpca_cli.scoring.genes import rank_genes, relevance_scores
from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.tasks.cohort.previews import Samples
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.workbench import Workbench


def analyse_cohort(bench: Workbench, outcome: Outcome) -> None:
    """Works on what the solver saw and returned. Its order is kept, as no file's order affects it."""
    data, cohort, layout = bench.job.data, bench.dataset.cohort, bench.layout
    assert isinstance(data, Omics) and cohort and layout.order
    scaled, result = outcome.fit.seen, outcome.fit.raw
    gene_order, sample_order = layout.order
    upright, back = Layout(layout.axes).to_input, np.argsort(sample_order)
    count = data.cluster_count(cohort.labels)
    clusters, points = cluster_samples(upright(result.low_rank), count, bench.stream("k"))
    clusters = clusters[back]
    plain = cluster_samples(upright(scaled), count, bench.stream("k"))[0][back]
    samples = pd.DataFrame({"sample": cohort.samples, "cluster": clusters + 1, "kmeans_cluster": plain + 1})
    samples[["pc1", "pc2"]] = points[back, :2]
    if cohort.labels:
        outcome.score(**cluster_scores(cohort.labels, clusters))
        outcome.score(**{f"kmeans_{name}": score for name, score in cluster_scores(cohort.labels, plain).items()})
        samples.insert(1, "label", [label or "" for label in cohort.labels])
    outcome.used["data.clusters"] = count
    if bench.is_pictured:
        labels = samples["label"].to_numpy(str) if cohort.labels else None
        outcome.previews.append(Samples(embed(points)[back], clusters + 1, labels))

    deviations = result.sparse if result.separated else scaled - result.low_rank
    genes = rank_genes(upright(deviations), [cohort.genes[gene] for gene in gene_order])
    ranked = list(genes["gene"][genes["score"] > 0])
    if not ranked:
        outcome.notes.append("The solver found no sparse part, so the genes are unranked; try solver=mvetlc or trpca.")
        genes["rank"] = None
    elif cohort.markers and (markers := set(cohort.markers) & set(cohort.genes)):
        outcome.score(markers_found=len(markers.intersection(ranked[: len(markers)])) / len(markers))
    if data.gene_scores:
        outcome.score(**relevance_scores(ranked[: data.top_genes], Path(data.gene_scores)))
        if "hrs" not in outcome.scores:
            outcome.notes.append("data.gene_scores scores none of the top genes.")

    def write(folder: Path) -> None:
        for name, table in (("clusters.csv", samples), ("genes.csv", genes)):
            text = {key: table[key].map(spreadsheet_text) for key in ("sample", "label", "gene") if key in table}
            table.assign(**text).to_csv(folder / name, index=False)

    outcome.writers.append(write)
