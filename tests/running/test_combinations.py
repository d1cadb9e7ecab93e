"""Every solver × sampling × transform runs, or is refused before any work with the choices that would."""

import numpy as np
import pytest
from omegaconf import OmegaConf

from trpca_cli.cli.composing import CONF
from trpca_cli.config.applicable_keys import tailor
from trpca_cli.config.cell import Cell
from trpca_cli.config.settings import TRANSFORMS
from trpca_cli.damage.sampling import SAMPLINGS
from trpca_cli.running.plan import make_plan
from trpca_cli.running.worker import Worker
from trpca_cli.solvers.registry import solver_names
from trpca_cli.store.folder import Folder


def keys_of(name):
    keys = OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml"))
    return {key: value for key, value in keys.items() if key not in ("defaults", "hydra")}


@pytest.mark.parametrize("solver", solver_names())
def test_runs_or_is_refused_up_front(installed, solver, tmp_path):
    transforms = TRANSFORMS if installed(solver).transforms else ["none"]
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(5, 8)))
    common = keys_of("config") | {"noise": keys_of("noise/none"), "save_arrays": False, "mode": "benchmark"}
    common["data"] = keys_of("data/synthetic") | {"shape": [18, 16, 8], "rank": 1}
    cells = [
        Cell(
            common
            | {
                "solver": keys_of(f"solver/{solver}") | {"max_iter": 3},
                "sampling": keys_of(f"sampling/{sampling}"),
                "transform": {"name": transform}
                | ({"path": str(tmp_path / "rows.npy")} if transform == "matrix" else {}),
            }
        )
        for sampling in SAMPLINGS
        for transform in transforms
    ]
    plan = make_plan(cells, None, tailor(cells), 1)
    with (folder := Folder(tmp_path / "results")).writing():
        worker = Worker(folder, 1)
        for trial in plan.trials:
            trial.is_pictured = False
            row = worker.work(trial).row
            if trial.refusal:
                assert row["status"] == "skipped" and "choose" in row["reason"]
            else:
                assert row["status"] in ("converged", "stalled", "max_iter"), (trial.cell.config, row)
                assert np.isfinite(row["rse"])
