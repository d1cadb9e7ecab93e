"""The small arrays from which figures are drawn. A trial's previews share one npz file, a member for each field."""

import typing
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Preview:
    """Fields are arrays, optional arrays or other previews, whose members take the field's name as a prefix."""

    def members(self, prefix: str = "") -> dict[str, np.ndarray]:
        members: dict[str, np.ndarray] = {}
        for name, value in vars(self).items():
            if isinstance(value, Preview):
                members |= value.members(f"{prefix}{name}_")
            elif value is not None:
                members[prefix + name] = value
        return members

    @classmethod
    def is_among(cls, members: Mapping[str, np.ndarray], prefix: str = "") -> bool:
        parts, names = cls._parts(), set(members)
        return all(
            parts[name].is_among(members, f"{prefix}{name}_") if name in parts else prefix + name in names
            for name in (field.name for field in fields(cls) if field.default is MISSING)
        )

    @classmethod
    def read(cls, members: Mapping[str, np.ndarray], prefix: str = "") -> Self:
        parts = {name: part.read(members, f"{prefix}{name}_") for name, part in cls._parts().items()}
        return cls(**{f.name: members.get(prefix + f.name) for f in fields(cls) if f.name not in parts}, **parts)

    @classmethod
    def _parts(cls) -> dict[str, type["Preview"]]:
        hints = typing.get_type_hints(cls).items()
        return {name: kind for name, kind in hints if isinstance(kind, type) and issubclass(kind, Preview)}


@dataclass(frozen=True)
class Layers(Preview):
    """Some slices, each layer as slices × height × width × colours. Level 0 is a gap; 1 to 255 span the range."""

    numbers: np.ndarray
    observed: np.ndarray
    recovered: np.ndarray
    #: For each number, the slice's place along every axis that is not drawn.
    places: np.ndarray | None = None
    reference: np.ndarray | None = None
    foreground: np.ndarray | None = None
    #: The gravest `Flag` among the entries that each pixel stands for.
    flags: np.ndarray | None = None
    #: Levels from 0 to `Slices.largest_uncertainty`.
    uncertainty: np.ndarray | None = None
    #: Observed minus recovered, in levels from minus to plus `Slices.largest_removed`.
    removed: np.ndarray | None = None
    #: Slices × height × width, as a share of the range: the distance to the reference, or else to the observations.
    error: np.ndarray | None = None

    def names(self) -> list[str]:
        places = self.numbers[:, None] if self.places is None else self.places
        return [", ".join(map(str, place)) for place in places]


@dataclass(frozen=True)
class Slices(Preview):
    range: np.ndarray
    look: np.ndarray
    #: A few large slices for figures, and many small ones for the page.
    featured: Layers
    slider: Layers
    largest_uncertainty: np.ndarray | None = None
    largest_removed: np.ndarray | None = None


@dataclass(frozen=True)
class FalseColour(Preview):
    """Three bands of a cube as the red, green and blue of a picture."""

    false_colour: Slices
    false_colour_bands: np.ndarray


@dataclass(frozen=True)
class Profiles(Preview):
    """A few lines along the bands or along time, each array as lines × steps, in the input's units."""

    profile_role: np.ndarray
    #: Whether the data form no pictures, so that even a lone result is best seen this way.
    profile_stands_alone: np.ndarray
    #: Where each line lies, as an index such as [3, 5, :].
    profile_names: np.ndarray
    profile_steps: np.ndarray
    profile_observed: np.ndarray
    profile_recovered: np.ndarray
    profile_reference: np.ndarray | None = None
