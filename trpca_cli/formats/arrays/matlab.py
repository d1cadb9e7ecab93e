"""MATLAB files up to v7 through SciPy. v7.3 goes to the HDF5 reader."""

import io
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.io import matlab

from trpca_cli.formats.arrays.array_source import ArraySource
from trpca_cli.formats.file_request import Request
from trpca_cli.formats.regions import Region
from trpca_cli.formats.source import Source

_DTYPES = {"double": "float64", "single": "float32", "logical": "bool", "sparse": "float64"} | {
    f"{u}int{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)
}
_HEADER_BYTES = 128
_SUBSYSTEM_OFFSET = 116
_COMPRESSED = 15
_NATIVE_MARK = b"IM" if sys.byteorder == "little" else b"MI"


def open_matlab(request: Request) -> Source:
    with request.path.open("rb") as file:
        major, _ = matlab.matfile_version(file)
    if major == 2:
        from trpca_cli.formats.arrays.hdf5 import Hdf5Source

        return Hdf5Source(request, matlab=True)
    return MatlabSource(request, "5" if major == 1 else "4")


class MatlabSource(ArraySource):
    def __init__(self, request: Request, version: str) -> None:
        super().__init__(request)
        self.version = version
        with self.path.open("rb") as file:
            variables = [entry for entry in matlab.whosmat(file) if not entry[0].startswith("__")]
        classes = {name: kind for name, _, kind in variables}
        numeric = {name: shape for name, shape, kind in variables if kind in _DTYPES}
        self.name = request.pick_variable(numeric, [f"{n} ({kind})" for n, kind in classes.items() if n not in numeric])
        self.describe(numeric[self.name], np.dtype(_DTYPES[classes[self.name]]))
        self.is_sparse = classes[self.name] == "sparse"

    def load_part(self, index: tuple[slice, ...]) -> np.ndarray:
        with self.path.open("rb") as file:
            array = matlab.loadmat(file, variable_names=[self.name], spmatrix=False)[self.name]
        self.request.require_real(array.dtype)
        if scipy.sparse.issparse(array):
            return array.tocsr()[index].toarray()
        part = array[index]
        return part if part.size == array.size else part.copy()

    def save(self, stored: np.ndarray, region: Region, target: Path) -> None:
        stored = stored.reshape(self.with_stored_axes(stored.shape))
        restored = {self.name: scipy.sparse.csc_array(stored) if self.is_sparse else stored}
        with self.path.open("rb") as file, target.open("wb") as copy:
            header = file.read(_HEADER_BYTES)
            if self.version == "4" or not header.endswith(_NATIVE_MARK):
                with self.request.reading():
                    variables = {k: v for k, v in matlab.loadmat(file, spmatrix=False).items() if k[:2] != "__"}
                matlab.savemat(copy, variables | restored, format=self.version, long_field_names=self.version == "5")
                return
            # SciPy cannot rewrite objects such as strings and tables, so the other variables are copied as bytes.
            with self.request.reading():
                pieces = matlab.varmats_from_mat(file)
            copy.write(header)
            for name, piece in pieces:
                if name == self.name:
                    element = int.from_bytes(piece.getbuffer()[_HEADER_BYTES : _HEADER_BYTES + 4], sys.byteorder)
                    piece = io.BytesIO()
                    matlab.savemat(piece, restored, do_compression=element == _COMPRESSED)
                elif not name:
                    # The nameless variable holds those objects' contents, and the header points to it.
                    position = copy.tell()
                    copy.seek(_SUBSYSTEM_OFFSET)
                    copy.write(position.to_bytes(8, sys.byteorder))
                    copy.seek(position)
                copy.write(piece.getbuffer()[_HEADER_BYTES:])
