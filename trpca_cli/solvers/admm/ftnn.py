"""F-TNN (Jiang, Ng, Zhao and Huang 2020): completion by the nuclear norms of the tubes' framelet bands."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.algebra.stacks import tube_blocks, tubes
from trpca_cli.algebra.truncation import largest_singular_value
from trpca_cli.solvers.admm.iteration import PenaltySolver
from trpca_cli.solvers.contract import Count, Estimate
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: B-spline framelet filters, low-pass first.
_FILTERS = {
    "haar": np.array([[0, 1, 1], [0, 1, -1]]) / 2,
    "linear": np.array([[1, 2, 1], [1, 0, -1], [-1, 2, -1]]) * np.sqrt([[1], [2], [1]]) / 4,
    "cubic": np.array([[1, 4, 6, 4, 1], [1, 2, 0, -2, -1], [-1, 0, 2, 0, -1], [-1, 2, 0, -2, 1], [1, -4, 6, -4, 1]])
    * np.sqrt([[1], [4], [6], [4], [1]])
    / 16,
}
#: A fit with more degrees of freedom than there are observations cannot be exact, and stops at this many times `tol`.
_INEXACT = 25


def framelet(name: str, levels: int, length: int) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """W, which stacks all bands of all levels; its left inverse; and each band's weight."""
    filters, low_pass = _FILTERS[name], np.eye(length)
    norms, centre = np.linalg.norm(filters, axis=1), filters.shape[1] // 2
    bands, returned, weights = [], [], []
    for level in range(levels):
        shifted = np.array([np.roll(low_pass, (tap - centre) * 2**level, axis=0) for tap in range(filters.shape[1])])
        filtered = np.tensordot(filters, shifted, axes=1)
        low_pass = filtered[0]
        bands += list(filtered)
        returned += [low_pass * (level == levels - 1), *filtered[1:]]
        weights += list(norms * norms[-1] ** level)
    return np.vstack(bands), np.vstack(returned).T, [float(weight) for weight in weights]


class FTNN(PenaltySolver):
    interpolates = (2,)
    most_axes = 3

    filter: Literal["haar", "linear", "cubic"]
    levels: Count

    @property
    def memory(self) -> float:  # type: ignore[override]
        return 3 + 2 * len(_FILTERS[self.filter]) * self.levels

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        estimate, mask = problem.stack(), problem.mask_stack()
        gaps = np.zeros(estimate.shape, bool) if mask is None else ~mask
        analysis, synthesis, weights = framelet(self.filter, self.levels, len(estimate))
        analysis, synthesis = analysis.astype(problem.dtype), synthesis.astype(problem.dtype)
        # The authors clamp at 0, which is right only for data that have no negative values.
        floor = 0 if estimate.min() >= 0 else -np.inf
        observed = gaps.size - np.count_nonzero(gaps)
        bands = (analysis @ tubes(estimate)).reshape(-1, *estimate.shape[1:])
        multiplier, shrinkers = np.zeros_like(bands), [SingularValueShrinker() for _ in weights]
        size = math.sqrt(squared_norm(bands))
        penalty = self.penalty(problem, largest_singular_value(bands) / weights[0])
        chosen = {"mu": 1 / (penalty.threshold * problem.scale)}

        def sweep(part: slice) -> tuple[float, float, float]:
            current, shrunk, scaled = tubes(estimate)[:, part], tubes(bands)[:, part], tubes(multiplier)[:, part]
            if penalty.relaxation != 1:
                shrunk += (penalty.relaxation - 1) * (shrunk - analysis @ current)
            move = (np.maximum(synthesis @ (shrunk - scaled), floor) - current) * tubes(gaps)[:, part]
            current += move
            transformed = analysis @ current
            mismatch = transformed - shrunk
            scaled += mismatch
            sums = squared_norm(move), squared_norm(mismatch), squared_norm(scaled)
            scaled *= penalty.ratio
            np.add(transformed, scaled, out=shrunk)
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
                if freedom > observed and step / size < _INEXACT * self.tol:
                    return

        driver.run(steps(), self.tol, self.max_iter, lambda: estimate)
        return Estimate(estimate, chosen=chosen | {"rho": penalty.mean_growth})
