"""What the neural factorisations share: Adam on the observed entries, stopped by held-out ones.

PyTorch is imported only once one of them runs.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.extras import require
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Solver
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.factors import Factors
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.problem import Problem, observations
from trpca_cli.solvers.registry import name_of

if TYPE_CHECKING:
    from torch import Tensor

#: Every observation that is held out costs quality, and this many measure the error to about 1%.
_HELD_SHARE, _MOST_HELD = 0.05, 10_000
#: The held-out error has settled once it has not fallen by this share in the last `_PATIENCE` of the iterations.
_GAIN, _PATIENCE, _LEAST_PATIENCE = 0.01, 0.25, 150
#: The length of the last phase, as a share of the first.
_COOLING = 0.5


class Model(ABC):
    """Its weights are in single precision, which is all that Adam's steps resolve and some devices have."""

    def __init__(self, rng: np.random.Generator, device: str) -> None:
        self._rng, self._device = rng, device
        self.weights: list[Tensor] = []

    def uniform(self, bound: float, *shape: int) -> "Tensor":
        """New weights, drawn from ±`bound`."""
        import torch

        values = self._rng.uniform(-bound, bound, shape).astype(np.float32)
        self.weights.append(torch.tensor(values, device=self._device, requires_grad=True))
        return self.weights[-1]

    @abstractmethod
    def stack(self) -> "Tensor":
        """The estimate, n3 × n1 × n2."""

    @abstractmethod
    def loss(self, misfit: "Tensor") -> "Tensor":
        """Given the estimate minus the data on the observed entries."""

    @abstractmethod
    def factors(self) -> Factors: ...


def as_array(tensor: "Tensor") -> np.ndarray:
    return tensor.detach().cpu().numpy()


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """PyTorch cuts its sums by the number of threads, on which no result may depend."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Weight decay leads to subnormal numbers, which take many times as long.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


class _Adam:
    """By PyTorch's function: its class of that name first loads the compiler, which takes longer than a small fit."""

    def __init__(self, weights: list["Tensor"], step: float, weight_decay: float) -> None:
        self._weights, self._step, self._weight_decay = weights, step, weight_decay
        self._means, self._squares = ([each.new_zeros(each.shape) for each in weights] for _ in range(2))
        self._is_fused = weights[0].device.type in ("cpu", "cuda")
        self._counts = [each.new_zeros((), device=None if self._is_fused else "cpu") for each in weights]

    def descend(self, loss: "Tensor", pace: float) -> None:
        import torch
        from torch.optim.adam import adam

        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._weights)]
        with torch.no_grad():
            adam(
                *(self._weights, gradients, self._means, self._squares, [], self._counts),
                fused=self._is_fused,
                lr=pace * self._step,
                weight_decay=self._weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )


class _Entries:
    """Some observations, on the device."""

    def __init__(self, data: np.ndarray, chosen: np.ndarray, device: str) -> None:
        import torch

        places = np.flatnonzero(chosen)
        self._places = torch.tensor(places, device=device)
        self._values = torch.tensor(data.ravel()[places].astype(np.float32), device=device)
        self._size = float(self._values.norm()) or 1.0

    def misfit(self, stack: "Tensor") -> "Tensor":
        return stack.reshape(-1).index_select(0, self._places) - self._values

    def relative(self, misfit: "Tensor") -> float:
        return float(misfit.detach().norm()) / self._size


class NeuralSolver(Solver):
    defaults_file = "solver/family/neural"
    most_axes = 3
    largest_offset = 2  # Their penalties and steps are made for data that range from about 0 to 1.

    weight_decay: NonNegative | Auto
    #: `holdout` trains until held-out entries stop gaining, and then on all with a falling step.
    stop: Literal["holdout", "residual"]
    device: str
    tol: NonNegative
    max_iter: Count

    @abstractmethod
    def automatic(self, problem: Problem) -> dict[str, Any]:
        """What `auto` stands for, by key."""

    @abstractmethod
    def network(self, problem: Problem, keys: dict[str, Any]) -> Model:
        """The model at its start."""

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        require("torch", "torch", f"solver={name_of(type(self))}")

    def _require_device(self) -> None:
        import torch

        try:
            torch.ones(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0].partition(". ")[0]
            raise InputError(f"solver.device={self.device} cannot be used: {cause}") from None

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        with driver.paused():  # The import takes seconds.
            self._require_device()
        chosen = {key: value for key, value in self.automatic(problem).items() if getattr(self, key) == "auto"}
        keys = dict(self) | chosen
        with _on_one_thread():
            model = self.network(problem, keys)
            adam = _Adam(model.weights, keys["step"], keys["weight_decay"])

            def estimate() -> np.ndarray:
                return as_array(model.stack()).astype(problem.dtype)

            driver.run(self._steps(model, adam, problem, driver), self.tol, self.max_iter, estimate)
            return Estimate(estimate(), chosen=chosen, factors=model.factors())

    def _steps(self, model: Model, adam: _Adam, problem: Problem, driver: Driver) -> Iterator[float]:
        data, seen = observations(problem)
        everything = _Entries(data, seen, self.device)

        def descend(stack: "Tensor", entries: _Entries, pace: float = 1.0) -> float:
            misfit = entries.misfit(stack)
            adam.descend(model.loss(misfit), pace)
            return min(entries.relative(misfit), 1.0)

        while self.stop == "residual":
            yield descend(model.stack(), everything)
        share = min(_HELD_SHARE, _MOST_HELD / np.count_nonzero(seen))
        held = held_out_entries(problem.shape, problem.mask, problem.rng, share).transpose(2, 0, 1)
        training, validation = (
            _Entries(data, part, self.device) for part in (seen & ~held, held if held.any() else seen)
        )
        lowest, best, kept = math.inf, 0, [weight.detach().clone() for weight in model.weights]
        for iteration in range(1, max(1, int(self.max_iter / (1 + _COOLING)))):
            stack = model.stack()
            if (error := validation.relative(validation.misfit(stack.detach()))) < (1 - _GAIN) * lowest:
                lowest, best, kept = error, iteration, [weight.detach().clone() for weight in model.weights]
            elif iteration - best > max(_LEAST_PATIENCE, _PATIENCE * iteration):
                break
            yield descend(stack, training)
        else:
            driver.record(Status.MAX_ITER)
        for weight, earlier in zip(model.weights, kept, strict=True):
            weight.detach().copy_(earlier)
        for pace in np.linspace(1, 0, math.ceil(_COOLING * best), endpoint=False):
            yield descend(model.stack(), everything, float(pace))
