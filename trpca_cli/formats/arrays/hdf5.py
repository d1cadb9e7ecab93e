"""HDF5, and MATLAB v7.3, which is HDF5 with the axes reversed."""

import shutil
from pathlib import Path

import h5py
import numpy as np

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.source import Region

_MATLAB_NUMBERS = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


def _matlab_class(dataset: h5py.Dataset) -> str:
    name = dataset.attrs.get("MATLAB_class", "double")
    return name.decode() if isinstance(name, bytes) else str(name)


class Hdf5Source(ArraySource):
    def __init__(self, request: Request, matlab: bool = False) -> None:
        super().__init__(request)
        self.order = -1 if matlab else 1
        with h5py.File(self.path, "r") as file:
            names: list[str] = []
            file.visit(names.append)
            # MATLAB keeps the insides of cells and objects under #refs# and #subsystem#.
            datasets = {
                name: file[name] for name in names if isinstance(file[name], h5py.Dataset) and not name.startswith("#")
            }
            numeric = {
                name: (dataset.shape or ())[:: self.order]
                for name, dataset in datasets.items()
                if (dataset.dtype.kind in "biufc" or dataset.dtype.names == ("real", "imag"))
                and _matlab_class(dataset) in _MATLAB_NUMBERS
            }
            self.name = request.pick_variable(numeric, [name for name in datasets if name not in numeric])
            dataset = datasets[self.name]
            self.describe(numeric[self.name], np.dtype(bool) if _matlab_class(dataset) == "logical" else dataset.dtype)
            if "_FillValue" in dataset.attrs:
                self.declare_gap_value(np.ravel(dataset.attrs["_FillValue"])[0])

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        with h5py.File(self.path, "r") as file:
            part = file[self.name][index[:: self.order]]
        return part.T if self.order < 0 else part

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        array = self.with_stored_axes(stored)
        array = array.T if self.order < 0 else array
        shutil.copyfile(self.path, target)
        with h5py.File(target, "r+") as file:
            old = file[self.name]
            array = array.astype(old.dtype, copy=False)
            # Writing into a virtual or external dataset would change the user's other files.
            if old.shape == array.shape and not (old.is_virtual or old.external or old.scaleoffset is not None):
                old[...] = array
                return
            attributes = {name: (old.attrs[name], old.attrs.get_id(name).dtype) for name in old.attrs}
            # Dimension scales describe the uncropped axes.
            attributes.pop("DIMENSION_LIST", None)
            compression = "gzip" if old.compression else None
            del file[self.name], old
            new = file.create_dataset(self.name, data=array, compression=compression)
            for name, (value, dtype) in attributes.items():
                new.attrs.create(name, value, dtype=dtype)
