"""The dense noise of an array: measured, described and removed."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from trpca_cli.restoration.noise.extremes import Extremes
from trpca_cli.restoration.noise.filtering import filtered
from trpca_cli.restoration.noise.layout import Layout
from trpca_cli.restoration.noise.measuring import deviations, find_noise_model
from trpca_cli.restoration.noise.models import Kind, NoiseModel
from trpca_cli.restoration.noise.noiseless import Ground, originals
from trpca_cli.restoration.noise.samples import NoiseSamples, probe
from trpca_cli.restoration.noise.slices import probe_slices, shrink_slices
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.solvers.driver import Driver

#: A probe has this many entries for each channel, within these limits, unless one place has more.
_PER_CHANNEL, _SMALLEST, _LARGEST = 8, 72, 150
#: Spectra are probed in pairs if this share of their entries is there, so that half of the differences are.
_PAIRED = 0.7
#: A variable or table of which noise would be more than this share shows nothing to tell its signal by.
_ALL_NOISE = 0.9
#: Photons make thin, light shapes up to this many times as noisy as the dark around them. Print measures 6 and more.
_GLOW = 4
_NAMES = {"gaussian": "Gaussian noise", "rician": "Rician noise", "poisson": "Poisson noise"}


@dataclass(frozen=True)
class Noise:
    """Arrays have their channels last, and a guess wherever they are not trusted."""

    layout: Layout
    #: One for each of the layout's runs of channels.
    models: list[NoiseModel]
    #: For each channel, the noise's standard deviation and the data's.
    deviations: np.ndarray
    spreads: np.ndarray
    #: For each channel, the data's range without their extremes.
    extents: np.ndarray
    #: The share of the observations that stand far out of the noise.
    spikes: float
    extremes: Extremes
    ground: Ground | None

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        trusted: np.ndarray,
        layout: Layout,
        stated: Stated,
        rng: np.random.Generator,
        effort: float = 1,
    ) -> Self | None:
        """None if there is too little to measure. `effort` scales the sample."""
        channels = values.shape[-1]
        if not trusted.any():
            return None
        extremes, sizes, spikes = Extremes.of(values, trusted), [], 0.0
        models: list[NoiseModel] = []
        ground = Ground.of(values, trusted) if layout.has_pictures else None
        # No patch of a page is calm, but the paper between its strokes shows the noise.
        grain, dark_grain = (layout.paper_grain(values, trusted, light) for light in (False, True))
        for run in layout.runs:
            width, levels = run.stop - run.start, None if stated.levels is None else stated.levels[run]
            samples = None
            if grain is None:
                samples = _probe(values[..., run], trusted[..., run], layout, ground, rng, effort)
            if samples and dark_grain and samples.energies.sum() > (_GLOW * dark_grain) ** 2 * samples.freedom.sum():
                samples, grain = None, dark_grain
            if grain and levels is None and stated.kind != "poisson":
                levels = np.full(width, grain)
            if samples is None:
                if levels is None:
                    return None
                models.append(NoiseModel("gaussian" if stated.kind == "auto" else stated.kind, levels))
                sizes.append(levels)
                continue
            levels = None if levels is None else levels[: samples.means.shape[1]]
            model = find_noise_model(
                samples, layout, extremes, Stated(models[0].kind if models else stated.kind, levels)
            )
            # Channels that were not probed share the level of the others.
            models.append(replace(model, levels=np.resize(model.levels, width)))
            sizes.append(np.resize(deviations(samples, model), width))
            spikes = max(spikes, samples.spikes)
        sample = values.reshape(-1, channels)[:: values.size // channels // max(500, 100_000 // channels) | 1]
        sample = sample if layout.own_levels else sample.reshape(-1, 1)
        extents = np.ptp(np.quantile(sample, [0.001, 0.999], axis=0), axis=0)
        spreads = sample.std(axis=0, dtype=np.float64)
        return cls(layout, models, np.concatenate(sizes), spreads, extents, spikes, extremes, ground)

    @property
    def kind(self) -> Kind:
        return self.models[0].kind

    @property
    def strength(self) -> float:
        """The typical deviation, as a share of the range."""
        return float(np.median(self.deviations / np.where(self.extents > 0, self.extents, np.inf)))

    @property
    def featureless(self) -> np.ndarray:
        """The channels that would be flattened. Only in pictures is that known to be right."""
        return (self.deviations**2 > _ALL_NOISE * self.spreads**2) & (not self.layout.is_imagery)

    @property
    def model(self) -> str:
        return "groups" if self.layout.is_ordered else "shrinkage"

    def chosen(self, units: np.ndarray) -> dict[str, Any]:
        """The values of the solver's keys. `units` are the user's, per scaled unit of each channel."""
        levels = [float(f"{level:.3g}") for level in np.concatenate([model.levels for model in self.models]) * units]
        return {"noise_kind": self.kind, "noise_level": levels if len(set(levels)) > 1 else levels[0]}

    def notes(self, units: np.ndarray) -> list[str]:
        removed, spared = f"Removed {self.describe(units)}.", int(np.count_nonzero(self.featureless))
        if spared == len(self.featureless):
            return ["No noise was removed: the data show no structure by which to tell it from the signal."]
        return [removed] + [f"Variables left as they are, since nothing predicts them: {spared:,}."] * bool(spared)

    def describe(self, units: np.ndarray) -> str:
        low, middle, high = (f"{size:.3g}" for size in np.quantile(self.deviations * units, [0, 0.5, 1]))
        size = middle if low == high else f"{middle} (from {low} to {high} among the bands or variables)"
        where = " at the mean level" * (self.kind == "poisson")
        return f"{_NAMES[self.kind]} with a standard deviation of {size}{where}, {self.strength:.1%} of the range"

    def remove(self, values: np.ndarray, trusted: np.ndarray, driver: Driver) -> None:
        """In place."""
        for run, model in zip(self.layout.runs, self.models, strict=True):
            part, known = values[..., run], trusted[..., run]
            noisy_ones, sources = _noisy_channels(part, known, self.layout)
            model = replace(model, levels=model.levels[noisy_ones])
            noisy = model.stabilise(part[..., noisy_ones])
            if self.layout.is_sliced:
                estimate = shrink_slices(noisy, trusted, self.layout.tubes)
            else:
                estimate = filtered(noisy, known[..., noisy_ones], self.layout, driver)
            del noisy
            # Noise only widens the range, except that it lifts magnitudes.
            lowest = min(self.extremes.lowest, 0) if self.kind == "rician" else self.extremes.lowest
            estimate = model.signal(estimate).clip(lowest, self.extremes.highest)
            if sources is None:
                np.copyto(part, estimate, where=~self.featureless[run])
            else:
                np.copyto(part, estimate[..., sources], where=~self.featureless[run] & (sources >= 0))
        if self.ground:
            values[self.ground.entries] = self.ground.value


def _noisy_channels(
    values: np.ndarray, trusted: np.ndarray, layout: Layout
) -> tuple[slice | np.ndarray, np.ndarray | None]:
    """The channels with noise of their own. Unless all are, also each channel's place among them, or −1."""
    if not (layout.own_levels or layout.is_sliced):
        firsts = originals(values, trusted)
        if 0 < len(own := np.unique(firsts[firsts >= 0])) < len(firsts):
            return own, np.where(firsts < 0, -1, np.searchsorted(own, firsts))
    return slice(None), None


def _probe(
    values: np.ndarray,
    trusted: np.ndarray,
    layout: Layout,
    ground: Ground | None,
    rng: np.random.Generator,
    effort: float,
) -> NoiseSamples | None:
    if layout.is_sliced:
        return probe_slices(values, trusted, layout.tubes)
    noisy_ones = _noisy_channels(values, trusted, layout)[0]
    values, trusted = values[..., noisy_ones], trusted[..., noisy_ones]
    width = values.shape[-1]
    patch = layout.patch(np.clip(_PER_CHANNEL * width, _SMALLEST, _LARGEST) / width)
    paired = layout.is_ordered and math.prod(patch) <= 2 and trusted.mean() > _PAIRED
    patch = layout.patch(2) if paired else patch
    return probe(values, trusted, patch, layout.own_levels, rng, effort, paired, ground.value if ground else math.nan)
