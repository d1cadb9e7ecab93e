"""Alternating least squares for a tensor network in which each axis has a core, and each pair of cores an index."""

import math

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import matmul
from trpca_cli.solvers.factors import contracted
from trpca_cli.solvers.problem import Problem


class NetworkFit:
    """Axis k of core k is the tensor's, and its axis j is shared with core j. Z is the tensor with its gaps filled."""

    def __init__(self, problem: Problem, cores: list[np.ndarray], start: np.ndarray | None = None) -> None:
        self.cores, self._shape = cores, problem.shape
        self._tensor, seen = problem.tensor().reshape(problem.lengths), problem.seen
        self._gaps, self.energy = (
            (~seen).reshape(problem.lengths).astype(problem.dtype),
            squared_norm(self._tensor) or 1,
        )
        mean = float(self._tensor.sum(dtype=np.float64)) / max(int(np.count_nonzero(seen)), 1)
        self.estimate = np.full_like(self._tensor, mean) if start is None else start
        self._tensor += self._gaps * self.estimate
        #: On the observed entries, over their norm.
        self.misfit = math.inf

    def stack(self) -> np.ndarray:
        return self.estimate.reshape(self._shape).transpose(2, 0, 1)

    def _others(self, axis: int) -> np.ndarray:
        """Mₖ, the contraction of the other cores, with a row for each column of core k's unfolding."""
        others = {other: core for other, core in enumerate(self.cores) if other != axis}
        product = contracted(others, [(axis, other) for other in others] + [(other, other) for other in others])
        return np.ascontiguousarray(product).reshape(-1, self._tensor.size // self._tensor.shape[axis])

    def step(self, centres: list[np.ndarray], ridge: float, inertia: float = 0) -> float:
        """Set each core G to argmin ‖Z₍ₖ₎ − GMₖ‖² + `ridge`·‖G − its centre‖², and then move Z's gaps to the result.

        Returns the estimate's change, over the norm of the observations.
        """
        for axis, centre in enumerate(centres):
            others, centre = self._others(axis), np.moveaxis(centre, axis, 0)
            unfolding = np.moveaxis(self._tensor, axis, 0)
            gram, rows = matmul(others, others.T).astype(np.float64), centre.reshape(len(centre), -1)
            # The ridge must outweigh the rounding of the Gram matrix, whose rank may be short.
            damping = max(ridge, float(np.finfo(centre.dtype).eps * np.trace(gram)))
            target = matmul(unfolding.reshape(len(centre), -1), others.T) + damping * rows
            rows = np.linalg.solve(gram + damping * np.eye(len(gram)), target.T).T.astype(centre.dtype)
            self.cores[axis] = np.moveaxis(rows.reshape(centre.shape), 0, axis)
        estimate = np.ascontiguousarray(np.moveaxis(matmul(rows, others).reshape(unfolding.shape), 0, axis))
        change, self.estimate = squared_norm(estimate - self.estimate), estimate
        misses = estimate - self._tensor
        in_gaps = misses * self._gaps
        self._tensor += in_gaps / (1 + inertia)
        self.misfit = math.sqrt(squared_norm(misses - in_gaps) / self.energy)
        return min(math.sqrt(change / self.energy), 1.0)
