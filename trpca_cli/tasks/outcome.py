"""What a trial has produced so far. Each task adds to it."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from trpca_cli.config.plug_ins import located
from trpca_cli.errors import InputError
from trpca_cli.scoring.recovery import Comparison
from trpca_cli.scoring.table import SCORES, Score
from trpca_cli.solvers.factors import Factors
from trpca_cli.store.arrays import save_archive
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.workbench import Fit, Workbench


@dataclass
class Outcome:
    """The arrays are in the input's units and order."""

    fit: Fit
    observed: np.ndarray
    recovered: np.ndarray
    sparse: np.ndarray
    reference: np.ndarray | None
    #: Layers for the pictures, where a task has them: what moves; `Flag`s; half-widths of intervals.
    foreground: np.ndarray | None = None
    flags: np.ndarray | None = None
    uncertainty: np.ndarray | None = None
    #: The value really used for each config key that was left open.
    used: dict[str, object] = field(default_factory=dict)
    #: Columns of `slices.csv`.
    slices: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)
    #: Arrays to save by these names, beside those of every trial.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    #: Each saves files into the folder that it is given.
    writers: list[Callable[[Path], object]] = field(default_factory=list)
    #: Those that run only for a trial that saves its arrays.
    array_writers: list[Callable[[Path], object]] = field(default_factory=list)
    #: Whether the arrays are only a few slices for the pictures, which are not worth saving.
    is_sample: bool = False
    _scores: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, bench: Workbench, fit: Fit) -> Self:
        observed, recovered = map(bench.layout.to_input, (bench.observed, fit.result.low_rank))
        # Zeros that were never written take no memory, but a reordered copy of them would.
        sparse = fit.result.sparse
        sparse = bench.layout.to_input(sparse) if sparse.any() else np.zeros(recovered.shape, sparse.dtype)
        outcome = cls(fit, observed, recovered, sparse, bench.reference)
        outcome.notes += bench.dataset.notes + bench.notes + fit.result.notes
        if factors := fit.result.factors:
            outcome.array_writers.append(functools.partial(_save_factors, factors, bench.layout.axes))
        return outcome

    @property
    def scores(self) -> Mapping[str, float]:
        return self._scores

    def measure(self, pair: Comparison, scores: Mapping[str, Score]) -> None:
        for name, score in scores.items():
            try:
                self._scores |= {name: float(score.measure(pair))} if score.measure else {}
            except Exception as error:
                if name in SCORES:
                    raise
                raise InputError(located(error)) from error

    def score(self, **scores: float) -> None:
        if undeclared := scores.keys() - SCORES.keys():
            raise KeyError(f"{', '.join(undeclared)} must be declared in scoring/table.py")
        self._scores |= scores


def _save_factors(factors: Factors, axes: list[int], folder: Path) -> None:
    """They have the solver's order of axes, which is saved too if it is not the input's."""
    order = [] if axes == sorted(axes) else [("axes", np.array(axes))]
    save_archive(itertools.chain(factors.items(), order), folder / "factors.npz")
