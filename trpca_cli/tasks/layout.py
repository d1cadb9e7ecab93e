"""Between the input's order of axes and of indices, and the order that a solver sees."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layout:
    axes: list[int]
    #: Permutations of the first axes' indices.
    order: tuple[np.ndarray, ...] | None = None

    def to_solver(self, tensor: np.ndarray) -> np.ndarray:
        """A view, unless there is an order."""
        return (tensor if self.order is None else tensor[np.ix_(*self.order)]).transpose(self.axes)

    def to_input(self, tensor: np.ndarray) -> np.ndarray:
        turned = tensor.transpose(np.argsort(self.axes))
        return turned if self.order is None else turned[np.ix_(*map(np.argsort, self.order))]
