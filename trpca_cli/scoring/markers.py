"""Features that set a cluster apart from the other samples.

A feature that helped to form the clusters differs between them even in noise. So the features are dealt into folds,
and each is tested against clusters that were formed without its fold.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from trpca_cli.algebra.parallel import blocks

FOLDS, FDR = 5, 0.05
#: With this share of a feature's values tied, as for mutations, the rank test's normal tail is far too thin.
_MOSTLY_TIED = 0.8


@dataclass(frozen=True)
class Markers:
    """Features × clusters."""

    #: The cluster's mean minus that of the other samples, in standard deviations of the feature.
    effect: np.ndarray
    #: By Benjamini and Hochberg, over all features and clusters.
    fdr: np.ndarray
    #: Whether the clusters of some features predict any other feature.
    generalises: bool


def find_markers(
    table: np.ndarray,
    seen: np.ndarray,
    folds: np.ndarray,
    clusters: np.ndarray,
    cluster_without: Callable[[int], np.ndarray],
) -> Markers:
    """`table` holds z-scores, features × samples, with zeros where not `seen`. `folds` has each feature's fold.

    A marker must also differ, in the same direction, between `clusters`, which are the ones that the user is given.
    """
    identity = np.eye(clusters.max() + 1, dtype=np.float32)
    members, shape = identity[clusters], (len(table), len(identity))
    effect, apart, both = np.zeros(shape), np.ones(shape), np.ones(shape)
    for fold in np.unique(folds):
        groups = np.hstack([identity[cluster_without(fold)], members])
        features = np.flatnonzero(folds == fold)
        for rows in (features[block] for block in blocks(len(features), table.shape[1])):
            (held_out, given), signs = (
                np.hsplit(each, 2) for each in one_against_rest(table[rows], seen[rows], groups)
            )
            inside, total = seen[rows] @ members, seen[rows].sum(axis=1, keepdims=True)
            effect[rows] = table[rows] @ members * total / (inside * (total - inside)).clip(1)
            agrees = (signs[0] == signs[1]) & (signs[1] == np.sign(effect[rows]))
            apart[rows], both[rows] = held_out, np.where(agrees, np.maximum(held_out, given), 1)
    apart, both = (stats.false_discovery_control(p, axis=None).reshape(shape) for p in (apart, both))
    return Markers(effect, both, bool(apart.min() <= FDR))


def one_against_rest(table: np.ndarray, seen: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two-sided p-values and signs, features × groups, for samples × groups of 0 and 1.

    The test is Wilcoxon's rank-sum, or Fisher's exact test for a feature that is binary or mostly tied.
    """
    values, total = np.where(seen, table, np.inf), seen.sum(axis=1, keepdims=True)
    inside = (seen @ groups).astype(np.int64)
    ranks = np.where(seen, stats.rankdata(values, axis=1).astype(np.float64) - (total + 1) / 2, 0)
    variances = np.sum(ranks**2, axis=1, keepdims=True) * inside * (total - inside) / (total * (total - 1)).clip(1)
    sums = ranks @ groups
    p = 2 * special.ndtr(-(np.abs(sums) - 0.5).clip(0) / np.sqrt(variances).clip(1e-12))

    ordered = np.sort(values, axis=1)
    usual = np.take_along_axis(ordered, (total - 1).clip(0) // 2, axis=1)
    unusual = seen & (values != usual)
    steps = np.sum((ordered[:, 1:] > ordered[:, :-1]) & np.isfinite(ordered[:, 1:]), axis=1)
    tied = np.flatnonzero(
        (steps == 1) | ((steps > 1) & (unusual.mean(axis=1, where=seen | (total == 0)) <= 1 - _MOSTLY_TIED))
    )
    if len(tied):
        hits = (unusual[tied] @ groups).astype(np.int64)
        counts = np.broadcast_arrays(hits, total[tied], unusual[tied].sum(axis=1, keepdims=True), inside[tied])
        distinct, back = np.unique(np.reshape(counts, (4, -1)), axis=1, return_inverse=True)
        hit, *urn = distinct
        tails = np.minimum(stats.hypergeom.cdf(hit, *urn), stats.hypergeom.sf(hit - 1, *urn))
        p[tied] = (2 * tails).clip(0, 1)[back.reshape(hits.shape)]
    return p, np.sign(sums)
