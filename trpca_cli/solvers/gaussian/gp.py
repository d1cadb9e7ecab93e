"""Gaussian-process interpolation under a learned tube transform and a learned power spectrum.

Minimise Σ c²/P over the coefficients c of L under the tube transform and the 2-D DCT, with L = X on the trusted
observations. The transform and the smooth spectrum P are learned by approximate EM.
"""

from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.gaussian.kriging import Kriging, KrigingSolver
from trpca_cli.solvers.problem import Problem


class GaussianProcess(KrigingSolver):
    memory = 13

    def fit(self, kriging: Kriging, problem: Problem, driver: Driver) -> None:
        kriging.fit_spectrum(driver)
