"""A Gaussian prior that is learned from the current estimate, and acts as its Wiener filter C(C + τI)⁻¹."""

import math
from abc import ABC, abstractmethod

import numpy as np


class Prior(ABC):
    #: The posterior variance per entry under the last `learn`.
    uncertainty: float
    #: How many calls of `filter` it takes to apply every part of the prior once.
    turns = 1
    #: The filter's τ, if the prior has only one.
    level = 0.0

    @abstractmethod
    def learn(self, estimate: np.ndarray, known: float, passed: float) -> None:
        """One EM step, with the share `known` of the degrees of freedom fixed by the observations.

        Then set τ so that the filter's mean gain is `passed`. That changes the speed of a fit, not its result.
        """

    @abstractmethod
    def filter(self, stack: np.ndarray, out: np.ndarray) -> None: ...


def noise_level(variances: np.ndarray, gain: float) -> float:
    """The τ at which variance/(variance + τ) has the mean `gain`."""
    variances = variances.ravel()
    rank = int((1 - gain) * (len(variances) - 1))
    level = float(np.partition(variances, rank)[rank])
    for _ in range(12):  # Newton's steps on log τ.
        gains = variances / (variances + level)
        total = float(gains.sum())
        step = (total - gain * len(gains)) / (max(total - float(gains @ gains), 0) + 1e-9)
        level *= math.exp(min(max(step, -2), 2))
        if abs(step) < 0.02:
            break
    return level


def em_limit(power: np.ndarray, noise: float) -> np.ndarray:
    """The variances P that EM reaches for an estimate of this power: the root of P = power + τP/(P + τ)."""
    half = power / 2
    return half + np.sqrt(half) * np.sqrt(half + 2 * noise)


def noise_at_em_limit(power: np.ndarray, gain: float) -> float:
    """The τ at which those variances have the mean `gain`."""
    noise = noise_level(power, gain)
    for _ in range(6):
        noise = noise_level(em_limit(power, noise), gain)
    return noise
