"""HLRTF (Luo, Zhao, Meng and Jiang 2022): X ≈ g(A △ B), where △ multiplies m slices pair by pair.

g acts on each tube: a linear map H₁, a leaky ReLU, and a linear map H₂ to n3 entries. The loss is the squared misfit
over the number of all entries, plus γ times the total variation of A along n1, of B along n2 and of H₂ along n3.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from trpca_cli.solvers.contract import Auto, Count, NonNegative, Positive
from trpca_cli.solvers.factorised.training import Model, NeuralSolver, as_array
from trpca_cli.solvers.factors import Factors
from trpca_cli.solvers.problem import Problem

if TYPE_CHECKING:
    from torch import Tensor

_LEAK = 0.01
#: The authors' γ and weight decay, times the two million entries of their demo: the misfit is divided by the entries.
_VARIATION, _DECAY = 2e-3, 0.2
#: Tubes of at most this many entries count as colours, for which the authors take ten times as many slices.
_MOST_COLOURS = 4


class Hierarchy(Factors):
    """`A` is n1 × r × m, `B` r × n2 × m, `H_1` m × m and `H_2` n3 × m."""

    scaled = ("H_2",)

    def product(self) -> np.ndarray:
        slices = self["A"].transpose(2, 0, 1) @ self["B"].transpose(2, 0, 1)
        hidden = np.tensordot(slices, self["H_1"], (0, 1))
        return np.maximum(hidden, _LEAK * hidden) @ self["H_2"].T


class _Model(Model):
    def __init__(self, problem: Problem, device: str, rank: int, slices: int, gamma: float) -> None:
        super().__init__(problem.rng, device)
        (n1, n2, n3), bound = problem.shape, 1 / math.sqrt(slices)
        self._left, self._right = self.uniform(bound, slices, n1, rank), self.uniform(bound, slices, rank, n2)
        self._first, self._last = self.uniform(bound, slices, slices), self.uniform(bound, n3, slices)
        self._shape, self._gamma = (n3, n1, n2), gamma

    def stack(self) -> "Tensor":
        from torch.nn.functional import leaky_relu

        hidden = self._first @ (self._left @ self._right).flatten(1)
        return (self._last @ leaky_relu(hidden, _LEAK, inplace=True)).reshape(self._shape)

    def loss(self, misfit: "Tensor") -> "Tensor":
        ordered = (self._left, 1), (self._right, 2), (self._last, 0)
        variation = sum(weights.diff(dim=axis).abs().sum() for weights, axis in ordered)
        return misfit.dot(misfit) / math.prod(self._shape) + self._gamma * variation

    def factors(self) -> Factors:
        left, right = (as_array(weights).transpose(1, 2, 0) for weights in (self._left, self._right))
        return Hierarchy(A=left, B=right, H_1=as_array(self._first), H_2=as_array(self._last))


class HLRTF(NeuralSolver):
    memory = 20
    memory_in_slices = 160  # A colour picture has 30 hidden slices.

    rank: Count | Auto
    #: m.
    slices: Count | Auto
    gamma: NonNegative | Auto
    step: Positive

    def automatic(self, problem: Problem) -> dict[str, Any]:
        (n1, n2, n3), entries = problem.shape, math.prod(problem.shape)
        return {
            "rank": min(max(n2 // 5, 2), n1, n2),
            "slices": n3 * (10 if n3 <= _MOST_COLOURS else 1),
            "gamma": _VARIATION / entries,
            "weight_decay": _DECAY / entries,
        }

    def network(self, problem: Problem, keys: dict[str, Any]) -> Model:
        return _Model(problem, self.device, keys["rank"], keys["slices"], keys["gamma"])
