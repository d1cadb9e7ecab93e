"""How well clusters survive resampling, and whether they are more than cuts through one cloud of samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from trpca_cli.scoring.clustering import k_means
from trpca_cli.scoring.neighbours import (
    SPARE_FACTORS,
    cluster_factors,
    core_samples,
    leading_factors,
    log_scatter,
    place,
)
from trpca_cli.solvers.joint.factors import Factors

_RESAMPLES, _DRAWN_SHARE, _STARTS = 20, 0.8, 3
#: The samples that one graph holds, in a resample and otherwise. The others are placed by the clusters' centres.
_MOST_DRAWN, _MOST_IN_GRAPH = 300, 600
#: The numbers of clusters that are tried leave at least five samples to an average one.
_MOST_CLUSTERS, _LEAST_SIZE = 10, 5
#: Merging true clusters can be as stable as keeping them, so the largest number within this of the best is taken.
_AS_STABLE = 0.05
_CLOUDS = 19

#: Clusters the samples at these positions.
Method = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Stability:
    #: For each sample, the share of the resamples that put it in its cluster.
    confidence: np.ndarray
    #: The mean Jaccard index of the least stable cluster with its match in the resamples (Hennig 2007).
    weakest: float


def by_graph(factors: Factors, count: int, seed: int, starts: int = _STARTS) -> Method:
    return lambda samples: cluster_factors(factors.among(samples), count, seed, starts)


def cluster_all(factors: Factors, count: int, seed: int) -> np.ndarray:
    core = core_samples(factors, count)
    core = np.sort(np.random.default_rng(seed).permutation(core)[: max(_MOST_IN_GRAPH, count)])
    return place(factors, core, by_graph(factors, count, seed, starts=20)(core))


def renumbered(clusters: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """With the numbers of the reference's clusters that they match best, one to one."""
    table = np.zeros((max(clusters.max(), reference.max()) + 1,) * 2)
    np.add.at(table, (clusters, reference), 1)
    return linear_sum_assignment(table, maximize=True)[1][clusters]


def resample(factors: Factors, clusters: np.ndarray, method: Method, seed: int) -> Stability:
    numbers, rng = np.unique(clusters), np.random.default_rng(seed)
    core = core_samples(factors, clusters.max() + 1)
    size = max(clusters.max() + 1, min(_MOST_DRAWN, round(_DRAWN_SHARE * len(core))))
    draws = (np.sort(rng.permutation(core)[:size]) for _ in range(_RESAMPLES))
    found = np.array([renumbered(place(factors, drawn, method(drawn)), clusters) for drawn in draws])
    ours, theirs = clusters == numbers[:, None, None], found == numbers[:, None, None]
    overlaps = (ours & theirs).sum(axis=2) / (ours | theirs).sum(axis=2)
    return Stability((found == clusters).mean(axis=0), float(overlaps.mean(axis=1).min()))


def choose_count(factors: Factors, seed: int) -> tuple[int, dict[int, float]]:
    """The number of clusters, and the stability of each that was tried."""
    most = int(np.clip(factors.present.shape[1] // _LEAST_SIZE, 2, _MOST_CLUSTERS))
    tried = {
        count: resample(factors, cluster_all(factors, count, seed), by_graph(factors, count, seed), seed).weakest
        for count in range(2, most + 1)
    }
    return max(count for count, value in tried.items() if value >= max(tried.values()) - _AS_STABLE), tried


def is_one_cloud(factors: Factors, count: int, seed: int) -> bool:
    """Whether k-means cuts any of 19 Gaussian clouds with the factors' covariance as tightly: a test at 5%."""
    rng = np.random.default_rng(seed)
    drawn = rng.permutation(core_samples(factors, count))[:_MOST_IN_GRAPH]
    points = leading_factors(factors.among(drawn), min(count + SPARE_FACTORS, max(1, len(drawn) // 2)))

    def tightness(cloud: np.ndarray) -> float:
        return log_scatter(cloud, k_means(cloud, count, seed, _STARTS))

    lengths, ours = np.linalg.norm(points, axis=0), tightness(points)
    draws = (rng.standard_normal(points.shape) for _ in range(_CLOUDS))
    return any(tightness(np.linalg.qr(draw - draw.mean(axis=0))[0] * lengths) <= ours for draw in draws)
