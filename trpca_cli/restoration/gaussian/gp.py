"""Gaussian-process interpolation under a learned tube transform and a learned power spectrum.

Minimise Σ c²/P over the coefficients c of L under the tube transform and the 2-D DCT, with L = X on the trusted
observations. The transform and the smooth spectrum P are learned by approximate EM.
"""

import numpy as np

from trpca_cli.restoration.gaussian.kriging import Kriging, KrigingSolver


class GaussianProcess(KrigingSolver):
    memory = 10

    def fit(self, kriging: Kriging, rng: np.random.Generator) -> None:
        kriging.fit_learned_tubes()
