"""A table that is accepted stays within its estimate."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

#: A process's own peak includes that of whoever started it, so a small one starts the command.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)"
)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
@pytest.mark.parametrize(("rows", "series"), [(20_500, 20), (5_000, 36)])
def test_the_estimate_covers_the_peak_of_a_table_with_many_gaps(tmp_path, rows, series):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(rows, 3)).cumsum(axis=0) @ rng.normal(size=(3, series))).round(2)
    values += rng.normal(size=values.shape).round(2)
    values[rng.random(values.shape) < 0.6] = np.nan
    pd.DataFrame(values, pd.date_range("2020", periods=len(values), freq="h")).to_csv(tmp_path / "a.csv")
    command = [sys.executable, "-m", "trpca_cli", "mode=restore", "data.path=a.csv", "threads=1", "output_dir=out"]
    refused = subprocess.run([*command, "memory=311MB"], cwd=tmp_path, capture_output=True, text=True)
    needed = int(re.search(r"needs about (\d+) MB", refused.stderr)[1])
    words = [sys.executable, "-c", MEASURE, *command, f"memory={needed}MB"]
    peak = float(subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()[-1])
    assert needed / 2 < peak < needed
