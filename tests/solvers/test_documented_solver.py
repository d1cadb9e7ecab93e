"""The worked example in the docs keeps the contract."""

import re
from pathlib import Path

import pytest

from trpca_cli.checks import CHECKS

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-solver.md"


@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    check(names["Mine"])
