"""What every choice of `data` offers: a header to plan with, and then the values."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from trpca_cli.data.cohort.model import Cohort
from trpca_cli.data.cropping import AxisCrop, region_of
from trpca_cli.errors import InputError
from trpca_cli.formats.meaning import Direction, Meaning, unit_symbol
from trpca_cli.formats.regions import Region
from trpca_cli.restoration.spacing import Spacing
from trpca_cli.roles import MOST_AXES, Roles, parse_roles
from trpca_cli.solvers.contract import Solver
from trpca_cli.validation import Schema

#: How slices are drawn: as stored, as one colour picture, turned upright as scans are, or as vertical sections.
Look = Literal["slices", "picture", "scan", "survey"]
Count = Annotated[int, Field(gt=0)]
#: Hydra reads a name such as 2024 as a number.
Name = Annotated[str, Field(coerce_numbers_to_str=True)]
ShapeKey = Annotated[list[Count], Field(min_length=3, max_length=3)]
AnyShapeKey = Annotated[list[Count], Field(min_length=2, max_length=MOST_AXES)]


@dataclass(frozen=True)
class Header:
    #: After cropping, in the input's axis order. A matrix has a third axis of length 1.
    shape: tuple[int, ...]
    roles: Roles
    description: str
    look: Look = "slices"
    #: Bytes that loading needs for each entry of `shape`.
    entry_bytes: int = 4
    #: For a table's file: the share that is missing in each row.
    gaps_by_row: np.ndarray | None = field(default=None, compare=False, repr=False)
    #: Every file that the values depend on; empty for generated data.
    files: list[Path] = field(default_factory=list)
    #: Whether the user gave the data, and so has them to check scores against.
    is_users: bool = False
    #: Whether each trial draws its own data.
    is_random: bool = False
    #: Whether the input has only two axes, as its saved arrays then do.
    is_matrix: bool = False
    #: Whether some of the data were left out because this solver cannot take them.
    is_reduced: bool = False
    #: Which part of the file this is, in the user's keys; empty if it is the whole.
    part: str = ""
    #: Bytes that reading and writing the files a piece at a time needs; None if they must be held whole.
    piece_bytes: int | None = None
    #: The file's name and unit for its values.
    quantity: str = ""
    unit: str = ""


@dataclass(frozen=True)
class Axis:
    name: str
    #: The file's own name, time or position of each index, or else its number in the whole file.
    labels: np.ndarray
    #: The time or position of each index as a number, if the file has one.
    positions: np.ndarray | None = None
    #: Of the labels. Without a title, the axis's name serves.
    title: str = ""
    unit: str = ""
    direction: Direction | None = None
    #: The unit of the values at each index, where each has its own.
    value_units: np.ndarray | None = None

    @classmethod
    def of(cls, name: str, labels: np.ndarray, positions: np.ndarray | None, meaning: Meaning) -> Self:
        unit = unit_symbol(meaning.label_units.get(name, "")) if labels.dtype.kind in "iuf" else ""
        units = np.array([*map(unit_symbol, meaning.value_units[name])]) if name in meaning.value_units else None
        return cls(
            name, labels, positions, meaning.label_names.get(name, ""), unit, meaning.directions.get(name), units
        )

    def __getitem__(self, part: slice) -> Self:
        arrays = {name: own[part] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Dataset:
    #: With the header's shape. Gaps are NaN; without any, integers stay integers.
    values: np.ndarray
    truth: np.ndarray | None = None
    #: True in the gaps that `data.mask` names, broadcastable to `values`, which still holds what lies under them.
    masked: np.ndarray | None = None
    #: True where `data.domain` says that data can exist, broadcastable to `values`; None if it is not given.
    domain: np.ndarray | None = None
    #: One for each axis of the file; empty for generated data.
    axes: list[Axis] = field(default_factory=list)
    #: Saves restored values into a folder in the input's own format; None for generated data.
    write_back: Callable[[np.ndarray, Path], Path] | None = None
    #: A video's true background: one frame.
    background: np.ndarray | None = None
    #: A video's true foreground: 1, 0, or −1 where unknown.
    foreground: np.ndarray | None = None
    cohort: Cohort | None = None
    #: The time steps that the file skips, along one of its axes.
    spacing: Spacing | None = None
    notes: list[str] = field(default_factory=list)


class Data(Schema):
    name: ClassVar[str]
    defaults_file = "config:data"

    roles: list[str] | None
    crop: list[AxisCrop] | str | None
    max_shape: AnyShapeKey | None
    axes: list[int]

    @field_validator("axes")
    @classmethod
    def _is_an_order(cls, axes: list[int]) -> list[int]:
        if sorted(axes) != list(range(len(axes))):
            raise ValueError("it should list the axes from 0 on, each once")
        return axes

    def order(self, count: int) -> list[int]:
        """The order in which the solver sees `count` axes."""
        if self.axes[count:] != list(range(count, len(self.axes))):
            raise InputError(f"data.axes={self.axes} does not list the {count} axes that the data have")
        return [*self.axes[:count], *range(len(self.axes), count)]

    def region(self, shape: Sequence[int]) -> Region:
        """Of at least three axes."""
        return region_of(with_depth(shape), self.crop, self.max_shape)

    def roles_for(self, shape: Sequence[int], default: Roles) -> Roles:
        """`data.roles` or else the default, for at least three axes. Last axes of length 1 may go without."""
        roles = default
        if self.roles is not None:
            count = len(self.roles)
            is_flat = 0 < count < len(shape) <= 3 and set(shape[count:]) == {1}
            roles = parse_roles(self.roles, shape[:count] if is_flat else shape, "data.roles")
        return (*roles, None, None)[: max(3, len(shape))]

    def suited_to(self, solver: Solver, restoring: bool) -> Self:
        """The same data, arranged as this solver needs them."""
        return self

    def solves_colours_apart(self, fits_whole: bool) -> bool:
        """Whether colour frames are solved one colour at a time, given whether the solver could take them whole."""
        return False

    @abstractmethod
    def header(self, restoring: bool) -> Header:
        """Check everything that can be checked without loading the values."""

    @abstractmethod
    def load(self, restoring: bool, dtype: np.dtype, rng: np.random.Generator) -> Dataset:
        """`dtype` and `rng` are for generated data."""


def with_depth(shape: Sequence[int]) -> tuple[int, ...]:
    """A matrix is a tensor with one frontal slice."""
    return (*shape, 1)[: max(3, len(shape))]


def all_axes(axes: Sequence[Axis], shape: Sequence[int]) -> list[Axis]:
    """The file's axes, and numbered ones for those that it lacks."""
    return [*axes, *(Axis(f"axis_{n}", np.arange(shape[n])) for n in range(len(axes), len(shape)))]


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


def as_shape(lengths: list[int]) -> tuple[int, int, int]:
    return lengths[0], lengths[1], lengths[2]


def float_type(values: np.ndarray | np.dtype) -> np.dtype:
    """The narrowest floating type that holds these values exactly."""
    return np.dtype(np.float32 if np.can_cast(np.result_type(values), np.float32) else np.float64)
