"""What `restore` says is in terms of its own arguments and result."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trpca_cli
from trpca_cli import restore
from trpca_cli.library.wording import for_python

OF_THE_COMMAND = re.compile(r"\b(data|solver)\.[a-z]|solver=|\.csv|\.npy|saved arrays|file's order")


def weather(count=300):
    rng, steps = np.random.default_rng(0), np.arange(count)
    values = np.sin(steps[:, None] / 24 * 2 * np.pi + [0, 1, 2]) + rng.normal(0, 0.05, (count, 3))
    frame = pd.DataFrame(values, pd.date_range("2024", periods=count, freq="h"), ["heat", "wind", "damp"])
    frame.iloc[10::17, 0] = np.nan
    return frame


def test_notes_name_only_arguments_and_attributes_that_exist():
    frame = weather().assign(site="north")
    frame.iloc[[50, 120, 200], 1] = -9999
    result = restore(frame.drop(frame.index[70:73]).sample(frac=1, random_state=0))
    told = " ".join(result.notes)
    assert not OF_THE_COMMAND.search(told) and "column 1" not in told
    assert "add fill=-9999" in told and "result.suspects" in told
    assert all(hasattr(result, name) for name in re.findall(r"result\.(\w+)", told))
    assert set(re.findall(r"(\w+)=", told)) <= set(inspect.signature(restore).parameters)


def test_errors_name_arguments_too():
    with pytest.raises(ValueError, match=r"^period=500 must be"):
        restore(weather(), period=500)


def test_every_sentence_that_restore_can_reach_has_a_python_form():
    package = Path(trpca_cli.__file__).parent
    files = [path for path in package.glob("restoration/**/*.py") if path.name != "stated.py"]  # It needs other keys.
    files += [package / f"formats/tables/{name}.py" for name in ("timeline", "long_form", "stamps")]
    for path in files:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                assert not OF_THE_COMMAND.search(for_python(node.value)), (path.name, node.value)


@pytest.mark.parametrize(("name", "label"), [(None, "Time"), ("logged", "logged")])
def test_the_plot_names_its_time_axis(name, label):
    frame = weather(100).rename_axis(name)
    for data in (frame, frame["heat"], frame.iloc[[0, *range(100)]]):
        assert restore(data).plot().axes[-1].get_xlabel() == label


def test_only_columns_with_delivered_fills_have_an_error():
    frame = weather().drop(weather().index[100:105])
    result = restore(frame)
    assert result.errors[["variable", "gaps"]].to_numpy().tolist() == [["heat", frame["heat"].isna().sum()]]
    complete = restore(frame.drop(columns="heat"))
    assert complete.errors.empty and "typical error" not in " ".join(complete.notes)
