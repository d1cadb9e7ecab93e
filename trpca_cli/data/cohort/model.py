"""What a cohort holds, and the order in which a solver sees it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Cohort:
    #: float32, genes × samples × views, in the files' own units, with NaN for empty cells.
    values: np.ndarray
    genes: list[str]
    samples: list[str]
    views: list[str]
    #: Each sample's class, or None where it has none.
    labels: list[str | None] | None = None
    #: The planted marker genes of a generated cohort.
    markers: list[str] | None = None
    #: What the user should be told, such as what alignment dropped.
    notes: list[str] = field(default_factory=list)
    #: One table per view, in the order of `views`, and then the labels if there are any.
    files: list[Path] = field(default_factory=list)


def solver_order(cohort: Cohort, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Permutations of the genes and of the samples that depend only on their identifiers and the seed.

    Total variation averages neighbours, so in a cohort stored class by class it would leak the classes.
    """

    def order(names: list[str]) -> np.ndarray:
        digests = [hashlib.sha256(f"{seed}:{name}".encode()).digest() for name in names]
        return np.array(sorted(range(len(names)), key=digests.__getitem__), np.intp)

    return order(cohort.genes), order(cohort.samples)
