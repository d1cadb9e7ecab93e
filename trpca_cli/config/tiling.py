"""Cut an array into overlapping tiles. Each tile is a core, which no other core shares, with a margin around it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import next_fast_len

from trpca_cli.formats.regions import Region
from trpca_cli.roles import Role, Roles

#: How far, at least, a tile reaches beyond its core. With 10, a video and a survey gained under 0.03 dB.
MARGIN = 6
#: Narrower cores would spend most of the work on margins.
_LEAST_CORE = 16


def _widened(side: int, length: int) -> int:
    """A side without large prime factors, along which the DCT is twice as fast."""
    return min(next_fast_len(side), length)


@dataclass(frozen=True)
class Tiling:
    shape: tuple[int, ...]
    #: The tiles along each axis.
    counts: tuple[int, ...]

    @classmethod
    def ever_finer(cls, shape: tuple[int, ...], roles: Roles) -> Iterator[Self]:
        """From one tile on, each time with shorter cores along the axis of space or time where they are longest."""
        axes = [axis for axis, role in enumerate(roles) if role in (Role.SPACE, Role.TIME, None)]
        counts = [1] * len(shape)
        while True:
            yield cls(shape, tuple(counts))
            more = {axis: counts[axis] + 1 + counts[axis] // 16 for axis in axes}
            if not (divisible := [axis for axis in axes if shape[axis] // more[axis] >= _LEAST_CORE]):
                return
            longest = max(divisible, key=lambda axis: shape[axis] / (counts[axis] + 0.5))
            counts[longest] = more[longest]

    def __len__(self) -> int:
        return math.prod(self.counts)

    @cached_property
    def sides(self) -> tuple[int, ...]:
        """The shape of the largest tile."""
        pairs = zip(self.shape, self.counts, strict=True)
        return tuple(_widened(-(-length // count) + MARGIN * min(count - 1, 2), length) for length, count in pairs)

    def _place(self, number: int) -> list[int]:
        return [int(at) for at in np.unravel_index(number, self.counts)]

    def core(self, number: int) -> Region:
        axes = zip(self._place(number), self.shape, self.counts, strict=True)
        return tuple(slice(length * at // count, length * (at + 1) // count, 1) for at, length, count in axes)

    @cached_property
    def cores(self) -> list[Region]:
        return [self.core(number) for number in range(len(self))]

    def tile(self, number: int) -> Region:
        sides = []
        for core, length in zip(self.core(number), self.shape, strict=True):
            start = max(0, core.start - MARGIN)
            side = _widened(min(length, core.stop + MARGIN) - start, length)
            start = min(start, length - side)
            sides.append(slice(start, start + side, 1))
        return tuple(sides)

    def neighbours(self, number: int) -> list[int]:
        """The tiles that overlap this one's core, itself included."""
        pairs = zip(self._place(number), self.counts, strict=True)
        places = itertools.product(*(range(max(0, at - 1), min(count, at + 2)) for at, count in pairs))
        return [int(np.ravel_multi_index(place, self.counts)) for place in places]

    def weights(self, number: int) -> list[np.ndarray]:
        """For each axis, a tile's share in each of its indices. Across an overlap, two tiles' shares add up to 1."""
        shares = []
        for core, tile, length in zip(self.core(number), self.tile(number), self.shape, strict=True):
            at = np.arange(tile.start, tile.stop) + 0.5
            depth = np.minimum(
                at - core.start if core.start else np.inf, core.stop - at if core.stop < length else np.inf
            )
            shares.append(np.broadcast_to((1 + np.sin(np.clip(depth / MARGIN, -1, 1) * np.pi / 2)) / 2, at.shape))
        return shares
