"""The best recovery without tuning: find out what the data and their damage are like, then fit what suits them."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_mean
from trpca_cli.algebra.transforms import DCT, DFT
from trpca_cli.solvers.blend import Trial, trial_part
from trpca_cli.solvers.contract import Auto, Estimate, Solver
from trpca_cli.solvers.cross import find_cross
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.itcurc import ITCURC
from trpca_cli.solvers.kriging import Kriging, keeping_observations, observations
from trpca_cli.solvers.lowrank import LowRank
from trpca_cli.solvers.ordering import likeness
from trpca_cli.solvers.problem import Problem
from trpca_cli.solvers.spikes import Evidence, is_made_of_spikes, weigh_evidence
from trpca_cli.solvers.tctv import TCTV
from trpca_cli.solvers.trpca import TRPCA
from trpca_cli.solvers.trust import Trust

#: The stages of one `Kriging` fit, in order.
_STAGES = ("gp-dct", "gp", "patches")
_LOW_RANK = {"lowrank-dft": DFT, "lowrank-dct": DCT}
#: A held-out error, over the data's spread, under which a low-rank fit counts as exact, and as nearly so.
_EXACT, _NEARLY_EXACT = 2e-3, 2e-2
#: The likeness of neighbours from which an axis counts as ordered.
_ORDERED = 0.15
#: The entries of the part on which outliers are sought and rivals screened, and of the one that sets the blend.
_GLANCE, _TRIAL = 90_000, 400_000
#: Fewer hidden entries than this cannot rank the models.
_LEAST_HELD = 12

#: A stack, and the weight of each model in it.
_Blend = tuple[np.ndarray, dict[str, float]]


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    memory = 16

    #: Whether to remove outliers. `auto` does so only if the data show a population of them.
    outliers: bool | Auto = "auto"

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        return _Recovery(problem, driver, self.outliers).run()


class _Recovery:
    def __init__(self, problem: Problem, driver: Driver, outliers: bool | Auto) -> None:
        self._problem, self._driver, self._outliers = problem, driver, outliers
        self._stack, self._mask = observations(problem)
        scores = likeness(self._stack, self._mask, problem.rng)
        self._ordered = [score > _ORDERED for score in scores]
        #: Whether the slices have room for a rank below full.
        self._has_rank = min(problem.shape[:2]) > 2
        # In a small tensor, chance can pass for order.
        self._table_like = self._has_rank and min(scores[:2]) < np.clip(
            2 / math.sqrt(min(problem.shape[:2])), _ORDERED, 0.4
        )
        self._notes: list[str] = []
        #: A fit that tells outliers apart, if they are to be removed under the smooth models.
        self._robust: Kriging | None = None
        #: The probability that each observation is sound; None if all are taken to be.
        self._trust: np.ndarray | None = None

    def run(self) -> Estimate:
        if self._outliers == "auto" and is_made_of_spikes(self._stack[self._mask]):
            self._notes.append("The data take so few values that outliers cannot be told from content.")
        elif self._outliers and not (self._table_like and self._judge_by_low_rank()):
            self._judge_by_smoothness()
        if self._robust is None and self._problem.mask is None:
            stack, weights = self._stack, {"none": 1.0}
            self._notes.append("Nothing is missing, so the data are returned as they are.")
        else:
            stack, weights = self._fill()
            self._respect_bounds(stack)
        estimate = keeping_observations(stack, self._stack, self._mask, self._trust)
        model = " + ".join(name if len(weights) == 1 else f"{weight:.2f} {name}" for name, weight in weights.items())
        estimate.chosen, estimate.notes = {"model": model, "outliers": self._trust is not None}, self._notes
        return estimate

    def _accepts(self, evidence: Evidence) -> bool:
        if self._outliers == "auto":
            verdict = "Outliers were removed" if evidence.is_population else "No outliers were removed"
            reason = "" if evidence.is_population else ", which real detail can explain; solver.outliers=true overrides"
            self._notes.append(f"{verdict}: {evidence}{reason}.")
        return self._outliers is True or evidence.is_population

    def _judge_by_smoothness(self) -> None:
        """Look at a part first, since most data are clean; then the whole must confirm it."""
        part = trial_part(self._problem, _GLANCE)
        search = self._driver.search("looking for outliers")
        if self._outliers == "auto" and part is not self._problem:
            stack, mask = observations(part)
            if not (evidence := _first_look(Kriging(stack, mask, robust=True), mask, search)).is_population:
                self._accepts(evidence)
                return
        kriging = Kriging(self._stack, self._mask, robust=True)
        if self._accepts(_first_look(kriging, self._mask, self._driver)):
            self._robust = kriging
        else:
            self._driver.forget()

    def _judge_by_low_rank(self) -> bool:
        """Turn the outliers of a robust low-rank fit into gaps. False if the smooth models are the better judges."""
        problem, search = self._problem, self._driver.search("looking for outliers")
        hidden = self._mask & (problem.rng.random(self._mask.shape, np.float32) < 0.02)
        if not 0 < np.count_nonzero(hidden) < np.count_nonzero(self._mask):
            return False
        training = problem.without(hidden.transpose(1, 2, 0))
        values = self._stack[self._mask]
        spread = float(np.quantile(np.abs(values - np.median(values)), 0.6)) or 1.0
        error, residual = np.inf, self._stack
        for trial in _under_each_transform(training).values():
            misfit = (self._stack - TRPCA(tol=1e-4).solve(trial, search).low_rank) * self._mask
            if (miss := float(np.median(np.abs(misfit[hidden]))) / spread) < error:
                error, residual = miss, misfit
            if error < _EXACT:
                break
        if any(self._ordered) and error > _NEARLY_EXACT:
            return False
        trust = Trust(self._stack, self._mask, error * spread, line_mean, least_scale=0.5 * error * spread + 1e-7)
        for _ in range(6):
            trust.update(residual)
        if self._accepts(weigh_evidence(residual, self._mask, trust)):
            self._trust = (trust.weights > 0.5).astype(residual.dtype)
            if (flagged := self._mask & (self._trust == 0)).any():
                self._problem = problem.without(flagged.transpose(1, 2, 0))
        return True

    def _fill(self) -> _Blend:
        # A table is tried whole, since a part of it may hold too few samples for its rank.
        if self._table_like and (exact := self._exact_fit()):
            return exact
        weights = self._weights()
        if not self._table_like and _LOW_RANK.keys() & weights.keys() and (exact := self._exact_fit()):
            return exact
        return self._blend(weights), weights

    def _exact_fit(self) -> _Blend | None:
        if self._robust or self._blind_spots():
            return None
        problems = _under_each_transform(self._problem)
        # The corner that a cross leaves empty follows from a known rank more surely than from a penalty.
        if find_cross(self._problem.mask):
            trial = Trial(self._problem)
            for name, problem in problems.items():
                if len(trial) < _LEAST_HELD or not find_cross(trial.training.mask):
                    break
                search = self._driver.search("finding the rank")
                fit = ITCURC(tol=1e-5).solve(replace(problem, mask=trial.training.mask), search)
                trial.enter(name, fit.low_rank)
                if name in trial.errors and self._is_exact(trial.relative_error({name: 1})):
                    fit = ITCURC(tol=1e-5, rank=fit.chosen["rank"], stop="residual").solve(problem, self._driver)
                    return fit.low_rank, {name.replace("lowrank", "itcurc"): 1.0}
        for name, problem in problems.items():
            completion = LowRank().fit(problem, self._driver)
            if self._is_exact(completion.error):
                return completion.estimate, {name: 1.0}
            self._driver.forget()
        return None

    def _is_exact(self, error: float) -> bool:
        if error < _EXACT:
            self._notes.append(
                f"The data are of low rank: the error on held-out entries is {error:.1e} of their spread."
            )
        return error < _EXACT

    def _blind_spots(self) -> list[np.ndarray]:
        """Wholly missing slices, about which low rank says nothing, as masks for the tensor."""
        mask = self._problem.mask
        return [] if mask is None else [spot for spot in LowRank().blind_spots(mask, False) if spot.any()]

    def _trial(self, part: Problem, names: list[str]) -> Trial | None:
        """The models' errors on entries hidden in this part; None if it has too few to spare."""
        trial = Trial(part)
        if len(trial) < _LEAST_HELD:
            return None
        search = self._driver.search("comparing models")
        kriging = Kriging(*observations(trial.training), robust=self._robust is not None)
        kriging.fit_cosines(search)
        names = [name for name in names if name != "gp" or kriging.learns_tubes]
        for name, estimate in _fits(trial.training, kriging, names, search):
            trial.enter(name, estimate)
        if kriging.trust:
            trial.drop_outliers(1.2 * kriging.trust.outlier_share)
        return trial

    def _weights(self) -> dict[str, float]:
        problem = self._problem
        stages = [*_STAGES] if any(self._ordered) else [*_STAGES[:2]]
        rivals = [] if self._robust or not self._has_rank else [*_under_each_transform(problem), "tctv"]
        part = trial_part(problem, _GLANCE)
        if rivals and self._table_like:
            part = problem
        elif rivals and part is not problem:
            # The rivals are slow and seldom win on ordered data, so they must first do so on a small part.
            if glance := self._trial(part, [*_STAGES[:2], *rivals]):
                errors = {name: glance.relative_error({name: 1}) for name in glance.errors}
                bar = min(error for name, error in errors.items() if name in _STAGES)
                rivals = [name for name in rivals if errors.get(name, bar) < bar]
            part = trial_part(problem, _TRIAL)
        if not (trial := self._trial(part, stages + rivals)):
            self._notes.append("There are too few observations to compare models.")
            return {"gp-dct": 1.0}
        weights = trial.weights()
        scores = ", ".join(f"{name} {trial.relative_error({name: 1}):.3g}" for name in trial.errors)
        self._notes.append(
            f"Errors on {len(trial):,} held-out entries, relative to their spread: {scores}; "
            f"as chosen, {trial.relative_error(weights):.3g}."
        )
        return weights

    def _blend(self, weights: dict[str, float]) -> np.ndarray:
        problem, kriging = self._problem, self._robust
        spots = self._blind_spots()
        if kriging is None and (spots or any(name in _STAGES for name in weights)):
            kriging = Kriging(*observations(problem), robust=False)
            kriging.fit_cosines(self._driver)
        stack = np.zeros_like(self._stack)
        self._trust = np.zeros_like(stack) if self._robust else self._trust
        for name, estimate in _fits(problem, kriging, weights, self._driver):
            if name in _LOW_RANK and kriging:
                for spot in spots:
                    np.copyto(estimate, kriging.estimate(), where=spot.transpose(2, 0, 1))
            estimate *= weights[name]
            stack += estimate
            if kriging and kriging.trust and self._trust is not None:
                self._trust += weights[name] * kriging.trust.weights
        if not any(self._ordered) and spots:
            self._notes.append("The data have no order, so wholly missing rows, columns or slices are mere averages.")
        return stack

    def _respect_bounds(self, stack: np.ndarray) -> None:
        """An extreme that many observations share, such as a scan's zero, is a bound."""
        values = self._stack[self._mask]
        low, high = (
            bound if np.count_nonzero(values == bound) > 2 + 0.005 * len(values) else None
            for bound in (values.min(), values.max())
        )
        np.clip(stack, low, high, out=stack)


def _under_each_transform(problem: Problem) -> dict[str, Problem]:
    """By the name of its low-rank model. Up to two slices, the DCT is the DFT."""
    depth = problem.shape[2]
    names = list(_LOW_RANK)[: 2 if depth > 2 else 1]
    return {name: replace(problem, transform=_LOW_RANK[name](depth)) for name in names}


def _first_look(kriging: Kriging, mask: np.ndarray, driver: Driver) -> Evidence:
    assert kriging.trust
    kriging.fit_cosines(driver)
    return weigh_evidence(kriging.residual, mask, kriging.trust)


def _fits(
    problem: Problem, kriging: Kriging | None, names: Collection[str], driver: Driver
) -> Iterator[tuple[str, np.ndarray]]:
    """The named models' estimates, one at a time. `kriging` has been through its first stage."""
    if kriging:
        if "gp-dct" in names:
            yield "gp-dct", kriging.estimate()
        if kriging.learns_tubes and ("gp" in names or "patches" in names):
            kriging.fit_learned_tubes(driver)
        if "gp" in names:
            yield "gp", kriging.estimate()
        if "patches" in names:
            kriging.fit_patches(driver, problem.rng)
            yield "patches", kriging.estimate()
    for name, transformed in _under_each_transform(problem).items():
        if name in names:
            yield name, LowRank().fit(transformed, driver).estimate
    if "tctv" in names:
        yield "tctv", TCTV(outliers=False).solve(replace(problem, transform=DFT(problem.shape[2])), driver).low_rank
