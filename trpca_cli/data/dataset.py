"""What every choice of `data` offers: a header to plan with, and then the values."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from trpca_cli.data.cohort.model import Cohort
from trpca_cli.data.cropping import AxisCrop, region_of
from trpca_cli.formats.source import Region
from trpca_cli.validation import Schema

#: How slices are drawn: as stored, as one colour picture, turned upright as scans are, or as vertical sections.
Look = Literal["slices", "picture", "scan", "survey"]
Count = Annotated[int, Field(gt=0)]
#: Hydra reads a name such as 2024 as a number.
Name = Annotated[str, Field(coerce_numbers_to_str=True)]
ShapeKey = Annotated[list[Count], Field(min_length=3, max_length=3)]


@dataclass(frozen=True)
class Header:
    #: After cropping, in the input's axis order.
    shape: tuple[int, int, int]
    description: str
    look: Look = "slices"
    #: 3 if colour frames are solved channel by channel.
    channels: int = 1
    #: Bytes that loading needs for each entry of `shape`.
    entry_bytes: int = 4
    #: Every file that the values depend on.
    files: list[Path] = field(default_factory=list)
    #: Whether each trial draws its own data.
    is_random: bool = False
    #: Whether the input has only two axes, as its saved arrays then do.
    is_matrix: bool = False
    #: Whether the input is a table, in which a spike may be the very thing that was measured.
    is_table: bool = False


@dataclass
class Dataset:
    #: n1 × n2 × n3, with a fourth axis for colour channels. Gaps are NaN; without any, integers stay integers.
    values: np.ndarray
    truth: np.ndarray | None = None
    #: Saves restored values into a folder in the input's own format; None for generated data.
    write_back: Callable[[np.ndarray, Path], Path] | None = None
    #: A video's true background, height × width (× 3).
    background: np.ndarray | None = None
    #: A video's true foreground: 1, 0, or −1 where unknown.
    foreground: np.ndarray | None = None
    cohort: Cohort | None = None
    notes: list[str] = field(default_factory=list)


class Data(Schema):
    name: ClassVar[str]
    defaults_file = "config:data"

    roles: list[str] | None
    crop: list[AxisCrop] | str | None
    max_shape: ShapeKey | None
    axes: list[int]

    @field_validator("axes")
    @classmethod
    def _is_an_order(cls, axes: list[int]) -> list[int]:
        if sorted(axes) != [0, 1, 2]:
            raise ValueError("it should list 0, 1 and 2, each once")
        return axes

    def region(self, shape: tuple[int, ...] | list[int]) -> Region:
        return region_of(shape, self.crop, self.max_shape)

    @abstractmethod
    def header(self, restoring: bool) -> Header:
        """Check everything that can be checked without loading the values."""

    @abstractmethod
    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        """`dtype` and `rng` are for generated data."""


def as_shape(lengths: list[int]) -> tuple[int, int, int]:
    return lengths[0], lengths[1], lengths[2]


def float_type(values: np.ndarray | np.dtype) -> np.dtype:
    """The narrowest floating type that holds these values exactly."""
    return np.dtype(np.float32 if np.can_cast(np.result_type(values), np.float32) else np.float64)
