"""Fill gaps under low-rank groups of patches, by the relaxed Douglas–Rachford steps of `Kriging`.

Each step groups the patches of the estimate anew, and filters them under their own covariance at a falling level.
"""

import math
from collections.abc import Iterator

import numpy as np

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.patch_groups import filter_groups
from trpca_cli.restoration.gaussian.kriging import Kriging
from trpca_cli.restoration.gaussian.steering import steered
from trpca_cli.restoration.noise.filtering import Pass
from trpca_cli.restoration.noise.layout import even_runs, find_layout
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem

#: The first and last level, in multiples of the error that the start expects. Twice as wide a fall loses 0.5 dB.
_LEVELS = 2.0, 1.0
_STEP = 1.7
#: A step that changes the estimate by this share is the last. Photographs move more, even with 90% observed.
_SETTLED = 3e-4
#: The channels that share a patch.
_JOINT = 4
#: Steering has drawn the long edges, so small patches will do. Taking only every second of them loses 0.15 dB.
_AFTER_STEERING = Pass(48, 1.5, 50)


def completed(kriging: Kriging, problem: Problem, driver: Driver, steps: int, steer: bool = False) -> np.ndarray:
    """A new stack that improves on `kriging`, which has been fitted to this arranged problem.

    To `steer` first, the problem must pass `can_steer`.
    """
    layout = find_layout(problem, problem.roles)
    if not (layout.is_ordered and problem.has_gaps and kriging.expected_error) or driver.stops_for_time():
        return kriging.estimate()
    estimate = layout.from_stack(steered(kriging.estimate(), kriging.mask, driver) if steer else kriging.estimate())
    how = _AFTER_STEERING if steer else Pass(96 if len(layout.places) > 2 else 72, 1.5, 70, thinned=1)
    source, seen = estimate.copy(), layout.from_stack(kriging.mask)

    def passes() -> Iterator[float]:
        for level in (kriging.expected_error * np.geomspace(*_LEVELS, steps)).tolist():
            change = 0.0
            for run in even_runs(estimate.shape[-1], _JOINT):
                current, known = estimate[..., run], seen[..., run]
                output = filter_groups(source[..., run], how.grouping(layout, current.shape[-1]), level, current)
                source[..., run] += _STEP * np.where(known, current - output, output - source[..., run])
                np.copyto(output, current, where=known)
                change += squared_norm(output - current)
                current[...] = output
            yield min(math.sqrt(change / (squared_norm(estimate) or 1.0)), 1.0)

    driver.run(passes(), _SETTLED, steps + 1, lambda: layout.to_stack(estimate))
    return layout.to_stack(estimate)
