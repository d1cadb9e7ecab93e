"""What makes an entry hard or easy to fill: the terms from which the size of its error is predicted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter

from trpca_cli.algebra.flanks import Flanks, shortest
from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.variables import index_along, other_axes, variable_axes
from trpca_cli.roles import Role
from trpca_cli.solvers.units import by_variable, some_rows

#: The sides of the neighbourhoods: what lies beside an entry, and what lies around a hole.
_NEAR, _FAR = 3, 13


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
    #: For some ordered axes, the time or position of each index, rising or falling.
    positions: dict[int, np.ndarray]
    depths: np.ndarray

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        given: np.ndarray,
        entries: np.ndarray,
        profile: Profile,
        coordinates: Mapping[int, np.ndarray],
    ) -> Self:
        geometry = profile.geometry
        flanks = geometry.flanks(given, entries)
        positions = {
            axis: own for axis, own in coordinates.items() if axis not in geometry.periodic and _is_monotonic(own)
        }
        spaced = [one.in_usual_steps(positions[one.axis]) if one.axis in positions else one for one in flanks]
        return cls(values, given, entries, profile, flanks, positions, geometry.depths(spaced, len(entries)))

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
        level = self._levels(values)
        # Detail that the colours, bands or frames do not share cannot be had from them.
        for axis in (axis for axis, role in enumerate(roles) if axis in ordered or role is Role.COLOUR):
            values -= np.roll(values, 1, axis)
        detail = np.abs(values, out=values).clip(max=20, out=values)
        yield np.log(around(detail, _NEAR + 2) + 0.02 * float(detail.mean()) + 1e-12)
        del detail, values
        for axis in other_axes(ordered, self.given.ndim):
            known = self.given.mean(axis, np.float32).ravel()
            yield np.log(known[index_along(entries, self.given.shape, other_axes([axis], self.given.ndim))] + 0.1)
        yield level

    def _levels(self, values: np.ndarray) -> np.ndarray:
        """The logarithm of each height over its variable's floor. Counts scatter more the larger they are."""
        columns = by_variable(values, variable_axes(self.profile.roles))
        floors, medians = np.quantile(some_rows(columns), [0.001, 0.5], axis=0).astype(np.float32)
        own = self.profile.variables_at(self.entries, values.shape) if len(floors) > 1 else [0]
        return np.log(((values.ravel()[self.entries] - floors[own]).clip(0) + 0.05) / (medians - floors + 0.05)[own])

    @property
    def _is_helped(self) -> np.ndarray:
        return self.profile.geometry.is_helped(self.given, self.entries)

    def _standardised(self) -> np.ndarray:
        values, quantities, units = self.values, self.profile.quantities, self.profile.units_over(self.values.shape)
        if any(quantities.turns):  # An angle's distance from zero takes the same steps, and never jumps.
            turns = quantities.spread_over(quantities.turns, values.shape)
            values = np.where(turns > 0, np.abs(shortest(values, turns)), values)
        centre = np.median(sample(values)) if units.size == 1 else 0
        values = np.divide(values - centre, units, out=np.empty(values.shape, np.float32))
        return np.nan_to_num(values, copy=False)

    @property
    def indices(self) -> np.ndarray:
        """Entries × axes whose indices differ in kind, such as variables; then whether another series helps."""
        axes = [axis for axis, role in enumerate(self.profile.roles) if role not in (None, Role.SPACE, Role.TIME)]
        columns = [index_along(self.entries, self.values.shape, [axis]).astype(np.int32) for axis in axes]
        return np.column_stack([*columns, self._is_helped]).astype(np.int32, copy=False)


def _is_monotonic(positions: np.ndarray) -> bool:
    return bool((np.diff(positions) >= 0).all() or (np.diff(positions) <= 0).all())


def _add_steps(values: np.ndarray, total: np.ndarray) -> None:
    """The sizes of each entry's steps to its neighbours along the first axis."""
    steps = values[1:] - values[:-1]
    np.abs(steps, out=steps).clip(max=20, out=steps)
    total[1:] += steps
    total[:-1] += steps
