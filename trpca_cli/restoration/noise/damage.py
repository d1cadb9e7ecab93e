"""Set the structured damage of noisy data aside, so that what is left is white noise and gaps."""

from dataclasses import dataclass, field

import numpy as np

from trpca_cli.restoration.detection.population import SPARSE, is_made_of_spikes, is_numerous
from trpca_cli.restoration.noise.layout import Layout
from trpca_cli.restoration.noise.lines import SHORTEST, dead_lines, stripes
from trpca_cli.restoration.noise.noiseless import Ground
from trpca_cli.restoration.noise.spectra import Spectra
from trpca_cli.roles import Role
from trpca_cli.solvers.driver import Driver

#: The share of outliers that may have another next to them, beyond twice what chance gives.
_CLUSTERING = 0.04


@dataclass
class Observations:
    """As the layout arranges them. The methods work in place."""

    layout: Layout
    #: With a guess, or zero at first, wherever they are not trusted.
    values: np.ndarray
    trusted: np.ndarray
    #: Why outliers are or are not taken to be there.
    verdict: str = ""
    _dead: int = 0
    #: For each axis that has stripes, which lines along it have one.
    _striped: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def _plane(self) -> list[tuple[int, int]]:
        """Each way in which a picture's lines can run: the axis along them, and the one across."""
        space = [at for at, role in enumerate(self.layout.roles) if role is Role.SPACE][:2]
        if len(space) < 2 or min(self.values.shape[at] for at in space) < SHORTEST or not self.layout.has_sensor:
            return []
        # Rules and lines of print, dark or light, are no sensor's.
        if any(self.layout.paper_grain(self.values, self.trusted, light) is not None for light in (False, True)):
            return []
        return [(space[0], space[1]), (space[1], space[0])]

    @property
    def has_empty_spectra(self) -> bool:
        """Whether a place or a channel lacks most of its entries, so that only its neighbours can say what it holds."""
        rows = self.trusted.reshape(-1, self.trusted.shape[-1])
        return any(2 * np.count_nonzero(rows, axis=axis).min() < rows.shape[axis] for axis in (0, 1))

    def all_notes(self) -> list[str]:
        striped = sum(int(np.count_nonzero(lines)) for lines in self._striped.values())
        lines = {"Dead lines were replaced": self._dead, "Stripes were removed": striped}
        notes = [f"{what}: {count:,}, counting each band or frame." for what, count in lines.items() if count]
        return notes + [self.verdict] * bool(self.verdict)

    def take(self, stack: np.ndarray, sound: np.ndarray) -> None:
        """A fit's guesses. Sound values stay exact, since its rounding would hide those that are equal."""
        self.trusted = self.layout.from_stack(sound)
        self.values = np.where(self.trusted, self.values, self.layout.from_stack(stack))

    def drop_dead_lines(self) -> None:
        for along, across in self._plane:
            dead = dead_lines(self.values, self.trusted, along, across)
            self.trusted &= ~dead
            self._dead += int(np.count_nonzero(dead))

    def remove_stripes(self) -> None:
        lines = self._plane
        # A mask was applied after the sensor, and hides its stripes.
        ground = Ground.of(self.values, self.trusted) if lines else None
        sensed = self.values != ground.value if ground else True
        witnesses = self.trusted & ground.inland(self.values) if ground else self.trusted
        for along, across in lines:
            offsets = stripes(self.values, witnesses, along, across, self.layout.has_spectra)
            np.subtract(self.values, offsets, out=self.values, where=sensed)
            self._striped[along] = offsets != 0

    def judge_by_spectra(self, outliers: bool | str, driver: Driver) -> None:
        """Distrust the outliers, remove the stripes that only the other channels show, and guess anew."""
        lines = self._plane
        if outliers == "auto" and is_made_of_spikes(self.values[self.trusted], SPARSE):
            outliers = False
        filled, sound = np.empty_like(self.values), np.empty_like(self.trusted)
        for run in self.layout.runs:
            spectra = Spectra(self.values[..., run], self.trusted[..., run], lines, bool(outliers))
            driver.run(spectra.rounds(), 0, 100)
            filled[..., run], sound[..., run] = (
                one.reshape(*filled.shape[:-1], -1) for one in (spectra.filled, spectra.weights > 0.5)
            )
            for (along, _), offsets in zip(lines, spectra.offsets, strict=True):
                self.values[..., run] -= offsets
                self._striped[along][..., run] |= offsets != 0
            del spectra
        if outliers == "auto":
            kept = self._are_clumped(self.trusted & ~sound) & self.trusted
            np.copyto(filled, self.values, where=kept)
            sound |= kept
        seen = int(np.count_nonzero(self.trusted))
        count = seen - int(np.count_nonzero(sound))
        if outliers is True or is_numerous(count, seen):
            self.values, self.trusted = filled, sound
            self.verdict = f"Outliers were removed: {count:,} values lie far from what the other channels predict."
        else:
            np.copyto(self.values, filled, where=~self.trusted)

    def _are_clumped(self, flags: np.ndarray) -> np.ndarray:
        """For each channel, whether its flags cluster, as features of the scene do and outliers do not."""
        places = tuple(range(flags.ndim - 1))
        counts = np.count_nonzero(flags, axis=places) + 1e-9
        lines = [np.moveaxis(flags, at, 0) for at, role in enumerate(self.layout.roles) if role.is_ordered]
        clustering = [np.count_nonzero(one[1:] & one[:-1], axis=places) / counts for one in lines]
        share = counts / (np.count_nonzero(self.trusted, axis=places) + 1)
        # A faulty line clusters along one axis only.
        return np.min(clustering or [0], axis=0) > 2 * share + _CLUSTERING
