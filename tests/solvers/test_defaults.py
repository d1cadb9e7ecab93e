"""Default formulas against values worked out by hand, and the YAML files against the classes."""

from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from trpca_cli import recover
from trpca_cli.solvers.registry import solver_class, solver_names

CONF = Path(__file__).parents[2] / "conf" / "solver"


@pytest.mark.parametrize(
    ("solver", "options", "key", "expected"),
    [
        ("trpca", {"transform": "dft"}, "lam", 1 / 15),  # 1/√(25·9)
        ("trpca", {"transform": "dct"}, "lam", 1 / 5),
        ("trpca", {"transform": 2 * np.eye(9)}, "lam", 1 / 10),
        ("trpca", {"transform": "dct", "p": 3, "lam": "paper"}, "lam", 2),  # 30/√(25·9)
        ("trpca", {"mask": np.indices((16, 25, 9)).sum(axis=0) % 2}, "lam", 0.282843),  # 1/√(25·½)
        ("pstnn", {}, "lam", 1 / 15),
        ("tctv", {}, "lam", 1 / 15),
        ("mvetlc", {}, "lam_tv", 0.02 / 15),
        ("irtpca", {}, "lam", 1 / 5),
        ("irtpca", {}, "lam_core", 1 / 4),
        ("ortpca", {}, "lam", 0.557375),  # 1/√(ln 25)
        ("pcp", {}, "lam", 1 / 20),  # The unfolding is 400 × 9.
        ("spcp", {}, "lam", 1 / 20),
        ("snn", {}, "alpha", [15 / 3, 12 / 3, 20 / 3]),
    ],
)
def test_default_weights(plant, solver, options, key, expected):
    result = recover(plant.tensor((16, 25, 9)), solver, max_iter=2, **options)
    assert result.parameters[key] == pytest.approx(expected, rel=1e-5)


def test_the_first_penalty_is_five_quarters_over_the_spectral_norm():
    assert recover(np.outer([3, 4], [5, 12]), "pcp").parameters["mu"] == pytest.approx(1.25 / 65)


def test_rcurc_starts_at_eight_median_magnitudes(plant):
    signs = np.sign(plant.tensor((60, 60, 1), 1))
    result = recover(plant.outliers(3 * signs), "rcurc", plant.cross(signs.shape, 0.5, 0.9), rank=1)
    assert result.parameters["zeta"] == pytest.approx(24)


def test_every_solver_has_one_yaml():
    assert sorted(path.stem for path in CONF.glob("*.yaml")) == sorted([*solver_names(), "imported"])


@pytest.mark.parametrize("name", solver_names())
def test_defaults_stand_in_the_yaml_alone(name):
    solver, config = solver_class(name), OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml"))
    overrides = [entry for entry in config.pop("defaults") if isinstance(entry, dict)]
    groups = {key.rpartition(".")[2]: value for entry in overrides for key, value in entry.items()}
    assert all(field.is_required() for field in solver.model_fields.values())
    assert config.items() <= ({"name": name} | solver().model_dump()).items()
    assert groups.get("transform", "none") == (*solver.transforms, "none")[0]
