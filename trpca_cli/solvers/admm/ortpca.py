"""OR-TPCA (Zhou and Feng 2017): minimise TNN(L) + λ Σⱼ‖S[:, j, :]‖, where an outlier is a whole lateral slice."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.solvers.admm.iteration import AdmmSolver, SparseStep, SpectralStep
from trpca_cli.solvers.contract import ANY_TRANSFORM, Estimate, Positive
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class SampleShrinkage(SparseStep):
    """g = λ Σⱼ‖S[:, j, :]‖. Each sample's W is split by one share, the part that goes to U."""

    def __init__(self, lam: float, samples: int, dtype: np.dtype) -> None:
        self._lam, self._threshold = lam, 1.0
        self._shares = self._earlier_shares = np.ones(samples, dtype)

    def _samples(self, part: slice) -> np.ndarray:
        return np.arange(part.start, part.stop) % len(self._shares)

    def prepare(self, argument_of: Callable[[slice], np.ndarray], parts: list[slice], threshold: float) -> None:
        def energies(part: slice) -> np.ndarray:
            return np.bincount(self._samples(part), np.sum(argument_of(part) ** 2, axis=0), len(self._shares))

        # Since the last split, U has been scaled by the change in the threshold and S has not.
        scaled = self._shares * (threshold / self._threshold)
        self._earlier_shares = scaled / (1 - self._shares + scaled)
        norms, limit = np.sqrt(sum(parallel_map(energies, parts))), self._lam * threshold
        self._shares, self._threshold = (limit / np.maximum(norms, limit)).astype(self._shares.dtype), threshold

    def split(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        return argument * self._shares[self._samples(part)]

    def resplit(self, part: slice, argument: np.ndarray, threshold: float) -> np.ndarray:
        return argument * self._earlier_shares[self._samples(part)]


class ORTPCA(AdmmSolver):
    removes_outliers = True
    transforms = ANY_TRANSFORM
    model = "samples"

    #: `theory` is 1/√(ln n2) under the DFT.
    lam: Positive | Literal["theory"]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        _, samples, depth = problem.shape
        theory = math.sqrt(depth / problem.transform.gain / max(math.log(samples), 1))
        lam = theory if self.lam == "theory" else self.lam
        estimate = self.iterate(problem, driver, SpectralStep(problem), SampleShrinkage(lam, samples, problem.dtype))
        estimate.chosen["lam"] = lam
        return estimate
