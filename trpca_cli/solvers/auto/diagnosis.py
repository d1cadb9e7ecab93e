"""What `solver=auto` finds out before it fills anything: whether the axes have an order, and what the outliers are."""

import math

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_mean, neighbour_mean
from trpca_cli.solvers.admm.lowrank import EXACT, has_knee, under_each_transform
from trpca_cli.solvers.admm.trpca import TRPCA
from trpca_cli.solvers.auto.blend import trial_part
from trpca_cli.solvers.auto.ordering import likeness
from trpca_cli.solvers.contract import Auto
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.gaussian.kriging import Kriging, observations
from trpca_cli.solvers.outliers.soundness import Trust
from trpca_cli.solvers.outliers.spikes import Evidence, is_made_of_spikes, weigh_evidence
from trpca_cli.solvers.problem import Problem

#: The likeness of neighbours from which an axis counts as ordered, and from which even a short one surely is.
_ORDERED, _SURELY_ORDERED = 0.15, 0.4
#: Median errors of a low-rank fit, over the data's spread: nearly exact, and little better than a constant's.
_NEARLY_EXACT, _NO_STRUCTURE = 10 * EXACT, 0.6
#: The share of one value from which data count as sparse. A scan's background is large; a table has none.
_SPARSE, _SPARSE_TABLE = 0.93, 0.2
#: The most entries of the part on which outliers are first sought.
_GLANCE = 90_000


class Diagnosis:
    def __init__(self, problem: Problem, driver: Driver, outliers: bool | Auto) -> None:
        self._driver, self._outliers = driver, outliers
        #: The problem, in which outliers that a low-rank fit found have become gaps.
        self.problem = problem
        self.stack, self.mask = observations(problem)
        scores = likeness(self.stack, self.mask, problem.rng)
        self.has_order = max(scores) > _ORDERED
        side = min(problem.shape[:2])
        #: Whether the slices have room for a rank below full.
        self.has_rank = side > 2
        #: Whether rows or columns have no order. Among few of them, chance can pass for order.
        self.table_like = self.has_rank and min(scores[:2]) < np.clip(1.2 / math.sqrt(side), _ORDERED, _SURELY_ORDERED)
        #: A fit through its first stage, if outliers are to be removed under the smooth models.
        self.robust: Kriging | None = None
        #: False at the outliers, if a low-rank fit found them.
        self.sound: np.ndarray | None = None
        #: Why outliers are or are not removed; empty if the user decided.
        self.reason = ""
        sparse = is_made_of_spikes(self.stack[self.mask], _SPARSE_TABLE if self.table_like else _SPARSE)
        if outliers and not self._would_erase(sparse) and not (self.table_like and self._judge_table()):
            self._judge_by_smoothness()

    def _would_erase(self, spikes_are_content: bool) -> bool:
        """Whether to leave the spikes because the data would be empty without them."""
        if refused := self._outliers == "auto" and spikes_are_content:
            self.reason = (
                "No outliers were removed: in labels, sparse data or plain noise they cannot be told from content; "
                "solver.outliers=true overrides."
            )
        return refused

    def _accepts(self, evidence: Evidence) -> bool:
        if self._outliers == "auto":
            self.reason = (
                f"Outliers were removed: {evidence}."
                if evidence.is_population
                else f"No outliers were removed: {evidence}, unlike noise in number or kind (see solver.outliers)."
            )
        return self._outliers is True or evidence.is_population

    def _judge_by_smoothness(self) -> None:
        """Look at a part first, since most data are clean; then the whole must confirm it."""
        part = trial_part(self.problem, min(self.stack.size // 4, _GLANCE))
        if self._outliers == "auto" and part is not self.problem:
            glance = Kriging(*observations(part), robust=True)
            if not self._accepts(_first_look(glance, self._driver.search("looking for outliers"))):
                return
        kriging = Kriging(self.stack, self.mask, robust=True)
        accepted = self._accepts(_first_look(kriging, self._driver))
        assert kriging.trust
        empty = accepted and is_made_of_spikes(self.stack[kriging.trust.weights > 0.5], _SPARSE)
        if accepted and not self._would_erase(empty) and not self._low_rank_agrees(kriging):
            self.robust = kriging
        else:
            self._driver.forget()

    def _judge_table(self) -> bool:
        """False if the smooth models are the better judges."""
        error, residual, trust = self._robust_low_rank()
        if self.has_order and error > _NEARLY_EXACT:
            return False
        if self._accepts(weigh_evidence(residual, self.mask, trust)) and not self._would_erase(error > _NO_STRUCTURE):
            self._reject(trust)
        return True

    def _low_rank_agrees(self, kriging: Kriging) -> bool:
        """Let an exact low-rank fit name the outliers of smooth data, unless it would remove objects with them."""
        assert kriging.trust
        if self.table_like or not self.has_rank or not has_knee(kriging.estimate()):
            return False
        error, residual, trust = self._robust_low_rank()
        disputed = (kriging.trust.weights > 0.5) & (np.abs(residual) > trust.extent / 20)
        company = neighbour_mean(disputed.astype(residual.dtype))[disputed].sum() / self.problem.observed_share
        if error > EXACT or company > 0.06 * np.count_nonzero(disputed):
            return False
        self.table_like = True
        self._reject(trust)
        return True

    def _robust_low_rank(self) -> tuple[float, np.ndarray, Trust]:
        """TRPCA's median held-out error over the data's spread, its residual, and the trust which that implies."""
        search = self._driver.search("looking for outliers")
        hidden = self.mask & (self.problem.rng.random(self.mask.shape, np.float32) < 0.02)
        values = self.stack[self.mask]
        spread = float(np.quantile(np.abs(values - np.median(values)), 0.6)) or float(np.ptp(values))
        miss, residual = spread, (self.stack - np.median(values)) * self.mask
        if 0 < np.count_nonzero(hidden) < len(values):
            for trial in under_each_transform(self.problem.without(hidden.transpose(1, 2, 0))).values():
                misfit = (self.stack - TRPCA.configured(tol=1e-4).solve(trial, search).low_rank) * self.mask
                if (median := float(np.median(np.abs(misfit[hidden])))) < miss:
                    miss, residual = median, misfit
                if miss < EXACT * spread:
                    break
        trust = Trust(self.stack, self.mask, miss, line_mean, least_scale=0.5 * miss + 1e-5 * spread)
        for _ in range(6):
            trust.update(residual)
        return miss / spread, residual, trust

    def _reject(self, trust: Trust) -> None:
        self.sound = trust.weights > 0.5
        if self.sound.any() and (flagged := self.mask & ~self.sound).any():
            self.problem = self.problem.without(flagged.transpose(1, 2, 0))


def _first_look(kriging: Kriging, driver: Driver) -> Evidence:
    assert kriging.trust
    kriging.fit_cosines(driver)
    return weigh_evidence(kriging.residual, kriging.mask, kriging.trust)
