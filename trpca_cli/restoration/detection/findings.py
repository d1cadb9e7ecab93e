"""What the screen hands back."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

import numpy as np


class Kind(Enum):
    """What was found, in the singular and the plural, and why it stands out."""

    SENTINEL = "value", "values", "far outside the range of all the others, like a code for missing data"
    STRAY = "lone value", "lone values", "far outside the range of all the others"
    COLLAR = "wide border region", "wide border regions", "holding a code for missing data, which data.fill can name"
    FRAME = "frame or slice", "frames or slices", "blank or garbled, between sound ones"
    FLASH = "frame", "frames", "blank or unlike the next, as after a fault, but also in a flash or at a film's end"
    LINE = "row or column", "rows or columns", "dead, or unlike the lines on both sides from end to end"
    LOST_LINE = "line of one frame", "lines of one frame", "blank or garbled, where the next frames show content"
    STUCK = "pixel or trace", "pixels or traces", "stuck at one value while all around it change"
    HOT = "pixel or trace", "pixels or traces", "always far brighter, darker or noisier than all around it"
    SPECK = (
        "speck",
        "specks",
        "far brighter or darker than all around it and not blurred, like a hot pixel or cosmic ray",
    )
    #: A speck that is not wild, which may be one of a population.
    IMPULSE = "entry", "entries", "far brighter or darker than all around it"
    POINT = "small spot", "small spots", "standing out as a fault would, but also a star, a glint or a small object"

    def note(self, count: int, entries: int, replaced: bool) -> str:
        one, many, reason = self.value
        found = f"{count:,} {one if count == 1 else many}" + (f" ({entries:,} values)" if entries != count else "")
        return f"Replaced {found}: {reason}." if replaced else f"Kept, but listed as suspect, {found}: {reason}."


@dataclass(frozen=True)
class Finding:
    kind: Kind
    #: Whether it is clearly damage.
    certain: bool
    #: The number of units, such as lines.
    count: int
    #: The flat indices of their observations.
    entries: np.ndarray
    #: A rough value for each, if they may well be content and so stay in the fit.
    expected: np.ndarray | None = None

    def among(self, chosen: np.ndarray) -> Self:
        expected = None if self.expected is None else self.expected[chosen]
        return replace(self, count=min(self.count, int(chosen.sum())), entries=self.entries[chosen], expected=expected)
