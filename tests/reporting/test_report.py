import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from trpca_cli.reporting.latex import latex_text
from trpca_cli.reporting.markup import markdown_text

TINY = "-m data=synthetic data.shape=[14,14,4] data.rank=1"
NAMES = ["=1+1", "<b>x<b>", "a_b&c%", "[x](y) *z* $|#~^{\\", "é扫描"]


def table_of(folder):
    lines = [line[2:-2].split(" | ") for line in (folder / "summary.md").read_text().splitlines() if line[:1] == "|"]
    return pd.DataFrame(lines[2:], columns=lines[0])


def test_the_summary_gives_means_and_marks_the_best_only_among_equal_observations(run):
    done = run(f"{TINY} solver=tnn,median,trpca noise=none trials=3")
    table, psnr = table_of(done.folder), done.rows.groupby("solver")["psnr"]
    assert list(table["sampling"]) == ["bernoulli", "full", "full"]
    assert list(table["PSNR (dB)"].str.startswith("**")) == [False, False, True]
    assert table["PSNR (dB)"][0] == f"{psnr.mean()['tnn']:.2f} ± {psnr.std()['tnn']:.2f}"


def test_the_summary_shows_damage_that_differs_between_solvers(run):
    run(f"{TINY} solver=trpca noise=impulse noise.fraction=0.02", into="both")
    done = run(f"{TINY} solver=median noise.fraction=0.4", into="both")
    assert list(table_of(done.folder)["noise.fraction"]) == ["0.02", "0.4"]


def test_a_report_is_rebuilt_and_merged_from_disk_alone(run, smooth, report, tmp_path):
    first, second = (run(f"-m data=file data.path=smooth.npy solver=trpca transform.p={p}") for p in ("2,4", "4,8"))
    Path("smooth.npy").unlink()
    sheet = (first.folder / "results.csv").read_bytes()
    (first.folder / "results.csv").unlink()
    assert report(first.folder)[0] == 0 and (first.folder / "results.csv").read_bytes() == sheet
    assert report(first.folder, second.folder, "-o", "merged")[0] == 0
    assert list(pd.read_csv("merged/results.csv")["transform.p"]) == [2, 4, 8]
    assert Path("merged/figures/sweep_transform_p.pdf").exists() and Path("merged/figures/slices.png").exists()


def test_a_folder_of_format_1_opens_whole(report, tmp_path):
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old")
    written = pd.read_csv(tmp_path / "old" / "results.csv")
    (tmp_path / "old" / "results.csv").unlink()
    assert report(tmp_path / "old")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "old" / "results.csv")[written.columns], written)
    assert (tmp_path / "old" / "figures" / "slices.png").exists()


def test_other_folders_and_later_formats_are_refused(report, tmp_path):
    assert "not a results folder" in report(tmp_path)[1]
    (tmp_path / "format.json").write_text('{"format": 2}')
    assert "upgrade" in report(tmp_path)[1]


@given(st.text(st.sampled_from("ab1 _*`[]()<>&|\\!#~$=:/-+.\"'"), min_size=1).map(str.strip))
def test_any_text_survives_markdown(text):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(f"| x |\n|---|\n| {markdown_text(text)} |")
    cell = re.search("<td>(.*)</td>", page)[1]
    assert "<" not in cell and html.unescape(cell) == text


def test_latex_text_spells_signs_out():
    assert latex_text(r"a_b&c% \input{x} é") == r"a\_b\&c\% \textbackslash{}input\{x\} \'{e}"


@pytest.fixture
def awkward(run, smooth):
    for number, name in enumerate(NAMES):
        np.save(f"{name}.npy", smooth + 30 * number)
    return run("-m data=file solver=median", f"data.path={','.join(f'{name}.npy' for name in NAMES)}")


def test_file_names_stay_text(awkward):
    assert not awkward.rows.map(lambda cell: str(cell)[0] in "=+@").any().any()
    for name in ("report.html", "summary.md", "main_table.md"):
        assert "<b>" not in (awkward.folder / name).read_text()
    assert "'=1+1" in list(pd.read_csv(awkward.folder / "main_table.csv")["Data set"])


def test_the_latex_compiles(awkward, typeset):
    typeset(awkward.folder, (awkward.folder / "summary.tex").read_text())
    typeset(awkward.folder)
