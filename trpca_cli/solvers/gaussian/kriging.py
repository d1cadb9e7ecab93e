"""Interpolate observations under a Gaussian prior while learning that prior, and which observations to trust.

The posterior mean z is the Wiener filter's output for a stack v that equals z in the gaps and makes z meet the
observations y. Relaxed Douglas–Rachford steps find v: with w = 1 on trusted entries and 0 elsewhere,

    z = filter(v),   v ← v + β·w·(y − z) + γ·(1 − w)·(z − v).

If the filter's mean gain is a, then (z − a·v)/(1 − a) predicts each entry without its own value, as in expectation
propagation. Outliers are judged against that prediction.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.neighbourhoods import COLOURS, by_rows, gap_depth, neighbour_mean, pyramid_fill
from trpca_cli.solvers.contract import Auto, Estimate, Solver
from trpca_cli.solvers.driver import Driver, Status
from trpca_cli.solvers.gaussian.patch_prior import PatchPrior
from trpca_cli.solvers.gaussian.prior import Prior
from trpca_cli.solvers.gaussian.spectrum_prior import SpectrumPrior, can_learn_tubes
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.outliers.soundness import Trust
from trpca_cli.solvers.problem import Problem

#: Steps up to 2 never diverge.
_STEP = 1.8
#: A filter that passes more than this moves the gaps too slowly.
_LARGEST_GAIN = 0.57
#: Observations are clipped this many typical deviations from their median, so that squares stay in range.
_LARGEST_OUTLIER = 1e5
#: A fit has settled when a step moves it by this share of its own predicted error.
_SETTLED = 0.02
#: An observation that is sound with more than this probability is returned as it is.
_TRUSTED = 0.7
#: Steps: of narrowing filters, under the DCT before a learned transform, under a final spectrum, and under patches.
_OPENING, _COSINE_STEPS, _SPECTRUM_STEPS, _PATCH_STEPS = 16, 12, 60, 12
#: The detection of outliers is done long before a fit to few observations would be.
_ROBUST_STEPS = 24


class _Stage(IntEnum):
    COSINES, LEARNED_TUBES, PATCHES, DEEP_PATCHES = range(4)


class Kriging:
    """One estimate, which each stage refines under a prior of its own."""

    def __init__(self, stack: np.ndarray, mask: np.ndarray, robust: bool) -> None:
        self.mask, self._stage = mask, _Stage.COSINES
        self._density = int(np.count_nonzero(mask)) / mask.size
        self._large_gaps, self._depth = has_large_gaps(mask), gap_depth(mask)
        self._steps = _ROBUST_STEPS if robust and self._density > 0.5 and not self._large_gaps else _SPECTRUM_STEPS
        # Learned colours tie the channels so closely that the blame for an outlier spreads over all of them.
        self.learns_tubes = can_learn_tubes(mask.shape) and not (robust and len(mask) <= COLOURS)
        self._centre, self._unit = centre_and_unit(stack[mask], robust)
        self._values = ((stack - self._centre) * mask).clip(
            -_LARGEST_OUTLIER * self._unit, _LARGEST_OUTLIER * self._unit
        )
        self._values /= self._unit
        self.trust = self._first_trust() if robust else None
        weights = self.trust.weights if self.trust else mask.astype(stack.dtype)
        self._estimate = pyramid_fill(self._values * weights, weights)
        self._estimate += weights * (self._values - self._estimate)
        self._input = self._estimate.copy()
        #: With `trust`, each observation minus its prediction.
        self.residual = np.empty_like(stack)

    def _first_trust(self) -> Trust:
        trust = Trust(self._values, self.mask, 3.0)
        trust.weigh(self._values)
        for _ in range(4):
            prediction = neighbour_mean(self._values * trust.weights)
            prediction /= neighbour_mean(trust.weights) + 1e-4
            trust.update(np.subtract(self._values, prediction, out=prediction))
        trust.protect_objects(self._values, prediction)
        return trust

    def estimate(self) -> np.ndarray:
        return self._estimate * self._unit + self._centre

    def fit_spectrum(self, driver: Driver) -> None:
        self.fit_cosines(driver)
        self.fit_learned_tubes(driver)

    def fit_cosines(self, driver: Driver) -> None:
        """The DCT along the tubes ties each slice to its neighbours, so it can fill those that are wholly missing."""
        final = not (self.learns_tubes and self.mask.any(axis=(1, 2)).all())
        # Wide filters first, and ever narrower ones, carry the observations to the middle of large gaps.
        widest = 0.3 * self._density / self._depth
        opening = _OPENING if self._large_gaps or self._depth**2 * self._density > 64 else 0
        prior = SpectrumPrior(self._values, learned=False)
        self._run(prior, driver, opening + (self._steps if final else _COSINE_STEPS), 2, opening, widest)

    def fit_learned_tubes(self, driver: Driver) -> None:
        if self._begins(_Stage.LEARNED_TUBES) and self.learns_tubes:
            self._run(SpectrumPrior(self._values, learned=True), driver, self._steps, 2)

    def fit_patches(self, driver: Driver, rng: np.random.Generator) -> None:
        self.fit_learned_tubes(driver)
        if self._begins(_Stage.PATCHES):
            self._run(PatchPrior(self._estimate, rng), driver, _PATCH_STEPS, 3)

    def fit_deep_patches(self, driver: Driver, rng: np.random.Generator) -> None:
        self.fit_patches(driver, rng)
        if self._begins(_Stage.DEEP_PATCHES):
            self._run(PatchPrior(self._estimate, rng, deep=True), driver, _PATCH_STEPS, 3)

    def _begins(self, stage: _Stage) -> bool:
        """Each stage runs once."""
        begins, self._stage = self._stage < stage, max(self._stage, stage)
        return begins

    def _run(self, prior: Prior, driver: Driver, count: int, period: int, opening: int = 0, widest: float = 1) -> None:
        def steps() -> Iterator[float]:
            size = squared_norm(self._estimate) or 1.0
            for step in range(count):
                if step % period == 0:
                    trusted = self._density * (1 - self.trust.outlier_share if self.trust else 1)
                    known = min(trusted, _LARGEST_GAIN)
                    gain = 0.6 * known if self._large_gaps else known
                    if step < opening:
                        gain *= (widest / gain) ** (1 - step / opening)
                    prior.learn(self._estimate, known, gain)
                change = self._step(prior, gain, judge=step >= opening)
                yield min(math.sqrt(change / size), 1.0)
                if step >= opening + 5 and change < _SETTLED**2 * prior.uncertainty * self.mask.size * (1 - trusted):
                    return

        if driver.out_of_time and driver.iterations:
            driver.record(Status.TIME_LIMIT)
        else:
            driver.run(steps(), 0, count + 1, self.estimate)
            if self.trust:
                self.trust.protect_objects(self._values, self.residual)

    def _step(self, prior: Prior, gain: float, judge: bool) -> float:
        """Returns the squared change in the estimate."""
        prior.filter(self._input, self.residual)
        pull = min(_STEP, 0.75 / gain)

        def predict(part: tuple[slice, slice]) -> None:
            prediction = (self.residual[part] - gain * self._input[part]) * (1 / (1 - gain))
            np.subtract(self._values[part], prediction, out=self.residual[part])

        def advance(part: tuple[slice, slice]) -> float:
            values, source, output = self._values[part], self._input[part], self.residual[part]
            if self.trust:
                weights, misfit = self.trust.weights[part], output
                output = (1 - gain) * (values - misfit) + gain * source
                # In the gaps the filter's output has converged further than the prediction.
                misfit = values - output + self.mask[part] * (misfit - values + output)
            else:
                weights, misfit = self.mask[part].astype(values.dtype), values - output
            doubts = 1 - weights
            estimate = values - doubts * misfit
            source += pull * weights * (values - output) + _STEP * doubts * (output - source)
            change = squared_norm(estimate - self._estimate[part])
            self._estimate[part] = estimate
            return change

        if self.trust:
            by_rows(predict, self.residual)
            if judge:
                self.trust.update(self.residual)
        return sum(by_rows(advance, self.residual))


def centre_and_unit(values: np.ndarray, robust: bool) -> tuple[float, float]:
    """The median, and a typical distance from it that neither outliers nor a constant background decide."""
    sample = values[:: max(1, len(values) // 50000) | 1]
    centre = float(np.median(sample))
    distances = np.abs((sample if robust else values) - centre)
    distances = distances[distances > 0] if robust else distances
    unit = (np.median(distances) if robust else distances.max()) if distances.size else 0
    return centre, float(unit) or 1.0


def keeping_observations(
    estimate: np.ndarray, stack: np.ndarray, mask: np.ndarray, trust: np.ndarray | None
) -> Estimate:
    """The estimate with every trusted observation put back, in place, and the others' excess as the sparse part."""
    kept = mask if trust is None else mask & (trust > _TRUSTED)
    np.copyto(estimate, stack, where=kept)
    return Estimate(estimate, None if trust is None else (stack - estimate) * mask, keeps_observations=True)


def observations(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The stack and its mask, which is an array even if nothing is missing."""
    stack, mask = problem.stack(), problem.mask_stack()
    return stack, np.ones(stack.shape, bool) if mask is None else mask


class KrigingSolver(Solver):
    defaults_file = ""
    removes_outliers = True
    interpolates = (0, 1, 2)
    model = "smooth"

    #: Whether to remove outliers. `auto` does so when nothing is missing, and only completes otherwise.
    outliers: bool | Auto

    @abstractmethod
    def fit(self, kriging: Kriging, problem: Problem, driver: Driver) -> None: ...

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        outliers = problem.mask is None if self.outliers == "auto" else self.outliers
        stack, mask = observations(problem)
        kriging = Kriging(stack, mask, outliers)
        self.fit(kriging, problem, driver)
        estimate = keeping_observations(
            kriging.estimate(), stack, mask, kriging.trust.weights if kriging.trust else None
        )
        estimate.chosen["outliers"] = outliers
        return estimate
