"""Clusters the samples of a cohort, and scores the clusters against known classes."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, pair_confusion_matrix
from sklearn.utils.extmath import randomized_svd

from trpca_cli.errors import InputError

_RESTARTS = 50
#: With more samples and more features than this, all components take minutes, so only the leading ones are kept.
_MOST_EXACT, _LEADING = 2000, 50
_BLOCK_ENTRIES = 2**22
#: Directions with less than this share of the leading variance are rounding error.
_NEGLIGIBLE = 1e-10


def cluster_samples(tensor: np.ndarray, clusters: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """k-means on the samples of a genes × samples × views tensor. NaN counts as that gene's mean in that view.

    Returns each sample's cluster, numbered from 0 by falling size, and its principal components, at least two.
    """
    samples = tensor.shape[1]
    if not 1 <= clusters <= samples:
        raise InputError(f"data.clusters={clusters} must be between 1 and the number of samples, {samples}")
    points = _principal_components(tensor)
    # k-means draws its starts by position, so the samples are put in an order that their storage cannot affect.
    order = np.argsort(np.linalg.norm(points, axis=1), kind="stable")
    found = np.empty(samples, np.intp)
    found[order] = k_means(points[order], clusters, int(rng.integers(2**32)))
    return by_size(found), points


def k_means(points: np.ndarray, clusters: int, seed: int, starts: int = _RESTARTS) -> np.ndarray:
    # With fewer distinct samples than clusters, some clusters rightly stay empty.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(clusters, n_init=starts, random_state=seed).fit_predict(points / (np.abs(points).max() or 1))


def by_size(clusters: np.ndarray) -> np.ndarray:
    """Numbered from 0 by falling size."""
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]


def embed(points: np.ndarray) -> np.ndarray:
    """t-SNE, which shows groups that lie outside the first two principal components."""
    if len(points) < 4 or not points.any():
        return points[:, :2]
    model = TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=500, random_state=0)
    return model.fit_transform(points[:, :50] / np.abs(points).max())


def _principal_components(tensor: np.ndarray) -> np.ndarray:
    """Coordinates with the samples' distances, in no more dimensions than there are samples or features."""
    genes, samples, views = tensor.shape
    if min(genes * views, samples) > _MOST_EXACT:
        left, lengths, _ = randomized_svd(_centred_features(tensor).T, _LEADING, n_iter=3, random_state=0)
    elif genes * views < samples:
        left, lengths, _ = np.linalg.svd(_centred_features(tensor).T, full_matrices=False)
    else:
        gram = np.zeros((samples, samples))
        step = max(1, _BLOCK_ENTRIES // (samples * views))
        for start in range(0, genes, step):
            features = _centred_features(tensor[start : start + step])
            gram += features.T @ features
        variances, vectors = np.linalg.eigh(gram)
        left, lengths = vectors[:, ::-1], np.sqrt(variances[::-1].clip(0))
    kept = lengths**2 > _NEGLIGIBLE * lengths[0] ** 2
    points = left[:, kept] * lengths[kept]
    points *= np.where(np.sum(points**3, axis=0) < 0, -1, 1)
    return np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))


def _centred_features(block: np.ndarray) -> np.ndarray:
    features = block.transpose(0, 2, 1).astype(np.float64, order="C").reshape(-1, block.shape[1])
    gaps = np.isnan(features)
    features[gaps] = 0
    features -= features.sum(axis=1, keepdims=True) / (~gaps).sum(axis=1, keepdims=True).clip(1)
    features[gaps] = 0
    return features


def cluster_scores(labels: Sequence[str | None], assignments: Sequence[int] | np.ndarray) -> dict[str, float]:
    """ACC, NMI, F-measure and ARI over the labelled samples; empty if fewer than two have a label.

    ACC matches clusters to classes one to one, optimally. NMI divides by the mean of the two entropies.
    The F-measure is the harmonic mean of precision and recall over pairs of samples.
    """
    pairs = [(label, cluster) for label, cluster in zip(labels, assignments, strict=True) if label is not None]
    if len(pairs) < 2:
        return {}
    classes, clusters = map(np.array, zip(*pairs, strict=True))
    counts = contingency_matrix(classes, clusters)
    (_, joined_wrongly), (split_wrongly, joined) = pair_confusion_matrix(classes, clusters)
    wrong = joined_wrongly + split_wrongly
    return {
        "acc": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(pairs)),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
        "f_measure": float(2 * joined / (2 * joined + wrong)) if wrong else 1.0,
        "ari": float(adjusted_rand_score(classes, clusters)),
    }
