"""EPSTNN: PSTNN with a weight wᵢ on each of the N leading singular values.

The paper's weights are not in the text available, so the default wᵢ = σ_{N+1}/σᵢ is this project's own.
"""

from typing import Annotated, Literal

from pydantic import Field

from trpca_cli.solvers.admm.pstnn import PSTNN


class EPSTNN(PSTNN):
    #: 0 gives PSTNN and 1 gives TRPCA.
    weight: Annotated[float, Field(ge=0, le=1)] | Literal["adaptive"]

    def leading_weight(self) -> float | None:
        return None if self.weight == "adaptive" else self.weight
