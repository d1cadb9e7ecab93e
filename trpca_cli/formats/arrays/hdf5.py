"""HDF5, whose dimension scales count as NetCDF's dimensions, and MATLAB v7.3, which is HDF5 with the axes reversed."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from trpca_cli.formats.arrays.cf_conventions import Variable, telling_fill
from trpca_cli.formats.arrays.cf_source import CfSource, blocks
from trpca_cli.formats.file_request import Request, listing
from trpca_cli.formats.regions import Deferred, Region, region_shape
from trpca_cli.formats.source import Source

if find_spec("hdf5plugin"):
    import hdf5plugin

    # netCDF4 points HDF5 at its own filters, which are built for another copy of the library and fail in h5py's.
    hdf5plugin.register(force=True)

_MATLAB_NUMBERS = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
#: Writing through these would round the trusted values again. The numbers are those of ZFP, SZ, SZ3 and SPERR.
_LOSSY_FILTERS = {h5py.h5z.FILTER_SCALEOFFSET, 32013, 32017, 32024, 32028}
#: The two ends of the link between a dataset and its scales.
_SCALE_LINKS = ("DIMENSION_LIST", "REFERENCE_LIST")


def open_hdf5(request: Request) -> Source:
    if request.path.suffix.lower() == ".hdf" and not h5py.is_hdf5(request.path):
        raise request.error("it is not HDF5. If it is HDF4, as MODIS files are, convert it to NetCDF or GeoTIFF")
    with h5py.File(request.path, "r") as file:
        is_netcdf = "_NCProperties" in file.attrs
    if is_netcdf:
        from trpca_cli.formats.arrays.netcdf import NetcdfSource

        return NetcdfSource(request)
    return Hdf5Source(request)


def _filters(dataset: h5py.Dataset) -> set[int]:
    settings = dataset.id.get_create_plist()
    return {settings.get_filter(number)[0] for number in range(settings.get_nfilters())}


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Writing into a virtual or external dataset would change the user's other files."""
    return not (dataset.is_virtual or dataset.external or _filters(dataset) & _LOSSY_FILTERS)


class Hdf5Source(CfSource):
    def __init__(self, request: Request, matlab: bool = False) -> None:
        super().__init__(request)
        self.order = -1 if matlab else 1
        with h5py.File(self.path, "r") as file:
            names: list[bytes] = []
            file.id.links.visit(names.append)
            # MATLAB keeps the insides of cells and objects under #refs# and #subsystem#.
            links = {name: file.get(name, getlink=True) for name in map(bytes.decode, names) if name[0] != "#"}
            self.outside = {name: link for name, link in links.items() if isinstance(link, h5py.ExternalLink)}
            self.hard_links = [name for name, link in links.items() if isinstance(link, h5py.HardLink)]
            paths = [*self.hard_links, *links, (request.variable and str(request.variable).lstrip("/")) or "/"]
            datasets = {path: item for path in paths if isinstance(item := file.get(path), h5py.Dataset)}
            #: For every path to a dataset, the first one.
            first = {dataset: path for path, dataset in reversed(datasets.items())}
            self.real = {path: first[dataset] for path, dataset in datasets.items()}
            variables = {path: self._described(dataset, first) for path, dataset in datasets.items()}
            self.adopt(variables, file.attrs, [path for path, real in self.real.items() if path != real])
            dataset = datasets[self.name]
            if dataset.file != file:
                place = f"data.path={dataset.file.filename} data.variable={dataset.name}"
                raise request.error(f"{self.name} is a link into another file. Use {place}")
            if unknown := [number for number in _filters(dataset) if not h5py.h5z.filter_avail(number)]:
                import_module("hdf5plugin")  # If it is missing, the error names its extra.
                raise request.error(f"it is compressed by HDF5 filter {unknown[0]}, which is not installed")
            self.storage_order = tuple(range(dataset.ndim))[:: self.order]
            self.grain = (dataset.chunks or ())[:: self.order]
            self.is_plain = _is_plain(dataset)
            parts = {each.file_name for each in dataset.virtual_sources()} - {"."} if dataset.is_virtual else set()
            self.parts = [self.path.parent / name for name in sorted(parts) if "%b" not in name]
            # HDF5 would read the fill value in their place.
            if lost := [part.name for part in self.parts if not part.is_file()]:
                raise request.error(f"its values are in other files, which are missing: {listing(lost, 4)}")

    def _described(self, dataset: h5py.Dataset, first: Mapping[h5py.Dataset, str]) -> Variable:
        shape = dataset.shape or ()
        dims: list[str | None] = [None] * len(shape)
        attrs = {}
        # A deleted scale, or an attribute of a type that NumPy lacks, leaves the values readable.
        for axis in range(len(shape) * ("DIMENSION_LIST" in dataset.attrs)):
            with suppress(RuntimeError, OSError):
                dims[axis] = next((first.get(scale) for scale in dataset.dims[axis].values()), None)
        for name in set(dataset.attrs).difference(_SCALE_LINKS):
            with suppress(TypeError, OSError):
                attrs[name] = dataset.attrs[name]
        if dataset.is_scale and len(shape) == 1:
            dims = [first[dataset]]
        kind = np.bytes_(attrs.get("MATLAB_class", "double")).decode()
        dtype = np.dtype(bool if kind == "logical" else dataset.dtype if kind in _MATLAB_NUMBERS else object)
        unwritten = telling_fill(dataset.fillvalue) if dtype.kind in "iuf" else None
        return Variable(shape[:: self.order], dtype, tuple(dims[:: self.order]), attrs, unwritten)

    def files(self) -> list[Path]:
        return [self.path, *self.parts]

    def load_variable(self, name: str, index: Region) -> np.ndarray:
        with h5py.File(self.path, "r") as file:
            part = file[name][index[:: self.order]]
        return part.T if self.order < 0 else part

    def check_writable(self, region: Region) -> list[str]:
        losses = super().check_writable(region)
        if not self.is_plain:
            losses.append(f"{self.name} is written into the restored file itself, and compressed without loss.")
        if beside := sorted({link.filename for link in self.outside.values() if not Path(link.filename).is_absolute()}):
            losses.append(f"The restored file links to files that are not copied beside it: {listing(beside, 4)}.")
        return losses

    def save(self, stored: Deferred, region: Region, target: Path) -> None:
        own, index = self.real[self.name], self.stored_index(region)
        shape = region_shape(index) if any(self.variable.dims) else self.with_stored_axes(stored.shape)
        cuts = {self.real[name]: cut for name, cut in self.cuts(region).items() if self.real[name] in self.hard_links}
        # A copy keeps what a new file would lose: references between objects, and MATLAB's own header.
        shutil.copyfile(self.path, target)
        with h5py.File(self.path, "r") as original, h5py.File(target, "r+") as file:
            is_in_place = self.is_plain and not cuts
            scales = [] if is_in_place else self._detach_scales(file)
            dataset = file[own] if is_in_place else self._replace(file, own, shape[:: self.order])
            for place, piece in self.stored_pieces(stored, len(shape), dataset.dtype):
                dataset[place[:: self.order]] = piece.T if self.order < 0 else piece
            for name, cut in cuts.items():
                if name != own:
                    new = self._replace(file, name, region_shape(cut))
                    for origin, place in blocks(cut):
                        new[place] = original[name][origin]
            for name, axis, scale in scales:
                file[name].dims[axis].attach_scale(file[scale])

    def set_attributes(self, target: Path, name: str, attrs: Mapping[str, Any]) -> None:
        if self.real[name] in self.hard_links:  # Any other lies in a file of the user's.
            with h5py.File(target, "r+") as file:
                file[self.real[name]].attrs.update(attrs)

    def _detach_scales(self, file: h5py.File) -> list[tuple[str, int, str]]:
        """Scales are tied to objects, not to names, so the ties are undone while the objects are replaced."""
        ties = []
        for name in set(self.real.values()).intersection(self.hard_links):
            for axis, dimension in enumerate(file[name].dims if "DIMENSION_LIST" in file[name].attrs else ()):
                with suppress(RuntimeError, OSError):
                    for scale in dimension.values():
                        dimension.detach_scale(scale)
                        ties.append((name, axis, scale.name))
        return sorted(ties, key=lambda tie: tie[:2])

    def _replace(self, file: h5py.File, name: str, shape: tuple[int, ...]) -> h5py.Dataset:
        """An empty dataset of this shape, stored like the old one, with its attributes and under all of its names."""
        old = file[name]
        if _is_plain(old) and old.ndim == len(shape):
            settings = old.id.get_create_plist()
            if old.chunks:
                settings.set_chunk(tuple(np.clip(shape, 1, old.chunks).tolist()))
            limits = [h5py.h5s.UNLIMITED if most is None else n for most, n in zip(old.maxshape, shape, strict=True)]
            space = h5py.h5s.create_simple(shape, tuple(limits))
            new = h5py.Dataset(h5py.h5d.create(file.id, None, old.id.get_type(), space, settings))
        else:
            compression = "gzip" if _filters(old) else None
            new = file.create_dataset(None, shape, old.dtype, compression=compression, fillvalue=old.fillvalue)
        for key in old.attrs:
            if key not in _SCALE_LINKS:
                # The low-level type keeps the padding of strings, on which MATLAB and the scales depend.
                attribute = old.attrs.get_id(key)
                copy = h5py.h5a.create(new.id, key.encode(), attribute.get_type(), attribute.get_space())
                if attribute.shape is not None:
                    value = np.empty(attribute.shape, attribute.dtype)
                    layout = None if attribute.dtype.hasobject else attribute.get_type()
                    attribute.read(value, layout)
                    copy.write(value, layout)
        for path in self.hard_links:
            if self.real.get(path) == name:
                del file[path]
                file[path] = new
        return new
