"""Save a trial's arrays as ordinary NPY files that take no more disk than their contents need."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from trpca_cli.store.folder import link_tree

_BLOCK_BYTES = 1 << 16


def save_arrays(arrays: Mapping[str, np.ndarray], folder: Path) -> None:
    """Where nothing was changed, `recovered` is a link to `observed`."""
    for name, array in sorted(arrays.items()):
        if name == "recovered" and _is_same(array, arrays["observed"]):
            link_tree(folder / "observed.npy", folder / "recovered.npy")
        else:
            _save(folder / f"{name}.npy", np.ascontiguousarray(array))


def save_archive(arrays: Iterable[tuple[str, np.ndarray]], path: Path) -> None:
    """An NPZ file, written one array at a time. Only those that are mostly zeros are worth compressing."""
    with zipfile.ZipFile(path, "w", compresslevel=1) as archive:
        for name, array in arrays:
            is_sparse = 2 * np.count_nonzero(array) < array.size
            archive.compression = zipfile.ZIP_DEFLATED if is_sparse else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _is_same(array: np.ndarray, other: np.ndarray) -> bool:
    return array.dtype == other.dtype and np.array_equal(array, other)


def _save(path: Path, array: np.ndarray) -> None:
    """Runs of zeros, which are most of a sparse part, become holes in the file."""
    content = array.reshape(-1).view(np.uint8)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        for start in range(0, len(content), _BLOCK_BYTES):
            if (block := content[start : start + _BLOCK_BYTES]).any():
                file.write(block.data)
            else:
                file.seek(len(block), 1)
        file.truncate()
