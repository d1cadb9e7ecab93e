"""What the user says of the noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.restoration.noise.layout import Layout
from trpca_cli.restoration.noise.models import Kind
from trpca_cli.roles import Role
from trpca_cli.solvers.problem import Problem

#: More negative values than this share are no stray outliers.
_NEGATIVE = 0.01


@dataclass(frozen=True)
class Stated:
    kind: Kind | Literal["auto"] = "auto"
    #: One for all channels, or one for each.
    levels: np.ndarray | None = None

    @property
    def is_list(self) -> bool:
        return self.levels is not None and self.levels.size > 1

    def scaled(self, problem: Problem, layout: Layout) -> "Stated":
        """With a level for each channel, in the problem's scaled units, and a kind that these data can have."""
        kind, units = self.kind, layout.units(problem)
        if Role.VARIABLE in problem.roles:
            if kind not in ("auto", "gaussian"):
                raise InputError(
                    f"solver.noise_kind={kind} needs data with one unit and a true zero, which an axis of variables "
                    "lacks; in data.roles, call it item or band"
                )
            kind = "gaussian"
        elif kind == "rician" and problem.offset > 0:
            kind = "gaussian"  # So far from zero, the two are the same.
        elif kind == "rician" and np.mean(problem.values < -problem.offset) > _NEGATIVE:
            raise InputError("solver.noise_kind=rician is the noise of magnitudes, but these data have negative values")
        if self.levels is None:
            return Stated(kind)
        if self.levels.size not in (1, len(units)):
            each = f", or one for each of the {len(units)} bands or variables" * (len(units) > 1)
            raise InputError(f"solver.noise_level has {self.levels.size} values: give one{each}")
        return Stated(kind, self.levels / units)
