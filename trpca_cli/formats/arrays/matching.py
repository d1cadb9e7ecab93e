"""A mask or a reference on the data's own grid, by the names and the coordinates of its axes."""

from pathlib import Path

import numpy as np
import pandas as pd

from trpca_cli.formats.regions import Region
from trpca_cli.formats.source import Source
from trpca_cli.roles import Role

#: In steps of the grid. Coordinates are often saved in single precision, or rounded.
_SAME_PLACE = 0.25


def matched(companion: Source, data: Source) -> Source:
    """The companion itself if it runs as the data do, or if its axes say too little."""
    partners = [_partner(companion, dim, data) for dim in companion.dims[: len(companion.shape)]]
    named = [axis for axis in partners if axis is not None]
    is_unplaced = any(axis is None and length > 1 for axis, length in zip(partners, companion.shape, strict=True))
    if is_unplaced or len(set(named)) < len(named):
        return companion
    index = [np.arange(length) for length in companion.shape]
    for own, axis in enumerate(partners):
        if axis is None or companion.dims[own] not in companion.coords or data.dims[axis] not in data.coords:
            continue
        if (found := _places(companion.coords[companion.dims[own]], data.coords[data.dims[axis]])) is not None:
            index[own] = found
        elif data.roles[axis] is Role.SPACE:
            grid = f"its {companion.dims[own]} puts it on another grid than {data.path.name}"
            raise companion.request.error(f"{grid}. Resample it to that")
    order = np.argsort([len(data.shape) if axis is None else axis for axis in partners], stable=True).tolist()
    is_alike = all(np.array_equal(each, np.arange(n)) for each, n in zip(index, companion.shape, strict=True))
    return companion if is_alike and order == sorted(order) else _Matched(companion, order, index)


def _partner(companion: Source, dim: str, data: Source) -> int | None:
    """The data's axis of that name, or else their only axis of space that has the same coordinates."""
    if dim in data.dims:
        return data.dims.index(dim)
    alike = [
        axis
        for axis, other in enumerate(data.dims)
        if data.roles[axis] is Role.SPACE
        and len(companion.coords.get(dim, ())) == len(data.coords.get(other, ())) > 1
        and _places(companion.coords[dim], data.coords[other]) is not None
    ]
    return alike[0] if len(alike) == 1 else None


def _places(labels: np.ndarray, wanted: np.ndarray) -> np.ndarray | None:
    """Where each of `wanted` is among `labels`; None unless all are there."""
    own, others = pd.Index(labels), pd.Index(wanted)
    if own.equals(others):
        return np.arange(len(own))
    if not own.is_unique:
        return None
    if len(own) > 1 and own.dtype.kind in "iuf" and others.dtype.kind in "iuf" and not own.hasnans:
        rising, order = own.astype(float).sort_values(return_indexer=True)
        found = rising.get_indexer(others.astype(float), "nearest", tolerance=_SAME_PLACE * np.diff(rising).min())
        return None if (found < 0).any() else order[found]
    found = own.get_indexer(others)
    return None if (found < 0).any() else found


class _Matched(Source):
    def __init__(self, companion: Source, order: list[int], index: list[np.ndarray]) -> None:
        super().__init__(companion.request)
        self._companion, self._order, self._index = companion, order, [index[axis] for axis in order]
        self.kind, self.shape, self.dtype = companion.kind, tuple(map(len, self._index)), companion.dtype

    @property
    def holds_integers(self) -> bool:
        return self._companion.holds_integers

    def files(self) -> list[Path]:
        return self._companion.files()

    def working_bytes(self) -> int:
        return self._companion.working_bytes()

    def load(self, region: Region) -> np.ndarray:
        index = [own[part] for own, part in zip(self._index, region, strict=True)]
        box = tuple(slice(int(index[axis].min()), int(index[axis].max()) + 1) for axis in np.argsort(self._order))
        return self._companion.read(box).transpose(self._order)[np.ix_(*(own - own.min() for own in index))]

    def save(self, stored: object, region: Region, target: Path) -> None:
        raise NotImplementedError("a companion is never written")
