"""Measure how often a restore's 90% intervals hold the truth, and print the Markdown table of docs/restoring.md.

TRPCA_REFERENCE_DIR=<folder with data/> python scripts/check_intervals.py [name ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr

from trpca_cli.formats import Hints, open_source

#: Each set's file, its crop, its roles, and the size of its blobs along each axis.
DATA: dict[str, tuple[str, Any, str, tuple[float, ...]]] = {
    "heart scan": ("mri/heart_la_030.nii.gz", np.s_[90:186, 90:186, 45:69], "space,space,space", (2.5, 2.5, 1.5)),
    "Test001 video": ("video/ucsd_test001.avi", np.s_[30:126, 70:166, 60:84], "space,space,time", (3, 3, 0.5)),
    "starfish photograph": ("image/starfish.jpg", np.s_[30:286, 100:356], "space,space,colour", (3, 3, 9)),
    "flux tower table": ("tables/flux_tower.txt", np.s_[6000:9000], "time,variable", (5, 0)),
}


def measure(truth: np.ndarray, gaps: np.ndarray, roles: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/input.npy", np.where(gaps, np.nan, truth))
        keys = ["mode=restore", "data=file", "data.path=input.npy", f"data.roles=[{roles}]", "output_dir=out"]
        subprocess.run([sys.executable, "-m", "trpca_cli", *keys], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        restored, widths = (np.load(f"{folder}/out/{name}.npy") for name in ("restored", "uncertainty"))
    # In each variable's own deviations, so that differences of unit do not pass for skill.
    units = np.nanstd(truth, axis=0) if roles.endswith("variable") else 1
    errors, widths = (array[gaps & ~np.isnan(truth)] for array in (np.abs(restored - truth) / units, widths / units))
    return f"{np.mean(errors <= widths):.1%}, {spearmanr(errors, widths).statistic:.2f}"


if __name__ == "__main__":
    print("| Coverage, rank correlation | 30% scattered | 12% in blobs |\n|---|---|---|")
    for name, (path, crop, roles, blob) in DATA.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        source = open_source(Path(os.environ["TRPCA_REFERENCE_DIR"], "data", path), hints=Hints(fill=-9999))
        truth = source.read()[crop].astype(np.float64)
        truth[truth == -9999] = np.nan
        rng = np.random.default_rng(0)
        field = gaussian_filter(rng.standard_normal(truth.shape), blob, mode="wrap")
        masks = rng.random(truth.shape) < 0.3, field > np.quantile(field, 0.88)
        print(f"| {name} | {' | '.join(measure(truth, gaps, roles) for gaps in masks)} |", flush=True)
