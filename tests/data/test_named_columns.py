import numpy as np
import pytest


@pytest.mark.parametrize(("header", "is_table"), [("depth,salt,heat,flow", True), ("", False)])
def test_the_default_choice_takes_only_bare_numbers_for_a_picture(run, tmp_path, header, is_table):
    values = np.random.default_rng(0).normal(size=(40, 4)).cumsum(axis=0) * 10.0 ** np.arange(4)
    np.savetxt(tmp_path / "log.csv", values, delimiter=",", header=header, comments="")
    done = run("mode=restore", f"data.path={tmp_path}/log.csv")
    assert ("variable" in done.row["data.roles"]) == is_table
