"""The schedule of ADMM's penalty μ, kept as the threshold τ = 1/μ."""

import math

import numpy as np

# These keep the result within about 2e-3 of the minimiser on the oracles and on video, in 20 to 60 iterations.
#: The fastest growth, by the digits that the tolerance asks for: a tighter one must not only polish a frozen L.
_GROWTH_BY_DIGITS = {3: 1.8, 3.5: 1.42, 4: 1.3, 9: 1.1}
_GROWTH_WITH_LARGE_GAPS = 1.13
#: The fewer the observations, the further L has to go from the zero-filled start. At 5%, a growth of 1.42 loses 4 dB.
_GROWTH_PER_OBSERVED_SHARE = 1.4
_RELAXATION = 1.7
#: Growth slows once the dual residual ‖ΔS‖/‖U‖ exceeds both this and the primal residual.
_DUAL_RESIDUAL = 0.035


def fastest_growth(tol: float, observed_share: float, large_gaps: bool) -> float:
    """The most that μ may grow in one iteration."""
    digits = -math.log10(tol) if tol else math.inf
    return min(
        float(np.interp(digits, list(_GROWTH_BY_DIGITS), list(_GROWTH_BY_DIGITS.values()))),
        1 + _GROWTH_PER_OBSERVED_SHARE * max(observed_share, 0.03),
        _GROWTH_WITH_LARGE_GAPS if large_gaps else math.inf,
    )


class Penalty:
    """An iteration can move L by about τ per singular direction, so a τ that falls too fast freezes L short of the
    minimiser, and leaves large gaps unfilled, while the residual says all is well. So τ falls quickly only while the
    dual residual is small. A fixed `growth` gives the published loop instead, without over-relaxation.
    """

    def __init__(self, threshold: float, growth: float | None, dtype: np.dtype, fastest: float) -> None:
        self.threshold = self._first = float(threshold)
        #: τ over its value one iteration ago.
        self.ratio = 1.0
        self.relaxation = 1.0 if growth else _RELAXATION
        self._fixed = growth is not None
        self._fastest = fastest
        self._growth = growth or self._fastest
        self._least = self._first * float(np.finfo(dtype).eps)
        self._iterations = 0

    def observe(self, residual: float, step: float, multiplier_change: float, multiplier: float) -> None:
        """Set the next growth from the relative residual and the norms of X − L − S, ΔU and U."""
        # The step goes into ΔU or ΔS, on entries that hardly overlap.
        sparse_change = math.sqrt(max(step**2 - (multiplier_change / self.relaxation) ** 2, 0))
        if not self._fixed:
            allowed = max(_DUAL_RESIDUAL, residual) * multiplier
            ease = float(allowed / sparse_change) ** 2 if sparse_change > allowed else 1
            self._growth = 1 + (self._fastest - 1) * ease

    def advance(self) -> None:
        earlier, self.threshold = self.threshold, max(self.threshold / self._growth, self._least)
        self.ratio = self.threshold / earlier
        self._iterations += 1

    @property
    def mean_growth(self) -> float:
        return self._growth if self._fixed else (self._first / self.threshold) ** (1 / max(self._iterations, 1))
