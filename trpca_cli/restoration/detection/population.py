"""Decide whether residuals hold a population of outliers, or only the data's own detail.

Outliers differ from detail in three ways. They also strike where the data are calm. They come in all sizes, while
real detail thins out with size. And they strike alone, while edges and objects cover neighbouring entries.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from trpca_cli.algebra.neighbourhoods import neighbour_mean
from trpca_cli.notes import Detail
from trpca_cli.restoration.detection.inliers import Inliers
from trpca_cli.restoration.policy import Caution

#: The heights tried for a spike, as shares of the data's range. A busy video is calm only at the first.
_HEIGHTS = (1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
#: An entry is calm if that height is this many times the scale of its neighbours' residuals.
_CALM = 7
#: The least share of the observations that must be calm, and of those that must be spikes. Clean pictures, scans
#: and videos had at most 0.1% of spikes, and with 2% of impulses at least 1%.
_CALM_SHARE, _SPIKE_RATE = 0.05, 0.003
#: The most near misses, down to 1/√2 of the height, per spike. A Cauchy tail has 0.41, and lighter ones have more.
_NEAR_MISSES = 0.33
#: Outliers are the exception. Where more than this share of the calm entries are spikes, the prediction is wrong.
_MOST = 0.75
#: Enough entries to count a rate of 0.3% to within 2% of itself.
_SAMPLE = 1 << 20
#: The share of one value from which data count as sparse. A scan's background is large.
SPARSE = 0.93
#: Data are plain noise if their residuals are this share of their deviations.
_UNPREDICTED = 0.8


def is_numerous(count: Any, among: Any) -> Any:
    """Whether so many outliers can be a population; for numbers or arrays."""
    return count >= 4 + _SPIKE_RATE * among


@dataclass(frozen=True)
class SpikeCounts:
    spikes: int
    calm: int
    near_misses: int
    #: The share of doubted entries around the spikes, and around all calm entries.
    clustering: float
    background: float
    #: Whether the spikes are all that the data show.
    are_content: bool
    caution: Caution

    @property
    def lenient(self) -> bool:
        return self.caution is Caution.LENIENT

    @property
    def is_population(self) -> bool:
        return not self._objection

    @property
    def _objection(self) -> str:
        if not is_numerous(self.spikes, self.calm) and not (self.lenient and not self.calm):
            return "too few to tell from real detail"
        if self.lenient:
            return ""
        if self.spikes > _MOST * self.calm:
            return "but that is most of them, as under a flashing light"
        # Several heights are tried, and at one of them a few dozen stars may have few near misses by chance.
        if (
            self.near_misses + 2 * math.sqrt(self.near_misses) * (self.caution is Caution.WARY)
            > _NEAR_MISSES * self.spikes
        ):
            return "but most only just do, as real detail does"
        # Only this spares a field of stars, or a table of counts, in which 3% are spikes. `chance` is three deviations.
        chance = 3 * math.sqrt(self.background / (8 * self.spikes))
        if self.clustering > 3 * self.background / (2 + self.background) + 0.01 + chance:
            return "but they lie together, as edges and objects do"
        if self.caution is Caution.WARY and self.clustering < (self.background - chance) / 2:
            return "but they keep their distance, as the points of a lattice do"
        if self.caution is Caution.WARY and self.are_content:
            return "but the rest shows little else, as around stars or diffraction peaks"
        return ""

    @property
    def verdict(self) -> str:
        count = f"{self.spikes:,} of {self.calm:,} values checked lie far from what the others predict"
        if not self.calm:
            advice = "" if self.lenient else " solver.outliers=true looks anyway."
            return f"The data are too rough to tell outliers from detail.{advice}"
        if self.is_population:
            return f"The data hold scattered outliers: {count}."
        if not is_numerous(self.spikes, self.calm):
            return Detail(f"No sign of scattered outliers: {count}.")
        return f"No sign of scattered outliers: {count}, {self._objection}. solver.outliers=true removes them anyway."


def weigh_evidence(residual: np.ndarray, mask: np.ndarray, inliers: Inliers, run: int, caution: Caution) -> SpikeCounts:
    """The counts at the first height that shows a population, or else at the one with the most spikes."""
    seen = np.flatnonzero(mask & inliers.struck[:, None, None])
    seen = seen[:: len(seen) // _SAMPLE + 1]
    run = run if inliers.struck.all() else 1
    sizes, scales = np.abs(residual.ravel()[seen]), inliers.scale.ravel()[seen]
    doubted = neighbour_mean(inliers.doubted().astype(residual.dtype), run).ravel()[seen]
    observed = neighbour_mean(mask.astype(residual.dtype), run).ravel()[seen]
    found = []
    for height in inliers.extent * np.array(_HEIGHTS):
        calm = _CALM * scales < height
        if np.count_nonzero(calm) >= _CALM_SHARE * len(seen):
            spikes = calm & (sizes > height)
            near_misses = calm & ~spikes & (sizes > height / math.sqrt(2))
            clustering, background = (
                float(doubted[among].sum() / (observed[among].sum() + 1e-9)) for among in (spikes, calm)
            )
            are_content = caution is Caution.WARY and _are_content(
                inliers.values.ravel()[seen], residual.ravel()[seen], spikes, inliers.weights.ravel()[seen] > 0.5
            )
            found.append(
                SpikeCounts(
                    int(spikes.sum()),
                    int(calm.sum()),
                    int(near_misses.sum()),
                    clustering,
                    background,
                    are_content,
                    caution,
                )
            )
    return max(
        found, key=lambda one: (one.is_population, one.spikes), default=SpikeCounts(0, 0, 0, 0, 0, False, caution)
    )


def _are_content(values: np.ndarray, residuals: np.ndarray, spikes: np.ndarray, are_inliers: np.ndarray) -> bool:
    """Whether the rest is plain noise, or the spikes are sources: of one sign and many heights, towering over it."""
    if not (spikes.any() and are_inliers.any()):
        return False
    rest, heights = values[are_inliers], residuals[spikes]
    if np.abs(residuals[are_inliers]).mean() > _UNPREDICTED * np.abs(rest - np.median(rest)).mean():
        return True
    low, middle, high = np.quantile(np.abs(heights), [0.25, 0.5, 0.75])
    is_one_sided = abs(np.sign(heights).mean()) > 0.9
    return bool(is_one_sided and high - low > middle / 3 and middle > 2 * np.ptp(np.quantile(rest, [0.01, 0.99])))


def is_made_of_spikes(values: np.ndarray, commonest_share: float) -> bool:
    """Whether these are labels or small counts, or so often one value that the other entries are the content."""
    counts = np.unique(values[:: len(values) // 100000 | 1], return_counts=True)[1]
    return bool(len(counts) < min(16, counts.sum() / 4) or counts.max(initial=0) >= commonest_share * counts.sum())
