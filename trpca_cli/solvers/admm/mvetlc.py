"""MVET-LC: minimise EPSTNN(D) + λ₁‖∇D‖₁ + λ₂‖H‖₁ subject to D + H = G, with periodic differences on all axes."""

import numpy as np

from trpca_cli.algebra.differences import add_difference_adjoint, difference, laplacian_eigenvalues
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import tubes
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
    """The step of linearised ADMM: the differences' multipliers, then D, held near its last value.

    The differences' penalty is `share` times μ. While that is small, D is hardly held back, and needs no linear solve.
    """

    def __init__(self, problem: Problem, shrinker: SingularValueShrinker, lam_tv: float, share: float) -> None:
        super().__init__(problem)
        self._transform, self._shrinker, self._lam_tv, self._share = problem.transform, shrinker, lam_tv, share
        shape = problem.split_shape
        self._result = np.zeros_like(self.stack)
        self._split, self._last = self.stack.reshape(shape), self._result.reshape(shape)
        #: Scaled by τ, by axis.
        self._multipliers = {axis: np.zeros_like(self._last) for axis, length in enumerate(shape) if length > 1}
        #: The weight of the last D, which must be at least `share`·‖∇‖².
        self._inertia = share * sum(float(laplacian_eigenvalues(length).max()) for length in shape)
        self.lag = max(1.0, self._inertia)
        self._rows = blocks(shape[-2], self.stack.size // shape[-2], 1 << 15)

    def vanishing_threshold(self) -> float:
        return largest_singular_value(self._transform.forward(self.stack))

    def block(self, part: slice) -> np.ndarray:
        return tubes(self._result)[:, part].copy()

    def factors(self) -> TSVD:
        return TSVD(self._transform.forward(self._result), self._transform)

    def apply(self, penalty: Penalty) -> None:
        edges = parallel_map(lambda rows: self._pull(rows, penalty), self._rows)
        for rows, edge in zip(self._rows, edges, strict=True):
            self._split[..., rows.stop % self._split.shape[-2], :] += edge
        spectrum = self._transform.forward(self.stack)
        self._shrinker(spectrum, penalty.threshold / (1 + self._inertia))
        self._transform.inverse(spectrum, out=self._result)

    def _pull(self, rows: slice, penalty: Penalty) -> np.ndarray:
        """Update these rows of the multipliers and of D's argument. Returns what the next row's argument must gain."""
        down, limit, gain = self._last.ndim - 2, self._lam_tv * penalty.threshold, 1 / (1 + self._inertia)
        last, argument = self._last[..., rows, :], self._split[..., rows, :]
        scaled, pull, edge = self._share * last, self._inertia * last, np.zeros((), last.dtype)
        for axis, multipliers in self._multipliers.items():
            multiplier, work = multipliers[..., rows, :], difference(scaled, axis)
            if axis == down:
                following = self._last[..., rows.stop % self._last.shape[down], :]
                work[..., -1, :] = self._share * following - scaled[..., -1, :]
            earlier = penalty.ratio * multiplier
            work += earlier
            work.clip(-limit, limit, out=multiplier)
            earlier -= 2 * multiplier  # The new multiplier, extrapolated and negated.
            add_difference_adjoint(pull, earlier, axis)
            if axis == down:
                pull[..., 0, :] -= earlier[..., -1, :]
                edge = gain * earlier[..., -1, :]
        argument += pull
        argument *= gain
        return edge


class MVETLC(EPSTNN):
    memory = 11
    memory_per_axis = 1

    #: λ₁, the weight of total variation. `lam` is λ₂.
    lam_tv: NonNegative | Auto

    def _lam_tv(self, problem: Problem, lam: float) -> float:
        return _SMOOTHING * (3 / len(problem.lengths)) * lam if self.lam_tv == "auto" else self.lam_tv

    def low_rank_step(self, problem: Problem, shrinker: SingularValueShrinker, lam: float) -> LowRankStep:
        lam_tv = self._lam_tv(problem, lam)
        # Penalties in the ratio of the weights let both multipliers reach their bounds equally soon.
        return SmoothStep(problem, shrinker, lam_tv, lam_tv / lam) if lam_tv else SpectralStep(problem, shrinker)

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        estimate = super().solve(problem, driver)
        estimate.chosen["lam_tv"] = self._lam_tv(problem, estimate.chosen["lam"])
        return estimate
