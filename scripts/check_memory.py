"""Compare the estimate of a command's memory with its measured peak, on real data.

TRPCA_REFERENCE_DIR=<folder with data/> python scripts/check_memory.py [case ...] [key=value ...]

A case is a solver, which is benchmarked on the heart scan for 8 s, or one of the restores that RESTORES names.
Keys for trpca-run may follow the cases.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from check_large_files import watch
from compare_auto import load

from trpca_cli.cli.arguments import parse_arguments
from trpca_cli.cli.composing import Composer
from trpca_cli.cli.expanding import expand
from trpca_cli.config.applicable_keys import tailor
from trpca_cli.config.job import Job
from trpca_cli.solvers.registry import solver_names
from trpca_cli.tasks.registry import task_named

HEART = "mri/heart_la_030.nii.gz"
#: The kind of data, the file, its crop, and the shares that are missing and corrupted.
RESTORES = {
    "clean scan": ("mri", HEART, ..., 0, 0),
    "sparse scan": ("mri", HEART, np.s_[:, :, 20:90], 0.9, 0),
    "scan with gaps": ("mri", HEART, np.s_[:, :, 20:90], 0.5, 0),
    "video with both": ("video", "video/ucsd_test001.avi", ..., 0.3, 0.1),
    "photograph with gaps": ("image", "image/street.jpg", np.s_[:1200, :1600], 0.3, 0),
    "photograph with impulses": ("image", "image/street.jpg", np.s_[:1200, :1600], 0, 0.05),
}


def keys_for(case: str, folder: Path) -> list[str]:
    if case not in RESTORES:
        path = Path(os.environ["TRPCA_REFERENCE_DIR"], "data", HEART)
        return ["data=mri", f"data.path={path}", f"solver={case}", "solver.time_limit=8"]
    kind, name, crop, missing, corrupted = RESTORES[case]
    values, rng = load(name, crop), np.random.default_rng(0)
    for share, value in (corrupted, rng.random(values.shape, np.float32)), (missing, np.nan):
        np.copyto(values, value, where=rng.random(values.shape, np.float32) < share)
    np.save(folder / "input.npy", values)
    return ["mode=restore", f"data={kind}", f"data.path={folder / 'input.npy'}"]


def estimate(keys: list[str]) -> float:
    arguments = parse_arguments(keys)
    with Composer(arguments) as composer:
        cells = expand(arguments, composer)[0]
    task_named(cells[0].config["mode"]).overrule(cells[0])
    tailor(cells)
    return Job.of(cells[0]).memory()


if __name__ == "__main__":
    # `online` streams, and `joint` takes only cohorts.
    cases = [*RESTORES, *(name for name in solver_names() if name not in ("online", "joint"))]
    others = [word for word in sys.argv[1:] if "=" in word]
    for case in [word for word in sys.argv[1:] if word not in others] or cases:
        with tempfile.TemporaryDirectory() as name:
            keys = [*keys_for(case, Path(name)), *others, f"output_dir={name}/results"]
            expected, (peak, _) = estimate(keys), watch([sys.executable, "-m", "trpca_cli", *keys])
        print(
            f"{case}: {expected / 1e6:,.0f} MB for a peak of {peak / 1e6:,.0f}, {expected / peak - 1:+.0%}", flush=True
        )
