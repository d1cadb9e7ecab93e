"""The best recovery without tuning: diagnose the data, then choose or blend models on held-out observations."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from trpca_cli.algebra.transforms import DFT
from trpca_cli.solvers.admm.lowrank import EXACT, LowRank, has_knee, under_each_transform
from trpca_cli.solvers.admm.tctv import TCTV
from trpca_cli.solvers.auto.blend import Trial, trial_part
from trpca_cli.solvers.auto.diagnosis import Diagnosis
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.cur.cross import find_cross
from trpca_cli.solvers.cur.itcurc import ITCURC
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.gaussian.kriging import Kriging, keeping_observations, observations
from trpca_cli.solvers.problem import Problem

#: The stages of one `Kriging` fit, in order.
_STAGES = ("gp-dct", "gp", "patches", "patches-deep")
#: Models are compared on a third of the data, but on no more than this many entries.
_TRIAL = 400_000
#: A low-rank fit that misses by this share of the spread will not beat the smooth models on data with any order.
_HOPELESS = 0.3
#: Below this many entries every model is tried, since that is cheap and the diagnosis is unsure.
_SMALL = 20_000
#: The fewest frontal slices for deep patches.
_DEEP = 16
#: Fewer hidden entries than this cannot rank the models.
_LEAST_HELD = 12


class Automatic(Solver):
    removes_outliers = True
    interpolates = (0, 1, 2)
    memory = 18

    #: Whether to remove outliers. `auto` does so only if the data show a population of them, and `flag` keeps them.
    outliers: bool | Literal["auto", "flag"]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        found = Diagnosis(problem, driver, False if self.outliers == "flag" else self.outliers)
        repair = _Repair(found, driver)
        stack = repair.run()
        if driver.out_of_time:
            driver.record(Status.TIME_LIMIT)
        estimate = keeping_observations(stack, found.stack, found.mask, repair.trust)
        shares = [name if share == 1 else f"{share:.2f} {name}" for name, share in repair.weights.items()]
        estimate.chosen = {"model": " + ".join(shares) or "none", "outliers": repair.trust is not None}
        estimate.notes = [note for note in (found.reason, *repair.notes) if note]
        return estimate


class _Repair:
    def __init__(self, found: Diagnosis, driver: Driver) -> None:
        self._found, self._problem, self._driver = found, found.problem, driver
        mask = self._problem.mask
        #: Wholly missing slices, about which low rank says nothing, as masks for the tensor.
        self._spots = (
            [] if mask is None else [spot for spot in LowRank.configured().blind_spots(mask, False) if spot.any()]
        )
        #: The probability that each observation is sound; None if all are taken to be.
        self.trust = found.sound
        self.weights: dict[str, float] = {}
        self.notes: list[str] = []
        self._low_rank_errors: dict[str, float] = {}

    def run(self) -> np.ndarray:
        found = self._found
        if found.robust is None and self._problem.mask is None:
            self.notes.append("Nothing is missing, so the data are returned as they are.")
            return found.stack
        # A table is tried whole, since a part of it may hold too few samples for its rank.
        stack = self._exact_fit() if found.table_like else None
        if stack is None:
            self.weights = self._compare()
            if not found.table_like and any(name.startswith("lowrank") for name in self.weights):
                stack = self._exact_fit()
        stack = self._blend() if stack is None else stack
        return np.clip(stack, *_bounds(found.stack[found.mask]), out=stack)

    def _exact_fit(self) -> np.ndarray | None:
        if self._found.robust or self._spots:
            return None
        problems = under_each_transform(self._problem)
        # The corner that a cross leaves empty follows from a known rank more surely than from a penalty.
        trial = Trial(self._problem) if find_cross(self._problem.mask) else None
        if trial and len(trial) >= _LEAST_HELD and find_cross(trial.training.mask):
            for name, problem in problems.items():
                search = self._driver.search("finding the rank")
                fit = ITCURC.configured(tol=1e-5).solve(replace(problem, mask=trial.training.mask), search)
                trial.enter(name, fit.low_rank)
                if name in trial.errors and self._is_exact(f"itcurc-{name}", trial.relative_error({name: 1})):
                    solver = ITCURC.configured(tol=1e-5, rank=fit.chosen["rank"], stop="residual")
                    return solver.solve(problem, self._driver).low_rank
        for name, problem in problems.items():
            completion = LowRank.configured().fit(problem, self._driver)
            if self._is_exact(f"lowrank-{name}", completion.error):
                return completion.estimate
            self._low_rank_errors[f"lowrank-{name}"] = completion.error
            self._driver.forget()
        return None

    def _is_exact(self, name: str, error: float) -> bool:
        if error < EXACT:
            self.weights = {name: 1.0}
            self.notes = [f"The data are of low rank: the error on held-out entries is {error:.1e} of their spread."]
        return error < EXACT

    def _compare(self) -> dict[str, float]:
        found, problem = self._found, self._problem
        tried = self._low_rank_errors
        low_rank = [min(tried, key=tried.__getitem__)] if tried else ["lowrank-dft", "lowrank-dct"]
        hopeless = found.has_order and min(tried.values(), default=0) > _HOPELESS
        whole = found.table_like and not found.robust and not hopeless
        trial = Trial(problem if whole else trial_part(problem, min(found.stack.size // 3, _TRIAL)))
        if len(trial) < _LEAST_HELD:
            self.notes.append("There are too few observations to compare models.")
            return {"gp-dct": 1.0}
        search = self._driver.search("comparing models")
        kriging = Kriging(*observations(trial.training), robust=found.robust is not None)
        kriging.fit_cosines(search)
        names = ["gp-dct"] + ["gp"] * kriging.learns_tubes + ["patches"] * found.has_order
        names += ["patches-deep"] * (found.has_order and problem.shape[2] >= _DEEP)
        for name, estimate in _fits(trial.training, kriging, names, search):
            trial.enter(name, estimate)
        if kriging.trust:
            trial.drop_outliers(1.2 * kriging.trust.outlier_share)
        elif found.has_rank:
            names = low_rank if whole or found.stack.size < _SMALL or has_knee(kriging.estimate()) else []
            for name, estimate in _fits(trial.training, None, [*names, "tctv"], search, rough=True):
                trial.enter(name, estimate, costly=not whole)
        weights = trial.weights()
        scores = ", ".join(f"{name} {trial.relative_error({name: 1}):.3g}" for name in trial.errors)
        self.notes.append(
            f"Errors on {len(trial):,} held-out entries, over their spread: {scores}; "
            f"as chosen, {trial.relative_error(weights):.3g}."
        )
        return weights

    def _blend(self) -> np.ndarray:
        found, kriging = self._found, self._found.robust
        if kriging is None and (self._spots or any(name in _STAGES for name in self.weights)):
            kriging = Kriging(*observations(self._problem), robust=False)
            kriging.fit_cosines(self._driver)
        stack = np.zeros_like(found.stack)
        if found.robust:
            self.trust = np.zeros_like(stack)
        for name, estimate in _fits(self._problem, kriging, self.weights, self._driver):
            if kriging and name.startswith("lowrank"):
                for spot in self._spots:
                    np.copyto(estimate, kriging.estimate(), where=spot.transpose(2, 0, 1))
            estimate *= self.weights[name]
            stack += estimate
            if kriging and kriging.trust:
                self.trust += self.weights[name] * kriging.trust.weights
        if self._spots and found.table_like:
            self.notes.append("Along an axis without order, a wholly missing slice is little more than an average.")
        return stack


def _bounds(values: np.ndarray) -> list[float]:
    """An extreme that many observations share, such as a scan's zero, is a bound."""
    return [
        extreme if np.count_nonzero(values == extreme) > 2 + 0.005 * len(values) else unbounded
        for extreme, unbounded in ((values.min(), -np.inf), (values.max(), np.inf))
    ]


def _fits(
    problem: Problem, kriging: Kriging | None, names: Collection[str], driver: Driver, rough: bool = False
) -> Iterator[tuple[str, np.ndarray]]:
    """The named models' estimates, one at a time. `kriging` has been through its first stage."""
    if kriging:
        last = max((index for index, name in enumerate(_STAGES) if name in names), default=-1)
        for name in _STAGES[: last + 1]:
            if name == "gp" and kriging.learns_tubes:
                kriging.fit_learned_tubes(driver)
            elif name.startswith("patches"):
                kriging.fit_patches(driver, problem.rng, deep=name == "patches-deep")
            if name in names:
                yield name, kriging.estimate()
    for transform, transformed in under_each_transform(problem).items():
        if (name := f"lowrank-{transform}") in names:
            yield name, LowRank.configured().fit(transformed, driver).estimate
    if "tctv" in names:
        solver = TCTV.configured(outliers=False, tol=3e-3) if rough else TCTV.configured(outliers=False)
        yield "tctv", solver.solve(replace(problem, transform=DFT(problem.shape[2])), driver).low_rank
