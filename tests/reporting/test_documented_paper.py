"""The files and commands of the walk-through, on two tiny photographs."""

import re
import runpy
from pathlib import Path

import imageio.v3 as iio
import pandas as pd
from skimage.data import astronaut

PAGE = (Path(__file__).parents[2] / "docs" / "writing-a-paper.md").read_text(encoding="utf-8")
SMALLER = "sampling.rate=0.2,0.3 trials=1"


def test_the_walk_through_ends_in_a_typeset_article(run, report, typeset, tmp_path):
    for name, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("photos").mkdir()
    for number in range(2):
        iio.imwrite(f"photos/{number}.png", astronaut()[200 * number :: 8, 100::8][:16, :16])
    export, whole = re.findall(r"^trpca-run (.*?)(?: output_dir=results)?$", PAGE, re.MULTILINE)
    assert run(f"-m {export} {SMALLER}").code == 0
    runpy.run_path("rival.py")
    done = run(f"-m {whole} {SMALLER}", into="results", figures=True)
    assert done.code == 0 and len(done.rows) == 2 * 6 * 2, done.err
    table = pd.read_csv("results/main_table.csv")
    assert table.shape == (2 * 2 + 5, 2 + 6 * 2) and table["Data set"].iloc[-1] == "p against Ours"
    assert table.iloc[:-1, 2:].notna().all().all()
    links = re.findall(r'href="(.*?)"', Path("results/report.html").read_text())
    assert {"main_table.tex", "results.csv", "figures/mean_sampling_rate.pdf", "figures/collection.pdf"} <= set(links)
    assert all(Path("results", link).is_file() for link in links)
    article = re.search(r"```latex\n(.*?)```", PAGE, re.DOTALL)[1]
    assert (
        report(*re.search(r"^trpca-report (.*)", PAGE, re.MULTILINE)[1].split(), "-o", "fewer", figures=False)[0] == 0
    )
    assert "TMac: SSIM" not in pd.read_csv("fewer/main_table.csv")
    typeset(tmp_path, article)
