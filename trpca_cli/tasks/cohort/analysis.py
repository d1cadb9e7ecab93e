"""What an analyst needs from a cohort: clusters, how sure they are, the views behind them, markers and survival."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trpca_cli.data.cohort.model import Cohort, Survival
from trpca_cli.data.omics import Omics
from trpca_cli.scoring.clustering import cluster_scores, embed
from trpca_cli.scoring.genes import rank_genes, relevance_scores
from trpca_cli.scoring.markers import FDR, Markers
from trpca_cli.scoring.stability import choose_count, cluster_all, is_one_cloud, resample
from trpca_cli.scoring.survival import logrank_p
from trpca_cli.solvers.joint.factors import Factors
from trpca_cli.solvers.joint.joint import Joint
from trpca_cli.spreadsheet import spreadsheet_text
from trpca_cli.tasks.cohort.features import Features
from trpca_cli.tasks.cohort.grouping import Grouping, group_by_graph, group_by_k_means, markers_of
from trpca_cli.tasks.cohort.previews import FollowUp, MarkerMap, Samples
from trpca_cli.tasks.layout import Layout
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.workbench import Workbench

#: What the figures can show.
_MOST_SAMPLES_DRAWN, _MARKERS_DRAWN = 1000, 40


def analyse_cohort(bench: Workbench, outcome: Outcome) -> None:
    """Works on what the solver saw and returned. Its order is kept, as no file's order affects it."""
    data, cohort, layout = bench.job.data, bench.dataset.cohort, bench.layout
    assert isinstance(data, Omics) and cohort and layout.order
    (row_order, order), upright, result = layout.order, Layout(layout.axes).to_input, outcome.fit.raw
    scaled, low_rank = upright(outcome.fit.seen), upright(result.low_rank)
    labels = cohort.labels and [cohort.labels[sample] for sample in order]
    given = data.clusters or len(set(labels or ()) - {None})
    if bench.job.settings.restoring and not given:
        return
    _rank_genes(data, cohort, upright(result.sparse) if result.separated else scaled - low_rank, row_order, outcome)

    seed, views = int(bench.stream("clusters").integers(2**32)), len(cohort.views)
    features = Features.of(cohort, scaled, row_order, bench.job.settings.seed)
    weights = bench.solver.view_weights(views) if isinstance(bench.solver, Joint) else np.ones(views)
    factors = result.view_factors or features.factors(weights, seed)
    count, tried = (given, {}) if given else choose_count(factors, seed)
    if result.view_factors:
        grouping = group_by_graph(factors, count, seed)
    else:
        grouping = group_by_k_means(low_rank, factors, count, bench.stream("k"))
    markers = markers_of(features, factors, grouping.clusters, weights, seed)
    is_separate = markers is not None and not is_one_cloud(factors, count, seed)
    outcome.notes += _verdict(markers is not None, is_separate, count, tried)
    if not (given or is_separate):
        count, grouping, markers = 1, replace(grouping, clusters=np.zeros_like(grouping.clusters)), None
    clusters = grouping.clusters
    outcome.used["data.clusters"] = count

    plain = group_by_k_means(scaled, factors, count, bench.stream("k")).clusters
    samples = pd.DataFrame({"sample": np.array(cohort.samples)[order], "cluster": clusters + 1})
    samples["kmeans_cluster"] = plain + 1
    samples[["pc1", "pc2"]] = grouping.points[:, :2]
    samples["confidence"] = np.nan
    if labels:
        outcome.score(**cluster_scores(labels, clusters))
        outcome.score(**{f"kmeans_{name}": score for name, score in cluster_scores(labels, plain).items()})
        samples.insert(1, "label", [label or "" for label in labels])
    if count > 1:
        stability = resample(factors, clusters, grouping.method, seed)
        samples["confidence"] = np.where(factors.present.any(axis=0), stability.confidence, 0)
        outcome.score(stability=stability.weakest)
        _compare_views(cohort, factors, clusters, labels, seed, outcome)
    _save(outcome, "clusters.csv", samples.iloc[np.argsort(order)])
    _list_markers(cohort, features, markers, clusters, outcome, bench.is_pictured)
    if cohort.survival:
        _compare_survival(cohort.survival, clusters[np.argsort(order)], outcome, bench.is_pictured)
    if bench.is_pictured:
        outcome.previews.append(_picture(grouping, samples))


def _save(outcome: Outcome, name: str, table: pd.DataFrame) -> None:
    def write(folder: Path) -> None:
        texts = [key for key in ("sample", "label", "gene", "view", "feature") if key in table]
        table.assign(**{key: table[key].map(spreadsheet_text) for key in texts}).to_csv(folder / name, index=False)

    outcome.writers.append(write)


def _verdict(has_markers: bool, is_separate: bool, count: int, tried: dict[int, float]) -> list[str]:
    """Markers and separation are two questions: real subtypes overlap, and a cut through a gradient has markers too."""
    if count == 1 and not tried:
        return []
    if not has_markers:
        result = "they are left as one cluster (data.clusters)" if tried else "these clusters may be chance"
        return [f"The samples show no structure beyond noise, so {result}, and no markers are listed."]
    if not is_separate:
        result = (
            f"They are left as one cluster; data.clusters={count} cuts them, and lists the markers."
            if tried
            else "The markers do differ between the clusters, which may be overlapping subtypes or parts of a gradient."
        )
        return [f"The samples form no separate clusters: one Gaussian cloud can be cut as tightly. {result}"]
    notes = ["The clusters are separate: they are tighter than the cuts through each of 19 Gaussian clouds."]
    if tried:
        figures = ", ".join(f"{number}: {value:.2f}" for number, value in tried.items())
        notes.append(f"Chose {count} clusters (data.clusters), by their stability under resampling: {figures}.")
    return notes


def _compare_views(
    cohort: Cohort, factors: Factors, clusters: np.ndarray, labels: list[str | None] | None, seed: int, outcome: Outcome
) -> None:
    """Each view is clustered alone, on the samples that have it."""
    rows = []
    for number, view in enumerate(cohort.views):
        has = np.flatnonzero(factors.present[number])
        own = cluster_all(factors.alone(number).among(has), clusters.max() + 1, seed) if len(has) else has
        agreement, ari = (
            cluster_scores([classes[sample] for sample in has], own).get("ari", np.nan) if classes else np.nan
            for classes in ([str(cluster) for cluster in clusters], labels)
        )
        weight = factors.weights[number] if outcome.fit.raw.view_factors else np.nan
        rows.append((view.name, len(view.features), len(has), weight, agreement, ari))
    table = pd.DataFrame(rows, columns=["view", "features", "samples", "weight", "agreement", "label_agreement"])
    _save(outcome, "views.csv", table)
    if len(table) > 1:
        figures = ", ".join(
            f"{row.view} {row.agreement:.2f}" + f" ({row.label_agreement:.2f})" * bool(labels)
            for row in table.itertuples()
        )
        outcome.notes.append(
            f"ARI of each view alone with the clusters{' (and the labels)' * bool(labels)}: {figures}."
        )


def _list_markers(
    cohort: Cohort,
    features: Features,
    markers: Markers | None,
    clusters: np.ndarray,
    outcome: Outcome,
    is_pictured: bool,
) -> None:
    markers = markers or Markers(np.zeros((0, 0)), np.zeros((0, 0)), generalises=False)
    rows, owners = np.nonzero(markers.fdr <= FDR)
    effect = markers.effect[rows, owners]
    table = pd.DataFrame(
        {
            "cluster": owners + 1,
            "view": np.array([view.name for view in cohort.views], object)[features.views[rows]],
            "feature": features.names[rows],
            "direction": np.where(effect > 0, "up", "down"),
            "effect": effect.round(4),
            "fdr": markers.fdr[rows, owners],
        },
        index=rows,
    ).iloc[np.lexsort((-np.abs(effect), markers.fdr[rows, owners], owners))]
    _save(outcome, "markers.csv", table)
    outcome.score(markers=len(table))
    if is_pictured and len(table):
        # A feature is shown with the cluster that it sets apart most; of two, with the one in which it is up.
        best = table.iloc[np.lexsort((-table["effect"], -table["effect"].abs()))]
        best = best[~best.index.duplicated()].groupby("cluster").head(max(1, _MARKERS_DRAWN // (clusters.max() + 1)))
        best = best.sort_values(["cluster", "effect"], ascending=[True, False])
        columns = np.argsort(clusters[:_MOST_SAMPLES_DRAWN], kind="stable")
        cells = np.ix_(best.index, columns)
        names = np.array([f"{row.feature} ({row.view})" for row in best.itertuples()])
        values = np.where(features.seen[cells], features.table[cells], np.nan).astype(np.float16)
        outcome.previews.append(MarkerMap(values, names, best["cluster"].to_numpy(), clusters[columns] + 1))


def _compare_survival(survival: Survival, clusters: np.ndarray, outcome: Outcome, is_pictured: bool) -> None:
    known = ~np.isnan(survival.time + survival.event)
    if not known.all():
        outcome.notes.append(
            f"Samples that have no survival time or event, and are not in its test: {np.count_nonzero(~known)}."
        )
    time, event, clusters = survival.time[known], survival.event[known], clusters[known]
    if (p := logrank_p(time, event, clusters)) is not None:
        outcome.score(logrank_p=p)
    if is_pictured and known.any():
        outcome.previews.append(FollowUp(time, event, clusters + 1))


def _picture(grouping: Grouping, samples: pd.DataFrame) -> Samples:
    shown = samples[:_MOST_SAMPLES_DRAWN]  # The solver's order is a random one.
    labels = shown["label"].to_numpy(str) if "label" in shown else None
    return Samples(embed(grouping.points[: len(shown)]), shown["cluster"].to_numpy(), labels)


def _rank_genes(data: Omics, cohort: Cohort, deviations: np.ndarray, row_order: np.ndarray, outcome: Outcome) -> None:
    genes = rank_genes(deviations, np.array(cohort.rows, object)[row_order].tolist())
    ranked = list(genes["gene"][genes["score"] > 0])
    if not ranked:
        outcome.notes.append("The solver found no sparse part, so the genes are unranked; try solver=mvetlc or trpca.")
        genes["rank"] = None
    elif planted := set(cohort.outlying_genes or ()) & set(cohort.rows):
        outcome.score(markers_found=len(planted.intersection(ranked[: len(planted)])) / len(planted))
    if data.gene_scores:
        outcome.score(**relevance_scores(ranked[: data.top_genes], Path(data.gene_scores)))
        if "hrs" not in outcome.scores:
            outcome.notes.append("data.gene_scores scores none of the top genes.")
    _save(outcome, "genes.csv", genes)
