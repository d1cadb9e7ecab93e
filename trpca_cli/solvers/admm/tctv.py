"""t-CTV (Wang et al. 2023): minimise the mean of TNN(∇ₐL) over some axes a, plus λ‖S‖₁ if there are outliers."""

from typing import Annotated, Literal

import numpy as np
import scipy.fft
from pydantic import Field

from trpca_cli.algebra.differences import add_difference_adjoint, difference, laplacian_eigenvalues
from trpca_cli.algebra.parallel import spread
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.admm.iteration import AdmmSolver, EntryShrinkage, SparseStep, SpectralStep, theoretical_lam
from trpca_cli.solvers.admm.penalty import Penalty
from trpca_cli.solvers.contract import Auto, Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The penalty on L + S = X over that on the gradients. It changes the speed, not the minimiser.
_DATA_WEIGHT = 1.6


class GradientStep(SpectralStep):
    """Differences commute with the DFT along the tubes, so each transformed slice is a problem of its own."""

    def __init__(self, problem: Problem, axes: list[int]) -> None:
        super().__init__(problem)
        n1, n2, n3 = problem.shape
        self._axes = axes
        self._shrinkers = [SingularValueShrinker() for _ in axes]
        self._gradients = [np.zeros_like(self.spectrum) for _ in axes]
        self._multipliers = [np.zeros_like(self.spectrum) for _ in axes]
        # Along the tubes a difference multiplies slice k by a number, whose phase no singular value feels.
        self._tube_gains = np.sqrt(laplacian_eigenvalues(n3)).tolist()
        rows, columns = (laplacian_eigenvalues(length) * (axis in axes) for axis, length in enumerate((n1, n2)))
        self._denominator = (_DATA_WEIGHT + rows[:, None] + columns).astype(problem.dtype)

    def _gradient(self, matrix: np.ndarray, axis: int, index: int) -> np.ndarray:
        return matrix * self._tube_gains[index] if axis == 2 else difference(matrix, axis)

    def _add_adjoint(self, total: np.ndarray, matrix: np.ndarray, axis: int, index: int) -> None:
        if axis == 2:
            total += matrix * self._tube_gains[index]
        else:
            add_difference_adjoint(total, matrix, axis)

    def vanishing_threshold(self) -> float:
        gradients = (self._gradient(self.spectrum[0], axis, 0)[None] for axis in self._axes)
        return (
            len(self._axes)
            / _DATA_WEIGHT
            * (max(map(largest_singular_value, gradients)) or super().vanishing_threshold())
        )

    def apply(self, penalty: Penalty) -> None:
        spread(lambda index: self._update_slice(index, penalty), range(len(self.spectrum)))

    def _update_slice(self, index: int, penalty: Penalty) -> None:
        matrix = self.spectrum[index]
        states = list(zip(self._axes, self._gradients, self._multipliers, self._shrinkers, strict=True))
        matrix *= _DATA_WEIGHT
        for axis, gradients, multipliers, _ in states:
            multipliers[index] *= penalty.ratio
            self._add_adjoint(matrix, gradients[index] - multipliers[index], axis, index)
        frequencies = scipy.fft.fft2(matrix)
        frequencies *= 1 / (self._denominator + (2 in self._axes) * self._tube_gains[index] ** 2)
        solved = scipy.fft.ifft2(frequencies, overwrite_x=True)
        matrix[...] = solved if matrix.dtype.kind == "c" and index else solved.real
        for axis, gradients, multipliers, shrinker in states:
            gradient, multiplier = gradients[index], multipliers[index]
            gradient += penalty.relaxation * (self._gradient(matrix, axis, index) - gradient)
            multiplier += gradient
            gradient[...] = multiplier
            shrinker.shrink(gradient, index, _DATA_WEIGHT * penalty.threshold / len(self._axes))
            multiplier -= gradient


class TCTV(AdmmSolver):
    removes_outliers = True
    transforms = ("dft",)
    interpolates = (0, 1, 2)
    memory = 10.5

    lam: Positive | Literal["theory"]
    #: Whether to remove outliers. `auto` does so when nothing is missing, and only completes otherwise.
    outliers: bool | Auto
    #: `auto` is the two spatial axes up to four frontal slices, which are taken for colours, and all three beyond.
    axes: Annotated[list[Literal[0, 1, 2]], Field(min_length=1)] | Auto

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        axes: list[int] = (
            list(range(2 if problem.shape[2] <= 4 else 3)) if self.axes == "auto" else sorted(set(self.axes))
        )
        outliers = problem.mask is None if self.outliers == "auto" else self.outliers
        lam = theoretical_lam(problem) if self.lam == "theory" else self.lam
        sparse = EntryShrinkage(lam) if outliers else SparseStep()
        estimate = self.iterate(problem, driver, GradientStep(problem, axes), sparse)
        estimate.chosen |= {"axes": axes, "outliers": outliers, "lam": lam if outliers else None}
        estimate.sparse = estimate.sparse if outliers else None
        return estimate
