"""Square roots and logarithms of a table, measured from each variable's own floor so that no offset matters."""

from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.restoration.tables.table import LARGE_TABLE, Table

NAMES = {1.0: "", 0.5: "square roots", 0.0: "logarithms"}
#: The origin lies below the floor by this share of the way up to the median: about one count, in tables of counts.
_MARGIN = 0.02
#: A value this many times farther below the lowest 2% than the median is above them does not set the floor.
_STRAY = 10
#: If this share of the variables gain, all are transformed: they are then of one kind, and must stay on one footing.
_MOSTLY = 0.9
#: In standard errors.
_SURE = 1.5
#: In standard deviations of the fills.
_REACH = 6
_STRETCH = 100


@dataclass(frozen=True)
class BoxCox:
    """Box and Cox's power, continued as a straight line below the floor. The arrays have an entry for each variable."""

    power: float
    floor: np.ndarray
    margin: np.ndarray
    #: The spread of the transformed values.
    scale: np.ndarray
    #: False for a variable that is left as it is.
    bent: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return values
        columns = values.reshape(-1, len(self.floor))
        above = (columns - self.floor) / self.margin
        logarithm = np.log1p(np.maximum(above, 0))
        curve = np.expm1(self.power * logarithm) / self.power if self.power else logarithm
        return np.where(self.bent, (curve + np.minimum(above, 0)) / self.scale, columns).reshape(values.shape)

    def inverse(self, transformed: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return transformed
        columns = transformed.reshape(-1, len(self.floor))
        curve = columns * self.scale
        positive = np.maximum(curve, 0)
        above = np.expm1(np.minimum(np.log1p(self.power * positive) / self.power if self.power else positive, 100))
        values = (above + np.minimum(curve, 0)) * self.margin + self.floor
        return np.where(self.bent, values, columns).reshape(transformed.shape)

    def _heights(self, transformed: np.ndarray, variables: np.ndarray) -> np.ndarray:
        """Over the floor, for cells of these variables."""
        own = BoxCox(self.power, *(each[variables] for each in (self.floor, self.margin, self.scale, self.bent)))
        return own.inverse(transformed) - own.floor

    def calibration(self, fills: np.ndarray, truth: np.ndarray, variables: np.ndarray, run: float) -> np.ndarray:
        """For each variable, a line from fills to held-out cells, over the floor: its say, intercept, slope and end.

        The inverse of a mean is less than the mean of the inverses, so fills fall short of the true total. The line
        mends that, and has less say as far as the shortfall may be chance.
        """
        filled, true = (self._heights(each, variables) for each in (fills, truth))
        counts = np.maximum(np.bincount(variables, minlength=len(self.floor)), 1)

        def mean(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(variables, amounts, len(counts)) / counts

        lack, spread = mean(true - filled), filled - mean(filled)[variables]
        chance = _SURE**2 * run * mean((true - filled) ** 2) / counts
        say = np.maximum(1 - chance / (lack**2 + 1e-300), 0) * (self.bent & (lack > 0))
        slope = np.clip(
            mean(spread * true) / (mean(spread**2) + 1e-300), 0, mean(true) / np.maximum(mean(filled), 1e-300)
        )
        # The inverse blows up a fill beyond those that were tried.
        reach = mean(filled) + _REACH * np.sqrt(mean(spread**2))
        return np.c_[say, mean(true) - slope * mean(filled), slope, reach]

    def unbiased_inverse(self, fills: np.ndarray, variables: np.ndarray, lines: list[list[float]] | None) -> np.ndarray:
        if self.power == 1:
            return fills
        heights = self._heights(fills, variables)
        if lines:
            say, intercept, slope, reach = np.array(lines)[variables].T
            heights += say * (intercept + slope * np.minimum(heights, reach) - heights)
        return self.floor[variables] + heights

    def of_series(self, count: int) -> "BoxCox":
        """For the first few columns of `Table.rows`."""
        return BoxCox(
            self.power, *(np.resize(each, count) for each in (self.floor, self.margin, self.scale, self.bent))
        )


def box_cox_of(table: Table, power: float) -> BoxCox:
    ranked, columns = table.ranked, table.by_variable(table.values)
    low, spread = ranked.ends(0.02)[0], np.where(ranked.spread > 0, ranked.spread, 1)
    floor = np.fmin.reduce(np.where(columns >= low - _STRAY * (ranked.median - low), columns, np.nan), axis=0)
    # Most of the values may sit on the floor.
    margin = _MARGIN * np.maximum(ranked.median - floor, spread / 50)
    box_cox = BoxCox(power, floor, margin, np.ones_like(floor), np.full(floor.shape, power < 1))
    scale = np.diff(box_cox.forward(np.array(ranked.ends(0.05))), axis=0)[0]
    box_cox = replace(box_cox, scale=np.where(scale > 0, scale, box_cox.forward(floor + spread)))
    if power == 1 or table.variables == 1:
        return box_cox
    evened = _evens_out(box_cox, table)
    return box_cox if evened.mean() > _MOSTLY else replace(box_cox, bent=evened)


def _evens_out(box_cox: BoxCox, table: Table) -> np.ndarray:
    """For each variable, whether its steps from row to row are likelier once transformed, as they are if they grow
    with its level. A temperature among counts is not, and a logarithm would double its errors.
    """
    rows = table.rows
    if table.is_large:  # Stretches of it will do.
        rows = rows[np.arange(len(rows)) // _STRETCH % (1 + 4 * rows.size // LARGE_TABLE) == 0]
    plain, transformed = (
        np.nansum(table.by_variable(np.abs(np.diff(interpolated(each, 0), axis=0))), axis=0)
        for each in (rows, box_cox.forward(rows))
    )
    heights = np.log1p(np.maximum(table.by_variable(rows) - box_cox.floor, 0) / box_cox.margin)
    mean_height = np.nansum(heights, axis=0) / np.maximum(np.count_nonzero(heights == heights, axis=0), 1)
    return np.asarray(transformed * box_cox.scale * box_cox.margin * np.exp((1 - box_cox.power) * mean_height) < plain)
