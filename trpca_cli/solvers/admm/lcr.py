"""LCR (Chen, Cheng, Cai, Saunier and Sun 2024): complete by a sparse Fourier spectrum and a Laplacian kernel ℓ.

    minimise ‖FFT(L)‖₁ + (γ/2)‖ℓ ⋆ L‖² + (η/2)‖L − X‖² on the observed entries,

for slices that are mirrored along both sides. The FFT of those is, but for a phase, the DCT of the slices themselves,
so the authors' ADMM with penalty λ runs here on a quarter of the entries.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
import scipy.fft
from pydantic import Field

from trpca_cli.algebra.lapack import squared_norm
from trpca_cli.algebra.parallel import thread_count
from trpca_cli.algebra.transforms import DFT, Transform
from trpca_cli.solvers.admm.tctv import ordered_axes
from trpca_cli.solvers.contract import Auto, Count, Estimate, NonNegative, Positive, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem, observations

#: The threshold on orthonormal coefficients, over the peak, that the authors' λ amounts to on their highD data.
_THRESHOLD = 0.15
_SLICE_AXES = (1, 2)


def _kernel_gains(length: int, tau: int) -> np.ndarray:
    """The spectrum of 2τ in the middle and −1 at τ places on each side, for a mirrored axis. τ = 0 is no kernel."""
    angles = np.pi * np.arange(length) / length
    return sum((2 - 2 * np.cos(lag * angles) for lag in range(1, tau + 1)), np.full(length, float(not tau)))


class LCR(Solver):
    interpolates = (0, 1, 2)
    model = "smooth"
    memory = 9

    #: λ, per unit of the data.
    lam: Positive | Auto
    #: γ/λ and η/λ.
    gamma: NonNegative
    eta: Positive
    #: τ along the rows and along the columns. ℓ is the outer product of their kernels.
    tau: Annotated[list[Annotated[int, Field(ge=0, le=1000)]], Field(min_length=2, max_length=2)]
    #: Whether the FFT also runs along the tubes. `auto` does so if they are ordered.
    along_tubes: bool | Auto
    tol: NonNegative
    max_iter: Count

    def _joins_slices(self, problem: Problem) -> bool:
        return max(ordered_axes(problem), default=0) >= 2 if self.along_tubes == "auto" else self.along_tubes

    def resolved(self, problem: Problem) -> Self:
        return self.model_copy(update={"along_tubes": self._joins_slices(problem)})

    def blind_spots(self, mask: np.ndarray, truncated: bool) -> list[np.ndarray]:
        return [] if self.along_tubes else [np.logical_not(mask.any(axis=(0, 1), keepdims=True))]

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        (data, seen), (n1, n2, _) = observations(problem), problem.shape
        tubes: Transform | None = DFT(*problem.lengths[2:]) if self._joins_slices(problem) else None
        entries = 4 * n1 * n2 * (tubes.length if tubes else 1)
        lam = math.sqrt(entries) / _THRESHOLD if self.lam == "auto" else self.lam * problem.scale
        threshold, size = entries / lam, math.sqrt(squared_norm(data))
        kernel = np.outer(_kernel_gains(n1, self.tau[0]), _kernel_gains(n2, self.tau[1]))
        gains = (1 / (1 + self.gamma * kernel**2)).astype(problem.dtype)
        pull = seen * problem.dtype.type(self.eta / (1 + self.eta))
        estimate = np.where(seen, data, problem.dtype.type(data.sum(dtype=np.float64) / np.count_nonzero(seen)))

        def shrunk(stack: np.ndarray) -> np.ndarray:
            cosines = scipy.fft.dctn(stack, axes=_SLICE_AXES, overwrite_x=True, workers=thread_count())
            spectrum = tubes.forward(cosines) if tubes else cosines
            spectrum *= gains * (1 - threshold / np.maximum(np.abs(spectrum), threshold))
            cosines = tubes.inverse(spectrum) if tubes else spectrum
            return scipy.fft.idctn(cosines, axes=_SLICE_AXES, overwrite_x=True, workers=thread_count())

        def steps() -> Iterator[float]:
            """`copy` is the one that fits the data, and `multiplier` is divided by λ."""
            nonlocal estimate
            copy, multiplier = estimate, np.zeros_like(data)
            while True:
                estimate = shrunk(copy - multiplier)
                earlier, free = copy, estimate + multiplier
                multiplier = pull * (free - data)
                copy = free - multiplier
                yield math.sqrt(squared_norm(copy - earlier) + squared_norm(estimate - copy)) / size

        driver.run(steps(), self.tol, self.max_iter, lambda: estimate)
        return Estimate(estimate, chosen={"lam": lam / problem.scale, "along_tubes": tubes is not None})
