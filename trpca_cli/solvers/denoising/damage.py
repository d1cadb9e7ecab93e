"""Set the structured damage of noisy data aside, so that what is left is white noise and gaps."""

from dataclasses import dataclass, field

import numpy as np

from trpca_cli.roles import Role
from trpca_cli.solvers.denoising.layout import Layout
from trpca_cli.solvers.denoising.lines import SHORTEST, dead_lines, stripes
from trpca_cli.solvers.denoising.spectra import Spectra
from trpca_cli.solvers.driver import Driver

#: Unasked, outliers are removed only if they are this share of the observations, as elsewhere in `auto`.
_POPULATION = 0.003


@dataclass
class Observations:
    """As the layout arranges them. The methods work in place."""

    layout: Layout
    #: With a guess, or zero at first, wherever they are not trusted.
    values: np.ndarray
    trusted: np.ndarray
    notes: list[str] = field(default_factory=list)
    #: For each axis that has stripes, which lines along it have one.
    _striped: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def _plane(self) -> list[tuple[int, int]]:
        """Each way in which a picture's lines can run: the axis along them, and the one across."""
        space = [at for at, role in enumerate(self.layout.roles) if role is Role.SPACE][:2]
        if len(space) < 2 or min(self.values.shape[at] for at in space) < SHORTEST or not self.layout.has_sensor:
            return []
        return [(space[0], space[1]), (space[1], space[0])]

    @property
    def stripe_count(self) -> int:
        return sum(int(np.count_nonzero(lines)) for lines in self._striped.values())

    def drop_dead_lines(self) -> None:
        count = 0
        for along, across in self._plane:
            dead = dead_lines(self.values, self.trusted, along, across)
            self.trusted &= ~dead
            count += int(np.count_nonzero(dead))
        if count:
            self.notes.append(f"Dead lines were replaced: {count:,}, counting each band or frame.")

    def remove_stripes(self) -> None:
        for along, across in self._plane:
            offsets = stripes(self.values, self.trusted, along, across)
            self.values -= offsets
            self._striped[along] = offsets != 0

    def judge_by_spectra(self, outliers: bool | str, driver: Driver) -> None:
        """Distrust the outliers, remove the stripes that only the other channels show, and guess anew."""
        lines = [along for along, _ in self._plane]
        filled, sound = np.empty_like(self.values), np.empty_like(self.trusted)
        for run in self.layout.runs:
            spectra = Spectra(self.values[..., run], self.trusted[..., run], lines, bool(outliers))
            driver.run(spectra.rounds(), 0, 100)
            filled[..., run], sound[..., run] = (
                one.reshape(*filled.shape[:-1], -1) for one in (spectra.filled, spectra.weights > 0.5)
            )
            for along, offsets in zip(lines, spectra.offsets, strict=True):
                self.values[..., run] -= offsets
                self._striped[along][..., run] |= offsets != 0
            del spectra
        seen = int(np.count_nonzero(self.trusted))
        count = seen - int(np.count_nonzero(sound))
        if outliers is True or count >= 4 + _POPULATION * seen:
            self.values, self.trusted = filled, sound
            self.notes.append(f"Outliers were removed: {count:,} values lie far from what the other channels predict.")
        else:
            np.copyto(self.values, filled, where=~self.trusted)
