"""Spell a repaired value as its column spells the others."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from trpca_cli.formats.tables.cells import LOGICAL

_MOST_DIGITS = 14


@dataclass(frozen=True)
class Digits:
    #: The most decimals and significant digits that the column's values need; None for no limit.
    decimals: int | None = None
    significant: int | None = None
    #: A format such as ".2f", if all of the column's cells have it.
    fixed: str | None = None
    #: How a logical column spells 0 and 1.
    words: tuple[str, str] | None = None

    @classmethod
    def of(cls, values: np.ndarray, cells: Collection[str], mark: str) -> Self:
        """`values` are the column's observations, and `cells` the spelling of some."""
        if (words := [cell.strip() for cell in cells]) and all(word.lower() in LOGICAL for word in words):
            case = str.upper if words[0].isupper() else str.lower if words[0].islower() else str.title
            return cls(words=(case("false"), case("true")))
        values = np.abs(values[np.isfinite(values) & (np.abs(values) > 1e-300)])
        if not values.size:
            return cls()
        decimals = _decimals(values)
        mantissa_decimals = _decimals(values / 10 ** np.floor(np.log10(values)))
        # One more, so that 10.01 is not cut short in a column that ends at 9.99.
        significant = None if mantissa_decimals is None else mantissa_decimals + 2
        endings = [re.search(rf"[{mark}](\d+)(?:([eE])[+-]?\d+)?$", cell.strip()) for cell in cells]
        forms = {ending and (len(ending[1]), ending[2] or "f") for ending in endings}
        form = forms.pop() if len(forms) == 1 else None
        needed = decimals if form and form[1] == "f" else mantissa_decimals
        is_fixed = form and (form[0] > _MOST_DIGITS if needed is None else form[0] >= needed)
        return cls(decimals, significant, f".{form[0]}{form[1]}" if form and is_fixed else None)

    def spell(self, value: np.floating) -> str:
        number = float(str(value))
        if self.words:
            return self.words[number >= 0.5]
        # Many decimals are the sign of a column that was rounded to significant digits.
        if self.significant is not None and (self.decimals is None or self.decimals > self.significant):
            number = float(f"{number:.{self.significant}g}")
        if self.decimals is not None:
            number = round(number, self.decimals) + 0.0
        return format(number, self.fixed) if self.fixed else repr(number).removesuffix(".0")


def _decimals(values: np.ndarray) -> int | None:
    for decimals in range(_MOST_DIGITS):
        values = values[np.abs(np.round(values, decimals) - values) > 1e-15 * values]
        if not values.size:
            return decimals
    return None
