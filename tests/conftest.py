import itertools
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from trpca_cli.cli import main
from trpca_cli.solvers.factorised.training import NeuralSolver
from trpca_cli.solvers.registry import solver_class

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of oracles and real data."""
    folder = os.environ.get("TRPCA_REFERENCE_DIR")
    if not folder or not Path(folder, "oracles").is_dir():
        pytest.skip("TRPCA_REFERENCE_DIR does not name the folder of oracles and real data")
    return Path(folder).resolve()


@pytest.fixture
def installed():
    """A solver's class. The test is skipped if that needs PyTorch, and PyTorch is missing."""

    def solver(name):
        if issubclass(solver_class(name), NeuralSolver):
            pytest.importorskip("torch")
        return solver_class(name)

    return solver


@dataclass
class Run:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def rows(self):
        return pd.read_csv(self.folder / "results.csv")

    @property
    def row(self):
        assert self.code == 0, self.err
        (row,) = self.rows.to_dict("records")
        return row

    def array(self, name):
        return np.load(self.folder / f"{name}.npy")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `trpca-run` in this process. Figures take most of a small run's time, so they are drawn on request."""
    monkeypatch.chdir(tmp_path)
    numbers = itertools.count()

    def command(line, *words, into=None, figures=False):
        folder = tmp_path / (into or f"run{next(numbers)}")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["trpca-run", "threads=1", *line.split(), *words, f"output_dir={folder}"])
            if not figures:
                patch.setattr("trpca_cli.reporting.report._write_figures", lambda *_: [])
            with pytest.raises(SystemExit) as ended:
                main()
        return Run(ended.value.code, *capsys.readouterr(), folder)

    return command


@pytest.fixture
def smooth(tmp_path):
    """A smooth 24 × 20 × 12 tensor of low rank, which is also saved as smooth.npy."""
    i, j, k = np.ogrid[:24, :20, :12]
    tensor = 100 + 50 * np.sin(i / 5) * np.cos(j / 6) * (1 + k / 12)
    np.save(tmp_path / "smooth.npy", tensor)
    return tensor
