"""The small arrays from which figures are drawn. A trial's previews share one npz file, a member for each field."""

import typing
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Self

import numpy as np

#: What pictures show where variables with different units share one colour scale.
SCALED = "Value, scaled for each variable"


@dataclass(frozen=True)
class Preview:
    """Fields are arrays, optional arrays or other previews, whose members take the field's name as a prefix.

    A field that format 1 began without is optional.
    """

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
    #: A `Flag` for each colour, or the gravest of them.
    flags: np.ndarray | None = None
    #: Levels from 0 to `Slices.largest_uncertainty`.
    uncertainty: np.ndarray | None = None
    #: Observed minus recovered, in levels from minus to plus `Slices.largest_removed`.
    removed: np.ndarray | None = None
    #: Slices × height × width, as a share of the range: the distance to the reference, or else to the observations.
    error: np.ndarray | None = None
    #: Each slice's labels, with their units.
    titles: np.ndarray | None = None
    #: The row and the column of the upright slice that each pixel shows; they broadcast to slices × height × width.
    rows: np.ndarray | None = None
    columns: np.ndarray | None = None
    #: A restore's pixels in the input's units: the result, its intervals, and the observations that it changed.
    values: np.ndarray | None = None
    half_widths: np.ndarray | None = None
    originals: np.ndarray | None = None

    def names(self) -> list[str]:
        if self.titles is not None:
            return list(self.titles.tolist())
        places = self.numbers[:, None] if self.places is None else self.places
        return [", ".join(map(str, place)) for place in places]


@dataclass(frozen=True)
class Side(Preview):
    """An axis of the pictures, with its labels from the top or from the left."""

    name: np.ndarray | None = None
    unit: np.ndarray | None = None
    #: Numbers or text.
    labels: np.ndarray | None = None

    @property
    def is_labelled(self) -> bool:
        """Whether its labels say more than a count from 0."""
        if self.labels is None or self.labels.dtype.kind not in "iu":
            return self.labels is not None
        return not np.array_equal(np.sort(self.labels), np.arange(len(self.labels)))


@dataclass(frozen=True)
class Slices(Preview):
    range: np.ndarray
    look: np.ndarray
    #: A few large slices for figures, and many small ones for the page.
    featured: Layers
    slider: Layers
    largest_uncertainty: np.ndarray | None = None
    largest_removed: np.ndarray | None = None
    #: The name and the unit of the values.
    quantity: np.ndarray | None = None
    unit: np.ndarray | None = None
    down: Side = Side()
    across: Side = Side()
    #: The name of what tells the slices apart, and how many of them the data have.
    along: np.ndarray | None = None
    count: np.ndarray | None = None
    #: The share of all entries that has each `Flag`.
    flag_shares: np.ndarray | None = None

    @property
    def slice_word(self) -> str:
        return str(self.along or ("Inline" if self.look == "survey" else "Slice"))


@dataclass(frozen=True)
class Series(Preview):
    """A restored table or other series, each array as series × steps, in the input's units."""

    series_names: np.ndarray
    #: The label of each step: a row for each series, or one for all.
    series_steps: np.ndarray
    series_restored: np.ndarray
    series_half_widths: np.ndarray
    series_flags: np.ndarray
    series_are_ordered: np.ndarray
    #: Left out if the restore changed no observation.
    series_observed: np.ndarray | None = None
    series_units: np.ndarray | None = None
    #: The name of the steps.
    series_along: np.ndarray | None = None
    #: How many series and steps the data have. Beyond a limit, only the most changed are kept.
    series_counts: np.ndarray | None = None
    series_flag_shares: np.ndarray | None = None

    def units(self) -> list[str]:
        return [""] * len(self.series_names) if self.series_units is None else list(self.series_units.tolist())

    def left_out(self, shown: int) -> str:
        """A sentence, unless that many series and their steps are all that the data have."""
        width = self.series_flags.shape[1]
        if self.series_counts is None:
            return f"These are the {shown:,} most changed series, each over its {width:,} most changed steps."
        count, length = self.series_counts.tolist()
        parts = [f"the {shown:,} most changed of {count:,} series"] * (shown < count)
        parts += [f"the most changed stretch, {width:,} of {length:,} steps"] * (width < length)
        return f"Only a part is shown: {' and '.join(parts)}." if parts else ""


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
    #: Where each line lies: by the file's labels, or as an index such as [3, 5, :].
    profile_names: np.ndarray
    profile_steps: np.ndarray
    profile_observed: np.ndarray
    profile_recovered: np.ndarray
    profile_reference: np.ndarray | None = None
    #: The axis that the lines run along, with the labels of their steps.
    profile_along: Side = Side()
