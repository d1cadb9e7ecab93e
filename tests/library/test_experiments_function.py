from pathlib import Path

import pandas as pd
import pytest

import trpca_cli


def test_run_returns_what_load_and_the_file_hold(tmp_path):
    results = trpca_cli.run(
        "-m", "solver=tnn,median", "data=synthetic", "data.shape=[12,12,4]", f"output_dir={tmp_path}/out"
    )
    assert list(results["solver"]) == ["tnn", "median"] and results["psnr"].notna().all()
    pd.testing.assert_frame_equal(results, pd.read_csv(tmp_path / "out/results.csv"))
    pd.testing.assert_frame_equal(results, trpca_cli.load(results.attrs["folder"]))


@pytest.mark.parametrize("words", [["solver=nothing"], ["sampling.rate=7"], ["--help"], ["--nonsense"]])
def test_bad_input_raises(words, tmp_path):
    with pytest.raises(ValueError):
        trpca_cli.run(*words, f"output_dir={tmp_path}/out")


def test_a_folder_of_format_1_loads_unchanged(tmp_path):
    folder = Path(__file__).parents[1] / "reporting/format_1"
    before = sorted(folder.rglob("*"))
    assert len(trpca_cli.load(folder)) == len(list(folder.glob("trials/*.json"))) > 0
    assert sorted(folder.rglob("*")) == before
    with pytest.raises(ValueError, match=tmp_path.name):
        trpca_cli.load(tmp_path)


def test_every_public_name_is_there():
    assert all(getattr(trpca_cli, name) for name in trpca_cli.__all__) and trpca_cli.__version__[0].isdigit()
