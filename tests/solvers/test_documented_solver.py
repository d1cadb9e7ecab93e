"""The worked examples in the docs keep the contract."""

import re
from pathlib import Path

import pytest

from trpca_cli.checks import CHECKS

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-solver.md"


def documented(name):
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    names = {"__name__": __name__}
    exec(next(example for example in examples if f"class {name}(" in example), names)
    return names[name]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", ["Mine", "Log"])
def test_contract(name, check):
    check(documented(name))
