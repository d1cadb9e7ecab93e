"""NetCDF 3 and 4. The stored numbers are read and written as they are, so that nothing is packed twice."""

import posixpath
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from trpca_cli.formats.arrays.cf_conventions import Variable
from trpca_cli.formats.arrays.cf_source import CfSource, blocks
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.regions import Deferred, Region, region_shape, whole


def _open(path: Path, mode: Any = "r") -> netCDF4.Dataset:
    # The library would take some relative paths for addresses.
    file = netCDF4.Dataset(path.absolute(), mode)
    _make_raw(file)
    return file


def _make_raw(item: Any) -> None:
    item.set_auto_maskandscale(False)
    item.set_auto_chartostring(False)


def _groups(group: netCDF4.Dataset) -> Iterator[netCDF4.Dataset]:
    yield group
    for child in group.groups.values():
        yield from _groups(child)


def _path(item: Any) -> str:
    return posixpath.join(item.group().path, item.name).lstrip("/")


def _described(variable: Any) -> Variable:
    dtype = variable.dtype if isinstance(variable.datatype, np.dtype) else np.dtype(object)
    # The format's guide gives bytes no default fill, since they need all of their few values.
    unwritten: Any = netCDF4.default_fillvals[dtype.str[1:]] if dtype.kind in "iuf" and dtype.itemsize > 1 else None
    return Variable(variable.shape, dtype, tuple(map(_path, variable.get_dims())), variable.__dict__, unwritten)


def _classic_size(file: netCDF4.Dataset) -> int:
    """The least size of a whole NetCDF 3 file. The library reads what is cut off as zeros, without a word."""
    word = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4

    def field(value: Any) -> int:
        size = len(value) if isinstance(value, str | bytes) else np.asarray(value).nbytes
        return word + size + -size % 4

    def attributes(item: Any) -> int:
        return 4 + word + sum(field(name) + 4 + field(value) for name, value in item.__dict__.items())

    size = 12 + 3 * word + sum(field(name) + word for name in file.dimensions) + attributes(file)
    for name, variable in file.variables.items():
        size += field(name) + (2 + variable.ndim) * word + attributes(variable)
        size += 8 if file.data_model == "NETCDF3_CLASSIC" else 12
        size += int(variable.size) * variable.dtype.itemsize
    return size


class NetcdfSource(CfSource):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with _open(self.path) as file:
            if file.disk_format == "NETCDF3":
                request.require_bytes(_classic_size(file), self.path.stat().st_size)
            found = {_path(each): _described(each) for group in _groups(file) for each in group.variables.values()}
            self.adopt(found, file.ncattrs())
            self.grain = tuple(chunks) if isinstance(chunks := file[self.name].chunking(), list) else ()
            # Written in place, such a variable would have its trusted values rounded too.
            self.rounds = "least_significant_digit" in self.variable.attrs or bool(file[self.name].quantization())

    def load_variable(self, name: str, index: Region) -> np.ndarray:
        with _open(self.path) as file:
            return np.asarray(file[name][index or ...])

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        if (cuts := self.cuts(region)) or self.rounds:
            self._rebuild(stored, cuts, target)
            return
        shutil.copyfile(self.path, target)
        with _open(target, "r+") as file:
            self._fill(file[self.name], stored)

    def set_attributes(self, target: Path, name: str, attrs: Mapping[str, Any]) -> None:
        with _open(target, "r+") as file:
            file[name].setncatts(attrs)

    def _fill(self, variable: Any, stored: Deferred) -> None:
        for place, piece in self.stored_pieces(stored, variable.ndim, self.variable.dtype):
            variable[place] = piece

    def _rebuild(self, stored: Deferred, cuts: Mapping[str, Region], target: Path) -> None:
        """A dimension cannot shrink, so the file is made anew."""
        lengths = dict(zip(self.variable.dims, (*stored.shape, *[1] * len(self.stored_shape)), strict=False))
        with _open(self.path) as original, netCDF4.Dataset(target.absolute(), "w", format=original.data_model) as file:
            pairs, types = [], dict[str, Any]()
            for group in _groups(original):
                copy = file if group is original else file.createGroup(group.path)
                copy.setncatts(group.__dict__)
                for name, dim in group.dimensions.items():
                    copy.createDimension(name, None if dim.isunlimited() else lengths.get(_path(dim), len(dim)))
                types |= {name: copy.createCompoundType(kind.dtype, name) for name, kind in group.cmptypes.items()}
                types |= {name: copy.createVLType(kind.dtype, name) for name, kind in group.vltypes.items()}
                types |= {n: copy.createEnumType(kind.dtype, n, kind.enum_dict) for n, kind in group.enumtypes.items()}
                for old in group.variables.values():
                    cut = cuts.get(_path(old), whole(old.shape))
                    pairs.append((old, _create_like(old, copy, region_shape(cut), types), cut))
            # Values come last, because NetCDF 3 moves them all whenever its header grows.
            for old, new, cut in pairs:
                if _path(old) == self.name:
                    self._fill(new, stored)
                    continue
                for origin, place in blocks(cut):
                    new[place or ...] = old[origin or ...]


def _create_like(old: Any, group: Any, shape: tuple[int, ...], types: Mapping[str, Any]) -> Any:
    filters, chunks, attrs = old.filters() or {}, old.chunking(), old.__dict__
    storage = {key: filters[key] for key in ("complevel", "shuffle", "fletcher32") if key in filters}
    storage["compression"] = next((name for name in ("zlib", "zstd", "bzip2") if filters.get(name)), None)
    if filters.get("szip") or filters.get("blosc"):
        storage |= {"compression": "zlib", "complevel": 4}  # These two fail on chunks as small as a crop's may be.
    if isinstance(chunks, list):
        storage["chunksizes"] = np.clip(shape, 1, chunks).tolist()
    kind = old.dtype if isinstance(old.datatype, np.dtype) or old.dtype is str else types[old.datatype.name]
    fill = attrs.pop("_FillValue", None)
    new = group.createVariable(old.name, kind, old.dimensions, fill_value=fill, endian=old.endian(), **storage)
    new.setncatts({name: value for name, value in attrs.items() if not name.startswith("_Quantize")})
    _make_raw(new)
    return new
