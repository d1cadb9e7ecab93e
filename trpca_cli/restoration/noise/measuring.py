"""Find the model that best explains samples of the noise."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from trpca_cli.restoration.noise.extremes import Extremes
from trpca_cli.restoration.noise.layout import Layout
from trpca_cli.restoration.noise.models import Kind, NoiseModel
from trpca_cli.restoration.noise.samples import NoiseSamples
from trpca_cli.restoration.noise.stated import Stated

#: What a model must gain over the plain Gaussian, in twice the log-likelihood per degree of freedom. Texture alone
#: gives photons up to 0.02, and Rician noise differs from Gaussian only in the dark.
_MARGIN, _RICIAN_MARGIN = 0.03, 0.002
#: And this much in all, which chance gives once in ten million times.
_CHANCE = 30
#: A probe's energy counts in full up to this many deviations over its expected value.
_CLIP = 5
#: The least level, as a share of the channel's magnitude: about the rounding of single precision.
_LEAST = 1e-6
#: Values that are never negative are magnitudes if normal noise would have made this many so.
_NEGATIVES = 20
#: Evenly spaced values are plain counts if a photon's measured value is within these multiples of their step.
_COUNTED = 0.85, 1.25
#: The fades that are tried, as shares of the mean brightness. Without them a masked scan passes for photon counts.
_FADES = 0.05, 0.12, 0.25


def find_noise_model(samples: NoiseSamples, layout: Layout, extremes: Extremes, stated: Stated) -> NoiseModel:
    def fitted(kind: Kind, dark: float = 0, fade: float = 0) -> NoiseModel:
        clips = (-np.inf, np.inf) if fade else extremes.clips
        return _fitted(samples, NoiseModel(kind, np.ones(1), dark, clips, fade), layout.own_levels)

    margin = _MARGIN + _CHANCE / max(samples.freedom.sum(), 1)
    plain, is_positive = fitted("gaussian"), extremes.lowest >= 0
    # Each model, and what counts against it.
    options = [(plain, 0.0)]
    if is_positive and (brightness := float(samples.means.mean())) > 0:
        options += [(fitted("gaussian", fade=share * brightness), margin) for share in _FADES]
    if stated.kind == "rician" or (layout.is_imagery and is_positive and not extremes.floored):
        negatives = extremes.count * special.ndtr(-samples.means / plain.levels).mean()
        options.append((fitted("rician"), -margin if negatives > _NEGATIVES else margin - _MARGIN + _RICIAN_MARGIN))
    # A level that is stated alone is a standard deviation.
    if stated.kind == "poisson" or stated.levels is None:
        options += [(fitted("poisson", dark), margin) for dark in _darks(samples, extremes)]
        counts = fitted("poisson", extremes.lowest if extremes.floored else 0)
        if _COUNTED[0] * extremes.step < np.median(counts.levels) < _COUNTED[1] * extremes.step:
            options.append((replace(counts, levels=np.full_like(counts.levels, extremes.step)), -2 * margin))
    allowed = [option for option in options if stated.kind in ("auto", option[0].kind)]
    model = min(allowed, key=lambda option: _misfit(samples, option[0]) + option[1])[0]
    return model if stated.levels is None else replace(model, levels=stated.levels)


def deviations(samples: NoiseSamples, model: NoiseModel) -> np.ndarray:
    """Each channel's standard deviation: for photons, at its mean brightness."""
    return np.sqrt(model.variance(samples.means).mean(axis=0)) if model.kind == "poisson" else model.levels


def _darks(samples: NoiseSamples, extremes: Extremes) -> list[float]:
    """Zero, and values from just under the darkest patches to far below them, as with an offset or read-out noise."""
    if extremes.floored:
        return [extremes.lowest]
    low, high = np.quantile(samples.means, [0.002, 0.9]).tolist()
    return [low - (high - low) * share for share in (0.01, 0.04, 0.15, 0.5)] + [0.0] * (extremes.lowest >= 0)


def _fitted(samples: NoiseSamples, model: NoiseModel, own_levels: bool) -> NoiseModel:
    """The model with the levels at which the energies are as large as expected."""
    over = 0 if own_levels else (0, 1)
    magnitudes = np.abs(samples.means).max(axis=over)
    least = _LEAST * np.where(magnitudes > 0, magnitudes, 1) * np.ones(samples.means.shape[1])
    freedom = samples.freedom.sum(axis=over) + 1e-9
    model = replace(model, levels=np.maximum(np.sqrt(samples.energies.sum(axis=over) / freedom), least))
    for _ in range(4):
        ratios = _relative(samples, model.variance(samples.means)).sum(axis=over) / freedom
        model = replace(
            model, levels=np.maximum(model.levels * ratios ** (1 if model.kind == "poisson" else 0.5), least)
        )
    return model


def _relative(samples: NoiseSamples, variances: np.ndarray) -> np.ndarray:
    """The energies over these variances. Far above its expected value, an energy counts by its logarithm."""
    energies, limits = samples.energies / variances, samples.freedom + _CLIP * (np.sqrt(2 * samples.freedom) + 1)
    return np.minimum(energies, limits) + limits * np.log(np.maximum(energies / limits, 1))


def _misfit(samples: NoiseSamples, model: NoiseModel) -> float:
    variances = model.variance(samples.means)
    total = np.sum(samples.freedom * np.log(variances) + _relative(samples, variances)) / (samples.freedom.sum() + 1e-9)
    return float(total) if math.isfinite(total) else math.inf
