"""AnnData (.h5ad) and MuData (.h5mu) files, by their published layout. The anndata library would hold pandas back."""

from pathlib import Path

import h5py
import numpy as np
from scipy import sparse

from trpca_cli.formats.file_request import Request
from trpca_cli.formats.tables.storage import require_memory

ANNOTATED_EXTENSIONS = (".h5ad", ".h5mu")


def view_groups(request: Request) -> list[str]:
    request.require_file()
    with request.reading(), h5py.File(request.path) as file:
        return [f"/mod/{name}" for name in file["mod"]] if "mod" in file else ["/"]


def read_group(request: Request, group: str) -> tuple[np.ndarray, list[str], list[str]]:
    """Its X, which is samples × features, and the names of both."""
    with request.reading(), h5py.File(request.path) as file:
        data = file[group]
        if "X" not in data:
            raise request.error(f"{group.rstrip('/')}/X is missing. Save the values to cluster as X")
        if not isinstance(data["obs"], h5py.Group):
            raise request.error("it has the layout from before anndata 0.7. Save it again")
        samples, features = (_texts(frame[frame.attrs["_index"]]) for frame in (data["obs"], data["var"]))
        require_memory(request, 16 * len(samples) * len(features))
        stored, shape = data["X"], (len(samples), len(features))
        if isinstance(stored, h5py.Dataset):
            request.require_real(stored.dtype)
            return stored[()].reshape(shape), samples, features
        kind = {"csr_matrix": sparse.csr_array, "csc_matrix": sparse.csc_array}[stored.attrs["encoding-type"]]
        matrix = kind(tuple(stored[name][()] for name in ("data", "indices", "indptr")), shape)
        matrix.check_format()
        return matrix.toarray(), samples, features


def sample_records(request: Request) -> list[list[str]]:
    """A header and a row for each sample, from `obs`. A MuData file repeats its views' columns as view:column."""
    with request.reading(), h5py.File(request.path) as file:
        frame = file["obs"]
        titles = [str(title) for title in frame.attrs["column-order"]]
        columns = [_texts(frame[title]) for title in (frame.attrs["_index"], *titles)]
    return [["", *titles], *map(list, zip(*columns, strict=True))]


def write_group(target: Path, group: str, values: np.ndarray) -> None:
    """Replace X by these dense values, samples × features."""
    with h5py.File(target, "r+") as file:
        del file[group]["X"]
        stored = file[group].create_dataset("X", data=values, compression="gzip")
        stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})


def _texts(column: h5py.Group | h5py.Dataset) -> list[str]:
    """Empty where a value is missing."""
    if isinstance(column, h5py.Dataset):
        return [str(value) for value in (column.asstr() if h5py.check_string_dtype(column.dtype) else column)[()]]
    if "codes" in column:
        categories = [*_texts(column["categories"]), ""]
        return [categories[code] for code in column["codes"][()]]
    return ["" if gap else text for text, gap in zip(_texts(column["values"]), column["mask"][()], strict=True)]
