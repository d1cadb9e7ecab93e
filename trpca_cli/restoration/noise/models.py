"""How the spread of noise depends on the signal, and the maps to noise of variance 1 and back."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

Kind = Literal["gaussian", "rician", "poisson"]

#: Tables run to this many deviations of Rician noise, and photons. Past that the bias follows its asymptote.
_FAINT = 24


@dataclass(frozen=True)
class NoiseModel:
    kind: Kind
    #: For each channel, the standard deviation; under `poisson`, the value of one photon.
    levels: np.ndarray
    #: The value of no photons.
    dark: float = 0.0
    #: The values at which Gaussian noise was cut off, as in a picture of 8 bits.
    clips: tuple[float, float] = (-np.inf, np.inf)
    #: The brightness at which Gaussian noise has half its variance, where a scanner has dimmed the background.
    fade: float = 0.0

    def variance(self, means: np.ndarray) -> np.ndarray:
        """Of the observations that have these means. The channels are last."""
        if self.kind == "poisson":
            return self.levels * np.maximum(means - self.dark, 0.05 * self.levels)
        if self.kind == "rician":
            return self.levels**2 * np.interp(means / self.levels, *_rician_moments())
        if self.fade:
            return self.levels**2 * (1.001 - 1 / (1 + np.square(means / self.fade)))
        low, high = self.clips
        if np.isinf(self.clips).all():
            return np.broadcast_to(self.levels**2, means.shape)
        _, margins, variances = _clipped_moments()
        return self.levels**2 * np.interp(np.minimum(means - low, high - means) / self.levels, margins, variances)

    def stabilise(self, values: np.ndarray) -> np.ndarray:
        levels = self.levels.astype(values.dtype)
        if self.kind == "poisson":
            return _anscombe((values - self.dark) / levels)
        return _stretched(values / levels) if self.kind == "rician" else values / levels

    def signal(self, means: np.ndarray) -> np.ndarray:
        """The signal whose stabilised observations have these means: Mäkitalo and Foi's exact unbiased inverse."""
        levels = self.levels.astype(means.dtype)
        if self.kind == "gaussian":
            signal = means * levels
            signals, margins, _ = _clipped_moments()
            for side, clip in zip((1, -1), self.clips, strict=True):
                if np.isfinite(clip):
                    margin = side * (means - clip / levels)
                    near = margin < margins[-1]
                    bias = (
                        np.interp(margin[near], margins, margins - signals) * np.broadcast_to(levels, near.shape)[near]
                    )
                    signal[near] -= side * bias
            return signal
        expected, signals = _expectations(self.kind)
        bright = np.square(means / 2) - 1 / 8 if self.kind == "poisson" else means - 0.5 / np.maximum(means, 1)
        faint = means < expected[-1]
        bright[faint] = np.interp(means[faint], expected, signals)
        return bright * levels + self.dark


def _anscombe(counts: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(np.maximum(counts + 3 / 8, 0))


def _stretched(magnitudes: np.ndarray) -> np.ndarray:
    """Near zero, Rician noise has only 0.66 of its deviation. This keeps it between 1 and 1.15."""
    return magnitudes - 2 * np.exp(np.maximum(magnitudes, 0) / -0.8)


def _densities(kind: Kind) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Signals, observations, and the probability of each observation given each signal."""
    signals = _FAINT * np.linspace(0, 1, 160)[:, None] ** 2
    if kind == "poisson":
        seen = np.arange(3.0 * _FAINT)
        density = np.exp(special.xlogy(seen, signals) - signals - special.gammaln(seen + 1))
    else:
        seen = np.arange(0.025, _FAINT + 7, 0.05)
        density = seen * np.exp(-np.square(seen - signals) / 2) * special.i0e(seen * signals)
    return signals[:, 0], seen, density / density.sum(axis=1, keepdims=True)


@functools.cache
def _rician_moments() -> tuple[np.ndarray, np.ndarray]:
    _, seen, density = _densities("rician")
    means = density @ seen
    return means, density @ seen**2 - means**2


@functools.cache
def _clipped_moments() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Signals, and the mean and variance of each plus normal noise, when what falls below zero is set to it."""
    signals = np.linspace(0, 3.5, 36)
    above, density = special.ndtr(signals), np.exp(-(signals**2) / 2) / np.sqrt(2 * np.pi)
    means = signals * above + density
    return signals, means, (signals**2 + 1) * above + signals * density - means**2


@functools.cache
def _expectations(kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    signals, seen, density = _densities(kind)
    return density @ (_anscombe(seen) if kind == "poisson" else _stretched(seen)), signals
