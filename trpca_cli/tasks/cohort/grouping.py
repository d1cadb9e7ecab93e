"""Cluster a cohort's samples, and find out how far the clusters can be trusted."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.scoring.clustering import by_size, cluster_samples, k_means
from trpca_cli.scoring.markers import Markers, find_markers
from trpca_cli.scoring.neighbours import core_samples, leading_factors, place
from trpca_cli.scoring.stability import Method, by_graph, cluster_all, renumbered
from trpca_cli.solvers.joint.factors import DEPTH, Factors
from trpca_cli.tasks.cohort.features import Features


@dataclass(frozen=True, eq=False)
class Grouping:
    #: Numbered from 0 by falling size.
    clusters: np.ndarray
    #: The samples' principal components.
    points: np.ndarray
    #: How a resample is clustered.
    method: Method


def group_by_graph(factors: Factors, count: int, seed: int) -> Grouping:
    clusters = by_size(cluster_all(factors, count, seed))
    return Grouping(clusters, leading_factors(factors, max(2, count)), by_graph(factors, count, seed))


def group_by_k_means(tensor: np.ndarray, factors: Factors, count: int, rng: np.random.Generator) -> Grouping:
    """As in the MVET-LC paper. Samples that lack a view are placed afterwards, by the views that they have."""
    clusters, points = cluster_samples(tensor, count, rng)
    seed, core = int(rng.integers(2**32)), core_samples(factors, count)
    if len(core) < len(points):
        clusters = by_size(place(factors, core, k_means(points[core], count, seed)))
    return Grouping(clusters, points, lambda drawn: k_means(points[drawn, : max(DEPTH, count)], count, seed, starts=3))


def markers_of(
    features: Features, factors: Factors, clusters: np.ndarray, weights: np.ndarray, seed: int
) -> Markers | None:
    """None if the clusters of some features predict no other feature, as in independent noise.

    The folds are clustered as `joint` does it, whatever the solver: five more fits of the others take too long.
    """
    if (count := clusters.max() + 1) == 1:
        return None

    def cluster_without(fold: int) -> np.ndarray:
        return renumbered(cluster_all(features.factors(weights, seed, fold), count, seed), clusters)

    markers = find_markers(features.table, features.seen, features.folds, clusters, cluster_without)
    return markers if markers.generalises else None
