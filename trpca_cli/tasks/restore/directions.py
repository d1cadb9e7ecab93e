"""Series of compass directions, in which 359° lies beside 1°, and their mean is not 180°."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.roles import Role, Roles, axes_with

_TURN = 360
_NAME = re.compile(r"dir|heading|bearing|azimuth|course|(?<![a-z])(wd|dd|ddd|drct|cog|hdg|mwd|yaw)(?![a-z])", re.I)


@dataclass(frozen=True)
class Directions:
    """A scaling that lets each such series wind on past north."""

    #: True for their variables, broadcastable to the values.
    chosen: np.ndarray
    time: int

    @classmethod
    def among(cls, observed: np.ndarray, roles: Roles, names: list[str]) -> Self | None:
        """The variables that are named as directions, lie within one turn, and cross north."""
        variables, times = axes_with(roles, Role.VARIABLE), axes_with(roles, Role.TIME)
        if len(variables) != 1 or len(times) != 1:
            return None
        pairs = zip(names, np.moveaxis(observed, (variables[0], times[0]), (0, -1)), strict=True)
        chosen = np.array([bool(_NAME.search(name)) and _crosses_north(series) for name, series in pairs])
        shape = [-1 if axis in variables else 1 for axis in range(observed.ndim)]
        return cls(chosen.reshape(shape), times[0]) if chosen.any() else None

    def apply(self, values: np.ndarray) -> np.ndarray:
        wound = values.copy()
        lines, chosen = (np.moveaxis(each, self.time, -1) for each in (wound, self.chosen))
        for index in zip(*np.nonzero(np.broadcast_to(chosen[..., 0], lines.shape[:-1])), strict=True):
            seen = ~np.isnan(line := lines[index])
            line[seen] = np.unwrap(line[seen], period=_TURN)
        return wound

    def undo(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.chosen, values % _TURN, values)

    def beside(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The values, with each direction within half a turn of the other's."""
        return np.where(self.chosen, values - _TURN * np.nan_to_num(np.rint((values - others) / _TURN)), values)


def _crosses_north(series: np.ndarray) -> bool:
    """Time is the last axis. Direct sunlight also jumps, but by half of its range more often than by all of it."""
    known = series[~np.isnan(series)]
    steps = np.abs(np.diff(known)) / _TURN
    is_inside = known.size > 0 and known.min() >= 0 and 0.9 * _TURN < known.max() <= _TURN
    return bool(is_inside and np.count_nonzero(steps > 0.8) > np.count_nonzero(np.abs(steps - 0.5) < 0.1) / 2)
