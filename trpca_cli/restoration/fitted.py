"""What `auto` learned on some data, as plain values that hold for other parts of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trpca_cli.restoration.axes import Axes
from trpca_cli.restoration.grids.cache import OutlierModel
from trpca_cli.restoration.grids.candidates import CANDIDATES, LOCAL_MODELS
from trpca_cli.restoration.grids.classes import NEAREST
from trpca_cli.restoration.grids.completion import is_local
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.stacking import Ensemble

#: A model with less is not worth its time in every tile.
_LEAST_SHARE = 0.12
#: Nor is one that no more than this share of the parts chose, or this for one that takes ten times as long.
_VOTES, _COSTLY_VOTES = 1 / 4, 1 / 2


@dataclass(frozen=True)
class FittedModel:
    axes: Axes
    is_table: bool = False
    #: Of a grid.
    diagnosis: Diagnosis | None = None
    #: None if there was nothing to fill.
    ensemble: Ensemble | None = None
    #: Whether some parts held outliers and others none, so that each further part must look for itself.
    is_contested: bool = False

    @property
    def are_classes(self) -> bool:
        return self.ensemble is not None and self.ensemble.models == [NEAREST]

    @property
    def is_local(self) -> bool:
        return bool(self.ensemble and self.diagnosis and is_local(self.ensemble, self.diagnosis))

    @property
    def outlier_model(self) -> OutlierModel:
        return self.diagnosis.outlier_model if self.diagnosis else OutlierModel.NONE

    @classmethod
    def pooled(cls, parts: list[Self]) -> Self:
        """The first that counts most, with the mean of the weights, which varies less from part to part."""
        leader = min(
            parts, key=lambda one: (not one.are_classes, one.outlier_model is OutlierModel.NONE, not one.ensemble)
        )
        if len(parts) == 1 or leader.diagnosis is None:
            return leader
        agreeing = [one for one in parts if one.outlier_model is leader.outlier_model]
        ensembles = [
            one.ensemble for one in agreeing if one.ensemble and not one.ensemble.rank and one.axes == leader.axes
        ]
        return replace(
            leader, ensemble=_mean(ensembles) if ensembles else None, is_contested=len(agreeing) < len(parts)
        )


def _mean(ensembles: list[Ensemble]) -> Ensemble:
    names = [one.name for one in CANDIDATES]
    weights = np.zeros((len(ensembles), max(len(one.weights) for one in ensembles), 1, len(names)))
    for own, one in zip(weights, ensembles, strict=True):
        own[..., [names.index(name) for name in one.models]] = one.weights
    votes, shares = weights.any(axis=(1, 2)).mean(axis=0), weights.mean(axis=0).max(axis=(0, 1))
    kept = (votes > [_VOTES if name in LOCAL_MODELS else _COSTLY_VOTES for name in names]) & (shares >= _LEAST_SHARE)
    geometry = next((one.geometry for one in ensembles if one.geometry), None)
    return Ensemble(names, weights.mean(axis=0).tolist(), geometry).only(kept if kept.any() else votes > 0)
