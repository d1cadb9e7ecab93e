"""A Gaussian prior that is learned from the current estimate, and acts as its Wiener filter C(C + τI)⁻¹."""

from abc import ABC, abstractmethod

import numpy as np


class Prior(ABC):
    #: The posterior variance per entry under the last `learn`.
    uncertainty: float

    @abstractmethod
    def learn(self, estimate: np.ndarray, known: float, passed: float) -> None:
        """One EM step, with the share `known` of the degrees of freedom fixed by the observations.

        Then set τ so that the filter's mean gain is `passed`. That changes the speed of a fit, not its result.
        """

    @abstractmethod
    def filter(self, stack: np.ndarray, out: np.ndarray) -> None: ...


def noise_level(variances: np.ndarray, gain: float) -> float:
    """The τ at which variance/(variance + τ) has the mean `gain`."""
    logarithms = np.log(variances, dtype=np.float64)
    level = float(np.quantile(logarithms, 1 - gain))
    for _ in range(6):
        gains = 1 / (1 + np.exp(level - logarithms))
        level += np.clip((gains.mean() - gain) / (np.mean(gains * (1 - gains)) + 1e-9), -2, 2)
    return float(np.exp(level))
