"""Square roots and logarithms of a table, measured from each variable's own floor so that no offset matters."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.solvers.tables.table import Table

NAMES = {1.0: "", 0.5: "square roots", 0.0: "logarithms"}
#: The origin lies below the floor by this share of the way up to the median: about one count, in tables of counts.
_MARGIN = 0.02
#: A value this many times farther below the lowest 2% than the median is above them does not set the floor.
_STRAY = 10


@dataclass(frozen=True)
class Warp:
    """Box and Cox's power, continued as a straight line below the floor. The arrays have an entry for each variable."""

    power: float
    floor: np.ndarray
    margin: np.ndarray
    #: The spread of the warped values.
    scale: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return values
        above = (values.reshape(-1, len(self.floor)) - self.floor) / self.margin
        logarithm = np.log1p(np.maximum(above, 0))
        bent = np.expm1(self.power * logarithm) / self.power if self.power else logarithm
        return ((bent + np.minimum(above, 0)) / self.scale).reshape(values.shape)

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return warped
        bent = warped.reshape(-1, len(self.floor)) * self.scale
        positive = np.maximum(bent, 0)
        above = np.expm1(np.minimum(np.log1p(self.power * positive) / self.power if self.power else positive, 100))
        return ((above + np.minimum(bent, 0)) * self.margin + self.floor).reshape(warped.shape)


def warp_of(table: Table, power: float) -> Warp:
    ranked, columns = table.ranked, table.by_variable(table.values)
    low, spread = ranked.ends(0.02)[0], np.where(ranked.spread > 0, ranked.spread, 1)
    floor = np.fmin.reduce(np.where(columns >= low - _STRAY * (ranked.median - low), columns, np.nan), axis=0)
    # Most of the values may sit on the floor.
    margin = _MARGIN * np.maximum(ranked.median - floor, spread / 50)
    unscaled = Warp(power, floor, margin, np.ones_like(floor))
    scale = np.diff(unscaled.forward(np.array(ranked.ends(0.05))), axis=0)[0]
    return Warp(power, floor, margin, np.where(scale > 0, scale, unscaled.forward(floor + spread)))
