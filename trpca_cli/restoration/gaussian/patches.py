"""Interpolation under a mixture of Gaussian patches, started from `gp`.

Each overlapping patch is filtered under the covariance of its class, and L is the consensus of the patches that
equals X on the trusted observations. The covariances are learned by approximate EM.
"""

import numpy as np

from trpca_cli.restoration.gaussian.kriging import Kriging, KrigingSolver


class Patches(KrigingSolver):
    memory = 12

    #: Whether to go on with patches of 4 × 4 × 8, which suit video, after those of 6 × 6 × 4.
    deep: bool

    def fit(self, kriging: Kriging, rng: np.random.Generator) -> None:
        kriging.fit_patches(rng)
        if self.deep:
            kriging.fit_patches(rng, deep=True)
