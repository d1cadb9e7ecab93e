"""Intervals that follow the local difficulty, with a width that is calibrated on hidden values.

Their errors, over the sizes that `ErrorSizes` predicts, give the factor for which 90% of them fall inside, at each
depth (split conformal prediction).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from trpca_cli.restoration.assessment import HeldOut
from trpca_cli.restoration.error_sizes import ERRORS_PER_TERM, ErrorSizes
from trpca_cli.restoration.geometry import DEPTH_GROUPS, depth_groups
from trpca_cli.restoration.misses import Misses
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.surroundings import Surroundings
from trpca_cli.restoration.variables import index_along
from trpca_cli.solvers.units import by_variable

COVERAGE = 0.9
_NORMAL_WIDTH = float(ndtri((1 + COVERAGE) / 2))


@dataclass(frozen=True)
class Intervals:
    sizes: ErrorSizes
    depth_factors: list[float]
    #: For each variable, the largest error of a hidden value. The terms' extremes may multiply to more than any.
    largest: list[float]
    #: The greatest depth of a hidden value.
    reach: float
    #: The half-width that the deeper hidden values needed, over the root of their depth.
    growth: float
    #: As in `HeldOut`.
    tilt: float
    #: For the quantities that have a few levels, if any were hidden.
    misses: Misses | None

    @classmethod
    def calibrated(cls, errors: np.ndarray, held: HeldOut, profile: Profile) -> Self:
        is_discrete = np.take(profile.quantities.is_discrete, held.quantities)
        misses = Misses.fitted(errors[is_discrete], held.among(is_discrete), profile) if is_discrete.any() else None
        if misses and not is_discrete.all():
            errors, held = errors[~is_discrete], held.among(~is_discrete)
        sizes, depths = np.abs(errors) + 1e-12, held.depths
        model = ErrorSizes.fitted(sizes, held, len(profile.geometry.axes))
        ratios = sizes / model.at(held.terms.T, held.indices)
        overall, groups, depth_factors = _conformal(ratios), depth_groups(depths), []
        for own in (ratios[groups == group] for group in range(DEPTH_GROUPS)):
            say = len(own) / (len(own) + ERRORS_PER_TERM * held.run)
            depth_factors.append(overall * (_conformal(own) / overall) ** say if len(own) else overall)
        largest, reach = np.zeros(len(profile.units)), float(depths.max())
        np.maximum.at(largest, held.variables, sizes)
        largest[np.bincount(held.variables, minlength=len(largest)) < ERRORS_PER_TERM] = sizes.max()
        growth = _conformal((sizes / np.sqrt(depths))[depths >= reach / 4], reach)
        return cls(model, depth_factors, largest.tolist(), reach, growth, float(held.tilts.mean()), misses)

    def of_hidden(self, held: HeldOut, profile: Profile) -> np.ndarray:
        """The half-widths, in usual deviations."""
        widths = self._calibrated(held.terms.T, held.indices, held.depths, held.variables)
        if self.misses is None:
            return widths
        discrete = self.misses.half_widths(held.terms.T, held.indices, held.quantities, COVERAGE)
        is_discrete = np.take(profile.quantities.is_discrete, held.quantities)
        return np.where(is_discrete, discrete / np.take(profile.units, held.variables), widths)

    def half_widths(self, around: Surroundings) -> np.ndarray:
        """In the data's units."""
        profile, shape, indices = around.profile, around.values.shape, around.indices
        variables = profile.variables_at(around.entries, shape) if len(profile.units) > 1 else np.zeros(1, int)
        widths = self._calibrated(around.terms(), indices, around.depths, variables)
        # Past the depths that were tried, errors are taken to grow as a random walk does.
        widths *= np.sqrt(np.maximum(around.depths / self.reach, 1))
        # That far in, only the fill lies around an entry, and its calm must not narrow the interval.
        np.maximum(widths, self.growth * np.sqrt(around.depths), out=widths, where=around.depths > self.reach)
        # If the gaps select for what can be predicted of a value, they may select as strongly for the rest of it.
        widths *= 1 + min(abs(self.tilt) / _NORMAL_WIDTH, 1)
        widths = widths * np.take(profile.units, variables)
        if self.misses is None:
            return widths
        quantities = index_along(around.entries, shape, profile.quantities.axes)
        discrete = self.misses.half_widths(around.terms(), indices, quantities, COVERAGE)
        if (is_far := around.depths > self.reach).any():  # Any level may lie there, or one that was never seen.
            columns = by_variable(around.values, list(profile.quantities.axes))
            spans = np.fmax.reduce(columns) - np.fmin.reduce(columns)
            discrete[is_far] = np.maximum(spans[quantities[is_far]], widths[is_far])
        return np.where(np.take(profile.quantities.is_discrete, quantities), discrete, widths)

    def _calibrated(
        self, terms: Iterable[np.ndarray], indices: np.ndarray, depths: np.ndarray, variables: np.ndarray
    ) -> np.ndarray:
        """For values that are missing as the hidden ones were."""
        widths = self.sizes.at(terms, indices)
        widths *= np.take(self.depth_factors, depth_groups(np.minimum(depths, self.reach)))
        return np.minimum(widths, np.take(self.largest, variables), out=widths)


def _conformal(ratios: np.ndarray, run: float = 1) -> float:
    """So many values in a `run` are missed alike, and count as one."""
    return float(np.quantile(ratios, min(1.0, COVERAGE * (1 + run / len(ratios))), method="higher"))
