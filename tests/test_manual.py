"""The manual's examples run, and do what it says. Commands on large data get smaller data."""

import re
import runpy
from pathlib import Path

import imageio.v3 as iio
import nibabel
import numpy as np
import pandas as pd
import pytest
from skimage.data import astronaut

ROOT = Path(__file__).parents[1]


@pytest.fixture
def follow(run):
    """Returns the page's Python names, and its commands' runs. `extra` has further keys for each command in turn."""

    def page(name, *extra, drawn=()):
        runs = []

        def command(words):
            (folder,) = [word.removeprefix("output_dir=") for word in words if word.startswith("output_dir=")] or [None]
            words = [word for word in words if not word.startswith("output_dir=")] + extra[len(runs)].split()
            runs.append(run("", *words, into=folder, figures=folder in drawn))
            assert runs[-1].code == 0, runs[-1].err

        text = (ROOT / name).read_text(encoding="utf-8")
        names = runpy.run_path(str(ROOT / "scripts/draw_manual.py"))["follow"](text, command)
        assert len(runs) == len(extra)
        for folder in drawn:
            assert all(Path(file).is_file() for file in re.findall(rf"`({folder}/.*?)`", text))
        return names, runs

    return page


def test_the_readme(follow):
    readings = pd.DataFrame({"level": np.sin(np.arange(60) / 5), "flow": np.cos(np.arange(60) / 5)})
    readings.mask(np.eye(60, 2, -20, bool)).to_csv("readings.csv", index=False)
    names, (table, file) = follow("README.md", "data.max_shape=[24,24,4] sampling.rate=0.3 solver.max_iter=5", "")
    assert table.rows["method"].nunique() == 9
    np.testing.assert_allclose(pd.read_csv(file.folder / "restored.csv"), readings, atol=0.05)
    np.testing.assert_allclose(names["result"].data, np.sin(np.arange(200) / 9), atol=0.05)


def test_reproducing_a_table(follow, smooth):
    nibabel.save(nibabel.Nifti1Image(smooth, np.eye(4)), "scan.nii.gz")
    small = "data.max_shape=[32,32,4]"
    _, (described, table, dry, own) = follow(
        "docs/tutorial-table.md", "", small, f"{small} experiment.only=[TNN] sampling.rate=0.3", ""
    )
    assert "ITCURC-27" in described.out and "27.09" in table.out and (table.folder / "main_table.tex").is_file()
    assert len(table.rows) == 3 * 2 and set(own.rows["method"]) == {"TNN", "auto"}
    assert "decathlon_heart" in dry.out and not dry.folder.exists()


def test_adding_and_tuning_a_method(follow):
    Path("photos").mkdir()
    for number in range(2):
        iio.imwrite(f"photos/{number}.png", astronaut()[200 * number :: 8, 100::8][:16, :16])
    extra = "data.max_shape=[32,32,3]", "", "sampling.rate=0.3"
    _, (_, first, own) = follow("docs/tutorial-method.md", *extra, drawn=["first"])
    chosen = pd.read_csv(first.folder / "selected.csv").query("method == 'Blur'").sort_values("sampling.rate")
    assert chosen["solver.width"].tolist() == [1.6, 0.8]
    assert chosen["psnr"].tolist() == first.rows.groupby("sampling.rate")["psnr"].max().tolist()
    assert own.rows["data.path"].nunique() == 2


def test_repairing_a_picture_and_a_table(follow):
    names, (repair,) = follow("docs/tutorial-repair.md", "data.crop=[40:104,140:204]")
    clean = astronaut()[40:104, 240:304].astype(float)
    assert np.std(iio.imread(repair.folder / "restored.png") - clean) < 6
    assert names["result"].suspects["value"].tolist() == [250] and names["cleaned"]["humidity"].max() < 100
    np.testing.assert_allclose(names["result"].data["air"], names["air"], atol=1.5)
    assert Path("weather.png").is_file()


def test_the_page_on_python(follow):
    names, _ = follow("docs/python.md")
    np.testing.assert_allclose(names["result"].data["air"], 12 + 5 * np.sin(np.arange(500) / 3.82), atol=0.3)
    np.testing.assert_allclose(names["fit"].factors.full(), names["tensor"], atol=0.1)
    assert set(names["results"]["solver"]) == {"tnn", "tctv"}
