"""Built-in data in the shape of a catalogue's data set, so that a dry run need not download it."""

from pathlib import Path

import numpy as np

from trpca_cli.data.catalogue import Entry
from trpca_cli.data.choices import DATA
from trpca_cli.roles import Role


def write_stand_in(entry: Entry, folder: Path) -> Path:
    """A .npy file with the built-in sample of the entry's kind, stretched by repeating or skipping indices."""
    if not (path := folder / f"{entry.name}.npy").exists():
        data = DATA["video" if entry.kind == "file" else entry.kind].configured()
        values = data.load(False, np.dtype(np.float32), np.random.default_rng(0)).values
        if len(entry.shape) > values.ndim:
            values = np.expand_dims(values, entry.roles.index(Role.COLOUR))
        values = values if len(entry.shape) > 2 else values[..., 0]
        for axis, length in enumerate(entry.shape):
            values = values.take(np.arange(length) * values.shape[axis] // length, axis)
        np.save(path, values)
    return path
