import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from trpca_cli.cli.report import main
from trpca_cli.reporting.markup import latex_text, markdown_text

TINY = "-m data=synthetic data.shape=[14,14,4] data.rank=1"
NAMES = ["=1+1", "<b>x<b>", "a_b&c%", "[x](y) *z* $|#~^{\\", "é扫描"]


@pytest.fixture
def report(monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["trpca-report", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().err

    return command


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
    assert "<b>" not in (awkward.folder / "report.html").read_text() + (awkward.folder / "summary.md").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward):
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "summary.tex"], cwd=awkward.folder, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout[-600:]


PROBE = """<script>
const column = titles.findIndex(title => title.textContent.startsWith("PSNR"));
const scores = () => [...document.querySelector("tbody").rows].map(row => row.cells[column].textContent).join(" ");
titles[column].click(); titles[column].click();
const input = document.querySelector(".slider input"), layer = document.querySelector(".layer");
input.value = input.max; input.dispatchEvent(new Event("input"));
const place = getComputedStyle(layer).backgroundPositionY;
document.title = [scores(), document.querySelector("output").value, place].join(";");
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_sorts_and_slides_in_a_browser(awkward, tmp_path):
    page = (awkward.folder / "report.html").read_text()
    assert not re.search(r"(src|href)=\"(?!data:)|url\((?!data:)", page)
    (tmp_path / "probe.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    scores, number, place = re.search("<title>(.*)</title>", shown)[1].split(";")
    assert scores.split() == [f"{score:.2f}" for score in sorted(awkward.rows["psnr"], reverse=True)]
    assert (number, place) == ("11", "100%")
