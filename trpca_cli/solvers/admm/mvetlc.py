"""MVET-LC: minimise EPSTNN(D) + λ₁‖∇D‖₁ + λ₂‖H‖₁ subject to D + H = G, with periodic differences on all axes."""

import numpy as np

from trpca_cli.algebra.differences import add_difference_adjoint, difference, smoothed, smoothing_gains
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.admm.epstnn import EPSTNN
from trpca_cli.solvers.admm.iteration import LowRankStep, SpectralStep, StackStep
from trpca_cli.solvers.admm.penalty import Penalty
from trpca_cli.solvers.contract import Auto, Estimate, NonNegative
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.factors import TSVD
from trpca_cli.solvers.problem import Problem

#: λ₁/λ₂ for three axes, shared out if there are more. An entry then has six neighbours, so from 1/6 on it would be
#: cheaper to call every entry an outlier.
_SMOOTHING = 0.02


class SmoothStep(StackStep):
    """Updates the low-rank Z and the differences Q, then Z's smooth copy D and the two multipliers that tie them."""

    def __init__(self, problem: Problem, shrinker: SingularValueShrinker, lam_tv: float) -> None:
        super().__init__(problem)
        self._transform, self._shrinker, self._lam_tv = problem.transform, shrinker, lam_tv
        shape = problem.split_shape
        self._smooth, self._copy_multiplier = np.zeros(shape, problem.dtype), np.zeros(shape, problem.dtype)
        self._multipliers = {axis: np.zeros_like(self._smooth) for axis, length in enumerate(shape) if length > 1}
        self._gains = smoothing_gains(self._smooth, range(len(shape)), 1)

    def vanishing_threshold(self) -> float:
        return largest_singular_value(self._transform.forward(self.stack))

    def factors(self) -> TSVD:
        return TSVD(self._transform.forward(self.stack), self._transform)

    def apply(self, penalty: Penalty) -> None:
        low_rank, relaxation = self.stack.reshape(self._smooth.shape), penalty.relaxation
        self._copy_multiplier *= penalty.ratio
        low_rank += self._smooth
        low_rank -= self._copy_multiplier
        low_rank *= 0.5
        spectrum = self._transform.forward(self.stack)
        self._shrinker(spectrum, penalty.threshold / 2)
        self._transform.inverse(spectrum, out=self.stack)
        del spectrum
        # Each multiplier first becomes what D, or its difference, is pulled towards; the pull that is left remains.
        self._copy_multiplier += self._smooth + relaxation * (low_rank - self._smooth)
        pull, limit = self._copy_multiplier.copy(), self._lam_tv * penalty.threshold
        for axis, multiplier in self._multipliers.items():
            multiplier *= penalty.ratio
            gradient = difference(self._smooth, axis)
            multiplier += gradient - relaxation * (multiplier + (gradient - multiplier).clip(-limit, limit))
            add_difference_adjoint(pull, multiplier, axis)
        self._smooth = smoothed(pull, range(pull.ndim), self._gains)
        self._copy_multiplier -= self._smooth
        for axis, multiplier in self._multipliers.items():
            multiplier -= difference(self._smooth, axis)


class MVETLC(EPSTNN):
    memory = 13
    memory_per_axis = 1

    #: λ₁, the weight of total variation. `lam` is λ₂.
    lam_tv: NonNegative | Auto

    def _lam_tv(self, problem: Problem, lam: float) -> float:
        return _SMOOTHING * (3 / len(problem.lengths)) * lam if self.lam_tv == "auto" else self.lam_tv

    def low_rank_step(self, problem: Problem, shrinker: SingularValueShrinker, lam: float) -> LowRankStep:
        lam_tv = self._lam_tv(problem, lam)
        return SmoothStep(problem, shrinker, lam_tv) if lam_tv else SpectralStep(problem, shrinker)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        estimate = super().solve(problem, driver)
        estimate.chosen["lam_tv"] = self._lam_tv(problem, estimate.chosen["lam"])
        return estimate
