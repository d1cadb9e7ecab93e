"""The schedule of ADMM's penalty μ, kept as the threshold τ = 1/μ."""

import os

import numpy as np

_FASTEST_GROWTH = float(os.environ.get("FG", 1.35))
#: Growth slows once an iteration moves L by more than this share of the scaled multiplier.
_EASY_MOVE = float(os.environ.get("EM", 0.3))
_POWER = float(os.environ.get("PW", 1))


class Penalty:
    """An iteration can move L by about τ per singular direction, so a τ that falls too fast freezes L short of the
    minimiser, and leaves large gaps unfilled, while the residual says all is well. Without a fixed `growth`, τ falls
    quickly only while the relative dual residual ‖ΔL‖/‖U‖ is small.
    """

    def __init__(self, threshold: float, growth: float | None, dtype: np.dtype) -> None:
        self.threshold = self._first = float(threshold)
        self._fixed = growth is not None
        self._growth = growth or _FASTEST_GROWTH
        self._least = self._first * float(np.finfo(dtype).eps)
        self._iterations = 0

    def observe(self, change: float, multiplier: float) -> None:
        if not self._fixed:
            ease = min(1.0, _EASY_MOVE * float(multiplier / change)) ** _POWER if change else 1.0
            self._growth = 1 + (_FASTEST_GROWTH - 1) * ease

    def advance(self) -> float:
        """Lower τ, and return the factor."""
        earlier, self.threshold = self.threshold, max(self.threshold / self._growth, self._least)
        self._iterations += 1
        return self.threshold / earlier

    @property
    def mean_growth(self) -> float:
        return self._growth if self._fixed else (self._first / self.threshold) ** (1 / max(self._iterations, 1))
