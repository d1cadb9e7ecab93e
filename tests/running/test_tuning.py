import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trpca_cli.config.tuning import Range

DATA = "-m --config-dir mine data=file data.path=smooth.npy sampling=bernoulli sampling.rate=0.5 noise=none"
RANGE = "solver.level=tag(log,interval(10,1000))"
#: It fills every gap with `level`, so the best level is known: the data's mean.
LEVEL = """
import numpy as np
from trpca_cli.solvers.contract import Count, Estimate, Solver

class Level(Solver):
    level: float = 0.0
    steps: Count = 1

    def solve(self, problem, driver):
        with open("masks.txt", "a") as file:
            file.write(f"{np.packbits(problem.seen).tobytes().hex()}\\n")
        if self.level < 0:
            raise ValueError("below zero")
        return Estimate(np.where(problem.mask_stack(), problem.stack(), (self.level + self.steps - 1) / problem.scale))
"""


@pytest.fixture(autouse=True)
def level(run, smooth):
    Path("mine/solver").mkdir(parents=True)
    for name in ("level", "other"):
        Path(f"mine/solver/{name}.py").write_text(LEVEL)


def selected(done):
    return pd.read_csv(done.folder / "selected.csv")


def masks():
    return Path("masks.txt").read_text().split()


def test_every_method_gets_the_same_folds_and_shows_only_its_best(run):
    done = run(f"{DATA} solver=level,other solver.level=60,100,140 select=validation trials=2")
    assert done.code == 0 and len(done.rows) == 12 and selected(done)["solver.level"].tolist() == [100] * 4
    assert set(selected(done)["key"]) < set(done.rows["key"])
    assert "solver.level=100" in done.out and "edge" not in done.out and "oracle" not in done.out
    assert [name for name in pd.read_csv(done.folder / "main_table.csv") if "PSNR" in name] == [
        "level: PSNR (dB)",
        "other: PSNR (dB)",
    ]
    seen = pd.Series(masks()).value_counts()
    assert len(seen) == 2 * (4 + 1) and set(seen) == {6}


def test_validation_never_sees_the_truth_and_the_oracle_is_labelled(run, smooth):
    np.save("truth.npy", smooth + 40)
    line = f"{DATA} solver=level solver.level=60,100,140"
    plain, misled = (run(f"{line} {truth} select=validation") for truth in ("", "data.truth=truth.npy"))
    assert misled.rows["validation_error"].equals(plain.rows["validation_error"])
    oracle = run(f"{line} data.truth=truth.npy select=oracle")
    assert [selected(done)["solver.level"].item() for done in (misled, oracle)] == [100, 140]
    assert "upper edge, 140," in oracle.out and selected(oracle)["select"].item() == "oracle"
    for name in ("summary.md", "summary.tex", "main_table.md", "main_table.tex", "main_table.csv", "report.html"):
        assert "(oracle)" in (oracle.folder / name).read_text(), name


def test_held_out_outliers_do_not_decide(run, smooth):
    wild = np.where(np.random.default_rng(0).random(smooth.shape) < 0.1, 1000, smooth)
    np.save("smooth.npy", wild)
    done = run(f"{DATA} solver=level solver.level=60,100,{wild.mean():.0f},300 select=validation")
    assert selected(done)["solver.level"].item() == 100


def test_a_solver_that_takes_no_gaps_is_validated_too(run):
    done = run(
        "-m data=synthetic data.shape=[60,60,1] data.rank=3 solver=accaltproj solver.rank=1,3,12 select=validation"
    )
    assert selected(done)["solver.rank"].item() == 3


def test_a_sweep_gains_its_validation_later_and_a_failed_candidate_is_told(run):
    line = f"{DATA} solver=level solver.level=-1,100,140"
    assert not (run(line, into="out").folder / "selected.csv").exists()
    done = run(f"{line} select=validation", into="out")
    assert done.code == 1 and len(done.rows) == 3 and selected(done)["solver.level"].item() == 100
    assert "1 of 3 candidates gave no result" in done.out


def test_a_search_nears_the_optimum_within_its_budget_and_resumes(run, smooth):
    line = f"{DATA} solver=level {RANGE} select=oracle"
    run(f"{line} search_budget=6", into="out")
    done = run(f"{line} search_budget=14", into="out")
    assert len(masks()) == len(done.rows) == 14 and "6 of 14 trials are already" in done.err
    misses = (done.rows["solver.level"] - smooth.mean()).abs()
    assert abs(selected(done)["solver.level"].item() - smooth.mean()) == misses.min() < misses[:4].min() / 3
    assert run(f"{line} search_budget=14").rows["solver.level"].equals(done.rows["solver.level"])


def test_a_search_is_the_same_under_a_launcher(run):
    line = f"{DATA} solver=level {RANGE} select=validation search_budget=6"
    columns = ["solver.level", "validation_error", "psnr"]
    assert run(f"{line} hydra/launcher=joblib jobs=1").rows[columns].equals(run(line).rows[columns])


def test_whole_numbers_and_listed_values_share_one_budget(run):
    done = run(f"{DATA} solver=level solver.steps=interval(1,3) solver.level=50,90 select=oracle search_budget=9")
    tried = sorted(zip(done.rows["solver.level"], done.rows["solver.steps"], strict=True))
    assert tried == [(level, steps) for level in (50, 90) for steps in (1, 2, 3)]
    assert "solver.steps lies at the upper edge, 3," in done.out


def test_a_range_applies_only_to_the_solvers_that_have_its_key(run):
    done = run(f"{DATA} solver=level,median {RANGE} select=validation search_budget=3 trials=2")
    assert done.rows["solver"].value_counts().to_dict() == {"level": 6, "median": 2} and len(selected(done)) == 4
    command = json.loads(next(done.folder.glob("runs/*.json")).read_text())
    assert list(command["ranges"]) == ["level"]


def test_a_tuned_restore_names_only_the_chosen_file(run, smooth):
    np.save("gaps.npy", np.where(np.random.default_rng(0).random(smooth.shape) < 0.3, np.nan, smooth))
    done = run("-m mode=restore data=file data.path=gaps.npy solver=tmac solver.rank=1,2 select=validation")
    assert done.out.count("Restored: ") == 1 and selected(done)["key"].item() in done.out
    assert selected(done)["solver.rank"].item() == "[2,2,2]"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{RANGE} select=oracle", "search_budget"),
        (f"{RANGE} search_budget=3", "select=validation"),
        ("solver.level=interval(5,1) select=oracle search_budget=3", "must rise"),
        ("solver.level=tag(log,interval(0,1)) select=oracle search_budget=3", "above 0"),
        ("solver.levle=interval(0,1) select=oracle search_budget=3", "did you mean solver.level"),
        (f"{RANGE} solver.steps=${{solver.level}} select=oracle search_budget=3", "follow"),
        ("seed=interval(0,9) select=oracle search_budget=3", "only a key of solver"),
        ("select=best", "'validation' or 'oracle'"),
        ("select=oracle,validation", "cannot be swept"),
        ("mode=restore select=oracle", "select=validation"),
    ],
)
def test_bad_tuning_is_refused_before_any_work(run, line, cause):
    done = run(f"{DATA} solver=level {line}")
    assert done.code == 2 and cause in done.err and not done.folder.exists()


@given(st.floats(1e-6, 1e3), st.floats(1.001, 1e6), st.booleans(), st.floats(0, 1))
def test_a_range_rounds_to_a_value_near_by(low, ratio, is_log, share):
    span = Range(low, low * ratio, is_log)
    assert span.low <= span.at(share) <= span.high and abs(span.share_of(span.at(share)) - share) < 0.02
