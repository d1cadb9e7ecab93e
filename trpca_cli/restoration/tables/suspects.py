"""Find the few wild cells of a table, which must not take part in its fit."""

import numpy as np
import scipy.ndimage

from trpca_cli.restoration.interpolation import interpolated
from trpca_cli.restoration.tables.box_cox import BoxCox
from trpca_cli.restoration.tables.models import predicted
from trpca_cli.restoration.tables.table import Table
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.units import Ranked

#: A value this many ranges beyond the middle 96% of its variable's distinct values is kept out of the first fit.
#: A few values tell little of their range, so the fence stands twice as far for this many.
_FENCE, _FEW = 3, 30
#: A wild cell is missed by this many times what 90% of its series are, and by this share of the series' spread.
#: The most surprising cell of a flux tower's year is missed by 11.6 times.
_SURPRISE, _SIZE = 12, 0.5
#: A spike is shorter than half of this many rows; anything longer is a change of level.
_SPIKE_WINDOW = 9
_ROUNDS = 3


def outlying(table: Table) -> np.ndarray:
    """Cells far from the rest of their variable, in the shape of `table.rows`. A repeated code counts once."""
    columns = table.by_variable(table.values)
    levels = np.sort(columns, axis=0)
    levels[1:][levels[1:] == levels[:-1]] = np.nan
    ranked = Ranked(levels)
    low, high = ranked.ends(0.02)
    reach = _FENCE * (1 + _FEW / np.maximum(ranked.counts, 1)) * (high - low)
    return ((columns < low - reach) | (columns > high + reach)).reshape(table.rows.shape)


def find_suspects(plain: Table, box_cox: BoxCox, driver: Driver) -> np.ndarray:
    """Cells that the rest of the table contradicts. A wild cell makes its neighbours look odd too, so all that look
    odd are set aside, and only those that a fit without them still misses by far stay suspect.
    """
    table = plain.holding(box_cox.forward(plain.values))
    rows, aside = table.rows, outlying(table)
    tame = table.without(aside).rows
    ranked = Ranked(tame)
    # Where one value is the rule, as with rain or mutations, any other is a surprise, and only a far one counts.
    eligible = aside | (~np.isnan(rows) & np.less(*ranked.ends(0.25)) & _stands_out(plain.without(aside)))
    for _ in range(_ROUNDS):
        filled, residuals = predicted(table.without(aside), driver)
        misses = np.abs(np.where(aside, rows - np.where(np.isnan(filled), ranked.median, filled), residuals))
        usual = Ranked(np.where(np.isnan(tame), np.nan, misses)).ends(0.1)[1]
        odd = eligible & ~(misses <= np.maximum(_SURPRISE * usual, _SIZE * ranked.spread))
        if np.array_equal(odd, aside):
            break
        aside = odd
    return aside


def _stands_out(table: Table) -> np.ndarray:
    """Whether a cell is far from those around it in time. Those on either side of a step are not."""
    rows = table.rows
    if not table.ordered:
        return np.ones(rows.shape, bool)
    around = scipy.ndimage.median_filter(np.nan_to_num(interpolated(rows, 0)), (_SPIKE_WINDOW, 1), mode="mirror")
    return np.abs(rows - around) > _SIZE * Ranked(rows).spread
