"""Interpolate observations under a Gaussian prior while learning that prior, and which observations are inliers.

The posterior mean z is the Wiener filter's output for a stack v that equals z in the gaps and makes z meet the
observations y. Relaxed Douglas–Rachford steps find v: with w = 1 on trusted entries and 0 elsewhere,

    z = filter(v),   v ← v + β·w·(y − z) + γ·(1 − w)·(z − v).

If the filter's mean gain is a, then (z − a·v)/(1 − a) predicts each entry without its own value, as in expectation
propagation. Outliers are judged against that prediction.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.neighbourhoods import Part, by_pieces, gap_depth, neighbour_mean, pyramid_fill
from trpca_cli.restoration.axes import Tubes, find_axes
from trpca_cli.restoration.detection.inliers import Inliers
from trpca_cli.restoration.detection.pictures import examine
from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.gaussian.patch_prior import PatchPrior
from trpca_cli.restoration.gaussian.prior import Prior
from trpca_cli.restoration.gaussian.spectrum_prior import SpectrumPrior, can_learn
from trpca_cli.restoration.policy import Policy
from trpca_cli.roles import Role
from trpca_cli.solvers.contract import Auto, Count, Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.holdout import has_large_gaps, seen_lines
from trpca_cli.solvers.problem import Problem, observations

# Gains and losses are mean PSNR on crops of five scans, videos and pictures, with gaps, outliers or both.

#: Steps up to 2 never diverge. A step of 1 loses 0.1 to 0.2 dB.
_STEP = 1.8
#: A filter that passes more than this moves the gaps too slowly: 0.8 loses 3.8 dB with outliers.
_LARGEST_GAIN = 0.57
#: The most of its misfit that a step makes up at an observation. Overshooting loses 0.6 dB with outliers.
_LARGEST_PULL = 0.75
#: Observations are clipped this many typical deviations from their median, so that squares stay in range.
_LARGEST_OUTLIER = 1e5
#: A fit has settled when a step moves it by this share of its own predicted error; twice that loses 0.1 dB. Once its
#: planned steps are spent, the second share will do, which changes the squared error by about 9%.
_SETTLED, _STEADY = 0.02, 0.3
#: So will this share of the estimate: without noise, the predicted error falls as fast as the steps.
_NEGLIGIBLE = 1e-3
#: An observation that is sound with more than this probability is returned as it is. 0.5 loses 0.8 dB.
_TRUSTED = 0.7
#: A filter that passes this much less reaches further into large gaps, which gains 0.2 dB under a cross.
_WIDER = 0.6
#: Steps for each halving of the opening filters' width, and the most. Without them, large holes lose 1.7 dB, and
#: smooth data under a cross up to 3.5.
_OCTAVE, _OPENING = 3, 16
#: The most that the first of them passes. At 0.13, very smooth data kept the first fill's error in lost traces: 60 dB.
_FIRST_GAIN = 0.03
#: Rounds of judging by the neighbours' mean before any prior. With four, sharp details are doubted for good: 0.15 dB.
_FIRST_ROUNDS = 2
#: The weight of the newest step in the estimate, where steps take turns. From 0.6 to 0.75, results agree.
_NEWEST = 0.6


@dataclass(frozen=True)
class _Plan:
    """The planned steps of each stage."""

    #: Under the DCT, before a learned basis.
    cosines: int
    #: Under a spectrum whose estimate counts most, and under one that leads to the patches.
    spectrum: int
    lead: int
    patches: int


#: Half the steps under a spectrum lose up to 0.5 dB, and so do six under the DCT with outliers. Half as many again
#: at every stage gain about 0.1 dB.
_GAPS, _OUTLIERS = _Plan(6, 24, 6, 8), _Plan(8, 18, 3, 4)
#: Enough to rank the stages.
_GAPS_TRIAL, _OUTLIERS_TRIAL = _Plan(6, 10, 10, 4), _Plan(6, 5, 5, 3)
#: Holes fill slowly: under clouds, the shorter plans lose 0.3 dB.
_HOLES = _Plan(12, 30, 30, 16)


class _Stage(IntEnum):
    START, COSINES, LEARNED_TUBES, PATCHES, DEEP_PATCHES = range(5)


class Kriging:
    """One estimate, which each stage refines under a prior of its own."""

    def __init__(
        self,
        stack: np.ndarray,
        mask: np.ndarray,
        tubes: Tubes,
        robust: bool,
        driver: Driver,
        max_iter: int,
        trial: bool = False,
    ) -> None:
        self.mask, self.tubes, self._stage = mask, tubes, _Stage.START
        self._driver, self._max_iter = driver, max_iter
        self._density = int(np.count_nonzero(mask)) / mask.size
        # The wider filters for large gaps cost the search for outliers 1 dB, which a few thin gaps do not repay.
        slight = robust and self._density > 0.999 and gap_depth(mask) <= 2
        self._large_gaps = not slight and has_large_gaps(mask)
        holes = self._large_gaps and has_holes(mask.transpose(1, 2, 0))
        if robust:
            self._plan = _OUTLIERS_TRIAL if trial else _OUTLIERS
        else:
            self._plan = _HOLES if holes else _GAPS_TRIAL if trial else _GAPS
        self._learned = _axes_to_learn(tubes, mask.size, robust)
        self.learns_tubes = bool(self._learned)
        self._centre, self._unit = centre_and_unit(stack[mask], robust)
        self._values = ((stack - self._centre) * mask).clip(
            -_LARGEST_OUTLIER * self._unit, _LARGEST_OUTLIER * self._unit
        )
        self._values /= self._unit
        #: With `inliers`, each observation minus its prediction.
        self.residual = self._values.copy() if robust else np.empty_like(stack)
        self.inliers = self._first_trust() if robust else None
        weights = self.inliers.weights if self.inliers else mask.astype(stack.dtype)
        self._estimate = pyramid_fill(self._values * weights, weights, tubes.run)
        self._estimate += weights * (self._values - self._estimate)
        self._input = self._estimate.copy()
        #: The root-mean-square error that the latest prior expects, in the stack's units.
        self.expected_error = 0.0

    def _first_trust(self) -> Inliers:
        # The scale of the residuals is shared with the next slices even where they are other channels.
        inliers = Inliers(self._values, self.mask, 3.0, partial(neighbour_mean, run=self.tubes.lengths[-1]))
        inliers.weigh(self._values)
        for _ in range(_FIRST_ROUNDS):
            if self._driver.out_of_time:
                return inliers
            prediction = neighbour_mean(self._values * inliers.weights, self.tubes.run)
            prediction /= neighbour_mean(inliers.weights, self.tubes.run) + 1e-4
            inliers.update(np.subtract(self._values, prediction, out=self.residual))
        inliers.protect_objects(self._values, self.residual, self.tubes.frames)
        return inliers

    def estimate(self) -> np.ndarray:
        return self._estimate * self._unit + self._centre

    def fit_cosines(self) -> None:
        """The DCT along the tubes ties each slice to its neighbours, so it can fill those that are wholly missing."""
        if not self._begins(_Stage.COSINES):
            return
        final = not (self.learns_tubes and self.mask.any(axis=(1, 2)).all())
        opening, widest = self._opening() if self._large_gaps else (0, 1.0)
        planned = opening + (self._plan.spectrum if final else self._plan.cosines)
        self._run(SpectrumPrior(self._values, self.tubes), planned, 2, opening, widest)

    def _opening(self) -> tuple[int, float]:
        """Its steps and first gain. Ever narrower filters carry the observations to the middle of large gaps."""
        widest = min(0.3 * self._density / gap_depth(self.mask), _FIRST_GAIN)
        if not all(seen_lines(self.mask, axis).all() for axis in range(3)):
            return _OPENING, widest  # However thin, a missing plane fills slowly: 0.5 dB.
        octaves = math.log2(_WIDER * min(self._density, _LARGEST_GAIN) / widest)
        return min(round(_OCTAVE * octaves), _OPENING), widest

    def fit_learned_tubes(self, leading: bool = False) -> None:
        """`leading` says that the estimate is mainly the start of a later stage."""
        self.fit_cosines()
        if self.learns_tubes and self._begins(_Stage.LEARNED_TUBES):
            planned = self._plan.lead if leading else self._plan.spectrum
            self._run(SpectrumPrior(self._values, self.tubes, self._learned), planned, 3)

    def fit_patches(self, rng: np.random.Generator, deep: bool = False) -> None:
        self.fit_learned_tubes(leading=True)
        if deep and self._large_gaps:  # Started from the spectrum, deep patches lose up to 0.5 dB there.
            self.fit_patches(rng)
        if self._begins(_Stage.DEEP_PATCHES if deep else _Stage.PATCHES):
            if not self.inliers:  # It belongs to another prior. Keeping all of it loses 0.04 dB.
                self._scale_dual(0.5)
            self._run(PatchPrior(self._estimate, self.tubes, rng, deep), self._plan.patches, 4)

    def _scale_dual(self, factor: float) -> None:
        """v − z is τ times the dual variable."""
        self._input += (factor - 1) * (self._input - self._estimate)

    def _begins(self, stage: _Stage) -> bool:
        """Each stage runs at most once, never after a later one, and only if there is time left."""
        if self._stage >= stage:
            return False
        self._stage = stage
        return not self._driver.stops_for_time()

    def _run(self, prior: Prior, planned: int, period: int, opening: int = 0, widest: float = 1) -> None:
        def steps() -> Iterator[float]:
            size, changes = squared_norm(self._estimate) or 1.0, []
            for step in itertools.count():
                if step % period == 0:
                    trusted = self._density * (1 - self.inliers.outlier_share if self.inliers else 1)
                    known = min(trusted, _LARGEST_GAIN)
                    gain = _WIDER * known if self._large_gaps else known
                    if step < opening:
                        gain *= (widest / gain) ** (1 - step / opening)
                    earlier = prior.level
                    prior.learn(self._estimate, known, gain)
                    # Unscaled, the estimate overshoots by 5 dB as τ falls. Scaled in full, wide holes fill too slowly.
                    if opening and prior.level < earlier:
                        self._scale_dual(math.sqrt(prior.level / earlier))
                if self._driver.stops_for_time():
                    return
                change = self._step(prior, gain, step - opening)
                yield min(math.sqrt(change / size), 1.0)
                error = prior.uncertainty * self.mask.size
                self.expected_error = math.sqrt(prior.uncertainty) * self._unit
                if step >= opening + 5 and change <= _SETTLED**2 * error * (1 - trusted):
                    return
                # A few observations on the edge of being outliers may flicker for ever, however few outliers there are.
                changes.append(change)
                wavers = (self.inliers or prior.turns > 1) and step >= 2 * period
                flickers = wavers and change > 0.8 * changes[-1 - period]
                steady = _STEADY**2 * error * max(1 - trusted, 0.1 * bool(self.inliers))
                if step + 1 >= planned and (flickers or change <= max(steady, _NEGLIGIBLE**2 * size)):
                    return

        self._driver.run(steps(), 0, self._max_iter, self.estimate)
        if self.inliers and not self._driver.out_of_time:
            self.inliers.protect_objects(self._values, self.residual, self.tubes.frames)

    def _step(self, prior: Prior, gain: float, step: int) -> float:
        """Returns the squared change in the estimate. `step` is negative during the opening."""
        prior.filter(self._input, self.residual)
        pull = min(_STEP, _LARGEST_PULL / gain)

        def predict(part: Part) -> None:
            output = self.residual[part]
            output -= gain * self._input[part]
            output *= 1 / (gain - 1)
            output += self._values[part]

        def advance(part: Part) -> float:
            values, source, output = self._values[part], self._input[part], self.residual[part]
            move = values - source
            if self.inliers:
                weights, misfit = self.inliers.weights[part], output
                shortfall = move - misfit
                shortfall *= gain
                # In the gaps the filter's output has converged further than the prediction.
                estimate = misfit + shortfall * ~self.mask[part] if self._density < 1 else misfit.copy()
                shortfall += misfit
                estimate *= weights - 1
            else:
                weights, shortfall = self.mask[part].astype(values.dtype), np.subtract(values, output, out=output)
                estimate = weights - 1
                estimate *= shortfall
            estimate += values
            move -= shortfall
            move *= _STEP
            source += move
            shortfall *= pull
            shortfall -= move
            shortfall *= weights
            source += shortfall
            estimate -= self._estimate[part]
            if prior.turns > 1:
                estimate *= _NEWEST
            self._estimate[part] += estimate
            return squared_norm(estimate)

        if self.inliers:
            by_pieces(predict, self.residual)
            # Scales that fall at every step outrun the predictions, and take detail for outliers: up to 2 dB.
            if step >= 0:
                (self.inliers.update if step % 2 else self.inliers.weigh)(self.residual)
        return sum(by_pieces(advance, self.residual))


def _axes_to_learn(tubes: Tubes, entries: int, robust: bool) -> list[int]:
    """The later axes without order, or else the last. Learning ordered ones as well lost 0.1 to 0.9 dB."""
    # Learned colours tie the channels so closely that the blame for an outlier spreads over all: 0.3 dB lost.
    possible = [
        axis
        for axis, (length, role) in enumerate(zip(tubes.lengths, tubes.roles, strict=True))
        if can_learn(length, entries) and not (robust and role is Role.COLOUR)
    ]
    return [axis for axis in possible if tubes.roles[axis] in (Role.COLOUR, Role.ITEM, Role.VARIABLE)] or possible[-1:]


def centre_and_unit(values: np.ndarray, robust: bool) -> tuple[float, float]:
    """The median, and a typical distance from it that neither outliers nor a constant background decide."""
    sample = values[:: max(1, len(values) // 50000) | 1]
    centre = float(np.median(sample))
    distances = np.abs((sample if robust else values) - centre)
    distances = distances[distances > 0] if robust else distances
    unit = (np.median(distances) if robust else distances.max()) if distances.size else 0
    return centre, float(unit) or 1.0


def keeping_observations(
    estimate: np.ndarray, stack: np.ndarray, mask: np.ndarray, inliers: np.ndarray | None
) -> Estimate:
    """The estimate with every trusted observation put back, in place, and the others' excess as the sparse part."""
    kept = mask if inliers is None else mask & (inliers > _TRUSTED)
    np.copyto(estimate, stack, where=kept)
    return Estimate(estimate, None if inliers is None else (stack - estimate) * mask, keeps_observations=True)


class KrigingSolver(Solver):
    defaults_file = ""
    removes_outliers = True
    interpolates = (0, 1, 2)
    finds_units = True
    model = "smooth"
    works_in_tiles = True
    memory_in_slices = 0

    #: Whether to remove outliers. `auto` does so when nothing is missing, and only completes otherwise.
    outliers: bool | Auto
    #: For each stage.
    max_iter: Count

    @abstractmethod
    def fit(self, kriging: Kriging, rng: np.random.Generator) -> None: ...

    def settled_keys(self, chosen: list[dict[str, Any]]) -> dict[str, Any]:
        return {"outliers": all(one["outliers"] for one in chosen)}

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        outliers = problem.mask is None if self.outliers == "auto" else self.outliers
        axes = find_axes(problem)
        findings = examine(axes.arrange(problem), Policy(outliers), driver)
        arranged = findings.cleared(driver)
        stack, mask = observations(arranged)
        kriging = Kriging(stack, mask, Tubes.of(arranged), outliers, driver, self.max_iter)
        self.fit(kriging, problem.rng)
        inliers = kriging.inliers.weights if kriging.inliers else None
        estimate = keeping_observations(kriging.estimate(), stack, mask, inliers)
        return axes.restore(findings.settled(estimate, arranged.scale), problem)
