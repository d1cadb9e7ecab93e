"""Cohorts in docs/benchmarks.md: `joint` beside k-means and SNF on labelled cohorts, and its markers on noise.

python scripts/compare_cohorts.py FOLDER/cohort FOLDER/other:LABEL_COLUMN …
python scripts/compare_cohorts.py --noise 50
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import spectral_clustering
from threadpoolctl import threadpool_limits

from trpca_cli.data.cohort.files import Reading, read_cohort
from trpca_cli.data.cohort.model import Cohort, View
from trpca_cli.data.cohort.scaling import ViewScaling
from trpca_cli.scoring.clustering import cluster_scores, k_means
from trpca_cli.scoring.markers import FDR
from trpca_cli.scoring.stability import cluster_all
from trpca_cli.tasks.cohort.features import Features
from trpca_cli.tasks.cohort.grouping import markers_of

SEEDS = range(5)
NOISES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Gaussian": lambda z: z,
    "Log-normal": np.exp,
    "Binary, 7% ones": lambda z: (z > 1.5) * 1.0,
    "Gaussian, correlated in blocks of 10": lambda z: z + z[np.arange(len(z)) // 10 * 10][::-1],
}


def features_of(cohort: Cohort) -> Features:
    scaled = cohort.array()
    for view, part in zip(cohort.views, cohort.parts, strict=True):
        scaled[part] = ViewScaling.fit(view.values, view.is_counts).apply(view.values)
    return Features.of(cohort, scaled, np.arange(len(scaled)), 0)


def snf(views: list[np.ndarray], neighbours: int = 20, width: float = 0.5, rounds: int = 20) -> np.ndarray:
    """Similarity network fusion (Wang et al. 2014) of features × samples tables."""

    def normalised(graph: np.ndarray) -> np.ndarray:
        graph = graph - np.diag(np.diag(graph))
        graph = graph / (2 * graph.sum(axis=1, keepdims=True)) + np.eye(len(graph)) / 2
        return (graph + graph.T) / 2

    full, local = [], []
    for view in views:
        distances = squareform(pdist(view.T, "sqeuclidean"))
        near = np.sort(distances)[:, 1 : neighbours + 1].mean(axis=1)
        scale = (width * (near + near[:, None] + distances) / 3).clip(1e-12)
        graph = normalised(np.exp(-((distances / scale) ** 2) / 2) / scale)
        kept = graph * (graph >= np.sort(graph)[:, [-neighbours]])
        full.append(graph)
        local.append(kept / kept.sum(axis=1, keepdims=True))
    for _ in range(rounds if len(views) > 1 else 0):
        total = np.sum(full, axis=0)
        full = [normalised(s @ (total - p) @ s.T) for s, p in zip(local, full, strict=True)]
    return np.mean(full, axis=0)


def scores_of(cohort: Cohort) -> pd.Series:
    """All three methods get the same z-scores and the number of classes."""
    assert cohort.labels
    features, count, views = features_of(cohort), len(set(cohort.labels) - {None}), len(cohort.views)
    fused = snf([features.table[features.views == view] for view in range(views)])
    methods: dict[str, Callable[[int], np.ndarray]] = {
        "joint": lambda seed: cluster_all(features.factors(np.ones(views), seed), count, seed),
        "k-means": lambda seed: k_means(features.table.T, count, seed),
        "SNF": lambda seed: spectral_clustering(fused, n_clusters=count, random_state=seed),
    }
    return pd.Series(
        {
            name: np.mean([cluster_scores(cohort.labels, method(seed))["ari"] for seed in SEEDS])
            for name, method in methods.items()
        }
    )


def has_markers(shape: Callable[[np.ndarray], np.ndarray], seed: int) -> bool:
    rng, weights = np.random.default_rng(seed), np.ones(2)
    views = [
        View(name, [f"{name}{n}" for n in range(length)], shape(rng.normal(size=(length, 80))))
        for name, length in (("a", 400), ("b", 200))
    ]
    features = features_of(Cohort(views, list(map(str, range(80)))))
    factors = features.factors(weights, seed)
    markers = markers_of(features, factors, cluster_all(factors, 3, seed), weights, seed)
    return markers is not None and bool(markers.fdr.min() <= FDR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cohorts", nargs="*")
    parser.add_argument("--noise", type=int, default=0, help="runs on each kind of noise")
    arguments, table = parser.parse_args(), pd.DataFrame()
    for folder, _, label in (cohort.partition(":") for cohort in arguments.cohorts):
        table[Path(folder).name] = scores_of(read_cohort(Path(folder), Reading(label=label or None)))
    if arguments.cohorts:
        print(table.assign(mean=table.mean(axis=1)).T.round(3))
    for name, shape in NOISES.items() if arguments.noise else ():
        found = sum(has_markers(shape, seed) for seed in range(arguments.noise))
        print(f"{name}: markers in {found} of {arguments.noise} runs")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
