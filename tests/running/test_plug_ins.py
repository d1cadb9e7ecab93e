"""A solver of one file: its defaults, its help and its errors."""

import re
import sys
from pathlib import Path

import pytest

from trpca_cli.cli import main

SOLVER = """
from trpca_cli.solvers.admm import AdmmSolver, SparseStep, SpectralStep
class Own(AdmmSolver):
    transforms = ("dct", "dft")
    def check(self, shape):
        pass
    def solve(self, problem, driver):
        return self.iterate(problem, driver, SpectralStep(problem), SparseStep())
"""
LINE = "--config-dir mine data=file data.path=smooth.npy"


def write(name, text):
    Path("mine/solver").mkdir(parents=True, exist_ok=True)
    Path(f"mine/solver/{name}.py").write_text(text)


def test_without_a_yaml_it_gets_its_first_transform(run, smooth):
    write("own", SOLVER)
    rows = run(f"-m {LINE} solver=own,tnn").rows.set_index("solver")
    assert rows["transform"].to_dict() == {"own": "dct", "tnn": "dft"} and set(rows["status"]) == {"converged"}
    assert run(f"{LINE} solver=own transform=dft").row["transform"] == "dft"
    assert run(f"{LINE} solver=own transform.p=4").row["transform.p"] == 4


@pytest.mark.parametrize("flag", ["--help", "--cfg job"])
def test_without_a_yaml_it_has_help(tmp_path, monkeypatch, capsys, flag):
    monkeypatch.chdir(tmp_path)
    write("asked", SOLVER)
    monkeypatch.setattr(sys, "argv", f"trpca-run --config-dir mine solver=asked {flag}".split())
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code and re.search("(transform=|name: )dct", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SparseStep())", "SparseStep(), 1)", "own.py, line 8: TypeError"),
        ("SpectralStep(problem)", "SpectralStep(None)", "own.py, line 8: AttributeError"),
        ("pass", "shape[7]", "own.py, line 6: IndexError"),
        ("pass", "pass pass", "own.py cannot be imported: line 6: SyntaxError"),
        ('("dct", "dft")', "unknown", "own.py cannot be imported: line 4: NameError"),
        ('("dct", "dft")', '"dct"', "own.py: transforms must be a tuple"),
        ("pass", "import own_helper", "own_helper.py, line 2: ZeroDivisionError"),
    ],
)
def test_an_error_names_its_file_and_line(run, smooth, monkeypatch, old, new, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("own", SOLVER.replace(old, new))
    write("own_helper", "\n1 / 0")
    done = run(f"{LINE} solver=own")
    assert done.code and message in "".join((done.out + done.err).splitlines()) and "Traceback" not in done.err
