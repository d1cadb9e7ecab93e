"""C, U and R of an estimate on a cross."""

import numpy as np

from trpca_cli.algebra.lapack import adjoint
from trpca_cli.algebra.transforms import Transform
from trpca_cli.algebra.truncation import Triplets
from trpca_cli.solvers.cur.ridge import filter_factors, inverted
from trpca_cli.solvers.factors import SliceWise


class CUR(SliceWise):
    """C ∗ `U_pinv` ∗ R. The strips hold the fit on `columns` and on `rows`, and U is where they cross.

    `U_pinv` has the solver's ridge. It is in double precision, since the product amplifies its rounding.
    """

    scaled = ("C", "U", "R")

    def __init__(
        self,
        transform: Transform,
        lines: tuple[np.ndarray, np.ndarray],
        core: Triplets,
        halves: tuple[np.ndarray, np.ndarray],
        ridge: float = 0,
    ) -> None:
        """`core` has the spectrum of U = W ∗ Σ ∗ Vᴴ, and `halves` those of C ∗ V and of Σ⁺ ∗ Wᴴ ∗ R."""
        super().__init__(transform, rows=lines[0], columns=lines[1])
        self._core, self._halves, self._ridge = core, halves, ridge

    def _names(self) -> list[str]:
        return ["C", "U", "R", "U_pinv", *self._given]

    def _array(self, name: str) -> np.ndarray:
        (left, values, right), (tall, wide) = self._core, self._halves
        match name:
            case "C":
                return self._tensor(tall @ right)
            case "U":
                return self._tensor(left * values[:, None] @ right)
            case "R":
                return self._tensor(left * values[:, None] @ wide)
            case "U_pinv":
                gains = inverted(values) * (filter_factors(values, self._ridge) if self._ridge else 1)
                return self._tensor(adjoint(right) * gains[:, None].astype(np.float64) @ adjoint(left)) / self._scale
        return self._given[name]

    def product(self) -> np.ndarray:
        tall = self._spectrum("C")
        return self._tensor((tall @ self._spectrum("U_pinv") @ self._spectrum("R")).astype(tall.dtype))
