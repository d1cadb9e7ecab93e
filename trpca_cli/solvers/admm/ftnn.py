"""F-TNN (Jiang, Ng, Zhao and Huang 2020): completion by the nuclear norms of the tubes' framelet bands."""

import math
import operator
from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.neighbourhoods import neighbour_mean, pyramid_fill
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import tube_blocks, tubes
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.admm.iteration import PenaltySolver
from trpca_cli.solvers.contract import Count, Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.holdout import has_large_gaps
from trpca_cli.solvers.problem import Problem, observations

#: B-spline framelet filters, low-pass first.
_FILTERS = {
    "haar": np.array([[0, 1, 1], [0, 1, -1]]) / 2,
    "linear": np.array([[1, 2, 1], [1, 0, -1], [-1, 2, -1]]) * np.sqrt([[1], [2], [1]]) / 4,
    "cubic": np.array([[1, 4, 6, 4, 1], [1, 2, 0, -2, -1], [-1, 0, 2, 0, -1], [-1, 2, 0, -2, 1], [1, -4, 6, -4, 1]])
    * np.sqrt([[1], [4], [6], [4], [1]])
    / 16,
}
#: A fit with more degrees of freedom than observations cannot be exact, so its steps are judged against the error of
#: interpolation: at this many times `tol` if the excess is as large as the gaps, and at far less if it is small.
_INEXACT = 400
#: The first threshold's bound, over the start's error in each singular direction. A lower one freezes the estimate
#: short of the minimiser: by 0.2 dB more on a hyperspectral scene, at two thirds of this.
_REACH = 15


def framelet(name: str, levels: int, length: int) -> tuple[csr_array, csr_array, list[float]]:
    """W, which stacks all bands of all levels; its left inverse; and each band's weight."""
    filters, identity = _FILTERS[name], eye_array(length, format="csr")
    norms, centre = np.linalg.norm(filters, axis=1), filters.shape[1] // 2
    low_pass, bands, returned, weights = identity, [], [], []
    for level in range(levels):
        shifted = [low_pass[np.roll(range(length), (tap - centre) * 2**level)] for tap in range(filters.shape[1])]
        filtered = [sum(map(operator.mul, shifted, taps)) for taps in filters]
        low_pass = filtered[0]
        bands += filtered
        returned += [low_pass if level == levels - 1 else csr_array(identity.shape), *filtered[1:]]
        weights += list(norms * norms[-1] ** level)
    return vstack(bands, "csr"), vstack(returned).T.tocsr(), [float(weight) for weight in weights]


def _interpolated(stack: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, float]:
    """The stack with its gaps filled from their neighbours, and that rule's RMS error on the observations."""
    run = len(stack)
    filled = np.where(seen, stack, pyramid_fill(stack, seen.astype(stack.dtype), run))
    errors = (filled - neighbour_mean(filled, run) / neighbour_mean(np.ones_like(stack), run)) * seen
    return filled, math.sqrt(squared_norm(errors) / np.count_nonzero(seen))


class FTNN(PenaltySolver):
    interpolates = (2,)
    most_axes = 3

    filter: Literal["haar", "linear", "cubic"]
    levels: Count

    @property
    def memory(self) -> float:  # type: ignore[override]
        return 5 + 2 * len(_FILTERS[self.filter]) * self.levels

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        estimate, seen = observations(problem)
        gaps, observed = ~seen, int(np.count_nonzero(seen))
        missing = max(gaps.size - observed, 1)
        analysis, synthesis, weights = framelet(self.filter, self.levels, len(estimate))
        analysis, synthesis = analysis.astype(problem.dtype), synthesis.astype(problem.dtype)
        # The authors clamp at 0, which is right only for data that have no negative values.
        floor = 0 if estimate.min() >= 0 else -np.inf
        size, reach = math.sqrt(squared_norm(analysis @ tubes(estimate))), math.inf
        filled, error = _interpolated(estimate, seen)
        # The problem is convex, so the start is free. In large gaps, though, the minimiser is far from a smooth fill.
        if self.mu == "auto" and not has_large_gaps(problem.mask):
            estimate, reach = filled, _REACH * error * math.sqrt(max(estimate.shape[1:]))
        del filled, seen
        bands = (analysis @ tubes(estimate)).reshape(-1, *estimate.shape[1:])
        multiplier, shrinkers = np.zeros_like(bands), [SingularValueShrinker() for _ in weights]
        penalty = self.penalty(problem, min(reach, largest_singular_value(bands) / weights[0]))
        chosen = {"mu": 1 / (penalty.threshold * problem.scale)}

        def sweep(part: slice) -> tuple[float, float, float]:
            current, shrunk, scaled = tubes(estimate)[:, part], tubes(bands)[:, part], tubes(multiplier)[:, part]
            # Over-relaxation adds a multiple of W·x to the bands, which is cheaper to add to x.
            lag, target = (penalty.relaxation - 1) * current, penalty.relaxation * shrunk
            target -= scaled
            move = (np.maximum(synthesis @ target - lag, floor) - current) * tubes(gaps)[:, part]
            current += move
            updated = analysis @ (current + lag)
            updated -= target
            sums = squared_norm(move), squared_norm(np.subtract(updated, scaled, out=target)), squared_norm(updated)
            np.multiply(updated, penalty.ratio, out=scaled)
            np.add(analysis @ current, scaled, out=shrunk)
            return sums

        def steps() -> Iterator[float]:
            while True:
                for shrinker, band, weight in zip(shrinkers, np.split(bands, len(weights)), weights, strict=True):
                    shrinker(band, weight * penalty.threshold)
                penalty.advance()
                move, mismatch, scaled = np.sqrt(np.sum(parallel_map(sweep, tube_blocks(bands)), axis=0))
                step = math.hypot(move, mismatch) / penalty.relaxation
                penalty.observe(step / size, step, mismatch, scaled)
                yield step / size
                freedom = sum(each.degrees_of_freedom(estimate.shape[1:]) for each in shrinkers) / len(shrinkers)
                excess = max(freedom - observed, 0) / missing
                if step < _INEXACT * self.tol * excess**2 * error * math.sqrt(missing):
                    return

        driver.run(steps(), self.tol, self.max_iter, lambda: estimate)
        return Estimate(estimate, chosen=chosen | {"rho": penalty.mean_growth})
