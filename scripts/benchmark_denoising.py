"""The benchmark's rows for `solver.denoise`. Every run has one thread and a process of its own, and counts CPU time."""

import math
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from benchmark_runs import Bench, apart
from threadpoolctl import threadpool_limits

Rows = Iterator[list[str]]

VOLUME, VIDEO, PICTURE, CUBE = ("space,space," + last for last in ("space", "time", "colour", "band"))
_MNI = "nilearn:datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


@dataclass(frozen=True)
class Sample:
    name: str
    #: Under `$TRPCA_REFERENCE_DIR/data`, or in the package before the colon.
    path: str
    crop: Any
    roles: str
    #: In a MATLAB file.
    variable: str = ""

    def read(self) -> np.ndarray:
        """From 0 to 1."""
        import nibabel
        from imageio.v3 import imread
        from scipy.io import loadmat

        package, _, name = self.path.rpartition(":")
        path = Path(str(files(package) / name)) if package else Path(os.environ["TRPCA_REFERENCE_DIR"], "data", name)
        readers: dict[str, Callable[[Path], Any]] = {
            ".gz": lambda path: nibabel.Nifti1Image.from_filename(path).dataobj,
            ".mat": lambda path: loadmat(path)[self.variable],
            ".npy": np.load,
            ".jpg": imread,
        }
        values = np.asarray(readers[path.suffix](path)[self.crop], np.float32)
        return np.ascontiguousarray((values - values.min()) / np.ptp(values))


@dataclass(frozen=True)
class Damage:
    """A choice of `noise=`, and its keys."""

    name: str
    keys: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{value:g}" for value in self.keys.values())])

    def applied(self, clean: np.ndarray) -> np.ndarray:
        from trpca_cli.damage.noise import NOISES

        noisy = clean.reshape(*clean.shape[:2], -1).copy()
        NOISES[self.name].configured(**self.keys).corrupt(noisy, np.random.default_rng(0))
        return noisy.reshape(clean.shape)


@dataclass(frozen=True)
class Outcome:
    shape: str
    seconds: float
    psnr: float
    #: What the process grew by, and the input, over the input.
    memory: float


HALL = Sample("hall", "video/hall.mat", np.s_[20:116, 40:136, :32], VIDEO, "D")
DIFFUSION = Sample("diffusion scan", "mri/dwi_philips.nii.gz", np.s_[32:80, 32:80, 8:24], VOLUME + ",item")
SET_ASIDE = [
    Sample("hall", "video/hall.mat", np.s_[40:104, 60:124, :24], VIDEO, "D"),
    Sample("colour video", "video/hall_colour.npy", np.s_[40:88, 40:88, :, 30:46], PICTURE + ",time"),
    Sample("MNI", _MNI, np.s_[40:104, 80:144, 80:104], VOLUME),
    Sample("street", "image/street.jpg", np.s_[900:1092, 1700:1892], PICTURE),
    Sample("cityscape, green", "image/cityscape.jpg", np.s_[900:1156, 1700:1956, 1], "space,space"),
    Sample("simulated cube", "hyperspectral/simu_indian.mat", np.s_[:64, :64, ::4], CUBE, "Ori_H"),
    Sample("five-way survey", "seismic/yc_synth5d.mat", np.s_[:, :6, :6, :6, :6], f"time,{VOLUME},space", "data5d"),
]
DAMAGES = [
    Damage("none"),
    *(Damage("gaussian", {"sigma": sigma}) for sigma in (0.01, 0.1, 0.2)),
    Damage("rician", {"sigma": 0.1}),
    Damage("poisson", {"peak": 100}),
    Damage("mixed"),
]
HEADERS = {
    "peers": ("Peer", "Input", "CPU seconds", "Speed-up", "PSNR, dB"),
    "scaling": ("Input", "CPU seconds", "Peak memory over the tensor"),
    "quality": ("Data", *map(str, DAMAGES)),
}


def _psnr(estimate: np.ndarray, clean: np.ndarray) -> float:
    return -10 * math.log10(np.mean(np.square(estimate - clean, dtype=np.float64)))


def _write(sample: Sample, damage: Damage, root: Path) -> None:
    np.save(root / "clean.npy", clean := sample.read())
    np.save(root / "noisy.npy", damage.applied(clean))


def _denoiser(name: str, sample: Sample, damage: Damage) -> Callable[[np.ndarray], np.ndarray]:
    """The peers are told the true level, and we are not."""
    sigma = damage.keys.get("sigma", 0)
    if name == "bm4d":
        import bm4d

        profile = bm4d.BM4DProfile()
        profile.num_threads = 1
        return lambda noisy: bm4d.bm4d(noisy, sigma, profile)
    if name == "mppca":
        from dipy.denoise.localpca import mppca

        # The usual correction of the Rician bias.
        return lambda noisy: np.sqrt(np.maximum(mppca(noisy, patch_radius=2) ** 2 - sigma**2, 0))
    from trpca_cli import recover
    from trpca_cli.restoration.auto import Automatic

    return lambda noisy: recover(noisy, Automatic, roles=sample.roles.split(","), denoise=True, threads=1).low_rank


def _measure(name: str, sample: Sample, damage: Damage, root: Path) -> Outcome:
    denoise, noisy = _denoiser(name, sample, damage), np.load(root / "noisy.npy")
    with threadpool_limits(1):
        before, started = psutil.Process().memory_info().rss, time.process_time()
        estimate = denoise(noisy)
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    psnr = _psnr(estimate, np.load(root / "clean.npy"))
    return Outcome("×".join(map(str, noisy.shape)), seconds, psnr, 1 + (peak - before) / noisy.nbytes)


def _run(bench: Bench, sample: Sample, damage: Damage, *names: str) -> list[Outcome]:
    apart(_write, sample, damage, bench.root)
    return [apart(_measure, name, sample, damage, bench.root) for name in names]


def _has_data() -> bool:
    return "TRPCA_REFERENCE_DIR" in os.environ


def denoisers(bench: Bench) -> Rows:
    stand_in = Sample("MNI", _MNI, np.s_[50:146, 70:166, 70:102], VOLUME)
    cases = [("bm4d", HALL if _has_data() else stand_in, Damage("gaussian", {"sigma": 0.1}))]
    cases += [("mppca", DIFFUSION, Damage("rician", {"sigma": 0.02}))] * _has_data()
    for peer, sample, damage in cases:
        ours, theirs = _run(bench, sample, damage, "auto", peer)
        yield [
            f"`{peer}`",
            f"{sample.name} {ours.shape}, {damage}",
            f"{ours.seconds:.1f} / {theirs.seconds:.1f}",
            f"**{theirs.seconds / ours.seconds:.1f}×**",
            f"{ours.psnr:.2f} / {theirs.psnr:.2f}",
        ]


def denoising_size(bench: Bench) -> Rows:
    for crop in (np.s_[50:146, 70:166, 60:104], np.s_[2:194, 20:212, 30:140]):
        (run,) = _run(bench, Sample("MNI", _MNI, crop, VOLUME), Damage("gaussian", {"sigma": 0.05}), "auto")
        yield [f"MNI {run.shape}", f"{run.seconds:.1f}", f"{run.memory:.1f}"]


def _quality(sample: Sample) -> list[str]:
    from trpca_cli import recover

    clean, cells = sample.read(), []
    for damage in DAMAGES:
        result = recover(damage.applied(clean), "auto", roles=sample.roles.split(","), denoise=True, threads=1)
        cells.append(f"{_psnr(result.low_rank, clean):.1f}")
        if true := damage.keys.get("sigma") or 1 / damage.keys.get("peak", math.inf):
            kind, level = result.parameters["noise_kind"], np.median(result.parameters["noise_level"])
            comparable = (kind == "poisson") == (damage.name == "poisson")
            found = [f"{level / true:.2f}"] * comparable + [kind] * (kind != damage.name)
            cells[-1] += f" ({', '.join(found)})"
    return [f"{sample.name} {'×'.join(map(str, clean.shape))}", *cells]


def denoising_quality(bench: Bench) -> Rows:
    for sample in SET_ASIDE:
        if _has_data() or sample.path == _MNI:
            yield apart(_quality, sample)
