"""What a cohort's figures are drawn from. Clusters are counted from 1."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.store.previews import Preview


@dataclass(frozen=True)
class Samples(Preview):
    #: Samples × 2.
    embedding: np.ndarray
    clusters: np.ndarray
    labels: np.ndarray | None = None


@dataclass(frozen=True)
class MarkerMap(Preview):
    #: Z-scores, markers × samples, both sorted by cluster.
    marker_values: np.ndarray
    marker_names: np.ndarray
    marker_clusters: np.ndarray
    column_clusters: np.ndarray


@dataclass(frozen=True)
class FollowUp(Preview):
    survival_time: np.ndarray
    survival_event: np.ndarray
    survival_clusters: np.ndarray
