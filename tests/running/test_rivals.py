"""Collections, results made elsewhere, and a user's own scores, noises and samplings."""

import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from trpca_cli.reporting.results import Results
from trpca_cli.reporting.summary import summarise
from trpca_cli.store.folder import Folder

FILE = "data=file data.path=smooth.npy"


def write(**files):
    for name, text in files.items():
        path = Path("mine", name.replace("__", "/") + (".yaml" if name.startswith("experiment") else ".py"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "set[1]").mkdir()
    for number, name in enumerate(["a10.png", "a2.png", "b[0].png", ".hidden.png"]):
        pixels = np.random.default_rng(number).integers(0, 255, (14 + number, 12, 3), np.uint8)
        iio.imwrite(tmp_path / "set[1]" / name, pixels)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("data.path=set[1]/*.png", ["a2.png", "a10.png", "b[0].png"]),
        ("data=image data.path=set[1]", ["a2.png", "a10.png", "b[0].png"]),
        ("data.path=set*/a?.png", ["a2.png"]),
        ("data.path=set[1]/b[0].png", ["b[0].png"]),
    ],
)
def test_a_collection_has_a_case_for_each_file(run, photos, words, names):
    assert [Path(path).name for path in run(f"solver=tnn {words}").rows["data.path"]] == names


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("data.path=*.png", "no file matches"),
        ("scores=[psnr,sma]", "sma is not a score; did you mean sam?"),
        ("experiment=su_table_2_3 experiment.scores=[PSNR]", "did you mean psnr?"),
        ("experiment=su_table_2_3 experiment.pictured={sampling.rate:0.31}", "no configuration has sampling.rate=0.31"),
        ("solver=imported", "needs solver.path"),
    ],
)
def test_names_that_match_nothing_are_refused_before_any_work(run, words, message):
    done = run(words)
    assert done.code == 2 and message in done.err and not done.folder.exists()


def test_the_roles_or_the_user_choose_the_scores_shown(run, smooth):
    line = f"{FILE} solver=tnn data.roles="
    assert "SAM" in (cube := run(line + "[space,space,band]", into="cube")).out and "MAPE" not in cube.out
    assert "MAPE" in (traffic := run(line + "[item,time,time]")).out and "SAM" not in traffic.out
    chosen = run(line + "[space,space,band] scores=[gap_mae]", into="cube")
    assert "already" in chosen.err and "MAE" in chosen.out and "SAM" not in chosen.out


@pytest.mark.parametrize("extra", ["", "data.axes=[2,0,1]", "data.roles=[item,variable,time]"])
def test_a_rival_gets_the_very_same_observations_and_is_scored_alike(run, smooth, extra):
    line = f"{FILE} sampling=bernoulli noise=impulse {extra}"
    exported = run(f"-m {line} solver=tnn,halrtc export=out")
    (file,) = Path("out").iterdir()
    assert exported.code == 0 and not exported.folder.exists()
    ours, given = run(f"{line} solver=tnn"), loadmat(file)
    np.testing.assert_array_equal(given["observed"], ours.array("observed"))
    np.testing.assert_array_equal(given["mask"], ~np.isnan(ours.array("observed")))
    savemat(file, {"recovered": ours.array("recovered"), "seconds": 12.5})
    assert "kept 1" in run(f"{line} export=out").out
    rival = run(f"{line} solver=imported solver.path=out", "solver.label=Rival (2024)", into="rival")
    assert rival.row["psnr"] == pytest.approx(ours.row["psnr"]) and rival.row["runtime_s"] == 12.5
    assert "Rival (2024)" in rival.out
    savemat(file, {"recovered": smooth})
    changed = run(f"{line} solver=imported solver.path=out", "solver.label=Rival (2024)", into="rival").rows
    assert changed["rse"].iloc[1] == 0 and np.isnan(changed["runtime_s"].iloc[1])


def test_a_rivals_unfit_files_are_named(run, smooth):
    run(f"{FILE} trials=5 export=out")
    files = sorted(Path("out").iterdir())
    files[0].unlink()
    savemat(files[2], {"recovered": smooth.T})
    savemat(files[3], {"recovered": loadmat(files[3])["observed"]})
    savemat(files[4], {"recovered": smooth, "seconds": "long"})
    reasons = run(f"{FILE} trials=5 solver=imported solver.path=out").rows["reason"]
    causes = ["is missing", "recovered", "12 × 20 × 24", "is NaN", "one number"]
    for file, reason, cause in zip(files, reasons, causes, strict=True):
        assert file.name in reason and cause in reason


SCORE = """
import numpy as np
from trpca_cli.scoring.table import Score
score = Score("Worst miss", ".3f", -1, lambda pair: np.abs(pair.estimate - pair.reference).max())
"""
SAMPLING = """
import numpy as np
from trpca_cli.damage.sampling import Sampling
from .shared import STEP
class Comb(Sampling):
    start: int = 0
    def mask(self, shape, rng, roles=()):
        return np.indices(shape).sum(axis=0) % STEP != self.start
"""
NOISE = """
from trpca_cli.damage.noise import Noise
import shared
class Lift(Noise):
    def corrupt(self, tensor, rng, view_axis=None):
        tensor += shared.LIFT
"""


def test_own_scores_samplings_and_noises_are_one_file_each(run, smooth):
    write(score__worst=SCORE, sampling__comb=SAMPLING, noise__lift=NOISE)
    write(sampling__shared="STEP = 4", noise__shared="LIFT = 7")
    done = run(f"--config-dir mine {FILE} solver=tnn sampling=comb sampling.start=1 noise=lift scores=[worst]")
    seen = np.indices(smooth.shape).sum(axis=0) % 4 != 1
    np.testing.assert_allclose(done.array("observed"), np.where(seen, smooth + 7, np.nan))
    assert done.row["worst"] == pytest.approx(np.abs(done.array("recovered") - smooth).max())
    shutil.rmtree("mine")
    assert "Worst miss" in [column.title for column in summarise(Results(Folder(done.folder))).columns]


def test_a_change_in_a_helpers_helper_is_a_new_trial(run, smooth):
    solver = """
from trpca_cli.solvers.contract import Estimate, Solver
class Flat(Solver):
    def solve(self, problem, driver):
        from outer import LEVEL
        return Estimate(problem.stack() * 0 + LEVEL)
"""
    write(solver__flat=solver, solver__outer="from inner import LEVEL")
    line = f"-m trpca_cli --config-dir mine {FILE} solver=flat threads=1 output_dir=out"
    for level in (0.5, 0.7):
        write(solver__inner=f"LEVEL = {level}")
        subprocess.run([sys.executable, *line.split()], check=True, capture_output=True)
    assert pd.read_csv("out/results.csv")["rse"].nunique() == 2


def test_a_file_that_comes_late_makes_no_second_version_of_a_rival(run, smooth):
    run(f"{FILE} trials=2 export=out")
    for file in sorted(Path("out").iterdir()):
        savemat(file, {"recovered": smooth + 1})
        done = run(f"-m {FILE} trials=2 solver=imported,tnn solver.path=out", into="results")
    assert done.code == 0 and len(done.rows) == 4 and "version" not in done.out
    assert Results(Folder(done.folder)).methods == ["imported", "tnn"]


def test_an_own_score_that_fails_is_named(run, smooth):
    write(score__broken=SCORE.replace("pair.estimate", "pair.recovered"))
    done = run(f"--config-dir mine {FILE} solver=tnn")
    assert done.code and "score/broken.py, line 4: AttributeError" in done.out + done.err
