"""The best recovery without tuning: find out what the data and their damage are like, then fit what suits them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from trpca_cli.algebra.neighbourhoods import line_mean
from trpca_cli.algebra.transforms import DCT, DFT
from trpca_cli.solvers.blend import Trial, trial_part
from trpca_cli.solvers.contract import Auto, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.kriging import Kriging, keeping_observations, observations
from trpca_cli.solvers.lowrank import LowRank
from trpca_cli.solvers.ordering import ORDERED, likeness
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
#: Below this many entries, chance can pass for order.
_SMALL = 20_000
#: The entries of the part on which outliers are sought and rivals screened, and of the one that sets the blend.
_GLANCE, _TRIAL = 90_000, 400_000
#: Fewer hidden entries than this cannot rank the models.
_LEAST_HELD = 12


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
        self._ordered = [score > ORDERED for score in likeness(self._stack, self._mask, problem.rng)]
        self._table_like = not all(self._ordered[:2]) or self._stack.size < _SMALL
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
            stack, weights = self._exact_fit() or self._blend(self._weights())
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
        for name in _low_rank_names(problem):
            trial = replace(training, transform=_LOW_RANK[name](problem.shape[2]))
            misfit = (self._stack - TRPCA(tol=1e-4).solve(trial, search).low_rank) * self._mask
            if (miss := float(np.median(np.abs(misfit[hidden]))) / spread) < error:
                error, residual = miss, misfit
            if error < _EXACT:
                break
        exact = error < _NEARLY_EXACT and not all(self._ordered[:2])
        if any(self._ordered) and not (exact or error < _EXACT):
            return False
        trust = Trust(self._stack, self._mask, error * spread, line_mean, least_scale=0.5 * error * spread + 1e-7)
        for _ in range(6):
            trust.update(residual)
        if self._accepts(weigh_evidence(residual, self._mask, trust)):
            self._trust = (trust.weights > 0.5).astype(residual.dtype)
            if (flagged := self._mask & (self._trust == 0)).any():
                self._problem = problem.without(flagged.transpose(1, 2, 0))
        return True

    def _exact_fit(self) -> tuple[np.ndarray, dict[str, float]] | None:
        """Try low rank on the whole of a table, since a part of it may hold too few samples."""
        problem = self._problem
        if self._robust or not self._table_like or self._blind_spots():
            return None
        for name in _low_rank_names(problem):
            fit = LowRank().fit(replace(problem, transform=_LOW_RANK[name](problem.shape[2])), self._driver)
            if fit.error < _EXACT:
                self._notes.append(f"The data are of low rank: the error on held-out entries was {fit.error:.1e}.")
                return fit.estimate, {name: 1.0}
            self._driver.forget()
        return None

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
        rivals = [] if self._robust else [*_low_rank_names(problem), "tctv"]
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

    def _blend(self, weights: dict[str, float]) -> tuple[np.ndarray, dict[str, float]]:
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
        return stack, weights

    def _respect_bounds(self, stack: np.ndarray) -> None:
        """An extreme that many observations share, such as a scan's zero, is a bound."""
        values = self._stack[self._mask]
        low, high = (
            bound if np.count_nonzero(values == bound) > 2 + 0.005 * len(values) else None
            for bound in (values.min(), values.max())
        )
        np.clip(stack, low, high, out=stack)


def _low_rank_names(problem: Problem) -> list[str]:
    """Up to two slices, the DCT is the DFT."""
    return list(_LOW_RANK)[: 2 if problem.shape[2] > 2 else 1]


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
    for name, transform in _LOW_RANK.items():
        if name in names:
            yield name, LowRank().fit(replace(problem, transform=transform(problem.shape[2])), driver).estimate
    if "tctv" in names:
        yield "tctv", TCTV(outliers=False).solve(replace(problem, transform=DFT(problem.shape[2])), driver).low_rank
