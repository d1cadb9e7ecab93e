"""A long table has a row for each combination of its labels, and each label becomes an axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from unicodedata import normalize

import numpy as np
import pandas as pd
from natsort import index_natsorted

from trpca_cli.formats.file_request import listing
from trpca_cli.formats.tables.labels import FEWEST_VALUES, Label
from trpca_cli.formats.tables.storage import require_memory
from trpca_cli.formats.tables.table import Table
from trpca_cli.formats.tables.timeline import Axis, time_axis
from trpca_cli.formats.tables.titles import is_quantity_name, is_wavelength, may_be_identifier
from trpca_cli.roles import MOST_AXES, Role

#: Labels that tell this share of the rows apart are meant to tell all apart.
NEARLY_ALL = 0.9
#: A table with several columns of values is better left as it is than spread more thinly.
_LEAST_FILLED = 0.25
_MOST_LABELS_TRIED = 8
#: Levels whose values differ this many times in spread, or by this many spreads, do not share a unit.
_OTHER_UNIT = 20


@dataclass(frozen=True, eq=False)
class Factor:
    label: Label
    #: The level of each row, numbered as they first appear; -1 if the row has none.
    codes: np.ndarray

    @classmethod
    def of(cls, label: Label, any_case: bool = False) -> "Factor":
        if label.times or label.numbers is not None:
            return cls(label, pd.factorize(label.times.values if label.times else label.numbers)[0])
        codes, names = pd.factorize(np.array(label.cells, object))
        # NA may be Namibia, but an empty cell is nothing.
        names = np.array([_plain(name) if any_case else name for name in names], object)
        return cls(label, pd.factorize(np.where(names == "", np.array(None), names)[codes])[0])

    @property
    def size(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def first_rows(self) -> np.ndarray:
        levels, rows = np.unique(self.codes, return_index=True)
        return rows[levels >= 0]


def _plain(name: str) -> str:
    return normalize("NFKC", name).casefold().rstrip(".")


def combined(factors: Sequence[Factor]) -> np.ndarray:
    """A number for each row's combination."""
    codes = np.zeros(len(factors[0].codes), np.int64)
    for factor in factors:
        codes = pd.factorize(codes * (factor.size + 1) + factor.codes + 1)[0]
    return codes


def find_key(labels: list[Label], numeric: list[Label], has_one_value: bool) -> list[Label] | None:
    """The fewest labels that place the rows on a grid. `numeric` columns may be data, so must fill theirs."""
    factors = [Factor.of(label) for label in labels + numeric]
    count = len(factors[0].codes) if factors else 0
    factors = [
        factor for factor in factors if 2 <= factor.size < NEARLY_ALL * count and (factor.codes < 0).mean() < 0.1
    ]
    for size in range(2, MOST_AXES + has_one_value):
        found = []
        for key in combinations(factors[:_MOST_LABELS_TRIED], size):
            distinct = combined(key).max() + 1
            filled = distinct / prod(factor.size for factor in key)
            if any(factor.label in numeric for factor in key):
                is_grid = distinct == count >= FEWEST_VALUES and filled >= NEARLY_ALL
            else:
                is_grid = distinct >= NEARLY_ALL * count and (has_one_value or filled >= _LEAST_FILLED)
            if is_grid:
                found.append((distinct * filled, key))
        if found:
            return sorted((factor.label for factor in max(found, key=lambda each: each[0])[1]), key=lambda x: x.columns)
    return None


def pivot(table: Table, key: list[Label], rows: np.ndarray, values: np.ndarray) -> tuple[list[Axis], np.ndarray]:
    """An axis for each label, and the position of the row at each of their combinations, or -1.

    The labels and `values` have an entry for each of `rows`.
    """
    request = table.request
    if len(key) + (values.shape[1] > 1) > MOST_AXES:
        raise request.error(f"data.index would give it more than {MOST_AXES} axes")
    factors = [Factor.of(label) for label in key]
    for factor in factors:
        if (factor.codes < 0).any():
            number = table.rows[rows[factor.codes.argmin()]] + 1
            raise request.error(
                f"row {number} has no readable {factor.label.title}, which data.index needs to place it"
            )
    _refuse_duplicates(table, factors, rows)
    for position, label in enumerate(key):
        # "North" and "north" are one station, unless both have a row for the same day.
        merged = [*factors[:position], Factor.of(label, any_case=True), *factors[position + 1 :]]
        factors = merged if combined(merged).max() + 1 == len(rows) else factors
    axes = [_axis(factor, values) for factor in factors]
    shape = [len(axis.order) for axis in axes]
    require_memory(request, 8 * prod(shape) * (1 + 2 * values.shape[1]))
    places = [np.argsort(axis.order)[(axis.order < 0).sum() :][f.codes] for axis, f in zip(axes, factors, strict=True)]
    grid = np.full(shape, -1)
    grid[tuple(places)] = rows
    return axes, grid


def _refuse_duplicates(table: Table, factors: list[Factor], rows: np.ndarray) -> None:
    codes = combined(factors)
    if (repeats := np.flatnonzero(pd.Series(codes).duplicated())).size:
        second = repeats[0]
        numbers = " and ".join(str(table.rows[rows[row]] + 1) for row in ((codes == codes[second]).argmax(), second))
        place = listing(f"{factor.label.title} {factor.label.cells[second]}" for factor in factors)
        raise table.request.error(
            f"rows {numbers} are both for {place}. Remove one, or list in data.index the columns that tell rows apart"
        )


def _axis(factor: Factor, values: np.ndarray) -> Axis:
    """Its `order` holds the factor's levels."""
    label, rows = factor.label, factor.first_rows()
    cells = [label.cells[row] for row in rows]
    if label.times:
        return time_axis(label.title, replace(label.times, values=label.times.values[rows]), cells)
    order = np.array(index_natsorted(cells, _plain)) if label.numbers is None else np.argsort(label.numbers[rows])
    role = role_of(label)
    if (
        role is Role.ITEM
        and values.shape[1] == 1
        and (is_quantity_name(label.title) or _has_units(factor, values[:, 0]))
    ):
        role = Role.VARIABLE
    counts = np.bincount(factor.codes)
    lone = [cells[level] for level in np.flatnonzero((counts == 1) & (np.median(counts) >= FEWEST_VALUES))]
    notes = [f"These values of {label.title} have only one row, and may be misspelled: {listing(lone, 5)}."]
    return Axis(label.title, role, order, [cells[level] for level in order], notes * bool(lone))


def role_of(label: Label) -> Role | None:
    """Of a label that is no time. Numbers such as depths or doses may or may not make neighbours alike."""
    if label.numbers is None or may_be_identifier(label.title) or is_quantity_name(label.title):
        return Role.ITEM
    return Role.BAND if is_wavelength(label.title) else None


def _has_units(factor: Factor, values: np.ndarray) -> bool:
    quartiles = pd.Series(values).groupby(factor.codes).quantile(np.array([0.25, 0.5, 0.75])).unstack()
    spreads = (quartiles[0.75] - quartiles[0.25]).loc[lambda spread: spread > 0]
    return bool(max(spreads.max(), quartiles[0.5].max() - quartiles[0.5].min()) > _OTHER_UNIT * spreads.min())
