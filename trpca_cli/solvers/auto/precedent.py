"""What `auto` decided on one part of the data, as plain values that hold for the other parts."""

from dataclasses import dataclass, replace
from typing import Self

from trpca_cli.solvers.auto.bench import Block, Judge
from trpca_cli.solvers.auto.candidates import CANDIDATES, LOCAL_MODELS
from trpca_cli.solvers.auto.decision import Decision, bounds_of, decide
from trpca_cli.solvers.auto.diagnosis import Diagnosis
from trpca_cli.solvers.axes import Axes

#: A model with less is not worth its time in every tile.
_LEAST_SHARE = 0.12


@dataclass(frozen=True)
class Precedent:
    axes: Axes
    found: Diagnosis
    #: Each model's share. Empty if that part had nothing to fit, or took a model that was made for it alone.
    shares: dict[str, float]

    @classmethod
    def of(cls, axes: Axes, decision: Decision, was_fitted: bool) -> Self:
        usual = {(type(one), one.name) for one in CANDIDATES}
        holds = was_fitted and all((type(one), one.name) in usual for one, _ in decision.blend)
        return cls(axes, decision.found, {one.name: share for one, share in decision.blend} if holds else {})

    def joined_by(self, others: list[Self]) -> Self:
        """With the mean of the shares, which varies less with the part that they were measured on."""
        blends = [one.shares for one in (self, *others) if one.shares and one.axes == self.axes]
        sums = {name: sum(blend.get(name, 0) for blend in blends) for blend in blends for name in blend}
        kept = {name: share for name, share in sums.items() if share >= _LEAST_SHARE * len(blends)} or sums
        return replace(self, shares={name: share / sum(kept.values()) for name, share in kept.items()})

    @property
    def is_local(self) -> bool:
        """Whether a part of the data is filled about as well on its own."""
        return bool(self.shares) and not self.found.table_like and LOCAL_MODELS.issuperset(self.shares)

    def diagnosis(self, seeks_outliers: bool) -> Diagnosis:
        return self.found if seeks_outliers else replace(self.found, judge=Judge.NOBODY)

    def decision(self, block: Block, found: Diagnosis) -> Decision:
        if not self.shares:
            return decide(block, found)
        blend = tuple((one, self.shares[one.name]) for one in CANDIDATES if one.name in self.shares)
        return Decision(found, blend, bounds_of(block), "")
