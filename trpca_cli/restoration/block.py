"""The data that a restore works on at one time: all of them, or a tile."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from trpca_cli.restoration.spacing import Spacing


def hidden(values: np.ndarray, masked: np.ndarray | None, domain: np.ndarray | None) -> np.ndarray:
    """Floats with NaN under the mask and outside the domain; the array itself if that changes nothing."""
    values = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)
    for gaps in (masked, None if domain is None else ~domain):
        if gaps is not None and gaps.any():
            values = np.where(gaps, values.dtype.type(np.nan), values)
    return values


@dataclass(frozen=True)
class Block:
    """The arrays have three to five axes, and one shape."""

    #: As given, with whatever lies under a mask or outside the domain.
    values: np.ndarray
    #: What a model may see: floats with NaN everywhere else.
    observed: np.ndarray
    #: True where the user's mask names a gap, which is then always filled.
    masked: np.ndarray | None = None
    #: False where data cannot exist; None if that is not known.
    domain: np.ndarray | None = None
    #: For some axes, the time or position of each index.
    coordinates: dict[int, np.ndarray] = field(default_factory=dict)
    spacing: Spacing | None = None
    #: True where the values are no-data codes, once those have been hidden.
    codes: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.observed.shape

    def within(self, inside: np.ndarray) -> Self:
        """With a smaller domain."""
        inside = np.broadcast_to(inside, self.shape)
        return replace(self, domain=inside if self.domain is None else self.domain & inside)

    def without_codes(self, codes: np.ndarray) -> Self:
        return replace(self, observed=hidden(self.observed, codes, None), codes=codes) if codes.any() else self

    def part(self, region: tuple[slice, ...]) -> "Block":
        masked, domain, codes = (
            None if each is None else each[region] for each in (self.masked, self.domain, self.codes)
        )
        coordinates = {axis: own[region[axis]] for axis, own in self.coordinates.items()}
        spacing = self.spacing and self.spacing.within(region)
        return Block(
            self.values[region],
            np.ascontiguousarray(self.observed[region]),
            masked,
            domain,
            coordinates,
            spacing,
            codes,
        )
