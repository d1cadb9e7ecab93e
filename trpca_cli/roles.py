"""What an axis means. Readers and `data.roles` declare it; solvers, scores and pictures follow it."""

from collections.abc import Sequence
from enum import StrEnum

from trpca_cli.errors import InputError

MOST_AXES = 5


class Role(StrEnum):
    #: Ordered, with neighbours that are alike. Two such axes form a picture.
    SPACE = "space"
    TIME = "time"
    #: Ordered, but each index has its own level and noise.
    BAND = "band"
    #: A few channels of one picture.
    COLOUR = "colour"
    #: No order, and one unit: sensors, samples, diffusion directions.
    ITEM = "item"
    #: No order, and a unit for each index: a table's columns.
    VARIABLE = "variable"

    @property
    def is_ordered(self) -> bool:
        return self in (Role.SPACE, Role.TIME, Role.BAND)


#: One for each axis; None where nothing declares it, so that order must be inferred from the values.
Roles = tuple[Role | None, ...]


def parse_roles(names: Sequence[str], shape: Sequence[int], key: str) -> tuple[Role, ...]:
    """The roles that a user gave for an array of this shape."""
    given = f"{key}=[{','.join(map(str, names))}]"
    if unknown := [name for name in names if name not in list(Role)]:
        raise InputError(f"{given}: {unknown[0]} is not a role; choose from {', '.join(Role)}")
    if len(names) != len(shape):
        raise InputError(f"{given} needs one role for each of the {len(shape)} axes, {' × '.join(map(str, shape))}")
    if list(names).count(Role.COLOUR) > 1:
        raise InputError(f"{given}: only one axis can hold the colours")
    return tuple(map(Role, names))


def axes_with(roles: Roles, *wanted: Role) -> list[int]:
    return [axis for axis, role in enumerate(roles) if role in wanted]


def is_imagery(roles: Roles) -> bool:
    """Whether these are pictures, scans, videos, surveys or cubes, where a lone spike is damage, not a finding."""
    ordered = axes_with(roles, Role.SPACE, Role.TIME, Role.BAND)
    return Role.SPACE in roles and len(ordered) >= 2 and Role.VARIABLE not in roles
