"""Zarr 2 and 3: a folder that holds one array, or a group of them as xarray writes it."""

import base64
import posixpath
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.core.metadata import ArrayV2Metadata

from trpca_cli.formats.arrays import multiscales
from trpca_cli.formats.arrays.cf_conventions import Variable, telling_fill
from trpca_cli.formats.arrays.cf_source import CfSource, blocks
from trpca_cli.formats.conversion import Encoding
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.regions import Deferred, Region, Values, region_shape

_METADATA = ("zarr.json", ".zarray", ".zattrs")
#: Stands for the path of an array that is the whole store.
_ROOT = "."
_BLOSC_HEADER_BYTES = 16


def _described(array: zarr.Array) -> Variable:
    attrs, metadata = dict(array.attrs), array.metadata
    if isinstance(metadata, ArrayV2Metadata):
        names = attrs.get("_ARRAY_DIMENSIONS")
        if names and metadata.fill_value is not None:
            attrs.setdefault("_FillValue", metadata.fill_value)
    else:
        names = metadata.dimension_names
        # JSON has no NaN, so xarray writes the bytes of a double.
        if array.dtype.kind == "f" and isinstance(fill := attrs.get("_FillValue"), str) and fill.endswith("="):
            attrs["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8").item()
    dims = tuple(name and str(name) for name in names) if isinstance(names, list | tuple) else (None,) * array.ndim
    return Variable(array.shape, np.dtype(array.dtype), dims, attrs, telling_fill(array.fill_value))


def _with_dimension_paths(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """Zarr only names dimensions. One belongs to the outermost group that uses its name and length."""
    used = {
        (posixpath.join(posixpath.dirname(path), dim), length)
        for path, variable in variables.items()
        for dim, length in zip(variable.dims, variable.shape, strict=True)
        if dim
    }

    def owner(path: str, dim: str, length: int) -> str:
        paths = [str(group / dim) for group in reversed(PurePosixPath(path).parents)]
        return next((each for each in paths if (each, length) in used), dim)

    return {
        path: replace(each, dims=tuple(d and owner(path, d, n) for d, n in zip(each.dims, each.shape, strict=True)))
        for path, each in variables.items()
    }


class ZarrSource(CfSource):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        root = zarr.open(self.path, mode="r")
        if isinstance(root, zarr.Group):
            # The summary of a group's metadata may be older than its arrays.
            root = zarr.open_group(self.path, mode="r", use_consolidated=False)
        nodes = dict(sorted(root.members(max_depth=None))) if isinstance(root, zarr.Group) else {_ROOT: root}
        self._checked: set[str] = set()
        self.arrays = {name: node for name, node in nodes.items() if isinstance(node, zarr.Array)}
        for name, array in self.arrays.items():
            if "pickle" in repr((array.filters, array.compressors, array.serializer)).lower():
                raise request.error(f"{name} holds pickled Python objects, which are never loaded")
        groups = {name: node for name, node in {"": root, **nodes}.items() if isinstance(node, zarr.Group)}
        pyramids = list(multiscales.find_pyramids(groups, self.arrays))
        asides = [name for each in pyramids for name in each.levels[0 if each.holds_labels and each.group else 1 :]]
        variables = _with_dimension_paths({name: _described(each) for name, each in self.arrays.items()})
        self.adopt(variables, root.attrs, asides)
        self.pyramid = next((each for each in pyramids if self.name in each.levels), None)
        if self.pyramid:
            self.copies = self.pyramid.levels[self.pyramid.levels.index(self.name) + 1 :]
        self.grain = self.arrays[self.name].shards or self.arrays[self.name].chunks

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.rglob("*") if path.is_file())

    def target_name(self) -> str:
        return "restored.zarr"

    def load_variable(self, name: str, index: Region) -> np.ndarray:
        if name not in self._checked:
            self._require_whole_chunks(name)
            self._checked.add(name)
        return np.asarray(self.arrays[name][index])

    def _require_whole_chunks(self, name: str) -> None:
        """Blosc, the usual compression, reads past the end of a short chunk and returns what it finds there."""
        array = self.arrays[name]
        if array.shards or "blosc" not in repr(array.compressors[-1:]).lower():
            return
        for path in (self.path / name).rglob("[0-9c]*"):
            if path.is_file():
                stated = np.fromfile(path, "<u4", count=4)[3:]
                self.request.require_bytes(int(stated.max(initial=_BLOSC_HEADER_BYTES)), path.stat().st_size)

    def check_writable(self, region: Region) -> list[str]:
        losses = super().check_writable(region)
        if self.pyramid and (larger := self.pyramid.levels[: self.pyramid.levels.index(self.name)]):
            losses.append(f"The larger levels of the pyramid are not repaired: {listing(larger, 4)}.")
        return losses

    def describe_saved(self, values: Values, encoding: Encoding, region: Region, target: Path) -> None:
        super().describe_saved(values, encoding, region, target)
        if self.pyramid is None:
            return
        cut, original = self.stored_index(region), self.arrays[self.name]
        restored = zarr.open_array(target / self.name, mode="r")
        for name in self.copies:
            factors, old = self.pyramid.factors(name, self.name, self.arrays), self.arrays[name]
            shape = multiscales.shrunken_shape(cut, factors) if self.is_part(region) else old.shape
            picks = self.pyramid.holds_labels or multiscales.is_decimated(old, original, factors)
            multiscales.shrink(restored, self._emptied(target, name, shape), factors, encoding, picks)
            if encoding is not self.encoding:
                self.set_attributes(target, name, {"scale_factor": encoding.scale, "add_offset": encoding.offset})
        if self.is_part(region):
            group = zarr.open_group(target / self.pyramid.group, mode="r+", use_consolidated=False)
            multiscales.describe_crop(group, self.pyramid, self.name, cut)
            self._consolidate(target)

    def _emptied(self, target: Path, name: str, shape: tuple[int, ...]) -> zarr.Array:
        """An array of the saved store, whose chunks were not copied."""
        # Without a fill value, other readers find arbitrary numbers in a chunk that is left out.
        with zarr.config.set({"array.write_empty_chunks": self.arrays[name].fill_value is None}):
            new = zarr.open_array(target / name, mode="r+")
        if new.shape != shape:
            new.resize(shape)
        return new

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        if target.resolve().is_relative_to(self.path.resolve()):
            raise self.request.error("the result would be written inside it. Choose another output_dir")
        index = self.stored_index(region)
        rewritten = {name: cut for name, cut in self.cuts(region).items() if name not in self.copies}
        rewritten[self.name] = index
        emptied = {*rewritten, *self.copies}
        if target.exists():
            shutil.rmtree(target)  # Chunks of an earlier result would pass for this one's.
        for file in (path.relative_to(self.path) for path in self.files()):
            if file.name in _METADATA or not any(parent.as_posix() in emptied for parent in file.parents):
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.path / file, target / file)
        for name, cut in rewritten.items():
            new = self._emptied(target, name, region_shape(cut))
            copied = ((place, self.load_variable(name, origin)) for origin, place in blocks(cut))
            for place, piece in self.stored_pieces(stored, len(cut), new.dtype) if name == self.name else copied:
                new[place] = piece
        if self.is_part(region):
            self._consolidate(target)

    def set_attributes(self, target: Path, name: str, attrs: Mapping[str, Any]) -> None:
        plain = {key: np.asarray(value).tolist() for key, value in attrs.items()}
        zarr.open_array(target / name, mode="r+").attrs.update(plain)
        self._consolidate(target)

    def _consolidate(self, target: Path) -> None:
        if self.name != _ROOT and zarr.open_group(target).metadata.consolidated_metadata:
            zarr.consolidate_metadata(target)
