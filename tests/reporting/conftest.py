import json
import shutil
import subprocess
import sys

import pytest

from trpca_cli.cli.report import main
from trpca_cli.store.folder import Folder
from trpca_cli.store.records import Command, Identity, Record

ARTICLE = r"""\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}
\begin{table*}\centering\caption{Across the page.}\input{main_table}\end{table*}
\begin{table}\centering\caption{In one column.}\input{main_table}\end{table}
\end{document}"""


@pytest.fixture
def report(monkeypatch, capsys):
    """Runs `trpca-report`, and returns its exit code and what it complained of."""

    def command(*words, figures=True):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["trpca-report", *map(str, words)])
            if not figures:
                patch.setattr("trpca_cli.reporting.report._write_figures", lambda *_: [])
            main()
        return ended.value.code, capsys.readouterr().err

    return command


@pytest.fixture
def typeset():
    """Compiles a document in a folder, and requires that everything fits its page."""

    def compile_in(folder, document=ARTICLE):
        if not shutil.which("pdflatex"):
            pytest.skip("needs pdflatex")
        (folder / "article.tex").write_text(document)
        command = ["pdflatex", "-halt-on-error", "article.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout[-600:]
        assert b"Overfull" not in done.stdout and b"too large" not in done.stdout

    return compile_in


@pytest.fixture
def planted(tmp_path):
    """Writes trials with given scores into `tmp_path / "planted"`, as one more command, and returns the folder."""

    def plant(trials, code="a", **experiment):
        """`trials` maps a method, a file and a rate to a PSNR for each trial; None is a trial that failed."""
        folder, names = Folder(tmp_path / "planted"), []
        with folder.writing():
            for (method, file, rate, *others), scores in trials.items():
                settings = {"method": method, "mode": "benchmark", "data": "image", "data.path": f"/photos/{file}.png"}
                settings |= {"sampling": "bernoulli", "sampling.rate": rate, "noise": "none", "solver": "mine"}
                settings |= dict(others)
                request = "-".join(map(str, [method, file, rate, *dict(others).values()]))
                names.append(f"{request}-{code}")
                identity = Identity(
                    request=request,
                    configuration=names[-1],
                    source=file,
                    observations=f"{file} {rate} {settings['sampling']}",
                    data_digest=file,
                    code_digest=code + file * (settings["solver"] == "imported"),
                )
                for trial, psnr in enumerate(scores):
                    row = {"status": "failed", "reason": "planted"}
                    row = row if psnr is None else {"status": "converged", "psnr": psnr, "rse": 10 ** (-psnr / 20)}
                    key = f"{names[-1]}-{trial}"
                    record = Record(key=key, trial=trial, run=folder.run, identity=identity, settings=settings, row=row)
                    folder.record_path(key).parent.mkdir(exist_ok=True)
                    folder.record_path(key).write_text(json.dumps(record.model_dump()))
            experiment = {"name": "planted", "title": "Planted", "scores": ["psnr", "rse"]} | experiment
            facts = {"command": "", "versions": {}, "hardware": "", "scale": "quick", "notes": []}
            started = len(folder.commands())
            folder.write_command(
                Command(name=folder.run, started=started, experiment=experiment, configurations=names, **facts)
            )
        return folder.path

    return plant
