"""LRTC-TNN (Chen, Yang and Sun 2020): `halrtc`, but the largest ⌈θ·nₖ⌉ singular values of unfolding k go unshrunk."""

import math
import sys
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from trpca_cli.algebra.shrinkage import SingularValueShrinker
from trpca_cli.solvers.admm.halrtc import HaLRTC


class _Truncated(SingularValueShrinker):
    """As in the authors' code, a value under the threshold becomes 0 even if it is among the largest."""

    def _lowered(self, values: np.ndarray, index: int, threshold: float) -> np.ndarray:
        return super()._lowered(values, index, threshold) * (values > threshold)

    def _width(self, index: int) -> int:
        # Tracking a subspace blurs the border between spared and shrunk values: traffic errors rose by up to 1%.
        return sys.maxsize


class LRTC(HaLRTC):
    theta: Annotated[float, Field(ge=0, lt=1)]

    @classmethod
    def quick(cls, **keys: float) -> Self:
        """As `auto` runs it: in fewer iterations, since a blend needs no last digits."""
        return cls.configured(rho=1.08, tol=1e-3, **keys)

    def shrinker(self, length: int) -> SingularValueShrinker:
        return _Truncated(np.array([math.ceil(self.theta * length)]))
