"""Find the few wild cells of a table, which must not take part in its fit."""

import numpy as np

from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.tables.models import regressed
from trpca_cli.solvers.tables.table import Table
from trpca_cli.solvers.units import Ranked

#: A value this many ranges beyond the middle 96% of its variable is kept out of the first fit.
_FENCE = 3
#: A wild cell is missed by this many times what 90% of its series are, and by this share of the series' spread.
_SURPRISE, _SIZE = 12, 0.5
_ROUNDS = 3


def outlying(table: Table) -> np.ndarray:
    """Cells far from the rest of their variable, in the shape of `table.rows`."""
    (low, high), columns = table.ranked.ends(0.02), table.by_variable(table.values)
    reach = _FENCE * np.maximum(high - low, table.ranked.spread)
    return ((columns < low - reach) | (columns > high + reach)).reshape(table.rows.shape)


def find_suspects(table: Table, driver: Driver) -> np.ndarray:
    """Cells that the rest of the table contradicts. A wild cell makes its neighbours look odd too, so all that look
    odd are set aside, and only those that a fit without them still misses by far stay suspect.
    """
    rows, aside = table.rows, outlying(table)
    ranked = Ranked(rows)
    # Where one value is the rule, as with rain or mutations, any other is a surprise; only its size can count.
    usually, (low, high) = np.equal(*ranked.ends(0.25)), ranked.ends(0, _ROUNDS)
    least = np.where(usually, _FENCE * (high - low), 0) + _SIZE * ranked.spread
    for _ in range(_ROUNDS):
        filled, residuals = regressed(table.without(aside), driver, 2 * min(table.ordered, 1))
        misses = np.abs(np.where(aside, rows - np.where(np.isnan(filled), ranked.median, filled), residuals))
        usual = Ranked(np.where(np.isnan(rows), np.nan, misses)).ends(0.1)[1]
        odd = (misses > np.maximum(_SURPRISE * usual, least)) & ~np.isnan(rows)
        if np.array_equal(odd, aside):
            break
        aside = odd
    return aside
