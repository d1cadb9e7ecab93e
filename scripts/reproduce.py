"""Run the studies of docs/reproduction.md, and write that page's tables and pictures from their results.

    python scripts/reproduce.py run FOLDER [STUDY ...]    # resumes; the data come from $TRPCA_REFERENCE_DIR/data
    python scripts/reproduce.py page FOLDER

The page's prose, with its verdicts on the claims, is not generated: read it against the new tables.
"""

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import yaml
from PIL import Image

#: A title, a score, its format, and the settings of the rows to take.
Column = tuple[str, str, str, dict[str, object]]
Table = Callable[[pd.DataFrame, str], str]

ROOT = Path(__file__).parents[1]
PAGE, PUBLISHED = ROOT / "docs/reproduction.md", ROOT / "trpca_cli/reporting/published"
SUCCESS = 1e-3

HEART = "experiment=su_table_2_3 data.path=la_030.nii.gz trials=5"
IMAGE = "experiment=su_table_2_2 data.sample=kodak_lighthouse trials=5"
SURVEY = "experiment=su_table_2_4 data.path=penobscot.mat trials=5"
#: The commands of each study, which share a results folder. All run with scale=paper threads=1.
COMMANDS = {
    "su_table_2_3": [
        f"{HEART} 'experiment.only=[ITCURC-27,*defaults]'",
        f"{HEART} solver=tnn sampling.rate=0.3",
        f"{HEART} solver=tmac sampling.rate=0.3",
        f"{HEART} solver=ftnn sampling.rate=0.3",
        f"{HEART} 'experiment.only=[ITCURC-23,ITCURC-25]' sampling.rate=0.3",
    ],
    "su_table_2_2": [f"{IMAGE} solver=itcurc", f"{IMAGE} solver=bcpf,tmac,tnn,ftnn sampling.rate=0.2"],
    "su_table_2_4": [f"{SURVEY} solver=itcurc,tmac,tnn,ftnn", f"{SURVEY} solver=bcpf sampling.rate=0.28"],
    "su_table_3_1": ["experiment=su_table_3_1 data.path=highway.avi 'data.crop=[33:206,52:268,:500]' trials=5"],
    "su_figure_2_5": [
        "experiment=su_figure_2_5 data.sample=kodak_lighthouse trials=3 solver=itcurc,bcpf,tmac,tnn,ftnn"
    ],
    "su_figure_2_6": [
        "experiment=su_figure_2_6 'data.shape=[768,768,2]' trials=3 experiment.only=ITCURC "
        "sampling.delta=0.05,0.1,0.2,0.3,0.5 sampling.p=0.1,0.2,0.3,0.4,0.5,1"
    ],
    "su_figure_2_6_full": [
        "experiment=su_figure_2_6 data.rank=5 sampling.delta=0.25 sampling.p=0.5 trials=3 experiment.only=ITCURC"
    ],
    "su_figure_2_7": ["experiment=su_figure_2_7 'data.shape=[768,768,8]' trials=3 experiment.only=ITCURC"],
    "su_figure_3_2": ["experiment=su_figure_3_2 trials=3"],
    "rit_video": ["experiment=rit_video data.path=ucsd_test001.avi solver=trpca"],
    "rit_synthetic": ["experiment=rit_synthetic"],
    "lrtc_hangzhou": ["experiment=lrtc_hangzhou solver=lrtc,halrtc"],
    "rctv_demo": ["experiment=rctv_demo"],
    "mvetlc_table_4": ["experiment=mvetlc_table_4 data.path=tcga_acc data.label=C1A.C1B trials=5"],
}
#: `trpca-run`, with runtimes that other work on the machine does not lengthen.
ON_THE_CPU_CLOCK = "import time; time.perf_counter = time.process_time; from trpca_cli.cli import main; main()"
INPUTS = (
    "seismic/penobscot.mat",
    "video/highway.avi",
    "video/ucsd_test001.avi",
    "omics/tcga_acc",
)


def gather_inputs(folder: Path) -> None:
    data = Path(os.environ["TRPCA_REFERENCE_DIR"], "data").resolve()
    for name in INPUTS:
        if not (link := folder / Path(name).name).exists():
            link.symlink_to(data / name)
    if not (heart := folder / "la_030.nii.gz").exists():
        # The reference copy lacks the scan's border of zeros.
        scan = nibabel.Nifti1Image.from_filename(data / "mri/heart_la_030.nii.gz")
        nibabel.Nifti1Image(np.pad(scan.dataobj, [(32, 32), (32, 32), (0, 0)]), scan.affine).to_filename(heart)


def run(folder: Path, studies: list[str]) -> None:
    """A study is a name, or NAME:N for its command of that index alone."""
    folder.mkdir(parents=True, exist_ok=True)
    gather_inputs(folder)
    os.environ.setdefault("TRPCA_DATA_DIR", str(Path(os.environ["TRPCA_REFERENCE_DIR"], "samples/files").resolve()))
    for study in studies:
        name, _, index = study.partition(":")
        for command in [COMMANDS[name][int(index)]] if index else COMMANDS[name]:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            words = ["-m", *shlex.split(command), "scale=paper", "threads=1", f"output_dir={name}"]
            code = subprocess.run([sys.executable, "-c", ON_THE_CPU_CLOCK, *words], cwd=folder, check=False).returncode
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            with (folder / "log.jsonl").open("a") as log:
                print(json.dumps({"study": name, "command": command, "cpu_s": seconds, "code": code}), file=log)


def spread(values: pd.Series, style: str) -> str:
    """The mean, with the standard deviation if the trials differ."""
    if values.isna().all():
        return ""
    return f"{values.mean():{style}}" + (f" ± {values.std():{style}}" if values.nunique() > 1 else "")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def published(study: str) -> pd.DataFrame:
    """Of the first data set, where the paper has several."""
    if not (path := PUBLISHED / f"{study}.csv").exists():
        return pd.DataFrame({"method": []})
    rows = pd.read_csv(path)
    return rows[rows["dataset"] == rows["dataset"][0]] if "dataset" in rows else rows


def by_method(columns: list[Column], rows: pd.DataFrame, study: str) -> str:
    """A row for each method in the preset's order, with the published figures in brackets."""
    theirs, lines = published(study), []
    for method in yaml.safe_load((ROOT / f"conf/experiment/{study}.yaml").read_text())["methods"]:
        line = [method]
        for _, score, style, where in columns:
            own, printed = (matching(each, where | {"method": method}, score) for each in (rows, theirs))
            ours, brackets = spread(own, style), spread(printed, style)
            line.append(f"{ours} ({brackets})" if ours and brackets else ours)
        lines += [line] if any(line[1:]) else []
    return markdown(["Method", *(column[0] for column in columns)], lines)


def matching(rows: pd.DataFrame, where: dict[str, object], score: str) -> pd.Series:
    if not {score, *where} <= set(rows):
        return pd.Series([], dtype=float)
    return rows.loc[np.all([rows[key] == value for key, value in where.items()], axis=0), score]


def completion_table(rows: pd.DataFrame, study: str) -> str:
    rates = sorted(rows["sampling.rate"].unique())
    columns: list[Column] = [(f"{rate:.0%}", "psnr", ".1f", {"sampling.rate": rate}) for rate in rates]
    last, where = columns[-1][0], columns[-1][3]
    columns += [(f"SSIM at {last}", "ssim", ".2f", where), (f"Seconds at {last}", "runtime_s", ".2f", where)]
    return by_method(columns, rows, study)


def scores_table(*scores: tuple[str, str, str]) -> Table:
    return lambda rows, study: by_method([(*score, {}) for score in scores], rows, study)


def transform_table(rows: pd.DataFrame, study: str) -> str:
    papers, ours = (rows[rows["method"] == method] for method in ("TRPCA", "TRPCA, our defaults"))
    quantities = [
        ("Energy ratio", papers, "energy_ratio", ".4f"),
        ("PSNR ceiling, dB", papers, "psnr_ceiling", ".1f"),
        ("PSNR with the paper's λ, dB", papers, "psnr", ".2f"),
        ("PSNR with the default λ, dB", ours, "psnr", ".2f"),
        ("Seconds with the paper's λ", papers, "runtime_s", ".1f"),
    ]
    lines = [
        [title, *(spread(part[score], style) for _, part in own.groupby("transform.p"))]
        for title, own, score, style in quantities
    ]
    table = markdown(["p", *(f"{p:.0f}" for p in sorted(rows["transform.p"].unique()))], lines)
    return f"{table}\n\nThe noisy input scores {spread(papers['psnr_input'], '.2f')} dB."


def phase_table(rows: pd.DataFrame, study: str) -> str:
    won = rows.assign(won=rows["rse"] <= SUCCESS)
    always = won.groupby(["data.rank", "sampling.delta", "sampling.p"])["won"].all().unstack()
    onwards = always.iloc[:, ::-1].cummin(axis=1).iloc[:, ::-1]
    least = onwards.idxmax(axis=1).where(onwards.any(axis=1)).unstack()
    lines = [[str(rank), *(f"{p:g}" for p in line)] for rank, line in least.iterrows()]
    lost = ", ".join(f"`{name}` ({count})" for name, count in won.loc[~won["won"], "status"].value_counts().items())
    return (
        f"{won['won'].sum()} of {len(won)} trials reach an RSE of {SUCCESS:g}. The others end with the status {lost}. "
        "Every trial succeeds at or above these values of p:\n\n"
        + markdown(["Rank", *(f"δ = {delta:g}" for delta in least.columns)], lines)
    )


def convergence_table(*keys: str) -> Table:
    def table(rows: pd.DataFrame, study: str) -> str:
        groups = rows.drop_duplicates(["method", *keys, "trial"]).groupby(["method", *keys], sort=False)
        scores = {"RSE": ("rse", ".1e"), "Iterations": ("iterations", ".1f"), "Seconds": ("runtime_s", ".1f")}
        lines = [
            [method, *(f"{value:g}" for value in values), *(spread(part[s], style) for s, style in scores.values())]
            for (method, *values), part in groups
        ]
        return markdown(["Method", *(f"`{key}`" for key in keys), *scores], lines)

    return table


def traffic_table(rows: pd.DataFrame, study: str) -> str:
    cases = rows["case"].unique()
    return "\n\n".join(
        f"{title} in the gaps:\n\n" + by_method([(case, score, style, {"case": case}) for case in cases], rows, study)
        for title, score, style in (("MAPE", "gap_mape", ".4f"), ("RMSE", "gap_rmse", ".2f"))
    )


SECONDS = ("Seconds", "runtime_s", ".2f")
TABLES: dict[str, Table] = {
    "su_table_2_3": completion_table,
    "su_table_2_2": completion_table,
    "su_table_2_4": completion_table,
    "su_table_3_1": scores_table(("PSNR, dB", "background_psnr", ".1f"), SECONDS),
    "su_figure_2_5": scores_table(("PSNR, dB", "psnr", ".1f"), ("SSIM", "ssim", ".2f"), SECONDS),
    "su_figure_2_6": phase_table,
    "su_figure_2_6_full": convergence_table("data.rank", "sampling.delta", "sampling.p"),
    "su_figure_2_7": convergence_table("data.rank", "sampling.rate", "sampling.delta"),
    "su_figure_3_2": convergence_table("data.rank", "noise.c"),
    "rit_video": transform_table,
    "rit_synthetic": transform_table,
    "lrtc_hangzhou": traffic_table,
    "rctv_demo": scores_table(("MPSNR, dB", "mpsnr", ".2f"), SECONDS),
    "mvetlc_table_4": scores_table(
        *(
            (title, score, ".2f")
            for title, score in {"ACC": "acc", "NMI": "nmi", "F": "f_measure", "ARI": "ari"}.items()
        )
    ),
}
#: Plots only: the data's terms do not let the project carry pictures of them.
PICTURES = {"su_table_2_3": "sweep_sampling_rate", "su_figure_2_6": "phase_transition", "su_figure_2_7": "convergence"}


def section(folder: Path, study: str) -> str:
    """The commands that finished, their trials and hours, the table, and the picture."""
    log = [entry for line in (folder / "log.jsonl").open() if (entry := json.loads(line))["study"] == study]
    if not (commands := [command for command in COMMANDS[study] if any(_ran(entry, command) for entry in log)]):
        return "Not run."
    rows = pd.read_csv(folder / study / "results.csv")
    trials, hours = rows["trial"].nunique(), sum(entry["cpu_s"] for entry in log) / 3600
    parts = [
        "\n".join(["```sh", *(f"trpca-run -m {command} scale=paper" for command in commands), "```"]),
        f"Trials: {trials}. CPU hours: {hours:.2f}.",
        TABLES[study](rows, study),
    ]
    if name := PICTURES.get(study):
        (PAGE.parent / PAGE.stem).mkdir(exist_ok=True)
        with Image.open(folder / study / "figures" / f"{name}.png") as picture:
            picture.thumbnail((1200, 1200))
            picture.convert("RGB").quantize(128).save(PAGE.parent / PAGE.stem / f"{study}.png", optimize=True)
        parts.append(f"![{name.replace('_', ' ').capitalize()}]({PAGE.stem}/{study}.png)")
    return "\n\n".join(parts)


def _ran(entry: dict[str, object], command: str) -> bool:
    return entry["command"] == command and entry["code"] == 0


def write_page(folder: Path) -> None:
    """For each study in the folder, replace what stands between its `<!-- STUDY -->` and the next `<!-- end -->`."""

    def rewritten(block: re.Match[str]) -> str:
        study = block[1]
        return f"<!-- {study} -->\n{section(folder, study)}\n<!-- end -->" if (folder / study).exists() else block[0]

    PAGE.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", rewritten, PAGE.read_text("utf-8"), flags=re.S), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["run", "page"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=list(COMMANDS))
    arguments = parser.parse_args()
    if unknown := [study for study in arguments.studies if study.partition(":")[0] not in COMMANDS]:
        parser.error(f"{unknown[0]} is no study; choose from {', '.join(COMMANDS)}")
    if arguments.action == "page":
        write_page(arguments.folder)
    elif "TRPCA_REFERENCE_DIR" not in os.environ:
        parser.error("set TRPCA_REFERENCE_DIR to the folder of real data")
    else:
        run(arguments.folder, arguments.studies)


if __name__ == "__main__":
    main()
