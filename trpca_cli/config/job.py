"""A cell whose keys have been typed, and whose parts have been checked against each other before any work."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from trpca_cli.api import PRECISIONS
from trpca_cli.config.cell import GROUPS, Cell
from trpca_cli.config.imported import Imported
from trpca_cli.config.plug_ins import naming_the_line, own_class
from trpca_cli.config.settings import TRANSFORMS, Settings
from trpca_cli.damage.noise import NOISES, Noise, NoNoise
from trpca_cli.damage.sampling import SAMPLINGS, TCUR, CrossSampling, Full, Sampling
from trpca_cli.data.choices import DATA
from trpca_cli.data.dataset import Data, Header
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.roles import Role, Roles, is_imagery
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.engine import check_fit
from trpca_cli.solvers.registry import name_of, solver_class, solvers_for_any_gaps
from trpca_cli.solvers.transform_choice import TransformChoice
from trpca_cli.validation import validated

#: The measured bytes of a process that has loaded its libraries, and of one that draws a report.
_LIBRARIES, _DRAWING = 170e6, 310e6
#: In tensors: what a restore holds while it fits again, and what its intervals need, however lean the solver.
_FIRST_FIT, _INTERVALS = 5, 10
#: What pandas and the other readers of tables add to the libraries.
_TABLE_LIBRARIES = 65e6
#: An autoregression fills this many cells at a time. Its band takes up to these bytes for each gap among them.
_BAND_CELLS, _BAND_BYTES = 400_000, 1150
#: Validation hides this share of a table that is no larger than that, and works on a sample of a larger one.
_HIDDEN = 0.12
#: The same bytes in the smaller tables, whose regimes have wider windows.
_REGIME_BYTES = 1400
#: The share that is taken to be missing from series in an array's file, whose header does not tell.
_UNKNOWN_GAPS = 0.5
_CHOICES: dict[str, Mapping[str, type[BaseModel]]] = {
    "data": DATA,
    "sampling": SAMPLINGS,
    "noise": NOISES,
    "transform": TRANSFORMS,
}


def peak_memory(working: float, processes: int = 1) -> float:
    """The report is drawn once the arrays are gone."""
    return max(_DRAWING, processes * _LIBRARIES + working)


def schema_of(cell: Cell, group: str) -> Any:
    name = cell.config[group].get("name")
    if group in cell.plug_ins:
        return own_class(group, cell.plug_ins[group])
    if group == "solver":
        return Imported if name == "imported" else solver_class(name)
    if name not in _CHOICES[group]:
        raise InputError(f"{group}.name={name} is not known; choose from {', '.join(_CHOICES[group])}")
    return _CHOICES[group][name]


def settings_of(cell: Cell) -> Settings:
    return validated(Settings, {key: value for key, value in cell.config.items() if key not in GROUPS})


def _typed(cell: Cell, group: str) -> Any:
    keys = {key: value for key, value in cell.config[group].items() if key != "name"}
    return validated(schema_of(cell, group), keys, group)


@dataclass(frozen=True)
class Job:
    settings: Settings
    data: Data
    sampling: Sampling
    noise: Noise
    transform: TransformChoice | None
    solver: Solver
    header: Header

    @classmethod
    def of(cls, cell: Cell, header: Header | None = None) -> "Job":
        """Raises InputError if a value does not fit, and NotApplicableError if the parts do not go together."""
        settings = settings_of(cell)
        data, sampling, noise, transform, solver = (_typed(cell, group) for group in GROUPS)
        choice = transform.choice(cell.config["transform"]["name"])
        data = data.suited_to(solver, settings.restoring)
        header = header or data.header(settings.restoring)
        job = cls(settings, data, sampling, noise, choice, solver, header)
        if isinstance(solver, Imported) and settings.restoring:
            raise NotApplicableError("solver=imported is for benchmarks, and mode=restore has nothing to score it by")
        job._check_sampling()
        with naming_the_line():
            check_fit(solver, choice, job.shape)
        return job

    @property
    def axes(self) -> list[int]:
        """The order in which the solver sees the input's axes."""
        return self.data.order(len(self.header.shape))

    @property
    def roles(self) -> Roles:
        """In the solver's order."""
        return tuple(self.header.roles[axis] for axis in self.axes)

    @property
    def split_axis(self) -> int | None:
        """Where the colours lie for the solver, if it gets one of them at a time."""
        count = len(self.roles)
        is_split = count > 3 and Role.COLOUR in self.roles
        return self.roles.index(Role.COLOUR) if is_split and self.data.solves_colours_apart(self._fits_whole) else None

    @property
    def _fits_whole(self) -> bool:
        """Whether the solver takes all the axes, with no setting that was meant for the frames of one colour."""
        cuts_frames = self.transform is not None and (self.transform.p or self.transform.matrix is not None)
        return len(self.roles) <= self.solver.most_axes and not cuts_frames

    @property
    def shape(self) -> tuple[int, ...]:
        """What the solver sees at a time, in its own order."""
        return tuple(self.header.shape[axis] for place, axis in enumerate(self.axes) if place != self.split_axis)

    @property
    def damages(self) -> bool:
        return not (isinstance(self.sampling, Full) and isinstance(self.noise, NoNoise))

    def _check_sampling(self) -> None:
        solver, sampling = self.solver, self.sampling
        pair = f"solver={name_of(type(solver))} cannot work with sampling={sampling.name}"
        if not (solver.handles_gaps or isinstance(sampling, Full)):
            raise NotApplicableError(f"{pair}; choose sampling=full, or one of the solvers {solvers_for_any_gaps()}")
        # A file may bring a cross of its own, which only its values can show.
        if not solver.needs_cross or (isinstance(sampling, Full) and self.header.is_users):
            return
        fitting = self._crosses_that_fit()
        if sampling.name not in fitting or not isinstance(sampling, CrossSampling):
            crosses = " or ".join(f"sampling={name}" for name in fitting)
            raise NotApplicableError(f"{pair}; choose {crosses}, or one of the solvers {solvers_for_any_gaps()}")
        rows, columns = sampling.strips(self.shape)
        if rows == sampling.seen_shape(self.shape)[0] or columns == sampling.seen_shape(self.shape)[1]:
            raise InputError(f"sampling.delta={sampling.delta} takes every row or column, which leaves no cross")
        if (rank := solver.fixed_rank()) and rank > min(rows, columns):
            raise InputError(
                f"solver.rank={rank} does not fit the {rows} rows and {columns} columns that "
                f"sampling.delta={sampling.delta} draws: at most {min(rows, columns)}"
            )

    def _crosses_that_fit(self) -> list[str]:
        if self.solver.needs_full_strips:
            return [TCUR.name]
        if math.prod(self.shape[2:]) == 1:
            return ["tccs", "ccs", "tcur"]
        return ["ccs"] if self.solver.unfolds else ["tccs", "tcur"]

    def of_part(self, shape: tuple[int, ...]) -> "Job":
        return replace(self, header=replace(self.header, shape=shape))

    def memory(self, workers: int = 1) -> float:
        """An estimate of the command's peak, in bytes."""
        return peak_memory(workers * self.working_memory(), workers)

    def working_memory(self) -> float:
        """The input, the observations, their mask, the solver and its results."""
        roles = self.header.roles
        is_series = (Role.ITEM in roles or Role.VARIABLE in roles) and not is_imagery(roles)
        # The models of tables work in double precision.
        width = 8 if is_series and self.solver.adapts else PRECISIONS[self.settings.precision].itemsize
        channels = math.prod(self.header.shape) // math.prod(self.shape)
        kept_results = 2 * (channels > 1) + _FIRST_FIT * self.settings.restoring
        if is_series and self.solver.adapts and self.header.gaps_by_row is not None and self.header.is_matrix:
            kept_results = 0  # The peak is in the search for outliers, before there is a fit to keep.
        solving = self.solver.memory + self.solver.memory_per_axis * (len(self.shape) - 3)
        solving = max(solving, _INTERVALS * channels * self.settings.restoring)
        per_entry = channels * (self.header.entry_bytes + 5 + width * kept_results) + width * solving
        workspace = 0 if self.solver.unfolds else self.solver.memory_in_slices * self.shape[0] * self.shape[1] * width
        return workspace + math.prod(self.shape) * per_entry + self._table_memory(is_series)

    def _table_memory(self, is_series: bool) -> float:
        """What a table takes besides, which does not grow with its length."""
        cells, gaps, libraries = math.prod(self.shape), self.header.gaps_by_row, _TABLE_LIBRARIES
        if gaps is None:
            if not (is_series and Role.TIME in self.header.roles):
                return 0
            gaps, libraries = np.full(-(-cells // _BAND_CELLS), _UNKNOWN_GAPS), 0
        pieces = np.array_split(gaps, min(len(gaps), -(-cells // _BAND_CELLS)))
        share = max(piece.mean() for piece in pieces) if isinstance(self.sampling, Full) else 1
        per_cell = _REGIME_BYTES * (share + _HIDDEN * (1 - share)) if cells <= _BAND_CELLS else _BAND_BYTES * share
        return libraries + self.solver.adapts * float(per_cell) * cells / len(pieces)

    def files(self, cell: Cell) -> list[Path]:
        matrix = cell.config["transform"].get("path")
        return self.header.files + ([Path(matrix)] if matrix else [])
