"""A table as its models see it: ordered axes first, then the series, with the variables last."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from trpca_cli.algebra.transforms import DFT
from trpca_cli.restoration.axes import Axes
from trpca_cli.roles import Role, Roles, is_imagery
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.units import Ranked

#: With this many rows, a regression on groups of series is as wide as it ever gets.
_ENOUGH_ROWS = 216
#: From so many cells on, models are compared on a sample, must be worth their time, and learn in fewer steps.
LARGE_TABLE = 400_000
#: Slices with no side longer than this hold no patch and no low rank. This many of them are a few long series.
_THIN, _LONG = 5, 1000


@dataclass(frozen=True)
class Table:
    #: NaN in the gaps.
    values: np.ndarray
    #: How many leading axes are ordered. Together they are one time line, such as days and the times of a day.
    ordered: int
    #: How many units the trailing axes hold; 1 if all series share theirs.
    variables: int
    #: The precision of the solvers that it calls.
    dtype: np.dtype
    rng: np.random.Generator
    #: Also true of a large table's sample.
    is_large: bool = False

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """`problem` has its axes in the order of `as_table`."""
        long = [(length, role) for length, role in zip(problem.lengths, problem.roles, strict=True) if length > 1]
        return cls(
            problem.observed().astype(np.float64).reshape([length for length, _ in long]),
            ordered=sum(1 for _, role in long if role and role.is_ordered),
            variables=math.prod(length for length, role in long if role is Role.VARIABLE),
            dtype=problem.dtype,
            rng=problem.rng,
            is_large=problem.values.size > LARGE_TABLE,
        )

    @property
    def rows(self) -> np.ndarray:
        """A matrix with a column for each series."""
        return self.values.reshape(math.prod(self.values.shape[: self.ordered or 1]), -1)

    @property
    def cycles(self) -> np.ndarray:
        """Cycles × places in a cycle × series. With one ordered axis or none, each row is a cycle."""
        return self.rows.reshape(-1, self.values.shape[self.ordered - 1] if self.ordered > 1 else 1, self.rows.shape[1])

    @property
    def is_wide(self) -> bool:
        """Whether the rows are too few to learn how the series relate, and the series enough to learn how rows do."""
        length, series = self.rows.shape
        return self.ordered < 2 and series > length and length < _ENOUGH_ROWS

    @cached_property
    def ranked(self) -> Ranked:
        """Its statistics have an entry for each variable."""
        return Ranked(self.by_variable(self.values))

    def by_variable(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self.variables)

    def holding(self, values: np.ndarray) -> Self:
        return replace(self, values=values.reshape(self.values.shape))

    def without(self, hidden: np.ndarray) -> Self:
        return self.holding(np.where(hidden.reshape(self.values.shape), np.nan, self.values))

    def problem(self, tensor: np.ndarray, ordered: int = 0) -> Problem:
        """For another solver. The first `ordered` axes of this tensor are times, and the others items."""
        lengths = np.atleast_3d(tensor).shape
        values = np.ascontiguousarray(tensor).reshape(*lengths[:2], -1)
        roles = tuple(Role.TIME if axis < ordered else Role.ITEM for axis in range(len(lengths)))
        scale, tubes = float(np.nanmax(np.abs(values))) or 1.0, lengths[2:] * (len(lengths) > 3)
        return Problem(values, ~np.isnan(values), scale, self.dtype, DFT(*lengths[2:]), self.rng, roles, tubes)


def as_table(problem: Problem, axes: Axes) -> Axes | None:
    """The axes in a table's order, those of length 1 last; None if these data are no table."""
    found = tuple(axes.roles[place] for place in np.argsort(axes.order))
    declared, (*others, longest) = problem.roles, np.argsort(problem.lengths).tolist()
    is_thin = problem.lengths[others[-1]] <= _THIN and problem.lengths[longest] >= _LONG
    if is_thin and found[longest].is_ordered:
        declared = found = tuple(
            role if axis == longest or role is Role.VARIABLE else Role.ITEM for axis, role in enumerate(found)
        )
    order = _table_axes(problem.lengths, declared, found)
    # The corner that a cross leaves in a plain matrix is best filled from its rank.
    if order is None or (set(found) == {Role.ITEM} and find_cross(problem.mask)):
        return None
    order += [axis for axis in range(len(found)) if axis not in order]
    return Axes(tuple(order), tuple(found[axis] for axis in order))


def _table_axes(lengths: tuple[int, ...], declared: Roles, found: Roles) -> list[int] | None:
    """The axes longer than 1 in a table's order, or None if these data are no table. `found` has no role undeclared.

    A table is a matrix with an axis that has no order, or else series that are declared to be items or variables.
    """
    axes = [axis for axis, length in enumerate(lengths) if length > 1]
    ordered = [axis for axis in axes if (role := found[axis]) and role.is_ordered]
    series = sorted((axis for axis in axes if axis not in ordered), key=lambda axis: found[axis] is Role.VARIABLE)
    if len(axes) > 2 and not (ordered and all(declared[axis] in (Role.ITEM, Role.VARIABLE) for axis in series)):
        return None
    is_map = is_imagery(tuple(role for role in declared if role is not Role.VARIABLE))
    is_folded = len(axes) == 2 and all(declared[axis] is Role.TIME for axis in axes)
    is_column = is_folded or (len(axes) == 1 and found[axes[0]] is not Role.VARIABLE)
    is_table = (series and len(axes) > 1 and not is_map and Role.COLOUR not in declared) or is_column
    return ordered + series if is_table else None
