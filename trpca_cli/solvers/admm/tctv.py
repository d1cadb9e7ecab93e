"""t-CTV (Wang et al. 2023): minimise the mean of TNN(∇ₐL) over some axes a, plus λ‖S‖₁ if there are outliers."""

from typing import Annotated, Literal, Self

import numpy as np
import scipy.fft
from pydantic import Field

from trpca_cli.algebra.differences import Smoother, add_difference_adjoint, difference, laplacian_eigenvalues
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SMALL_SLICE, SingularValueShrinker
from trpca_cli.algebra.transforms import DFT
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.errors import InputError
from trpca_cli.solvers.admm.iteration import (
    AdmmSolver,
    EntryShrinkage,
    LowRankStep,
    SparseStep,
    SpectralStep,
    StackStep,
    theoretical_lam,
)
from trpca_cli.solvers.admm.penalty import Penalty
from trpca_cli.solvers.contract import Auto, Estimate, Positive, unseen_slices
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The penalty on L + S = X over that on the gradients. It changes the speed, not the minimiser.
_DATA_WEIGHT = 1.6
#: A tube axis without a role is taken for colours, as in the authors' demos, up to this length.
_MOST_COLOURS = 4


def _tube_gains(problem: Problem, axis: int) -> list[float]:
    assert isinstance(problem.transform, DFT)
    return np.sqrt(laplacian_eigenvalues(problem.lengths[axis]))[problem.transform.frequencies[axis - 2]].tolist()


class GradientStep(SpectralStep):
    """Where the differences commute with the transform, each transformed slice is a problem of its own."""

    def __init__(self, problem: Problem, axes: list[int]) -> None:
        super().__init__(problem)
        self._axes = axes
        self._shrinkers = [SingularValueShrinker() for _ in axes]
        self._gradients = [np.zeros_like(self.spectrum) for _ in axes]
        self._multipliers = [np.zeros_like(self.spectrum) for _ in axes]
        # Along the tubes a difference multiplies slice k by a number, whose phase no singular value feels.
        self._tube_gains = {axis: _tube_gains(problem, axis) for axis in axes if axis >= 2}
        rows, columns = (
            laplacian_eigenvalues(length) * (axis in axes) for axis, length in enumerate(problem.shape[:2])
        )
        self._denominator = (_DATA_WEIGHT + rows[:, None] + columns).astype(problem.dtype)

    def _gradient(self, matrix: np.ndarray, axis: int, index: int) -> np.ndarray:
        return matrix * self._tube_gains[axis][index] if axis >= 2 else difference(matrix, axis)

    def _add_adjoint(self, total: np.ndarray, matrix: np.ndarray, axis: int, index: int) -> None:
        if axis >= 2:
            total += matrix * self._tube_gains[axis][index]
        else:
            add_difference_adjoint(total, matrix, axis)

    def vanishing_threshold(self) -> float:
        gradients = (self._gradient(self.spectrum[0], axis, 0)[None] for axis in self._axes)
        return (
            len(self._axes)
            / _DATA_WEIGHT
            * (max(map(largest_singular_value, gradients)) or super().vanishing_threshold())
        )

    def factors(self) -> None:
        """Only the gradients have a low rank."""

    def apply(self, penalty: Penalty) -> None:
        parallel_map(lambda index: self._update_slice(index, penalty), range(len(self.spectrum)))

    def _update_slice(self, index: int, penalty: Penalty) -> None:
        matrix = self.spectrum[index]
        states = list(zip(self._axes, self._gradients, self._multipliers, self._shrinkers, strict=True))
        matrix *= _DATA_WEIGHT
        for axis, gradients, multipliers, _ in states:
            multipliers[index] *= penalty.ratio
            self._add_adjoint(matrix, gradients[index] - multipliers[index], axis, index)
        frequencies = scipy.fft.fft2(matrix)
        frequencies *= 1 / (self._denominator + sum(gains[index] ** 2 for gains in self._tube_gains.values()))
        solved = scipy.fft.ifft2(frequencies, overwrite_x=True)
        matrix[...] = solved if matrix.dtype.kind == "c" and index else solved.real
        for axis, gradients, multipliers, shrinker in states:
            gradient, multiplier = gradients[index], multipliers[index]
            gradient += penalty.relaxation * (self._gradient(matrix, axis, index) - gradient)
            multiplier += gradient
            gradient[...] = multiplier
            shrinker.shrink(gradient, index, _DATA_WEIGHT * penalty.threshold / len(self._axes))
            multiplier -= gradient


class WholeGradientStep(StackStep):
    """The same step under any transform: L comes from an FFT of the whole tensor."""

    def __init__(self, problem: Problem, axes: list[int]) -> None:
        super().__init__(problem)
        self._transform, self._split = problem.transform, self.stack.reshape(problem.split_shape)
        self._axes = sorted((axis - 2) % self._split.ndim for axis in axes)
        self._shrinkers = [SingularValueShrinker() for _ in axes]
        self._gradients = [np.zeros_like(self._split) for _ in axes]
        self._multipliers = [np.zeros_like(self._split) for _ in axes]
        self._smoother = Smoother(self._split, self._axes, _DATA_WEIGHT)

    def _spectrum(self, split: np.ndarray) -> np.ndarray:
        return self._transform.forward(split.reshape(self.stack.shape))

    def vanishing_threshold(self) -> float:
        spectra = (self._spectrum(difference(self._split, axis)) for axis in self._axes)
        return len(self._axes) / _DATA_WEIGHT * max(map(largest_singular_value, spectra))

    def apply(self, penalty: Penalty) -> None:
        states = list(zip(self._axes, self._gradients, self._multipliers, self._shrinkers, strict=True))
        self._split *= _DATA_WEIGHT
        for axis, gradient, multiplier, _ in states:
            multiplier *= penalty.ratio
            add_difference_adjoint(self._split, gradient - multiplier, axis)
        self._split[...] = self._smoother(self._split)
        for axis, gradient, multiplier, shrink in states:
            multiplier += gradient + penalty.relaxation * (difference(self._split, axis) - gradient)
            spectrum = self._spectrum(multiplier)
            shrink(spectrum, _DATA_WEIGHT * penalty.threshold / len(self._axes))
            self._transform.inverse(spectrum, out=gradient.reshape(self.stack.shape))
            multiplier -= gradient


def _step(problem: Problem, axes: list[int]) -> LowRankStep:
    if not axes:
        return SpectralStep(problem)
    # One by one, the 1,800 slices of a 6 × 6 × 6 × 6 × 100 survey take ten times as long as in batches.
    has_many_small_slices = bool(problem.tube_axes) and problem.shape[0] * problem.shape[1] <= SMALL_SLICE
    is_diagonal = isinstance(problem.transform, DFT) and problem.transform.lengths == problem.lengths[2:]
    by_slices = (is_diagonal or max(axes) < 2) and not has_many_small_slices
    return GradientStep(problem, axes) if by_slices else WholeGradientStep(problem, axes)


def ordered_axes(problem: Problem) -> list[int]:
    return [
        axis
        for axis, (role, length) in enumerate(zip(problem.roles, problem.lengths, strict=True))
        if (role.is_ordered and length > 1 if role else axis < 2 or length > _MOST_COLOURS)
    ]


class TCTV(AdmmSolver):
    removes_outliers = True
    transforms = ("dft", "dct")
    cuts_transform = False
    interpolates = (0, 1, 2)
    memory = 10.5
    memory_per_axis = 3

    lam: Positive | Literal["theory"]
    #: Whether to remove outliers. `auto` does so when nothing is missing, and only completes otherwise.
    outliers: bool | Auto
    #: `auto` is the ordered axes. Without roles, those are all but the tube axes short enough to be colours.
    axes: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)] | Auto

    def check_axes(self, lengths: tuple[int, ...]) -> None:
        if self.axes != "auto" and max(self.axes) >= len(lengths):
            raise InputError(f"solver.axes={self.axes} does not fit: the data have axes 0 to {len(lengths) - 1}")

    def _axes(self, problem: Problem) -> list[int]:
        return ordered_axes(problem) if self.axes == "auto" else sorted(set(self.axes))

    def resolved(self, problem: Problem) -> Self:
        return self.model_copy(update={"axes": self._axes(problem)})

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        """The penalty does not see what is constant along all its axes, so only an observation can set that level."""
        axes = range(mask.ndim) if self.axes == "auto" else self.axes
        return [np.logical_not(mask.any(axis=tuple(axes), keepdims=True))] if axes else unseen_slices(mask, ())

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        axes = self._axes(problem)
        outliers = problem.mask is None if self.outliers == "auto" else self.outliers
        lam = theoretical_lam(problem) if self.lam == "theory" else self.lam
        sparse = EntryShrinkage(lam) if outliers else SparseStep()
        estimate = self.iterate(problem, driver, _step(problem, axes), sparse)
        estimate.chosen |= {"axes": axes, "outliers": outliers, "lam": lam if outliers else None}
        estimate.sparse = estimate.sparse if outliers else None
        if not axes:
            estimate.notes.append("No axis is ordered, so no differences were taken; solver.axes can name some.")
        return estimate
