"""What a cohort's figures are drawn from."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.store.previews import Preview


@dataclass(frozen=True)
class Samples(Preview):
    #: Samples × 2.
    embedding: np.ndarray
    #: Counted from 1.
    clusters: np.ndarray
    labels: np.ndarray | None = None
