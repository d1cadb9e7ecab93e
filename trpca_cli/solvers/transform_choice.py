"""Turn a request for a transform into one, learning its rows or its p from the observations where asked."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trpca_cli.algebra.transforms import DCT, DFT, Transform, dct_along, principal_transform, separable
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.registry import name_of
from trpca_cli.solvers.search import Validation, central_part, search_count

#: Rows and columns that trial fits see when they choose p.
_TRIAL_SIDE = 96


@dataclass(frozen=True)
class TransformChoice:
    """Each tube axis takes the named transform, and `p` cuts the last.

    A matrix acts on the last tube axis, beside the DCT on the others; or on all of them joined, if it is that wide.
    """

    name: str
    p: int | Literal["auto"] | None = None
    matrix: np.ndarray | None = None

    def check(self, solver: Solver, lengths: tuple[int, ...]) -> None:
        """Refuse a transform that does not fit the solver or a tensor with these three to five axes."""
        if self.name not in solver.transforms:
            raise NotApplicableError(
                f"solver={name_of(type(solver))} cannot work under transform={self.name}; "
                f"choose from {', '.join(solver.transforms)}"
            )
        rows = length = lengths[-1]
        if self.name == "matrix":
            widths = dict.fromkeys([length, math.prod(lengths[2:])])
            if self.matrix is None or self.matrix.ndim != 2 or self.matrix.shape[1] not in widths:
                found = "none was given" if self.matrix is None else f"this one has shape {self.matrix.shape}"
                shapes = " or ".join(f"p × {width}" for width in widths)
                raise InputError(f"transform=matrix needs transform.path, a {shapes} matrix; {found}")
            if np.iscomplexobj(self.matrix) or not np.isfinite(self.matrix).all():
                raise InputError("transform=matrix needs real, finite entries")
            rows = len(self.matrix)
        if isinstance(self.p, int) and not 1 <= self.p <= rows:
            raise InputError(f"transform.p={self.p} does not fit: the transform has {rows} rows")
        if not solver.cuts_transform and self.p not in (None, length):
            raise NotApplicableError(
                f"solver={name_of(type(solver))} needs a whole transform, not transform.p={self.p}"
            )
        if self.name == "dft" and self.p not in (None, length):
            raise NotApplicableError(
                f"transform.p={self.p} cannot cut the DFT, whose rows come in conjugate pairs; "
                "choose transform=dct or transform=learned"
            )
        if self.matrix is not None:
            used = self.matrix[: self.p if isinstance(self.p, int) else None]
            if np.linalg.matrix_rank(used) < len(used):
                raise InputError("transform=matrix has no right inverse: its rows are not independent")

    def build(self, solver: Solver, problem: Problem, driver: Driver) -> Transform:
        lengths = problem.lengths[2:]
        if self.name == "dft":
            return DFT(*lengths)
        p = self._best_p(solver, problem, driver.search("choosing p")) if self.p == "auto" else self.p
        if self.name == "learned":
            return principal_transform(_pilot(solver, problem, driver.search("learning the transform")), p, lengths)
        if self.matrix is None:
            return dct_along(lengths, p)
        given = Transform(self.matrix[:p].astype(np.float64))
        return given if given.length == problem.shape[2] else separable([*map(DCT, lengths[:-1]), given])

    def _best_p(self, solver: Solver, problem: Problem, search: Driver) -> int:
        validation = Validation.of(problem if solver.needs_cross else central_part(problem, _TRIAL_SIDE))
        training = validation.training
        pilot = _pilot(solver, training, search) if self.name == "learned" else None
        solver = solver.for_trials()

        def error_of(p: int) -> float:
            if pilot is None:
                transform = replace(self, p=p).build(solver, training, search)
            else:
                transform = principal_transform(pilot, p, problem.lengths[2:])
            estimate = solver.solve(replace(training, transform=transform), search)
            return validation.error(estimate.low_rank, order=1 if solver.removes_outliers else 2)

        return search_count(error_of, problem.lengths[-1] if self.matrix is None else len(self.matrix), search, 2e-3)


def _pilot(solver: Solver, problem: Problem, search: Driver) -> np.ndarray:
    """A first estimate under the DCT, so that neither gaps nor outliers shape the learned rows (Song et al. 2020)."""
    return solver.for_trials().solve(replace(problem, transform=dct_along(problem.lengths[2:])), search).low_rank
