"""Find the rows I and columns J on which a cross-shaped mask has all its observations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.registry import solvers_for_any_gaps


@dataclass(frozen=True)
class Cross:
    rows: np.ndarray
    columns: np.ndarray
    other_rows: np.ndarray
    other_columns: np.ndarray

    @property
    def largest_rank(self) -> int:
        return min(len(self.rows), len(self.columns))

    def holding_out(self, rng: np.random.Generator) -> tuple["Cross", np.ndarray]:
        """The cross without an eighth of its rows, and those rows. Outside J they resemble the unobserved corner."""
        count = min(-(-len(self.rows) // 8), len(self.rows) - 1)
        # Evenly spaced, since a few rows drawn at random can all fall on a scan's empty border.
        held = self.rows[((np.arange(count) + rng.random()) * len(self.rows) / max(count, 1)).astype(int)]
        return Cross(
            np.setdiff1d(self.rows, held), self.columns, np.union1d(self.other_rows, held), self.other_columns
        ), held


def _hole_from_emptiest_rows(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take rows from the emptiest on; a column stays in the hole until the first row that has seen it."""
    height, width = seen.shape
    first_seen = seen[np.argsort(np.count_nonzero(seen, axis=1), kind="stable")].argmax(axis=0)
    widths = width - np.cumsum(np.bincount(first_seen, minlength=height))
    columns = first_seen > np.argmax(np.arange(1, height + 1) * widths)
    return ~(seen & columns).any(axis=1), columns


def _largest_hole(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Flags for the rows and columns of the largest empty rectangle, if it is the only gap or beyond chance."""
    # Counts along the longer lines tell the cross from the rest most clearly.
    rows, columns = (
        _hole_from_emptiest_rows(seen) if len(seen) <= seen.shape[1] else _hole_from_emptiest_rows(seen.T)[::-1]
    )
    if not (rows.any() and columns.any()):
        return None
    sides = np.array([rows.sum(), columns.sum()])
    lengths = np.array(seen.shape)
    log_placements = np.sum(gammaln(lengths + 1) - gammaln(sides + 1) - gammaln(lengths - sides + 1))
    log_chance = sides.prod() * np.log1p(-np.count_nonzero(seen) / seen.size)
    only_gap = sides.prod() == seen.size - np.count_nonzero(seen)
    return (rows, columns) if only_gap or log_placements + log_chance < -5 else None


def find_cross(mask: np.ndarray | None) -> Cross | None:
    if mask is None:
        return None
    seen = mask[..., 0] if mask.shape[2] == 1 else np.asarray(mask.any(axis=2))
    rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    inner = seen if (len(rows), len(columns)) == seen.shape else seen[np.ix_(rows, columns)]
    if (hole := _largest_hole(inner)) is None:
        return None
    area = hole[0].sum() * hole[1].sum()
    if 2 * area < inner.size:  # Otherwise the rest has no room for a hole of comparable size.
        second = _largest_hole(inner | np.outer(*hole))
        if second is not None and 4 * second[0].sum() * second[1].sum() > area:
            return None
    rows, columns = rows[~hole[0]], columns[~hole[1]]
    return Cross(
        rows, columns, np.setdiff1d(np.arange(len(seen)), rows), np.setdiff1d(np.arange(seen.shape[1]), columns)
    )


def require_cross(problem: Problem, rank: int | str) -> Cross:
    cross = find_cross(problem.mask)
    if cross is None:
        raise NotApplicableError(
            "this solver needs a cross-shaped mask, with every observation on some rows or columns, and this mask is "
            f"not one; solvers that fit: {solvers_for_any_gaps()}"
        )
    if isinstance(rank, int) and rank > cross.largest_rank:
        raise InputError(
            f"solver.rank={rank} does not fit the {len(cross.rows)} rows and {len(cross.columns)} columns observed: "
            f"at most {cross.largest_rank}"
        )
    return cross
