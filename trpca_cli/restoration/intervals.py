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
        values = self._standardised()
        roughness = np.zeros_like(values)
        for axis in (axis for axis in self.ordered if values.shape[axis] > 1):
            _add_steps(values.swapaxes(0, axis), roughness.swapaxes(0, axis))
            yield np.log(_distances(self.given, axis, entries))
        floor = 0.02 * float(roughness.mean()) + 1e-12

        def around(amounts: np.ndarray, side: int) -> np.ndarray:
            means = uniform_filter(amounts, side, np.float32, axes=self.ordered).ravel()[entries]
            return means.clip(0, out=means)

        yield np.log(around(roughness, _NEAR) + floor)
        yield np.log(around(self.given, _NEAR) + 0.02)
        level = None
        if self.units.size == 1:  # Counts and intensities scatter more the larger they are.
            lowest = float(np.quantile(values.ravel()[:: values.size // 100_000 + 1], 0.001))
            level = np.log((values.ravel()[entries] - lowest).clip(0) + 0.05)
        # Detail that the colours, bands or frames do not share cannot be had from them.
        for axis in (axis for axis, role in enumerate(self.roles) if axis in self.ordered or role is Role.COLOUR):
            if values.shape[axis] > 1:
                values -= np.roll(values, 1, axis)
        detail = np.abs(values, out=values).clip(max=20, out=values)
        yield np.log(around(detail, _NEAR + 2) + 0.02 * float(detail.mean()) + 1e-12)
        del detail, values
        for axis in {*range(self.given.ndim)}.difference(self.ordered):
            known = np.broadcast_to(self.given.mean(axis, np.float32, keepdims=True), self.given.shape)
            yield np.log(known.ravel()[entries] + 0.1)
        yield np.log((density := around(self.given, _FAR)) + 0.01)
        # A fill is smoother than what it stands for, so inside a hole only the observations tell.
        roughness *= self.given
        yield np.log((around(roughness, _FAR) + 0.5 * floor) / (density + 0.01))
        if level is not None:
            yield level

    def _standardised(self) -> np.ndarray:
        observed = self.values[self.given] if self.units.size == 1 else np.empty(0)
        centre = np.median(observed[:: observed.size // 100_000 + 1]) if observed.size else 0
        values = np.divide(self.values - centre, self.units, out=np.empty(self.values.shape, np.float32))
        return np.nan_to_num(values, copy=False)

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


def _add_steps(values: np.ndarray, total: np.ndarray) -> None:
    """The sizes of each entry's steps to its neighbours along the first axis."""
    steps = values[1:] - values[:-1]
    np.abs(steps, out=steps).clip(max=20, out=steps)
    total[1:] += steps
    total[:-1] += steps


def _distances(given: np.ndarray, axis: int, entries: np.ndarray) -> np.ndarray:
    """To the nearest given entry along an axis, or the axis's length if there is none."""
    length = given.shape[axis]
    kind = np.min_scalar_type(-2 * length - 1)
    steps = np.arange(length, dtype=kind).reshape([-1 if each == axis else 1 for each in range(given.ndim)])

    def since_the_last(given: np.ndarray) -> np.ndarray:
        last = np.where(given, steps, kind.type(-length))
        return np.subtract(steps, np.maximum.accumulate(last, axis, out=last), out=last)

    nearest = np.minimum(since_the_last(given), np.flip(since_the_last(np.flip(given, axis)), axis))
    return nearest.ravel()[entries].clip(1, length).astype(np.float32)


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
        widths = np.exp(exponents, out=exponents).astype(final.values.dtype, copy=False)
        widths *= self.factor * final.units_at(entries)
        for (groups, _), factors in zip(final.groups(entries), self.group_factors, strict=True):
            widths *= np.take(factors, groups)
        return np.multiply(widths, np.sqrt(beyond.clip(1)), out=widths)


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
