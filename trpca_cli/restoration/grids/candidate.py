"""What a model must say to take part in `auto`. A new one is a subclass, and a line in `candidates.CANDIDATES`."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import ClassVar

import numpy as np

from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.diagnosis import Diagnosis


class Cost(Enum):
    """The time that a model adds to a run on large data. The more, the wider the margin by which it must win."""

    LOW, MEDIUM, HIGH = range(3)


class Candidate(ABC):
    """It keeps nothing from one fit to the next, so that a decision can be pickled and applied to any block."""

    #: As in `solver.model`.
    name: str
    #: Whether it takes part while the observations hold outliers. It must then refine `cache.kriging`.
    handles_outliers: ClassVar[bool] = False
    cost: ClassVar[Cost] = Cost.LOW
    #: The name of a model of its kind. Where that one is far behind, it is not tried.
    refines: ClassVar[str] = ""
    #: The name of a model that mostly does its job better. Where that one is the best so far, it is not tried.
    fallback_for: ClassVar[str] = ""

    @abstractmethod
    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        """Whether it is worth a trial. `cache` holds the part of the data on which the models are compared."""

    @abstractmethod
    def fit(self, cache: FitCache) -> np.ndarray:
        """A new stack that estimates `cache.problem`. A trial's estimate that is not finite is passed over."""
