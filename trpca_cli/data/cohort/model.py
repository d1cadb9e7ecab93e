"""What a cohort holds, and the order in which a solver sees it."""

import hashlib
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

Part = tuple[slice, slice, int]


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a view's values stand in its file."""

    path: Path
    #: The group of an HDF5 file that holds the view; None for a table.
    group: str | None
    is_transposed: bool
    #: The position of each feature, and of each sample or else −1.
    features: np.ndarray
    samples: np.ndarray


@dataclass(frozen=True, eq=False)
class View:
    name: str
    features: list[str]
    #: float32, features × samples, in the file's own units, with NaN for empty cells and for samples that it lacks.
    values: np.ndarray
    origin: Origin | None = None
    #: Whether these are raw counts, which depend on how deeply each sample was sequenced.
    is_counts: bool = False


@dataclass(frozen=True, eq=False)
class Survival:
    #: For each sample, NaN where unknown. An event is 1, and a censored time 0.
    time: np.ndarray
    event: np.ndarray


@dataclass(frozen=True, eq=False)
class Cohort:
    """Its array is genes × samples × views, or features × samples × 1 if `is_stacked`, with the views in turn."""

    views: list[View]
    samples: list[str]
    #: Each sample's class, or None where it has none.
    labels: list[str | None] | None = None
    survival: Survival | None = None
    #: The genes of a generated cohort that were given outlying samples.
    outlying_genes: list[str] | None = None
    #: What the user should be told, such as what was matched or merged.
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    @property
    def is_stacked(self) -> bool:
        return any(view.features != self.views[0].features for view in self.views)

    @property
    def rows(self) -> list[str]:
        """The feature in each row of the array."""
        return [name for view in (self.views if self.is_stacked else self.views[:1]) for name in view.features]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows), len(self.samples), 1 if self.is_stacked else len(self.views)

    @property
    def parts(self) -> list[Part]:
        """Where each view lies in the array, in the files' order and in the solver's."""
        if not self.is_stacked:
            return [(slice(None), slice(None), number) for number in range(len(self.views))]
        ends = accumulate((len(view.features) for view in self.views), initial=0)
        return [(slice(start, stop), slice(None), 0) for start, stop in pairwise(ends)]

    def array(self) -> np.ndarray:
        values = np.empty(self.shape, np.float32)
        for view, part in zip(self.views, self.parts, strict=True):
            values[part] = view.values
        return values


def solver_order(cohort: Cohort, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Permutations of the rows and of the samples that depend only on their identifiers and the seed.

    Total variation averages neighbours, so in a cohort stored class by class it would leak the classes.
    """

    def order(names: list[str]) -> np.ndarray:
        digests = [name_digest(name, seed) for name in names]
        return np.array(sorted(range(len(names)), key=digests.__getitem__), np.intp)

    if not cohort.is_stacked:
        return order(cohort.rows), order(cohort.samples)
    rows = [order(view.features) + part[0].start for view, part in zip(cohort.views, cohort.parts, strict=True)]
    return np.concatenate(rows), order(cohort.samples)


def name_digest(name: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()
