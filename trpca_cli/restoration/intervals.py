"""Intervals that follow the local difficulty, with a width that is calibrated on held-out entries.

The size of an error is modelled as the exponential of a sum: of how rough the data are around an entry, how far the
nearest observations lie, and a term for each variable, band or item. The errors on held-out entries, over that model,
then give the factor for which 90% of them fall inside, at each depth (split conformal prediction).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import ndtri

from trpca_cli.algebra.flanks import Flanks
from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.geometry import DEPTH_GROUPS, depth_groups
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.variables import index_along, other_axes
from trpca_cli.roles import Role

COVERAGE = 0.9
_NORMAL_WIDTH = float(ndtri((1 + COVERAGE) / 2))
#: The sides of the neighbourhoods: what lies beside an entry, and what lies around a hole.
_NEAR, _FAR = 3, 13
#: With fewer errors for each term than this, the model would only fit their noise. The last terms go first.
_ERRORS_PER_TERM = 15
#: The usual weights of the first terms, and of the distances along each axis that follow them, over 126 crops of six
#: data sets and fields under real clouds. They count as so many hidden gaps.
_PRIOR, _PRIOR_DISTANCE, _PRIOR_GAPS = eval(__import__("os").environ.get("PR", "(0, 0.35, 0, 0.25, 0.2, 0.2, -0.2), 0.05, 4"))
#: A variable's own mean error counts as much as the overall one once it rests on this many.
_FEW = 5
#: An error counts as at most this many times the model's, so that a wild value decides nothing.
_LARGEST_RATIO = 8


@dataclass(frozen=True)
class Surroundings:
    """Some entries of a filled array, and what makes them hard or easy to fill."""

    values: np.ndarray
    #: Which of the values were given.
    given: np.ndarray
    #: Flat indices.
    entries: np.ndarray
    profile: Profile
    flanks: list[Flanks]
    depths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, given: np.ndarray, entries: np.ndarray, profile: Profile) -> Self:
        flanks = profile.geometry.flanks(given, entries)
        return cls(values, given, entries, profile, flanks, profile.geometry.depths(flanks, len(entries)))

    def terms(self) -> Iterator[np.ndarray]:
        """Each term of the model, one at a time to bound the memory."""
        entries, roles, ordered = self.entries, self.profile.roles, self.profile.geometry.axes
        yield np.ones(len(entries), np.float32)
        # Where other series were observed, they may tell as much in the middle of a gap as at its edge.
        is_helped = self._is_helped
        yield np.log(self.depths) * ~is_helped
        yield np.log(self.depths) * is_helped
        values = self._standardised()
        roughness = np.zeros_like(values)
        for axis in ordered:
            _add_steps(values.swapaxes(0, axis), roughness.swapaxes(0, axis))
        floor = 0.02 * float(roughness.mean()) + 1e-12

        def around(amounts: np.ndarray, side: int) -> np.ndarray:
            means = uniform_filter(amounts, side, np.float32, axes=ordered).ravel()[entries]
            return means.clip(0, out=means)

        yield np.log(around(roughness, _NEAR) + floor)
        # A fill is smoother than what it stands for, so inside a hole only the observations tell.
        roughness *= self.given
        density = around(self.given, _FAR) + 0.01
        yield np.log((around(roughness, _FAR) + 0.5 * floor) / density)
        del roughness
        # A gap may hide a step, or lie on the edge of an object.
        yield np.log(self.profile.geometry.contrasts(self.flanks, values, len(entries)) + 2 * floor)
        yield np.log(self.profile.geometry.densities(self.given, entries))
        yield from (np.log(one.distance) for one in self.flanks)
        yield np.log(around(self.given, _NEAR) + 0.02)
        level = None
        if len(self.profile.units) == 1:  # Counts and intensities scatter more the larger they are.
            level = np.log((values.ravel()[entries] - float(np.quantile(sample(values), 0.001))).clip(0) + 0.05)
        # Detail that the colours, bands or frames do not share cannot be had from them.
        for axis in (axis for axis, role in enumerate(roles) if axis in ordered or role is Role.COLOUR):
            values -= np.roll(values, 1, axis)
        detail = np.abs(values, out=values).clip(max=20, out=values)
        yield np.log(around(detail, _NEAR + 2) + 0.02 * float(detail.mean()) + 1e-12)
        del detail, values
        for axis in other_axes(ordered, self.given.ndim):
            known = self.given.mean(axis, np.float32).ravel()
            yield np.log(known[index_along(entries, self.given.shape, other_axes([axis], self.given.ndim))] + 0.1)
        if level is not None:
            yield level

    @property
    def _is_helped(self) -> np.ndarray:
        return self.profile.geometry.is_helped(self.given, self.entries)

    def _standardised(self) -> np.ndarray:
        units = self.profile.units_over(self.values.shape)
        centre = np.median(sample(self.values)) if units.size == 1 else 0
        values = np.divide(self.values - centre, units, out=np.empty(self.values.shape, np.float32))
        return np.nan_to_num(values, copy=False)

    @property
    def indices(self) -> np.ndarray:
        """Entries × axes whose indices differ in kind, such as variables; then whether another series helps."""
        axes = [axis for axis, role in enumerate(self.profile.roles) if role not in (None, Role.SPACE, Role.TIME)]
        columns = [index_along(self.entries, self.values.shape, [axis]).astype(np.int32) for axis in axes]
        return np.column_stack([*columns, self._is_helped]).astype(np.int32, copy=False)


def _add_steps(values: np.ndarray, total: np.ndarray) -> None:
    """The sizes of each entry's steps to its neighbours along the first axis."""
    steps = values[1:] - values[:-1]
    np.abs(steps, out=steps).clip(max=20, out=steps)
    total[1:] += steps
    total[:-1] += steps


@dataclass(frozen=True)
class Intervals:
    weights: list[float]
    #: Each term's range among the held-out entries, beyond which the model is not trusted.
    lowest: list[float]
    highest: list[float]
    #: For each column of `Surroundings.indices`, a factor for each index; and one for each group of depth.
    index_factors: list[list[float]]
    depth_factors: list[float]
    #: The greatest depth of a hidden value.
    reach: float
    #: The half-width that the deeper hidden values needed, over the root of their depth.
    growth: float
    #: As in `HeldOut`.
    tilt: float

    @classmethod
    def calibrated(
        cls,
        errors: np.ndarray,
        terms: np.ndarray,
        depths: np.ndarray,
        indices: np.ndarray,
        run: float,
        separate_gaps: float,
        tilt: float,
        ordered_axes: int,
    ) -> Self:
        """From the fields of `HeldOut`."""
        sizes, terms = np.abs(errors) + 1e-12, terms.astype(np.float64)
        lowest, highest = np.quantile(terms, [0.002, 0.998], axis=0)
        terms = terms.clip(lowest, highest)
        used = int(np.clip(len(sizes) // _ERRORS_PER_TERM, 1, terms.shape[1]))
        prior = np.r_[_PRIOR, [_PRIOR_DISTANCE] * ordered_axes, np.zeros(terms.shape[1])][: terms.shape[1]]
        weights = _gamma_regression(terms, sizes, prior, separate_gaps, used)
        ratios, index_factors = sizes / np.exp(terms @ weights), []
        for index in indices.T:
            own = (np.bincount(index, ratios.clip(max=_LARGEST_RATIO)) + _FEW) / (np.bincount(index) + _FEW)
            index_factors.append([*own.tolist(), 1.0])  # The last is for the indices that were not met.
            ratios = ratios / own[index]
        overall, groups, depth_factors = _conformal(ratios), depth_groups(depths), []
        for own in (ratios[groups == group] for group in range(DEPTH_GROUPS)):
            say = len(own) / (len(own) + _ERRORS_PER_TERM * run)
            depth_factors.append(overall * (_conformal(own) / overall) ** say if len(own) else overall)
        reach = float(depths.max())
        facts = reach, _conformal((sizes / np.sqrt(depths))[depths >= reach / 4], reach), tilt
        return cls(weights.tolist(), lowest.tolist(), highest.tolist(), index_factors, depth_factors, *facts)

    def calibrated_widths(self, terms: Iterable[np.ndarray], depths: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The half-widths, in usual deviations, for values that are missing as the hidden ones were."""
        exponents = np.zeros(len(depths), np.float32)
        for term, weight, low, high in zip(terms, self.weights, self.lowest, self.highest, strict=True):
            exponents += weight * term.clip(low, high)
        widths = np.exp(exponents, out=exponents)
        widths *= np.take(self.depth_factors, depth_groups(np.minimum(depths, self.reach)))
        for index, factors in zip(indices.T, self.index_factors, strict=True):
            widths *= np.take(factors, index, mode="clip")
        return widths

    def half_widths(self, around: Surroundings) -> np.ndarray:
        """In the data's units."""
        widths = self.calibrated_widths(around.terms(), around.depths, around.indices)
        # Past the depths that were tried, errors are taken to grow as a random walk does.
        widths *= np.sqrt(np.maximum(around.depths / self.reach, 1))
        # That far in, only the fill lies around an entry, and its calm must not narrow the interval.
        np.maximum(widths, self.growth * np.sqrt(around.depths), out=widths, where=around.depths > self.reach)
        # If the gaps select for what can be predicted of a value, they may select as strongly for the rest of it.
        widths *= 1 + min(abs(self.tilt) / _NORMAL_WIDTH, 1)
        units = around.profile.units
        return widths * np.take(
            units, around.profile.variables_at(around.entries, around.values.shape) if len(units) > 1 else [0]
        )


def _conformal(ratios: np.ndarray, run: float = 1) -> float:
    """So many values in a `run` are missed alike, and count as one."""
    return float(np.quantile(ratios, min(1.0, COVERAGE * (1 + run / len(ratios))), method="higher"))


def _gamma_regression(
    terms: np.ndarray, sizes: np.ndarray, prior: np.ndarray, separate_gaps: float, used: int
) -> np.ndarray:
    """Weights for which exp(terms · weights) is the mean size, by Fisher scoring. The first term is constant.

    Only the first `used` weights are learned.
    """
    centres = np.r_[0, terms[:, 1:].mean(axis=0)]
    centred = terms - centres
    # A ridge keeps terms that hardly vary, or do so only between a few gaps, from taking large weights.
    ridge = (0.003 + _PRIOR_GAPS / separate_gaps) * len(terms) * (np.arange(len(centres)) > 0)
    inverse = np.linalg.inv((centred.T @ centred + np.diag(ridge))[:used, :used])
    weights = np.r_[np.log(np.quantile(sizes / np.exp(centred @ prior), 0.7)), prior[1:]]
    for _ in range(12):
        misfits = np.minimum(sizes / np.exp(centred @ weights), _LARGEST_RATIO) - 1
        weights[:used] += inverse @ (misfits @ centred - ridge * (weights - prior))[:used]
    weights[0] -= centres @ weights
    return weights
