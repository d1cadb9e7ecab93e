"""What a trial has produced so far. Each step after solving adds to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Outcome:
    """The arrays are in the input's units and order."""

    observed: np.ndarray
    recovered: np.ndarray
    sparse: np.ndarray
    reference: np.ndarray | None
    #: Columns of `results.csv`.
    row: dict[str, Any] = field(default_factory=dict)
    #: Columns of `slices.csv`.
    slices: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: Arrays that the report draws.
    preview: dict[str, np.ndarray] = field(default_factory=dict)
    #: Each saves a file into the folder that it is given.
    writers: list[Callable[[Path], object]] = field(default_factory=list)
