"""The models that are compared on a table. Each returns values in the table's order, NaN where it cannot tell."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from trpca_cli.algebra.flanks import interpolated
from trpca_cli.restoration.gaussian.gp import GaussianProcess
from trpca_cli.restoration.tables.autoregression import STEPS, autoregress
from trpca_cli.restoration.tables.cycles import kriged_across_cycles
from trpca_cli.restoration.tables.regimes import fill_by_regimes
from trpca_cli.restoration.tables.table import Table
from trpca_cli.solvers.admm.lowrank import LowRank
from trpca_cli.solvers.admm.lrtc import LRTC
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.units import Ranked

#: Rows of the past for all series together, and for one alone. On the flux tower 8 gains 2% on 4, and 2 loses 4%.
_ORDER, _OWN_ORDER = 4, 12
#: The share of singular values that `lrtc` spares: as published, and on square roots, where it gained 2 to 10%.
_PUBLISHED_THETA, _THETA = 0.1, 0.2
#: The margin of a model that takes several times as long as the others together.
_SLOW = 0.04
#: Steps of EM on a large table.
_LARGE_TABLE_STEPS = 4
#: In cells. On smaller tables regimes lost as often as they gained, and large ones have no time for them.
_FEWEST_FOR_REGIMES = 10_000


@dataclass(frozen=True)
class Model:
    #: As in `solver.model`.
    name: str
    fit: Callable[[Table, Driver], np.ndarray]
    #: Whether it sees the values themselves even if the others see their roots or logarithms.
    untransformed: bool = False
    #: The share of the squared error that it must save to be fitted to a large table.
    margin: float = 0.02


def models_for(table: Table, with_alternatives: bool = False) -> list[Model]:
    """The cheap ones first, since time may run out. `with_alternatives` offers both of two that replace each other."""
    shape, (length, series) = table.values.shape, table.rows.shape
    ordered, folded = table.ordered > 0, table.ordered > 1
    crowded = table.is_wide and series > 4 * length
    has_regimes = table.values.size >= _FEWEST_FOR_REGIMES and not table.is_large
    is_kriged = table.variables == 1 and not table.is_large
    offers = [
        (True, Model("median", _median, untransformed=True, margin=0)),
        (ordered, Model("linear", _linear, untransformed=True, margin=0)),
        (folded, Model("linear-cycles", _linear_across_cycles, untransformed=True, margin=0)),
        (
            series > 1 and not folded and not crowded,
            Model("regression", lambda table, driver: regressed(table, driver, 0)[0]),
        ),
        (
            ordered and not crowded and (with_alternatives or not has_regimes),
            Model("autoregression", lambda table, driver: regressed(table, driver, _ORDER)[0]),
        ),
        (ordered and not crowded and (with_alternatives or has_regimes), Model("autoregression-regimes", _by_regimes)),
        (ordered and (not folded or series == 1), Model("autoregression-own", _each_alone)),
        (
            folded and series > 1 and (with_alternatives or not is_kriged),
            Model("regression-cycles", _on_the_usual_cycle),
        ),
        (
            table.values.size >= 3 * len(table.cycles) ** 2 / 4,
            Model("regression-rows", lambda *given: _on_other_rows(*given)[0]),
        ),
        (series > 1 and not ordered and table.variables == 1, Model("additive", _additive, untransformed=True)),
        (ordered, Model("gp", _gaussian_process)),
        (len(shape) == 2 and min(shape) > 2, Model("lowrank", _low_rank)),
        (len(shape) > 2, Model("lrtc", partial(_truncated_norm, theta=_PUBLISHED_THETA, power=1), True, _SLOW)),
        (len(shape) > 2, Model("lrtc-roots", partial(_truncated_norm, theta=_THETA, power=0.5), True, _SLOW)),
        (
            folded and series > 1 and (with_alternatives or is_kriged),
            Model("kriging-cycles", _across_cycles, untransformed=True),
        ),
    ]
    return [model for applies, model in offers if applies]


def pilot(table: Table, driver: Driver) -> np.ndarray:
    """A quick model that does fairly well on any table."""
    return _on_the_usual_cycle(table, driver) if table.ordered > 1 else predicted(table, driver)[0]


def predicted(table: Table, driver: Driver) -> tuple[np.ndarray, np.ndarray]:
    """The filled rows, and each cell minus its prediction from the others, by a quick model."""
    if table.is_wide:
        return _on_other_rows(table, driver)
    return _regressed(table, table.rows, driver, 2 * min(table.ordered, 1), large_table_steps=1)


def _median(table: Table, driver: Driver) -> np.ndarray:
    own = Ranked(table.rows).median
    shared = np.resize(table.ranked.median, own.shape)
    return np.broadcast_to(np.where(np.isnan(own), shared, own), table.rows.shape)


def _additive(table: Table, driver: Driver) -> np.ndarray:
    """A level for each row plus one for each column, each shrunk by the noise in it (random effects)."""
    residual, seen = table.rows - np.nanmean(table.rows), ~np.isnan(table.rows)
    effects = [np.zeros((1, seen.shape[1])), np.zeros((len(seen), 1))]
    for axis in (0, 1) * 5:
        counts, own = np.maximum(seen.sum(axis, keepdims=True), 1), residual - effects[1 - axis]
        means = np.nansum(own, axis, keepdims=True) / counts
        noise = np.nanmean((own - means) ** 2) / counts
        signal = max(np.mean(means**2 - noise), 1e-3 * np.mean(noise)) + 1e-300
        effects[axis] = means * signal / (signal + noise)
    return np.nanmean(table.rows) + effects[0] + effects[1]


def _linear(table: Table, driver: Driver) -> np.ndarray:
    return interpolated(table.rows, 0)


def _linear_across_cycles(table: Table, driver: Driver) -> np.ndarray:
    return interpolated(table.cycles, 0)


def _standardised(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ranked = Ranked(columns)
    centre, scale = ranked.median, np.where(ranked.spread > 0, ranked.spread, 1)
    return (columns - centre) / scale, centre, scale


def _regressed(
    table: Table, columns: np.ndarray, driver: Driver, order: int, large_table_steps: int = _LARGE_TABLE_STEPS
) -> tuple[np.ndarray, np.ndarray]:
    values, centre, scale = _standardised(columns)
    filled, residuals = autoregress(values, order, driver, table.rng, large_table_steps if table.is_large else STEPS)
    filled *= scale
    filled += centre
    residuals *= scale
    return filled, residuals


def regressed(table: Table, driver: Driver, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The filled rows, and each cell minus its prediction."""
    return _regressed(table, table.rows, driver, order)


def _by_regimes(table: Table, driver: Driver) -> np.ndarray:
    values, centre, scale = _standardised(table.rows)
    return fill_by_regimes(values, driver, table.rng) * scale + centre


def _each_alone(table: Table, driver: Driver) -> np.ndarray:
    """The series are laid end to end, so that all teach one model; gaps between them keep them apart."""
    values, centre, scale = _standardised(table.rows)
    line = np.pad(values, ((0, _OWN_ORDER), (0, 0)), constant_values=np.nan).T
    steps = _LARGE_TABLE_STEPS if table.is_large else STEPS
    filled = autoregress(line.reshape(-1, 1), _OWN_ORDER, driver, table.rng, steps)[0]
    return filled.reshape(line.shape).T[: len(values)] * scale + centre


def _usual(cycles: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return interpolated(np.nanmean(cycles, axis=0), 0)


def _on_the_usual_cycle(table: Table, driver: Driver) -> np.ndarray:
    """Each series' departure from its usual cycle, from the others' departures."""
    usual = _usual(table.cycles)
    return regressed(table.holding(table.cycles - usual), driver, 0)[0].reshape(table.cycles.shape) + usual


def _on_other_rows(table: Table, driver: Driver) -> tuple[np.ndarray, np.ndarray]:
    """Each row, or each cycle, from the others."""
    values, centre, scale = _standardised(table.rows) if table.variables > 1 else (table.rows, 0, 1)
    filled, residuals = _regressed(table, values.reshape(len(table.cycles), -1).T, driver, 0)
    return filled.T.reshape(values.shape) * scale + centre, residuals.T.reshape(values.shape) * scale


def _solved(solver: Solver, problem: Problem, driver: Driver) -> np.ndarray:
    assert problem.mask is not None
    tensor = solver.solve(problem, driver).low_rank.transpose(1, 2, 0).reshape(problem.lengths) * problem.scale
    for spot in solver.blind_spots(problem.mask.reshape(problem.lengths), problem.shape[2] == 1):
        np.copyto(tensor, np.nan, where=spot)
    return tensor


def _gaussian_process(table: Table, driver: Driver) -> np.ndarray:
    values, centre, scale = _standardised(table.rows)
    problem = table.problem(values.reshape(table.cycles.shape), ordered=2)
    return _solved(GaussianProcess.configured(outliers=False), problem, driver).reshape(values.shape) * scale + centre


def _low_rank(table: Table, driver: Driver) -> np.ndarray:
    return _solved(LowRank.configured(), table.problem(table.values), driver)


def _truncated_norm(table: Table, driver: Driver, theta: float, power: float) -> np.ndarray:
    """Counts are products of a level, a day and an hour, so their rank is lowest when measured from their floor."""
    floor, spread = table.ranked.ends(0)[0], table.ranked.spread
    scale = np.where(spread > 0, spread, 1)
    above = ((table.by_variable(table.values) - floor) / scale).clip(0) ** power
    filled = _solved(LRTC.quick(theta=theta), table.problem(above.reshape(table.values.shape)), driver)
    return table.by_variable(filled).clip(0) ** (1 / power) * scale + floor


def _across_cycles(table: Table, driver: Driver) -> np.ndarray:
    """`lrtc-roots`, with the cycles that a series has mostly lost kriged anew."""
    seen = ~np.isnan(table.cycles)
    guess = np.where(seen, table.cycles, _truncated_norm(table, driver, _THETA, 0.5).reshape(seen.shape))
    usual = _usual(guess)
    return usual + kriged_across_cycles(np.nan_to_num(guess - usual), seen)
