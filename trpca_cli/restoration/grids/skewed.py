"""Kriging under a Box-Cox transform, for fields that vary more where they are high, as rain and chlorophyll do."""

import numpy as np

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.tables.box_cox import box_cox_of
from trpca_cli.restoration.tables.table import Table

#: The transform is tried if the highest values lie this many times as far above the upper quartile as that lies above
#: the lowest. A Gaussian has 0.6, a scan up to 3.5, and a log-normal field with σ = 0.8 has 4.
_TAIL = 4


class BoxCoxKriging(Candidate):
    def __init__(self, name: str, power: float) -> None:
        self.name, self._power = name, power

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        problem = cache.problem
        values = sample(problem.values[problem.seen]).astype(float)
        # Most of a field may be dry, so the floor itself does not count.
        above = np.append(values[values > values.min()], values.max())
        lowest, quartile, highest = np.quantile(above, [0.005, 0.75, 0.995])
        return found.has_order and bool(highest - quartile > _TAIL * (quartile - lowest) > 0)

    def fit(self, cache: FitCache) -> np.ndarray:
        problem = cache.problem
        observed = problem.observed().astype(float).reshape(-1, 1) / problem.scale
        box_cox = box_cox_of(Table(observed, 0, 1, problem.dtype, problem.rng), self._power)
        transformed = np.nan_to_num(box_cox.forward(observed))
        kriging = cache.of(transformed.reshape(problem.shape)).kriging
        kriging.fit_learned_tubes()
        estimate = kriging.estimate().clip(0, transformed.max())
        # The inverse of a mean falls short of the mean, so it is taken one posterior deviation to either side.
        deviation = kriging.expected_error
        sides = [box_cox.inverse(np.ascontiguousarray(estimate + side)) for side in (-deviation, deviation)]
        return np.mean(sides, axis=0).astype(problem.dtype)
