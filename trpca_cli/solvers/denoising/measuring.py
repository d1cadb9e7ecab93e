"""Find the law that best explains probes of the noise."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from scipy import special

from trpca_cli.solvers.denoising.laws import Kind, Law
from trpca_cli.solvers.denoising.probes import Probes

#: What each kind must gain over the Gaussian in twice the log-likelihood per degree of freedom.
_MARGINS = {"gaussian": 0.0, "rician": 0.002, "poisson": 0.03}
#: A probe's energy counts in full up to this many deviations over its expected value.
_CLIP = 5
#: The least level, as a share of the channel's magnitude: about the rounding of single precision.
_LEAST = 1e-6
#: Values that are never negative are magnitudes if normal noise would have made this many so.
_NEGATIVES = 20
_SAMPLE = 100_000


@dataclass(frozen=True)
class Stated:
    """What the user said of the noise. There is one level for all channels, or one for each."""

    kind: Kind | Literal["auto"] = "auto"
    levels: np.ndarray | None = None


@dataclass(frozen=True)
class Floor:
    """What the lowest observations show of the kind of noise."""

    value: float
    #: Whether many share the lowest value, as counts and clipped values do, and magnitudes do not.
    is_shared: bool
    #: The step between the lowest values, if they are evenly spaced as counts are; else 0.
    step: float
    count: int

    @classmethod
    def of(cls, values: np.ndarray, trusted: np.ndarray) -> "Floor":
        lowest, stride = float(values.min(where=trusted, initial=np.inf)), values.size // _SAMPLE | 1
        sample = values.ravel()[::stride][trusted.ravel()[::stride]]
        steps = np.diff(np.unique(sample)[:40])
        step = float(steps.min()) if len(steps) else 0.0
        even = step and np.abs(steps / step - np.round(steps / step)).max() < 0.01 and np.median(steps) < 3 * step
        shared = np.count_nonzero(sample == lowest) > 2 + 0.001 * len(sample)
        return cls(lowest, bool(shared), step * bool(even), int(np.count_nonzero(trusted)))


def find_law(probes: Probes, own_levels: bool, floor: Floor, stated: Stated) -> Law:
    laws = {kind: _fitted(probes, kind, 0, own_levels) for kind in get_args(Kind) if kind != "poisson"}
    darks = _darks(probes, floor)
    laws["poisson"] = min(
        (_fitted(probes, "poisson", dark, own_levels) for dark in darks), key=partial(_misfit, probes)
    )
    counted = _counted(probes, floor, own_levels)
    kind = stated.kind
    if kind == "auto":
        # A level that is stated alone is a standard deviation.
        options = ["gaussian"] + ["rician"] * (floor.value >= 0) + ["poisson"] * (stated.levels is None)
        negatives = floor.count * special.ndtr(-probes.means / laws["gaussian"].levels).mean()
        if counted and "poisson" in options:
            options = ["poisson"]
        elif floor.value >= 0 and not floor.is_shared and negatives > _NEGATIVES:
            options.remove("gaussian")
        chance = 30 / max(probes.freedom.sum(), 1)
        scores = {one: _misfit(probes, laws[one]) + _MARGINS[one] + chance * (one != "gaussian") for one in options}
        kind = laws[min(scores, key=scores.__getitem__)].kind
    law = counted if counted and kind == "poisson" else laws[kind]
    return law if stated.levels is None else Law(law.kind, np.broadcast_to(stated.levels, law.levels.shape), law.dark)


def _counted(probes: Probes, floor: Floor, own_levels: bool) -> Law | None:
    """The law of plain counts, if the values rise in even steps from zero and vary as much as such counts do."""
    if not floor.step or not (floor.is_shared or floor.value >= 0):
        return None
    dark = floor.value if floor.is_shared else 0.0
    ratio = np.median(_fitted(probes, "poisson", dark, own_levels).levels) / floor.step
    return Law("poisson", np.full(probes.means.shape[1], floor.step), dark) if 0.85 < ratio < 1.25 else None


def deviations(probes: Probes, law: Law) -> np.ndarray:
    """Each channel's standard deviation: for photons, at its mean brightness."""
    return np.sqrt(law.variance(probes.means).mean(axis=0)) if law.kind == "poisson" else law.levels


def _darks(probes: Probes, floor: Floor) -> list[float]:
    """Zero, and values from just under the darkest patches to far below them, as with an offset or read-out noise."""
    if floor.is_shared:
        return [floor.value]
    low, high = np.quantile(probes.means, [0.002, 0.9]).tolist()
    return [low - (high - low) * share for share in (0.01, 0.04, 0.15, 0.5)] + [0.0] * (floor.value >= 0)


def _fitted(probes: Probes, kind: Kind, dark: float, own_levels: bool) -> Law:
    """The levels at which the energies are as large as expected."""
    over = 0 if own_levels else (0, 1)
    magnitudes = np.abs(probes.means).max(axis=over)
    least = _LEAST * np.where(magnitudes > 0, magnitudes, 1) * np.ones(probes.means.shape[1])
    freedom = probes.freedom.sum(axis=over) + 1e-9
    law = Law(kind, np.maximum(np.sqrt(probes.energies.sum(axis=over) / freedom), least), dark)
    for _ in range(6):
        ratios = _relative(probes, law.variance(probes.means)).sum(axis=over) / freedom
        law = Law(kind, np.maximum(law.levels * ratios ** (1 if kind == "poisson" else 0.5), least), dark)
    return law


def _relative(probes: Probes, variances: np.ndarray) -> np.ndarray:
    """The energies over these variances. Far above its expected value, an energy counts by its logarithm."""
    energies, limits = probes.energies / variances, probes.freedom + _CLIP * (np.sqrt(2 * probes.freedom) + 1)
    return np.minimum(energies, limits) + limits * np.log(np.maximum(energies / limits, 1))


def _misfit(probes: Probes, law: Law) -> float:
    variances = law.variance(probes.means)
    total = np.sum(probes.freedom * np.log(variances) + _relative(probes, variances)) / (probes.freedom.sum() + 1e-9)
    return float(total) if math.isfinite(total) else math.inf
