"""Clusters samples by a graph of their neighbours in each view's factors, and in those of all views joined."""

import numpy as np
from scipy.linalg import eigh

from trpca_cli.scoring.clustering import k_means
from trpca_cli.solvers.joint.factors import Factors

#: The graph favours clusters of one size, and sees few factors. So k-means on some more wins if it leaves under this
#: share of the graph's scatter. On four real cohorts it left 0.54 to 1.09; where it found planted classes that the
#: graph had missed for being small or weaker than other factors, mostly under 0.4.
_FAR_TIGHTER, SPARE_FACTORS = 0.5, 4
#: Samples that lack a view take part in the clustering only if fewer than this share have all views.
_ENOUGH_COMPLETE = 0.5


def cluster_factors(factors: Factors, count: int, seed: int, starts: int) -> np.ndarray:
    """Spectral clustering (Ng, Jordan and Weiss 2002) of the joint graph plus the views' weighted mean graph."""
    joint = leading_factors(factors, count)
    samples = len(joint)
    if count >= samples or count == 1:
        return np.arange(samples) % count
    graphs, weights = np.zeros((samples, samples)), np.zeros((samples, samples))
    for coordinates, has, weight in zip(factors.coordinates, factors.present, factors.weights, strict=True):
        if weight and has.sum() > 2:
            pairs = np.s_[:, :] if has.all() else np.ix_(has, has)
            graphs[pairs] += weight * _graph(principal(coordinates[has], count), count)
            weights[pairs] += weight
    graph = _graph(joint, count) + graphs / weights.clip(1e-12)
    scale = graph.sum(axis=1).clip(1e-12) ** -0.5
    vectors = eigh(graph * scale * scale[:, None], subset_by_index=(samples - count, samples - 1))[1]
    wider = leading_factors(factors, count + SPARE_FACTORS)
    by_graph, by_means = (k_means(points, count, seed, starts) for points in (_directions(vectors), wider))
    gain = (log_scatter(wider, by_means) - log_scatter(wider, by_graph)) / (count - 1)
    return by_means if gain < np.log(_FAR_TIGHTER) and samples > 2 * wider.shape[1] else by_graph


def leading_factors(factors: Factors, count: int) -> np.ndarray:
    return principal(factors.joined(), count)


def principal(points: np.ndarray, count: int) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]


def log_scatter(points: np.ndarray, clusters: np.ndarray) -> float:
    """The log determinant of the scatter within clusters, as in Wilks' lambda: strong factors count as weak ones do."""
    members = np.eye(clusters.max() + 1)[clusters]
    rest = points - members @ (members.T @ points / members.sum(axis=0).clip(1)[:, None])
    ridge = 1e-6 * (np.sum(points**2) or 1.0)
    return float(np.linalg.slogdet(rest.T @ rest + ridge * np.eye(points.shape[1]))[1])


def _directions(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)


def _graph(points: np.ndarray, count: int) -> np.ndarray:
    """Each sample's cosine to its nearest others, which are half as many as an average cluster has."""
    directions, neighbours = _directions(points), max(2, len(points) // (2 * count))
    cosines = directions @ directions.T
    np.fill_diagonal(cosines, -2)
    cosines[cosines < np.partition(cosines, -neighbours, axis=1)[:, [-neighbours]].clip(0)] = 0
    cosines /= cosines.sum(axis=1, keepdims=True).clip(1e-12)
    return (cosines + cosines.T) / 2


def core_samples(factors: Factors, count: int) -> np.ndarray:
    """Those that shape the clusters. Samples that lack the same view look alike for that alone, so they stay out."""
    present = factors.present[factors.weights > 0]
    for kept in (present.all(axis=0), present.any(axis=0)):
        if kept.sum() >= max(count, _ENOUGH_COMPLETE * kept.size):
            return np.flatnonzero(kept)
    return np.arange(present.shape[1])


def place(factors: Factors, core: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Every sample's cluster: its own for the core, and else that whose centre is nearest in the views that it has."""
    members = np.eye(clusters.max() + 1)[clusters]
    distances = np.zeros((factors.present.shape[1], members.shape[1]))
    for coordinates, has in zip(factors.weighted(), factors.present, strict=True):
        centres = members.T @ coordinates[core] / (members.T @ has[core]).clip(1)[:, None]
        distances += has[:, None] * (np.sum(centres**2, axis=1) - 2 * coordinates @ centres.T)
    placed = np.where(members.any(axis=0), distances, np.inf).argmin(axis=1)
    placed[core] = clusters
    return placed
