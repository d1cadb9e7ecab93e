"""What a solver is: typed parameters, declared capabilities, and `solve`."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from trpca_cli.errors import InputError
from trpca_cli.roles import MOST_AXES
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import Factors
from trpca_cli.solvers.joint.factors import Factors as ViewFactors
from trpca_cli.solvers.problem import Problem
from trpca_cli.validation import Schema

Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Auto = Literal["auto"]

#: The packages that hold the built-in solvers.
BUILT_IN = ("trpca_cli.solvers", "trpca_cli.restoration")
ANY_TRANSFORM = ("dft", "dct", "learned", "matrix")
#: Trial fits only rank choices against each other.
_TRIAL_TOL = 1e-3


@dataclass
class Estimate:
    """A solver's answer: n3 × n1 × n2 stacks in the problem's scaled units."""

    low_rank: np.ndarray
    #: Zero in the gaps; None for a solver that removes no outliers.
    sparse: np.ndarray | None = None
    #: The values really used for parameters that were left to the solver, in the user's units.
    chosen: dict[str, Any] = field(default_factory=dict)
    #: Sentences that tell the user what was chosen and why.
    notes: list[str] = field(default_factory=list)
    #: Whether `low_rank` is the observation itself wherever `sparse` is zero. Scaling must then not round it.
    keeps_observations: bool = False
    #: Observation minus expected value where an observation is doubted but kept, and zero elsewhere.
    doubts: np.ndarray | None = None
    #: Whether dense noise was removed too, so that `low_rank` replaces every observation.
    denoised: bool = False
    #: What multiplies out to `low_rank`, if that has a low rank.
    factors: Factors | None = None
    #: The samples' factors in each view, from a solver whose cohorts are clustered on those.
    view_factors: ViewFactors | None = None
    #: What it learned that holds for other parts of the same data too.
    fitted: object = None


class Solver(Schema):
    """Fields are the keys under `solver.`; class variables tell the runner and the contract checks what fits."""

    defaults_file = "config:solver"

    #: Whether it accepts data with missing entries.
    handles_gaps: ClassVar[bool] = True
    #: Whether it separates a sparse part from the low-rank one.
    removes_outliers: ClassVar[bool] = False
    #: Whether it gets a video in colour where others get it in grey.
    keeps_colour: ClassVar[bool] = False
    #: Whether the observations must lie on some rows and columns only.
    needs_cross: ClassVar[bool] = False
    #: Whether those rows and columns must be observed completely.
    needs_full_strips: ClassVar[bool] = False
    #: The most axes that it accepts. Those after the second are joined into one; `problem.lengths` has them apart.
    most_axes: ClassVar[int] = MOST_AXES
    #: Whether it sees the (n1·n2) × n3 unfolding.
    unfolds: ClassVar[bool] = False
    #: The transforms it can work under, its default first; empty if it uses none.
    transforms: ClassVar[tuple[str, ...]] = ()
    #: Whether it can work with fewer rows of a transform than the tubes have entries.
    cuts_transform: ClassVar[bool] = True
    #: Axes along which it can fill a wholly missing slice from the neighbouring ones; 2 stands for every tube axis.
    interpolates: ClassVar[tuple[int, ...]] = ()
    #: Whether it takes a large offset off, finds undeclared variables, and keeps data that are never negative so.
    finds_units: ClassVar[bool] = False
    #: An offset of more than this many spreads is taken off before it sees the data. At 0, none is.
    largest_offset: ClassVar[float] = 0
    #: The data that the contract checks plant for it, which have low CP rank, corrupt samples, or are static or smooth.
    model: ClassVar[Literal["low_rank", "samples", "static", "smooth"]] = "low_rank"
    #: Whether an entry depends mostly on those around it, so that a large restore can be cut into tiles.
    works_in_tiles: ClassVar[bool] = False
    #: Whether it chooses its own models, so that a restore may transform its data and correct its fills.
    adapts: ClassVar[bool] = False
    #: Peak memory, in multiples of the tensor at working precision, without the workspace for single slices.
    memory: ClassVar[float] = 4
    #: What each axis beyond the third adds to that.
    memory_per_axis: ClassVar[float] = 0
    #: And in slices, for their decompositions. That counts where there are few large ones.
    memory_in_slices: ClassVar[float] = 24

    time_limit: Positive | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(BUILT_IN) and "defaults_file" not in vars(cls):
            cls.defaults_file = f"solver/{cls.__module__.rpartition('.')[2]}"

    @abstractmethod
    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        """Recover the problem's tensor. An iterative solver hands its steps to `driver.run`."""

    def fixed_rank(self) -> int | None:
        """The rank that the user set for every slice, if any: by default, a whole number under the key `rank`."""
        rank = dict(self).get("rank")
        return rank if isinstance(rank, int) else None

    def for_trials(self) -> Self:
        """The solver for trial fits: by default with `tol` loosened. It must start no search of its own."""
        keys = dict(self)
        return self.model_copy(update={"tol": max(keys["tol"] or 0, _TRIAL_TOL)}) if "tol" in keys else self

    def settled_keys(self, chosen: list[dict[str, Any]]) -> dict[str, Any]:
        """The keys that every tile is to take, given all of the keys as they were used on a few parts of the data."""
        return {}

    def for_dense_noise(self) -> Self:
        """The solver for data to which a benchmark has added dense noise."""
        return self

    def resolved(self, problem: Problem) -> Self:
        """The solver with the keys that follow from the problem's axes alone filled in."""
        return self

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse parameters that do not fit the n1 × n2 × n3 shape that the solver will see."""
        if (rank := self.fixed_rank()) and rank > min(shape[:2]):
            raise InputError(
                f"solver.rank={rank} does not fit {shape[0]} × {shape[1]} slices: at most {min(shape[:2])}"
            )

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        """Refuse parameters that do not fit the tensor's own three to five axes."""

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        """Masks, broadcastable to `mask`, of the entries about which the observations tell this solver nothing.

        `mask` has the tensor's own axes.
        """
        last = mask.ndim - 1
        tied = [axis for axis in range(mask.ndim) if min(axis, 2) in self.interpolates]
        return unseen_slices(mask, [*tied, last] if truncated else tied)  # Cutting an axis ties its slices together.


def unseen_by_unfoldings(mask: np.ndarray, modes: Collection[int]) -> list[np.ndarray]:
    """The indices of any axis that have no observation, and the gaps that run the whole way along all these modes."""
    others = [[other for other in range(mask.ndim) if other != axis] for axis in range(mask.ndim)]
    return [np.logical_not(mask.any(axis=tuple(axes), keepdims=True)) for axes in (*others, modes)]


def unseen_slices(mask: np.ndarray, tied: Collection[int]) -> list[np.ndarray]:
    """The rows, columns and frontal slices without an observation, if those along the `tied` axes inform each other."""
    tube_axes = range(2, mask.ndim)
    seen_tubes = np.asarray(mask.any(axis=tuple(tube_axes), keepdims=True))
    seen = [seen_tubes.any(axis=1 - axis, keepdims=True) for axis in (0, 1) if axis not in tied]
    if any(axis not in tied for axis in tube_axes):
        seen.append(mask.any(axis=(0, 1, *(axis for axis in tube_axes if axis in tied)), keepdims=True))
    return [np.logical_not(slices) for slices in seen]
