"""Compare `solver=auto` with the other solvers on real data, and print the Markdown tables of docs/benchmarks.md.

TRPCA_REFERENCE_DIR=<folder with data/> python scripts/compare_auto.py [main aside heart both schedule order]
"""

import argparse
import os
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy.io import loadmat

from trpca_cli import recover
from trpca_cli.damage.noise import Impulse, Noise, NoNoise
from trpca_cli.damage.sampling import TCCS, Bernoulli, Full, Sampling
from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.solvers.registry import solver_class, solver_names

PINES = str(files("tensorly") / "datasets/data/Indian_pines_corrected.npy")
MNI = str(files("nilearn") / "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz")
#: Each set's file, relative to the data folder, and its crop.
DATA: dict[str, tuple[str, Any]] = {
    "heart": ("mri/heart_la_030.nii.gz", np.s_[64:192, 64:192, 35:75]),
    "Penobscot": ("seismic/penobscot.mat", np.s_[:128, :128]),
    "starfish": ("image/starfish.jpg", ...),
    "Test001": ("video/ucsd_test001.avi", np.s_[15:143, 55:183, :40]),
    "Indian Pines": (PINES, np.s_[:128, :128, :40]),
}
#: No model was tuned on these, but they informed the margins by which `auto` drops one.
LATER: dict[str, tuple[str, Any]] = {
    "hall": ("video/hall.mat", np.s_[:128, 24:152, :40]),
    "IBMtest2": ("video/ibmtest2/input", np.s_[60:188, 100:228, 20:60, 1]),
    "Test003": ("video/ucsd_test003.avi", np.s_[15:143, 55:183, 100:140]),
    "street": ("image/street.jpg", np.s_[900:1200, 1700:2100]),
    "cityscape": ("image/cityscape.jpg", np.s_[900:1200, 1700:2100]),
    "F3": ("seismic/f3.sgy", ...),
    "calcium": ("formats/calcium_imaging.tif", np.s_[:, :, :300]),
    "MNI": (MNI, np.s_[:128, :128, 70:110]),
}
#: From the catalogue of samples. These have shaped nothing; keep it so.
SET_ASIDE: dict[str, tuple[str, Any]] = {
    "sailboat": ("../samples/files/sailboat.bmp", ...),
    "facade": ("../samples/files/facade.bmp", ...),
    "lighthouse": ("../samples/files/kodak_lighthouse.png", np.s_[200:500, :400]),
    "suzie": ("../samples/files/suzie.mat", np.s_[:128, 24:152, :40]),
    "water_surface": ("../samples/files/water_surface.mat", np.s_[:, :128, :40]),
    "cave_cloth": ("../samples/files/cave_cloth.mat", np.s_[:128, :128]),
}
DAMAGE: dict[str, tuple[Sampling, Noise]] = {
    "Bernoulli 20%": (Bernoulli(rate=0.2), NoNoise()),
    "t-CCS 20%, δ = 0.27": (TCCS.configured(rate=0.2, delta=0.27), NoNoise()),
    "10% impulse": (Full(), Impulse(fraction=0.1)),
}


def load(path: str, crop: Any) -> np.ndarray:
    source = open_source(Path(os.environ["TRPCA_REFERENCE_DIR"], "data", path))
    rows, columns, depth = (slice(0, length) for length in source.shape[:3])
    values = source.read((rows, columns, depth))[crop].astype(np.float32)
    return np.ascontiguousarray(values / np.abs(values).max())


def score(truth: np.ndarray, damage: tuple[Sampling, Noise], solver: str, **keys: Any) -> tuple[float, float]:
    """The PSNR, and the seconds on one thread."""
    rng, observed = np.random.default_rng(1), truth.copy()
    if (mask := damage[0].mask(truth.shape, rng)) is not None:
        observed[~mask] = np.nan
    damage[1].corrupt(observed, rng)
    result = recover(observed, solver, threads=1, **keys)
    return psnr_of(result.low_rank, truth), result.runtime_s


def psnr_of(estimate: np.ndarray, truth: np.ndarray) -> float:
    return float(
        10 * np.log10(float(np.abs(truth).max()) ** 2 / np.mean(np.square(estimate - truth, dtype=np.float64)))
    )


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against_tctv(data: dict[str, tuple[str, Any]], rival: str = "auto", **keys: Any) -> None:
    header(f"`tctv`, `{rival}` {keys or ''}".strip(), *DAMAGE)
    scores = []
    for name, source in data.items():
        truth = load(*source)
        pairs = [(*score(truth, damage, "tctv"), *score(truth, damage, rival, **keys)) for damage in DAMAGE.values()]
        row(name, *(f"{base:.2f}, {psnr:.2f}" for base, _, psnr, _ in pairs))
        scores += pairs
    base, base_seconds, psnr, seconds = np.transpose(scores)
    print(
        f"\nMean gain {np.mean(psnr - base):.2f} dB, least {np.min(psnr - base):.2f} dB; "
        f"{seconds.sum():.0f} s against {base_seconds.sum():.0f} s."
    )


def best(scores: Iterable[tuple[float, float]]) -> str:
    return f"{np.nanmax([psnr for psnr, _ in scores]):.2f}"


def heart() -> None:
    """The whole scan at the rates of Table 2.3. The reference picks ITCURC's δ and rank."""
    truth = load(DATA["heart"][0], ...)
    header("Rate", "Best `itcurc`", "`auto`", "`auto`, seconds")
    settings = [(0.23, "auto"), (0.25, "auto"), (0.27, "auto"), (0.27, 6), (0.27, 10), (0.27, 15)]
    for rate in (0.1, 0.15, 0.2, 0.25, 0.3):
        rivals = (
            score(truth, (TCCS.configured(rate=rate, delta=d), NoNoise()), "itcurc", rank=rank) for d, rank in settings
        )
        psnr, seconds = score(truth, (TCCS.configured(rate=rate, delta=0.27), NoNoise()), "auto")
        row(f"{rate:.0%}", best(rivals), f"{psnr:.2f}", f"{seconds:.0f}")


def both() -> None:
    """Test001 with 30% missing and 10% of the rest corrupted, under every solver that accepts it."""
    truth, damage = load(*DATA["Test001"]), (Bernoulli(rate=0.7), Impulse(fraction=0.1))
    header("Solver", "PSNR", "Seconds")
    for name in solver_names(lambda solver: solver.handles_gaps):
        told = name != "auto" and "outliers" in solver_class(name).model_fields
        try:
            psnr, seconds = score(truth, damage, name, time_limit=20, **({"outliers": True} if told else {}))
        except InputError:
            continue
        row(f"`{name}`" + ", `outliers=true`" * told, f"{psnr:.2f}", f"{seconds:.1f}")


def order() -> None:
    """Four and five axes, whole and one three-way part at a time, with 20% of the entries or of the traces."""
    folder = Path(os.environ["TRPCA_REFERENCE_DIR"], "data")
    video = np.load(folder / "video/hall_colour.npy")[20:116, 30:126, :, :20]
    scan = nibabel.Nifti1Image.from_filename(folder / "mri/dwi_philips.nii.gz").get_fdata()[32:80, 32:80, 8:24]
    survey = np.moveaxis(loadmat(folder / "seismic/yc_synth5d.mat")["data5d"][:, :6, :6, :6, :6], 0, -1)
    header("Data", "Roles", "One part at a time", "Whole", "Whole, seconds")
    for name, truth, roles, drawn, parts in (
        ("Colour video", video, "space,space,colour,time", video.shape, 2),
        ("Diffusion scan", scan, "space,space,space,item", scan.shape, 3),
        ("Synthetic survey", survey, "space,space,space,space,time", (*survey.shape[:-1], 1), None),
    ):
        observed = np.where(np.random.default_rng(1).random(drawn) < 0.2, truth, np.nan)
        whole, alone = recover(observed, "auto", roles=roles.split(","), threads=1), ""
        if parts:
            fits = [recover(part, "auto", threads=1).low_rank for part in np.moveaxis(observed, parts, 0)]
            alone = f"{psnr_of(np.stack(fits, parts), truth):.2f}"
        label = f"{name}, {' × '.join(map(str, truth.shape))}"
        row(label, f"`{roles}`", alone, f"{psnr_of(whole.low_rank, truth):.2f}", f"{whole.runtime_s:.0f}")


TABLES: dict[str, Callable[[], None]] = {
    "main": lambda: against_tctv(DATA | LATER),
    "aside": lambda: against_tctv(SET_ASIDE),
    "heart": heart,
    "both": both,
    "order": order,
    # The authors' slow schedule, whose μ is for data in [0, 1].
    "schedule": lambda: against_tctv(DATA, "tctv", rho=1.1, mu=1e-4, tol=3e-5),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["main", "aside"], metavar="table", help=", ".join(TABLES))
    tables = parser.parse_args().tables
    if unknown := set(tables) - set(TABLES):
        parser.error(f"no table is named {', '.join(sorted(unknown))}; choose from {', '.join(TABLES)}")
    if "TRPCA_REFERENCE_DIR" not in os.environ:
        parser.error("set TRPCA_REFERENCE_DIR to the folder that holds data/")
    for table in tables:
        TABLES[table]()
