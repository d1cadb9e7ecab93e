"""MVET-LC: minimise EPSTNN(D) + λ₁‖∇D‖₁ + λ₂‖H‖₁ subject to D + H = G, with periodic differences on all axes."""

import numpy as np

from trpca_cli.algebra.differences import Smoother, add_difference_adjoint, difference
from trpca_cli.algebra.parallel import blocks, parallel_map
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
#: The smooth copy lags behind Z, so the penalty grows only as fast as it would for this share of `tol`.
_TIGHTER = 0.3


class SmoothStep(StackStep):
    """Updates the low-rank Z and the differences Q, then Z's smooth copy D and the two multipliers that tie them."""

    def __init__(self, problem: Problem, shrinker: SingularValueShrinker, lam_tv: float) -> None:
        super().__init__(problem)
        self._transform, self._shrinker, self._lam_tv = problem.transform, shrinker, lam_tv
        shape = problem.split_shape
        self._split, self._smooth = self.stack.reshape(shape), np.zeros(shape, problem.dtype)
        #: What D and its differences are pulled towards. A scaled multiplier is its target less what D reached.
        self._copy_target = np.zeros_like(self._smooth)
        self._targets = {axis: np.zeros_like(self._smooth) for axis, length in enumerate(shape) if length > 1}
        self._smoother = Smoother(self._smooth, range(len(shape)), 1)
        self._rows = blocks(shape[-2], self.stack.size // shape[-2], 1 << 16)

    def vanishing_threshold(self) -> float:
        return largest_singular_value(self._transform.forward(self.stack))

    def factors(self) -> TSVD:
        return TSVD(self._transform.forward(self.stack), self._transform)

    def apply(self, penalty: Penalty) -> None:
        pull = np.empty(self._split.shape, self._split.dtype)
        parallel_map(lambda rows: self._average(rows, penalty), self._rows)
        spectrum = self._transform.forward(self.stack)
        self._shrinker(spectrum, penalty.threshold / 2)
        self._transform.inverse(spectrum, out=self.stack)
        del spectrum
        parallel_map(lambda rows: self._pull(rows, penalty, pull[..., rows, :]), self._rows)
        if (down := pull.ndim - 2) in self._targets:
            add_difference_adjoint(pull, self._targets[down], down)
        self._smooth = self._smoother(pull)

    def _average(self, rows: slice, penalty: Penalty) -> None:
        """Z's argument is the mean of what the data and D ask for. D's target becomes its multiplier."""
        low_rank, smooth, target = (each[..., rows, :] for each in (self._split, self._smooth, self._copy_target))
        target -= smooth
        target *= penalty.ratio
        low_rank += smooth
        low_rank -= target
        low_rank *= 0.5

    def _pull(self, rows: slice, penalty: Penalty, pull: np.ndarray) -> None:
        """Set the targets, and sum their pulls on D but for that between rows, which crosses the blocks."""
        low_rank, smooth, target = (each[..., rows, :] for each in (self._split, self._smooth, self._copy_target))
        target += smooth + penalty.relaxation * (low_rank - smooth)
        pull[...], limit, down = target, self._lam_tv * penalty.threshold, pull.ndim - 2
        for axis, targets in self._targets.items():
            if axis == down:
                gradient = self._smooth[..., np.arange(rows.start + 1, rows.stop + 1) % targets.shape[down], :] - smooth
            else:
                gradient = difference(smooth, axis)
            multiplier = penalty.ratio * (targets[..., rows, :] - gradient)
            slack = (gradient - multiplier).clip(-limit, limit)
            slack += multiplier
            slack *= penalty.relaxation
            multiplier += gradient
            target = np.subtract(multiplier, slack, out=targets[..., rows, :])
            if axis != down:
                add_difference_adjoint(pull, target, axis)


class MVETLC(EPSTNN):
    memory = 13
    memory_per_axis = 1

    #: λ₁, the weight of total variation. `lam` is λ₂.
    lam_tv: NonNegative | Auto

    def penalty(self, problem: Problem, vanishing_threshold: float) -> Penalty:
        slower = self.model_copy(update={"tol": _TIGHTER * self.tol}) if self.lam_tv else self
        return EPSTNN.penalty(slower, problem, vanishing_threshold)

    def _lam_tv(self, problem: Problem, lam: float) -> float:
        return _SMOOTHING * (3 / len(problem.lengths)) * lam if self.lam_tv == "auto" else self.lam_tv

    def low_rank_step(self, problem: Problem, shrinker: SingularValueShrinker, lam: float) -> LowRankStep:
        lam_tv = self._lam_tv(problem, lam)
        return SmoothStep(problem, shrinker, lam_tv) if lam_tv else SpectralStep(problem, shrinker)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        estimate = super().solve(problem, driver)
        estimate.chosen["lam_tv"] = self._lam_tv(problem, estimate.chosen["lam"])
        return estimate
