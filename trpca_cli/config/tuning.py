"""What tuning may vary: the keys whose values are candidates, and a range of values to search."""

import math
from typing import Literal, NamedTuple

Select = Literal["validation", "oracle"]
#: The column of `results.csv` by which `select=validation` chooses.
VALIDATION_ERROR = "validation_error"


def is_tunable(key: str) -> bool:
    """Whether its values are candidates for one method. Those of any other key are other methods or cases."""
    return key.partition(".")[0] in ("solver", "transform") and key not in ("solver", "solver.label")


class Range(NamedTuple):
    low: float
    high: float
    is_log: bool = False
    is_integer: bool = False

    def __str__(self) -> str:
        interval = f"interval({self.low:g},{self.high:g})"
        return f"tag(log,{interval})" if self.is_log else interval

    def at(self, share: float) -> float:
        """The value this share of the way from `low` to `high`, on the range's scale."""
        low, high = self.low, self.high
        return self.rounded(low * (high / low) ** share if self.is_log else low + share * (high - low))

    def share_of(self, value: float) -> float:
        """The inverse of `at`."""
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def rounded(self, value: float) -> float:
        """To the digits that a paper would print: three, and more in a narrow range."""
        if self.is_integer:
            return round(value)
        digits = 3 + max(0, round(math.log10(max(-self.low, self.high) / (self.high - self.low))))
        return float(min(max(float(f"{value:.{digits}g}"), self.low), self.high))
