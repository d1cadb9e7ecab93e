"""The files and commands of the walk-through, on two tiny photographs."""

import re
import runpy
from pathlib import Path

import imageio.v3 as iio
import pandas as pd
import pytest
from skimage.data import astronaut

PAGE, TUTORIAL = (
    (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    for name in ("writing-a-paper.md", "tutorial-method.md")
)
SMALLER = "sampling.rate=0.2,0.3 trials=1"


@pytest.fixture
def project(run):
    for name, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", TUTORIAL + PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("photos").mkdir()
    for number in range(2):
        iio.imwrite(f"photos/{number}.png", astronaut()[200 * number :: 8, 100::8][:16, :16])


def test_the_walk_through_ends_in_a_typeset_article(project, run, report, typeset, tmp_path):
    export, whole, _ = re.findall(r"^trpca-run (.*?)(?: output_dir=results)?$", PAGE, re.MULTILINE)
    assert run(f"-m {export} {SMALLER}").code == 0
    runpy.run_path("rival.py")
    done = run(f"-m {whole} {SMALLER}", into="results", figures=True)
    assert done.code == 0 and len(done.rows) == 2 * 6 * 2, done.err
    table = pd.read_csv("results/main_table.csv")
    assert table.shape == (2 * 2 + 5, 2 + 6 * 2) and table["Data set"].iloc[-1] == "p against Ours"
    assert table.iloc[:-1, 2:].notna().all().all()
    links = re.findall(r'href="([^#].*?)"', Path("results/report.html").read_text())
    assert {"main_table.tex", "results.csv", "figures/mean_sampling_rate.pdf", "figures/collection.pdf"} <= set(links)
    assert all(Path("results", link).is_file() for link in links)
    article = re.search(r"```latex\n(.*?)```", PAGE, re.DOTALL)[1]
    assert (
        report(*re.search(r"^trpca-report (.*)", PAGE, re.MULTILINE)[1].split(), "-o", "fewer", figures=False)[0] == 0
    )
    assert "TMac: SSIM" not in pd.read_csv("fewer/main_table.csv")
    typeset(tmp_path, article)


def test_the_tuned_study_gives_tables_and_figures_that_fit_a_column(project, run, typeset):
    file = Path("paper/experiment/study.yaml")
    text = file.read_text()
    assert len(text.splitlines()) < 30
    for long, short in (
        ("1,2,4,8", "1,8"),
        ("0.2,0.4,0.6,0.8", "0.2,0.8"),
        (",[64,64,4]", ""),
        (",1.6", ""),
        (",0.6\n", "\n"),
    ):
        text = text.replace(long, short)
    file.write_text(text.replace("rate=0.2,0.4\n", "rate=0.4\n"))
    done = run("--config-dir paper experiment=study search_budget=2 solver.max_iter=4", into="study", figures=True)
    assert done.code == 0 and "not drawn" not in done.err and "not written" not in done.err, done.err
    main, ablation = (pd.read_csv(f"study/{name}.csv") for name in ("main_table", "tables/ablation"))
    assert [name.partition(":")[0] for name in main.columns[1::2]] == ["TNN", "t-CTV", "LRTC", "TMac", "Ours"]
    assert list(ablation.columns[1:]) == ["Ours, no mixing: PSNR (dB)", "Ours: PSNR (dB)"]
    names = sorted(path.stem for path in Path("study/figures").glob("*.pdf"))
    assert names == ["phase", "scaling", "sensitivity"]
    assert r"{$\sigma$-Blur}" in Path("study/main_table.tex").read_text()
    floats = "".join(rf"\begin{{figure}}\includegraphics[width=\linewidth]{{figures/{n}}}\end{{figure}}" for n in names)
    typeset(
        done.folder,
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"\begin{{table*}}\input{{main_table}}\end{{table*}}\begin{{table}}\input{{tables/ablation}}\end{{table}}{floats}"
        r"\end{document}",
    )
