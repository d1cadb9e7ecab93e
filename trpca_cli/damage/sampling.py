"""Which entries of a clean tensor a benchmark lets the solver see."""

import functools
import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trpca_cli.algebra.parallel import blocks
from trpca_cli.errors import InputError
from trpca_cli.roles import MOST_AXES, Role, Roles
from trpca_cli.validation import Schema

Shape = tuple[int, ...]
Share = Annotated[float, Field(gt=0, le=1)]


def _bernoulli(shape: Shape, rate: float, rng: np.random.Generator) -> np.ndarray:
    mask = np.empty(shape, bool)
    for rows in blocks(shape[0], math.prod(shape[1:])):
        np.less(rng.random(mask[rows].shape, np.float32), rate, out=mask[rows])
    return mask


def _count(share: float, length: int) -> int:
    return max(1, round(share * length))


def _chosen(share: float, length: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(length, _count(share, length), replace=False))


class Sampling(Schema):
    name: ClassVar[str]

    @abstractmethod
    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray | None:
        """True where observed; None if everything is."""

    def used(self) -> dict[str, object]:
        """The keys, with those that follow from others worked out."""
        return self.model_dump()


class Full(Sampling):
    name = "full"
    defaults_file = "sampling/full"

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> None:
        return None


class Bernoulli(Sampling):
    name = "bernoulli"
    defaults_file = "sampling/bernoulli"
    rate: Share

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        return _bernoulli(shape, self.rate, rng)


class CrossSampling(Sampling):
    """Draw rows I and columns J, then observe each of the two strips with probability p."""

    delta: Share

    @property
    def probability(self) -> float:
        return 1.0

    def used(self) -> dict[str, object]:
        return self.model_dump() | {"rate": round(1 - (1 - self.delta * self.probability) ** 2, 12)}

    def seen_shape(self, shape: Shape) -> Shape:
        return *shape[:2], math.prod(shape[2:])

    def strips(self, shape: Shape) -> tuple[int, int]:
        """How many rows and columns are drawn."""
        n1, n2, _ = self.seen_shape(shape)
        return _count(self.delta, n1), _count(self.delta, n2)

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        n1, n2, n3 = self.seen_shape(shape)
        rows, columns = _chosen(self.delta, n1, rng), _chosen(self.delta, n2, rng)
        mask = np.zeros((n1, n2, n3), bool)
        mask[:, columns] = _bernoulli((n1, len(columns), n3), self.probability, rng)
        mask[rows] |= _bernoulli((len(rows), n2, n3), self.probability, rng)
        return mask.reshape(shape)


class TCUR(CrossSampling):
    name = "tcur"
    defaults_file = "sampling/tcur"
    rate: Share | None

    @model_validator(mode="before")
    @classmethod
    def _delta_from_rate(cls, keys: dict[str, Any]) -> dict[str, Any]:
        rate = keys.get("rate")
        return keys | {"delta": 1 - math.sqrt(1 - rate)} if isinstance(rate, int | float) and 0 < rate <= 1 else keys


class TCCS(CrossSampling):
    name = "tccs"
    defaults_file = "sampling/tccs"
    rate: Share | None
    p: Share | None

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if self.p is None and self.rate is None:
            raise ValueError(f"sampling={self.name} needs sampling.rate or sampling.p")
        if self.probability > 1 + 1e-9:
            raise ValueError(
                f"sampling.rate={self.rate} cannot be reached with sampling.delta={self.delta}: its rows and columns "
                f"hold only {2 * self.delta - self.delta**2:.4g} of the entries. Lower the rate, or raise delta to "
                f"{math.ceil(1000 * self.delta * self.probability) / 1000}"
            )
        return self

    @property
    def probability(self) -> float:
        return self.p or (1 - math.sqrt(1 - (self.rate or 0))) / self.delta

    def used(self) -> dict[str, object]:
        return super().used() | {"p": self.probability}


class CCS(TCCS):
    name = "ccs"
    defaults_file = "sampling/ccs"

    def seen_shape(self, shape: Shape) -> Shape:
        n1, n2, n3 = super().seen_shape(shape)
        return (n1, n2, 1) if n3 == 1 else (n1 * n2, n3, 1)


class Tubes(Sampling):
    name = "tubes"
    defaults_file = "sampling/tubes"
    rate: Share

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        """Past the first two, axes in space tell tubes apart too, as the offsets of a survey's traces do."""
        places = [axis < 2 or role is Role.SPACE for axis, role in enumerate(roles)]
        if len(shape) == 3 or all(places):
            places = [axis < 2 for axis in range(len(shape))]
        grid = [length if is_place else 1 for length, is_place in zip(shape, places, strict=True)]
        kept = np.zeros(math.prod(grid), bool)
        kept[_chosen(self.rate, len(kept), rng)] = True
        return np.broadcast_to(kept.reshape(grid), shape).copy()


class Slices(Sampling):
    name = "slices"
    defaults_file = "sampling/slices"
    rate: Share
    axis: Annotated[int, Field(ge=0, lt=MOST_AXES)]

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        if self.axis >= len(shape):
            raise InputError(f"sampling.axis={self.axis} does not fit data with {len(shape)} axes")
        mask = np.zeros(shape, bool)
        np.moveaxis(mask, self.axis, 0)[_chosen(self.rate, shape[self.axis], rng)] = True
        return mask


class Blocks(Sampling):
    name = "blocks"
    defaults_file = "sampling/blocks"
    rate: Share
    #: The side of a cube, or a block's first sides. Along further axes a block is one entry deep.
    size: (
        Annotated[list[Annotated[int, Field(gt=0)]], Field(min_length=3, max_length=MOST_AXES)]
        | Annotated[int, Field(gt=0)]
    )

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        """Lose the cells of a grid in random order, until the observed share is nearest to the rate."""
        sides = self.size if isinstance(self.size, list) else [self.size] * 3
        sides = [*sides, *[1] * len(shape)][: len(shape)]
        cell_of = [np.arange(length) // side for length, side in zip(shape, sides, strict=True)]
        volumes = functools.reduce(np.multiply.outer, map(np.bincount, cell_of))
        order = rng.permutation(volumes.size)
        lost = np.cumsum(np.r_[0, volumes.ravel()[order[:-1]]]) / math.prod(shape)
        kept = np.ones(volumes.size, bool)
        kept[order[: np.argmin(np.abs(lost - (1 - self.rate)))]] = False
        return kept.reshape(volumes.shape)[np.ix_(*cell_of)]


class Outages(Sampling):
    """The order of the draws is transdim's, so that its seed gives its masks."""

    name = "outages"
    defaults_file = "sampling/outages"
    rate: Share
    pattern: Literal["random", "days", "blackouts"]
    window: Annotated[int, Field(gt=0)]
    numpy_seed: Annotated[int, Field(ge=0, lt=2**32)] | None

    def mask(self, shape: Shape, rng: np.random.Generator, roles: Roles = ()) -> np.ndarray:
        draw = rng.random if self.numpy_seed is None else np.random.RandomState(self.numpy_seed).random_sample
        sensors, days, times = *shape[:2], math.prod(shape[2:])
        if self.pattern == "random":
            draws = draw((sensors, times, days)).transpose(0, 2, 1)
        elif self.pattern == "days":
            draws = draw((sensors, days, 1))
        else:
            moments = np.arange(days * times).reshape(days, times)
            draws = draw(-(-moments.size // self.window))[moments // self.window]
        return np.broadcast_to(draws >= 1 - self.rate, (sensors, days, times)).copy().reshape(shape)


SAMPLINGS: dict[str, type[Sampling]] = {
    scheme.name: scheme for scheme in (Full, Bernoulli, TCCS, TCUR, CCS, Tubes, Slices, Blocks, Outages)
}
