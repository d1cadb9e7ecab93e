"""LRTFR (Luo, Zhao, Li, Ng and Meng 2024): a Tucker model whose factors' rows are functions of their index.

Each function is a network of two layers sin(ω(Wx + b)) and a linear one. The loss is the misfit's norm, not squared.
"""

import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Auto, Count, Positive, unseen_by_unfoldings
from trpca_cli.solvers.factorised.training import Model, NeuralSolver, as_array
from trpca_cli.solvers.factors import Factors, Tucker
from trpca_cli.solvers.problem import Problem

if TYPE_CHECKING:
    from torch import Tensor

#: A step changes a layer's output in proportion to its width.
_STEP_BY_WIDTH, _LONGEST_STEP = 0.15, 2e-3
#: The authors' weight decay, over the norm of their demo's observations. Theirs takes small or signed data to zero.
_DECAY_BY_NORM = 0.01
#: The most that `auto` gives a width or a rank. The weights grow with its square.
_WIDEST = 1024


class _Model(Model):
    def __init__(self, problem: Problem, device: str, ranks: list[int], width: int, omega: float) -> None:
        super().__init__(problem.rng, device)
        self._lengths, self._omega = problem.shape, omega
        self._core = self.uniform(1 / math.sqrt(ranks[0]), ranks[2], *ranks[:2])
        self._networks = [
            [self._layer(1, width, 1), self._layer(width, width, 1 / width), self._layer(width, rank, width**-0.5)]
            for rank in ranks
        ]

    def _layer(self, inputs: int, outputs: int, bound: float) -> tuple["Tensor", "Tensor"]:
        return self.uniform(bound, inputs, outputs), self.uniform(1 / math.sqrt(inputs), outputs)

    def _factor(self, axis: int) -> "Tensor":
        import torch

        *sines, (weights, bias) = self._networks[axis]
        rows = torch.arange(1, self._lengths[axis] + 1).to(bias)[:, None]
        for inner_weights, inner_bias in sines:
            rows = inner_bias.addmm(rows, inner_weights, beta=self._omega, alpha=self._omega).sin()
        return bias.addmm(rows, weights)

    def stack(self) -> "Tensor":
        rows, columns, tubes = map(self._factor, range(3))
        return rows @ (tubes @ self._core.flatten(1)).unflatten(1, self._core.shape[1:]) @ columns.T

    def loss(self, misfit: "Tensor") -> "Tensor":
        return misfit.norm()

    def factors(self) -> Factors:
        factors = {axis: as_array(self._factor(axis)) for axis in range(3)}
        return Tucker(as_array(self._core).transpose(1, 2, 0), factors)


class LRTFR(NeuralSolver):
    memory = 12

    #: One rank for all axes, cut to fit each, or one for each.
    rank: Annotated[list[Count], Field(min_length=3, max_length=3)] | Count | Auto
    width: Count | Auto
    omega: Positive
    step: Positive | Auto

    def check(self, shape: tuple[int, ...]) -> None:
        """A rank is cut to fit each axis."""

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        super().check_axes(lengths)
        if isinstance(self.rank, list) and np.greater(self.rank, lengths).any():
            raise InputError(f"solver.rank={self.rank} exceeds the shape {list(lengths)}")

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return unseen_by_unfoldings(mask, range(mask.ndim))

    def automatic(self, problem: Problem) -> dict[str, Any]:
        n1, n2, n3 = problem.shape
        width = min(n2, _WIDEST) if self.width == "auto" else self.width
        return {
            "rank": np.clip([n1 // 2, n2 // 2, n3], 1, _WIDEST).tolist(),
            "width": width,
            "step": min(_STEP_BY_WIDTH / width, _LONGEST_STEP),
            "weight_decay": _DECAY_BY_NORM * math.sqrt(squared_norm(problem.stack())),
        }

    def network(self, problem: Problem, keys: dict[str, Any]) -> Model:
        ranks = np.minimum(keys["rank"], problem.shape).tolist()
        return _Model(problem, self.device, ranks, keys["width"], self.omega)
