"""Find the cells of a table that the others contradict, which must not take part in its fit."""

import numpy as np
import scipy.ndimage

from trpca_cli.restoration.detection.findings import Finding
from trpca_cli.restoration.grids.cache import Grid, OutlierModel
from trpca_cli.restoration.grids.diagnosis import diagnose
from trpca_cli.restoration.policy import Kind, Policy
from trpca_cli.restoration.tables.box_cox import BoxCox
from trpca_cli.restoration.tables.models import predicted
from trpca_cli.restoration.tables.sampling import sampled
from trpca_cli.restoration.tables.table import Table
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.units import Ranked

#: A value this many ranges beyond the middle 96% of its variable's distinct values is kept out of the first fit.
#: A few values tell little of their range, so the fence stands twice as far for this many.
_FENCE, _FEW = 3, 30
_FEW_LEVELS = 8
#: A spike is missed by this many times what 90% of its series are, and by this share of the series' spread.
#: The most surprising cell of a flux tower's year is missed by 11.6 times.
_SURPRISE, _SIZE = 12, 0.5
#: A spike is shorter than half of this many rows; anything longer is a change of level.
_SPIKE_WINDOW = 9
_ROUNDS = 3
#: The fewest cells that can show a population of outliers, and its least share in the calmer half of the series.
_JUDGED, _EVEN = 500, 0.1


def find_outliers(table: Table, box_cox: BoxCox, policy: Policy, driver: Driver) -> Finding:
    spikes, transformed = _find_spikes(table, box_cox, driver), table.holding(box_cox.forward(table.values))
    gross = outlying(transformed) & spikes
    rest, crowd = transformed.without(gross), None
    if policy.outliers:
        # A large table is searched only if the part around its spikes has a population.
        part = sampled(rest, spikes)[0]
        crowd = _population(rest, driver) if part is rest or _population(part, driver) is not None else None
    return Finding.where(Kind.SPIKE, spikes) if crowd is None else Finding.where(Kind.POPULATION, crowd | gross)


def outlying(table: Table) -> np.ndarray:
    """Cells far from the rest of their variable, in the shape of `table.rows`. A repeated code counts once."""
    columns = table.by_variable(table.values)
    levels = np.sort(columns, axis=0)
    levels[1:][levels[1:] == levels[:-1]] = np.nan
    ranked = Ranked(levels)
    low, high = ranked.ends(0.02)
    # Of a few levels, the middle ones may lie close by chance. There, only the end that is judged is left out.
    least, most = np.where(ranked.counts < _FEW_LEVELS, ranked.ends(0, 0), (low, high))
    reach = _FENCE * (1 + _FEW / np.maximum(ranked.counts, 1))
    is_far = (columns < low - reach * (most - low)) | (columns > high + reach * (high - least))
    return is_far.reshape(table.rows.shape)


def _find_spikes(plain: Table, box_cox: BoxCox, driver: Driver) -> np.ndarray:
    """Cells that the rest of the table contradicts. A spike makes its neighbours look odd too, so all that look
    odd are set aside, and only those that a fit without them still misses by far stay suspect.
    """
    table = plain.holding(box_cox.forward(plain.values))
    rows, aside = table.rows, outlying(table)
    is_unused = np.isnan(rows) | aside
    median, spread, quartiles = _statistics(table.without(aside).rows)
    # Where one value is the rule, as with rain or mutations, any other is a surprise, and only a far one counts.
    eligible = aside | (~np.isnan(rows) & np.less(*quartiles) & _stands_out(plain.without(aside)))
    if table.ordered:  # The fills around a lone reading follow it, so only a fit without it can contradict it.
        gaps = np.pad(np.isnan(rows), ((1, 1), (0, 0)), constant_values=True)
        aside = aside | (eligible & gaps[:-2] & gaps[2:])
    for _ in range(_ROUNDS):
        odd = eligible & _is_missed(table, aside, is_unused, median, _SIZE * spread, driver)
        if np.array_equal(odd, aside):
            break
        aside = odd
    return aside


def _statistics(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The median, the spread and the quartiles, without keeping the sorted copy."""
    ranked = Ranked(rows)
    return ranked.median, ranked.spread, ranked.ends(0.25)


def _is_missed(
    table: Table, aside: np.ndarray, is_unused: np.ndarray, median: np.ndarray, least: np.ndarray, driver: Driver
) -> np.ndarray:
    """By a fit without the cells set aside. Its arrays are freed before the next round."""
    filled, misses = predicted(table.without(aside), driver)
    np.copyto(filled, median, where=np.isnan(filled))
    np.subtract(table.rows, filled, out=misses, where=aside)
    del filled
    np.abs(misses, out=misses)
    usual = Ranked(np.where(is_unused, np.nan, misses)).ends(0.1)[1]
    return ~(misses <= np.maximum(_SURPRISE * usual, least))


def _stands_out(table: Table) -> np.ndarray:
    """Whether a cell is far from the observations before and after it. Those on either side of a step are not."""
    rows = table.rows
    if not table.ordered:
        return np.ones(rows.shape, bool)
    # The series lie end to end, without their gaps. Most of each window is still of one series.
    seen, around = ~np.isnan(rows.T), np.zeros(rows.T.shape)
    around[seen] = scipy.ndimage.median_filter(rows.T[seen], _SPIKE_WINDOW, mode="mirror")
    return np.abs(rows - around.T) > _SIZE * Ranked(rows).spread


def _population(table: Table, driver: Driver) -> np.ndarray | None:
    """Outliers that are too many to stand out one by one, in the shape of `table.rows`."""
    if table.values.size < _JUDGED or table.rows.shape[1] < 3:
        return None
    if not table.ordered:
        # Robust PCA takes a row that dwarfs the others for outliers. Shrinking it changes no rank.
        sizes = Ranked(np.abs(table.rows.T)).ends(0.25)[1]
        table = table.holding(table.rows / np.fmax(sizes, np.nanmedian(sizes) or 1.0)[:, None])
    grid = Grid(table.problem(table.values, table.ordered), driver)
    model = diagnose(grid, "auto").outlier_model
    if model is OutlierModel.NONE:
        return None
    inliers = grid.split.inliers if model is OutlierModel.LOW_RANK else grid.cache(model).kriging.inliers
    assert inliers
    crowd = (grid.mask & (inliers.weights < 0.5)).transpose(1, 2, 0).reshape(table.rows.shape)
    # Outliers strike all series alike. Where a few series hold most of them, those are merely rougher than the rest.
    counts = np.sort(crowd.sum(axis=0))
    return crowd if counts[: len(counts) // 2].sum() >= _EVEN * counts.sum() else None
