"""Intervals that follow the local difficulty, with a width that is calibrated on held-out entries.

The size of an error is modelled as the exponential of a sum: of how rough the data are around an entry, how far the
nearest observations lie, and a term for each variable, band or item. The errors on held-out entries, over that model,
then give the factor for which 90% of them fall inside (split conformal prediction).
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter

from trpca_cli.roles import Role, Roles

COVERAGE = 0.9
#: The sides of the neighbourhoods: what lies beside an entry, and what lies around a hole.
_NEAR, _FAR = 3, 13
#: With fewer errors for each term than this, the model would only fit their noise. The last terms go first.
_ERRORS_PER_TERM = 15
#: A variable's own mean error counts as much as the overall one once it rests on this many.
_FEW = 5
#: An error counts as at most this many times the model's, so that a wild value decides nothing.
_LARGEST_RATIO = 8


@dataclass(frozen=True)
class Filled:
    """An array without gaps, and which of its entries were given."""

    values: np.ndarray
    given: np.ndarray
    roles: Roles
    #: The usual deviation of each variable, broadcastable to the values.
    units: np.ndarray

    @property
    def ordered(self) -> list[int]:
        lengths = self.values.shape
        return [axis for axis, role in enumerate(self.roles) if (role.is_ordered if role else lengths[axis] > 4)]

    def terms(self, entries: np.ndarray) -> Iterator[np.ndarray]:
        """Each term at these flat indices, one at a time to bound the memory."""
        yield np.ones(len(entries), np.float32)
        observed = self.values[self.given] if self.units.size == 1 else np.empty(0)
        centres = np.median(observed[:: observed.size // 100_000 + 1]) if observed.size else 0
        values = np.nan_to_num((self.values - centres) / self.units).astype(np.float32)
        roughness, given = np.zeros_like(values), self.given.astype(np.float32)
        for axis in (axis for axis in self.ordered if values.shape[axis] > 1):
            steps, total = (
                np.abs(np.diff(values, axis=axis)).clip(max=20).swapaxes(0, axis),
                roughness.swapaxes(0, axis),
            )
            total[1:] += steps
            total[:-1] += steps
            yield np.log(_distances(self.given, axis, entries))
        floor = 0.02 * float(roughness.mean()) + 1e-12

        def around(amounts: np.ndarray, side: int) -> np.ndarray:
            return uniform_filter(amounts, side, axes=self.ordered).ravel()[entries].clip(0)

        yield np.log(around(roughness, _NEAR) + floor)
        yield np.log(around(given, _NEAR) + 0.02)
        # Detail that the colours, bands or frames do not share cannot be had from them.
        detail = values
        for axis in (axis for axis, role in enumerate(self.roles) if axis in self.ordered or role is Role.COLOUR):
            detail = detail - np.roll(detail, 1, axis) if detail.shape[axis] > 1 else detail
        detail = np.abs(detail).clip(max=20)
        yield np.log(around(detail, _NEAR + 2) + 0.02 * float(detail.mean()) + 1e-12)
        del detail
        for axis in {*range(values.ndim)}.difference(self.ordered):
            known = np.broadcast_to(given.mean(axis=axis, keepdims=True), values.shape)
            yield np.log(known.ravel()[entries] + 0.1)
        yield np.log((density := around(given, _FAR)) + 0.01)
        # A fill is smoother than what it stands for, so inside a hole only the observations tell.
        yield np.log((around(roughness * given, _FAR) + 0.5 * floor) / (density + 0.01))
        if self.units.size == 1:  # Counts and intensities scatter more the larger they are.
            level = values.ravel()[entries] - np.quantile(values.ravel()[:: values.size // 100_000 + 1], 0.001)
            yield np.log(level.clip(0) + 0.05)

    def depths(self, entries: np.ndarray) -> np.ndarray:
        """How far each entry lies from a given one, along the ordered axis where that is least."""
        axes = [axis for axis in self.ordered if self.values.shape[axis] > 1]
        depths = (_distances(self.given, axis, entries) for axis in axes)
        return functools.reduce(np.minimum, depths) if axes else np.ones(len(entries), np.float32)

    def groups(self, entries: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Each entry's index along each axis whose indices differ in kind, and that axis's length."""
        shape = self.values.shape
        for axis, role in enumerate(self.roles):
            if shape[axis] > 1 and (axis not in self.ordered or role is Role.BAND):
                yield entries // math.prod(shape[axis + 1 :]) % shape[axis], shape[axis]

    def units_at(self, entries: np.ndarray) -> np.ndarray:
        if self.units.size == 1:
            return self.units.ravel()
        return np.broadcast_to(self.units, self.values.shape)[np.unravel_index(entries, self.values.shape)]


def _distances(given: np.ndarray, axis: int, entries: np.ndarray) -> np.ndarray:
    """To the nearest given entry along an axis, or the axis's length if there is none."""
    length = given.shape[axis]
    steps = np.arange(length, dtype=np.int32).reshape([-1 if each == axis else 1 for each in range(given.ndim)])
    own = entries // math.prod(given.shape[axis + 1 :]) % length
    before = np.maximum.accumulate(np.where(given, steps, np.int32(-length)), axis).ravel()[entries]
    after = np.flip(np.minimum.accumulate(np.flip(np.where(given, steps, np.int32(2 * length)), axis), axis), axis)
    return np.minimum(own - before, after.ravel()[entries] - own).clip(1, length).astype(np.float32)


@dataclass(frozen=True)
class Misses:
    """A trial fit's errors on entries that it did not see, with what the model of their size takes."""

    sizes: np.ndarray
    terms: np.ndarray
    groups: list[tuple[np.ndarray, int]]
    #: The greatest of their `Filled.depths`.
    reach: float

    @classmethod
    def of(cls, trial: Filled, held: np.ndarray, errors: np.ndarray) -> Self:
        """`held` has flat indices."""
        sizes = np.abs(errors) / trial.units_at(held) + 1e-12
        terms = np.column_stack(list(trial.terms(held)))
        return cls(sizes, terms, list(trial.groups(held)), float(trial.depths(held).max()))

    def __add__(self, other: Self) -> "Misses":
        pairs = zip(self.groups, other.groups, strict=True)
        groups = [(np.r_[own, others], count) for (own, count), (others, _) in pairs]
        reach = max(self.reach, other.reach)
        return Misses(np.r_[self.sizes, other.sizes], np.r_[self.terms, other.terms], groups, reach)


@dataclass(frozen=True)
class Intervals:
    weights: list[float]
    #: Each term's range among the held-out entries, beyond which the model is not trusted.
    lowest: list[float]
    highest: list[float]
    group_factors: list[list[float]]
    factor: float
    reach: float

    @classmethod
    def calibrated(cls, misses: Misses) -> Self:
        sizes, terms = misses.sizes, misses.terms.astype(np.float64)
        lowest, highest = np.quantile(terms, [0.002, 0.998], axis=0)
        terms = terms.clip(lowest, highest)
        used = int(np.clip(len(sizes) // _ERRORS_PER_TERM, 1, terms.shape[1]))
        weights = np.zeros(terms.shape[1])
        weights[:used] = _gamma_regression(terms[:, :used], sizes)
        ratios, group_factors = sizes / np.exp(terms @ weights), []
        for groups, count in misses.groups:
            sums = np.bincount(groups, ratios.clip(max=_LARGEST_RATIO), count)
            group_factors.append((sums + _FEW) / (np.bincount(groups, minlength=count) + _FEW))
            ratios = ratios / group_factors[-1][groups]
        share = min(1.0, COVERAGE * (1 + 1 / len(sizes)))
        factor = float(np.quantile(ratios, share, method="higher"))
        factors = [own.tolist() for own in group_factors]
        return cls(weights.tolist(), lowest.tolist(), highest.tolist(), factors, factor, misses.reach)

    def half_widths(self, final: Filled, entries: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        """`beyond` is each entry's depth over `reach`. Past 1, errors are taken to grow as a random walk does."""
        exponents = np.zeros(len(entries), np.float32)
        for term, weight, low, high in zip(final.terms(entries), self.weights, self.lowest, self.highest, strict=True):
            exponents += weight * term.clip(low, high)
        widths = self.factor * np.exp(exponents) * final.units_at(entries)
        for (groups, _), factors in zip(final.groups(entries), self.group_factors, strict=True):
            widths *= np.take(factors, groups)
        return widths * np.sqrt(beyond.clip(1))


def _gamma_regression(terms: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Weights for which exp(terms · weights) is the mean size, by Fisher scoring. The first term is constant."""
    centres = np.r_[0, terms[:, 1:].mean(axis=0)]
    centred = terms - centres
    # A slight ridge keeps terms that hardly vary from taking large weights.
    step = np.linalg.solve(centred.T @ centred + 0.003 * len(terms) * np.eye(len(centres)), centred.T)
    weights = np.r_[np.log(np.quantile(sizes, 0.7)), np.zeros(len(centres) - 1)]
    for _ in range(12):
        weights += step @ (np.minimum(sizes / np.exp(centred @ weights), _LARGEST_RATIO) - 1)
    weights[0] -= centres @ weights
    return weights
