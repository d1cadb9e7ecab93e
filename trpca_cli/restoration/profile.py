"""What is measured once, so that no later stage guesses again."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from trpca_cli.restoration.axes import ordered_axes
from trpca_cli.restoration.block import Block
from trpca_cli.restoration.folding import Folding
from trpca_cli.restoration.geometry import Geometry
from trpca_cli.restoration.quantities import Quantities
from trpca_cli.restoration.variables import index_along, usual_deviations, variable_axes
from trpca_cli.roles import Role, Roles

Period = int | Literal["auto"] | None

_GLOBE = 360
#: Across the seam of a periodic axis, values differ by under this many times what they do beside it.
_SEAM = 3


@dataclass(frozen=True)
class Profile:
    """Plain values, which hold for every block of the same data."""

    #: As declared.
    roles: Roles
    geometry: Geometry
    quantities: Quantities
    #: The steps of a cycle by which the time axis is folded.
    period: int | None
    #: Each variable's usual deviation.
    units: list[float]

    @classmethod
    def of(cls, block: Block, roles: Roles, period: Period, adapts: bool, overview: np.ndarray | None = None) -> Self:
        """`overview` is a sample of all the data, if the block is only a part.

        Unless the solver `adapts`, it is a published model, and gets the axes and the values as the user gave them.
        """
        observed = block.observed
        overview = observed if overview is None else overview
        ordered = ordered_axes(observed, roles)
        periodic = [axis for axis in ordered if adapts and roles[axis] is Role.SPACE and _spans_the_globe(block, axis)]
        geometry = Geometry.of(observed, ordered, periodic)
        quantities = Quantities.of(observed, overview, roles, geometry) if adapts else Quantities.unconstrained()
        spaced = block.spacing.apply(observed, np.nan) if block.spacing else observed
        folding = Folding.of(spaced, roles, period if adapts or period != "auto" else None)
        units = usual_deviations(overview, roles).ravel().tolist()
        return cls(roles, geometry, quantities, folding.period if folding else None, units)

    def variables_at(self, entries: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return index_along(entries, shape, variable_axes(self.roles))

    def units_over(self, shape: tuple[int, ...]) -> np.ndarray:
        """Broadcastable to the data."""
        return np.reshape(
            self.units, [n if role is Role.VARIABLE else 1 for n, role in zip(shape, self.roles, strict=True)]
        )


def _spans_the_globe(block: Block, axis: int) -> bool:
    """Whether one more step along the axis would complete 360, and the values do not belie that."""
    if (positions := block.coordinates.get(axis)) is None or len(positions) < 4:
        return False
    steps = np.diff(positions) % _GLOBE
    if not any(
        np.allclose(each * len(positions), _GLOBE, rtol=0.3 / len(positions)) for each in (steps, _GLOBE - steps)
    ):
        return False
    first, second, last = (block.observed.take(index, axis) for index in (0, 1, -1))
    known = ~np.isnan(first + second + last)
    return bool(np.abs(first - last)[known].sum() <= _SEAM * np.abs(first - second)[known].sum())
