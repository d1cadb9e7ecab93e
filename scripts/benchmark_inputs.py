"""The benchmark's inputs: crops of real data in [0, 1], or a planted tensor, with seeded damage."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

# The package is imported only where it is used, so that it stays out of the peers' processes and their memory.

#: Each data set's file under `$TRPCA_REFERENCE_DIR/data`, and the built-in volume that stands in without that folder.
_SOURCES = {
    "Test001": ("video/ucsd_test001.avi", "MNI"),
    "hall": ("video/hall.mat", "Indian Pines"),
    "highway": ("video/highway.avi", "MNI"),
    "heart": ("mri/heart_la_030.nii.gz", "Indian Pines"),
    "street": ("image/street.jpg", "Indian Pines"),
    "starfish": ("image/starfish.jpg", "Indian Pines"),
}
_DAMAGE = {
    "additive": "1% additive",
    "impulse": "10% impulse",
    "bernoulli": "30% observed",
    "tccs": "t-CCS 25%, δ = 0.25",
    "ccs": "5% of rows and columns at 80%",
}
Damage = Literal["additive", "impulse", "bernoulli", "tccs", "ccs"]
PLANTED_RANK = 5


@dataclass(frozen=True)
class Input:
    data: str
    #: The central rows and columns; of a video the first frames, and of a volume the central slices.
    shape: tuple[int, int, int]
    damage: Damage

    @property
    def source(self) -> str:
        return self.data if self.data == "planted" or _reference_folder() else _SOURCES[self.data][1]

    def folder(self, root: Path) -> Path:
        return root / "-".join(map(str, (self.source, *self.shape, self.damage)))

    def describe(self, root: Path) -> str:
        shape = np.load(self.folder(root) / "clean.npy", mmap_mode="r").shape
        return f"{self.source} {'×'.join(map(str, shape))}, {_DAMAGE[self.damage]}"

    def write(self, root: Path) -> None:
        """Save `clean.npy` and `observed.npy`, which has NaN in its gaps."""
        rng = np.random.default_rng(0)
        clean = _planted(self.shape, rng) if self.data == "planted" else self._real()
        self.folder(root).mkdir(exist_ok=True)
        np.save(self.folder(root) / "clean.npy", clean)
        np.save(self.folder(root) / "observed.npy", self._damaged(clean, rng))

    def _real(self) -> np.ndarray:
        if folder := _reference_folder():
            from trpca_cli.formats import open_source

            source = open_source(Path(folder, "data", _SOURCES[self.data][0]))
            rows, columns, depth = _centre(source.shape, self.shape)
            values = source.read((rows, columns, slice(0, self.shape[2]) if source.kind == "video" else depth))
            values = values.mean(axis=3, dtype=np.float32) if values.ndim == 4 else values
        else:
            values = _built_in(self.source)
            values = values[_centre(values.shape, self.shape)]
            # Mirrored to the full depth, so that ten times the frames stay ten times.
            values = np.pad(values, ((0, 0), (0, 0), (0, self.shape[2] - values.shape[2])), "symmetric")
        values = np.ascontiguousarray(values, np.float32)
        return values / np.abs(values).max()

    def _damaged(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        from trpca_cli.damage.noise import Additive, Impulse
        from trpca_cli.damage.sampling import CCS, TCCS, Bernoulli

        if self.damage in ("additive", "impulse"):
            observed = clean.copy()
            (Additive(fraction=0.01) if self.damage == "additive" else Impulse(fraction=0.1)).corrupt(observed, rng)
            return observed
        samplings: dict[str, Bernoulli | TCCS] = {
            "bernoulli": Bernoulli(rate=0.3),
            "tccs": TCCS.configured(rate=0.25, delta=0.25),
            "ccs": CCS.configured(p=0.8, delta=0.05),
        }
        return np.where(samplings[self.damage].mask(clean.shape, rng), clean, np.nan)


def _reference_folder() -> str | None:
    return os.environ.get("TRPCA_REFERENCE_DIR")


def _centre(whole: tuple[int, ...], part: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(max(0, (n - m) // 2), min(n, (n + m) // 2)) for n, m in zip(whole, part, strict=True))


def _built_in(name: str) -> np.ndarray:
    if name == "MNI":
        from nilearn.datasets import load_mni152_template

        return load_mni152_template().get_fdata(dtype=np.float32)
    from tensorly.datasets import load_indian_pines

    return load_indian_pines().tensor


def _planted(shape: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
    from trpca_cli.algebra import t_product

    n1, n2, n3 = shape
    left, right = (rng.standard_normal((*sides, n3), np.float32) for sides in ((n1, PLANTED_RANK), (PLANTED_RANK, n2)))
    return t_product(left, right)
