"""What `auto` decided on one part of the data, as plain values that hold for the other parts."""

from dataclasses import dataclass, replace
from typing import Self

from trpca_cli.restoration.axes import Axes
from trpca_cli.restoration.grids.cache import Block, OutlierModel
from trpca_cli.restoration.grids.candidates import CANDIDATES, LOCAL_MODELS
from trpca_cli.restoration.grids.classes import NEAREST
from trpca_cli.restoration.grids.diagnosis import Diagnosis, diagnose
from trpca_cli.restoration.grids.selection import Decision, bounds_of, decide
from trpca_cli.solvers.contract import Auto

#: A model with less is not worth its time in every tile.
_LEAST_SHARE = 0.12
#: Nor is one that no more than this share of the parts chose, or this for one that takes ten times as long.
_VOTES, _COSTLY_VOTES = 1 / 4, 1 / 2


@dataclass(frozen=True)
class Precedent:
    axes: Axes
    found: Diagnosis
    #: Each model's share. Empty if that part had nothing to fit, or took a model that was made for it alone.
    shares: dict[str, float]
    #: Whether some parts held outliers and others none, so that each further part must look for itself.
    is_contested: bool = False

    @classmethod
    def of_classes(cls, axes: Axes) -> Self:
        return cls(axes, Diagnosis(has_order=True, has_rank=False, table_like=False), {NEAREST: 1.0})

    @property
    def are_classes(self) -> bool:
        return NEAREST in self.shares

    @classmethod
    def of(cls, axes: Axes, decision: Decision, was_fitted: bool) -> Self:
        usual = {(type(one), one.name) for one in CANDIDATES}
        holds = was_fitted and all((type(one), one.name) in usual for one, _ in decision.blend)
        return cls(axes, decision.found, {one.name: share for one, share in decision.blend} if holds else {})

    def joined_by(self, others: list[Self]) -> Self:
        """With the mean of the shares, which varies less with the part that they were measured on."""
        if classes := [one for one in (self, *others) if one.are_classes]:
            return classes[0]
        agreeing = [one for one in (self, *others) if one.found.outlier_model is self.found.outlier_model]
        blends = [one.shares for one in agreeing if one.shares and one.axes == self.axes]
        sums = {name: sum(blend.get(name, 0) for blend in blends) for blend in blends for name in blend}

        def is_worthwhile(name: str) -> bool:
            votes, share = sum(name in blend for blend in blends) / len(blends), sums[name] / len(blends)
            return votes > (_VOTES if name in LOCAL_MODELS else _COSTLY_VOTES) and share >= _LEAST_SHARE

        kept = {name: share for name, share in sums.items() if is_worthwhile(name)} or sums
        shares = {name: share / sum(kept.values()) for name, share in kept.items()}
        return replace(self, shares=shares, is_contested=len(agreeing) <= len(others))

    @property
    def is_local(self) -> bool:
        """Whether a part of the data is filled about as well on its own."""
        return bool(self.shares) and not self.found.table_like and LOCAL_MODELS.issuperset(self.shares)

    def diagnosis(self, block: Block, outliers: bool | Auto) -> Diagnosis:
        if not outliers:
            return replace(self.found, judge=OutlierModel.NONE)
        return diagnose(block, outliers) if self.is_contested else self.found

    def decision(self, block: Block, found: Diagnosis) -> Decision:
        if not self.shares or (self.is_contested and found.outlier_model is not self.found.outlier_model):
            return decide(block, found)
        blend = tuple((one, self.shares[one.name]) for one in CANDIDATES if one.name in self.shares)
        return Decision(found, blend, bounds_of(block), "")
