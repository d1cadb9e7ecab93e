"""A source as a lazy xarray.DataArray, by the interface that xarray documents for its back ends."""

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from trpca_cli.formats.source import Source


class _SourceArray(BackendArray):
    def __init__(self, source: Source) -> None:
        self._source, self.shape, self.dtype = source, source.shape, source.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> np.ndarray:
        part = self._source.read(tuple(each if isinstance(each, slice) else slice(each, each + 1) for each in key))
        return part[tuple(slice(None) if isinstance(each, slice) else 0 for each in key)]


def labelled(source: Source) -> xarray.DataArray:
    values = xarray.Variable(source.dims, indexing.LazilyIndexedArray(_SourceArray(source)))
    coords = {dim: (dim, np.asarray(labels)) for dim, labels in source.coords.items()}
    return xarray.DataArray(
        values,
        xarray.Coordinates(coords, indexes={}),
        attrs={"roles": dict(zip(source.dims, source.roles, strict=True))},
    )
