"""Between the input's order of axes, genes and samples, and the order that a solver sees."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layout:
    axes: list[int]
    #: Permutations of a cohort's genes and samples.
    order: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def view_axis(self) -> int | None:
        """Where a cohort's views lie for the solver."""
        return None if self.order is None else self.axes.index(2)

    def to_solver(self, tensor: np.ndarray) -> np.ndarray:
        """A view, unless there is an order. A fourth axis of colours stays last."""
        ordered = tensor if self.order is None else tensor[np.ix_(*self.order)]
        return ordered.transpose(*self.axes, *range(3, tensor.ndim))

    def to_input(self, tensor: np.ndarray) -> np.ndarray:
        turned = tensor.transpose(*np.argsort(self.axes), *range(3, tensor.ndim))
        return turned if self.order is None else turned[np.ix_(*map(np.argsort, self.order))]
