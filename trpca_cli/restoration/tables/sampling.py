"""A part of a large table that stands for the whole, so that comparing models takes no longer as the table grows."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.restoration.tables.table import Table
from trpca_cli.restoration.validation import longest_run, slabs_over

_SAMPLE_CELLS = 150_000
#: The fewest rows and cycles from which the models learn about as much as from more. Four weeks show a week's pattern.
_ROWS, _CYCLES = 600, 28
_STRETCHES = 3


def shortest_sample(longest_gap: int, period: int) -> int:
    """In steps along the time axis: enough to learn from, and to hide a copy of the longest gap beside it."""
    return max(_ROWS, _CYCLES * period, 4 * longest_gap)


def sampled(table: Table, wanted: np.ndarray) -> tuple[Table, np.ndarray]:
    """A few stretches of time around the `wanted` cells, with fewer items if those are many, and every variable.

    Also returns their part of `wanted`, in the shape of their rows.
    """
    shape = table.values.shape
    if not table.is_large or table.is_wide:
        return table, wanted
    period, (longest, middle) = len(table.rows) // shape[0], longest_run(wanted, 0)
    least = -(-shortest_sample(longest, period) // period)
    length = min(max(least, _SAMPLE_CELLS * shape[0] // table.values.size), shape[0])
    count = min(length // least, _STRETCHES) or 1
    wanted = wanted.reshape(shape)
    index = [
        np.unique(np.r_[*slabs_over(wanted, 0, length // count, count, middle // period)]),
        *map(np.arange, shape[1:]),
    ]
    items = [axis for axis in range(table.ordered or 1, len(shape)) if math.prod(shape[axis:]) > table.variables]
    share = min(_SAMPLE_CELLS / math.prod(map(len, index)), 1) ** (1 / max(len(items), 1))
    for axis in items:
        # Evenly among the items in the order of their gaps, so that the worst is there.
        ranking = np.argsort(-np.count_nonzero(np.moveaxis(wanted, axis, 0).reshape(shape[axis], -1), axis=1))
        index[axis] = np.sort(ranking[np.linspace(0, shape[axis] - 1, math.ceil(share * shape[axis])).astype(int)])
    part = replace(table, values=table.values[np.ix_(*index)])
    return part, wanted[np.ix_(*index)].reshape(part.rows.shape)
