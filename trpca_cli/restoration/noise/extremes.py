"""What the lowest and highest observations show of the kind of noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

#: About the entries that are looked at, in runs of three along the first axis.
_SAMPLE = 100_000
#: An extreme is shared if this share of the entries have it while their neighbours do not, as a mask's never would.
_SHARED = 0.001


@dataclass(frozen=True)
class Extremes:
    lowest: float
    highest: float
    #: Whether noisy entries pile up at each, as counts do at zero and clipped values at both. Magnitudes never do.
    floored: bool
    capped: bool
    #: The step between the lowest values, if they are evenly spaced as counts are; else 0.
    step: float
    count: int

    @classmethod
    def of(cls, values: np.ndarray, trusted: np.ndarray) -> Self:
        ends = float(values.min(where=trusted, initial=np.inf)), float(values.max(where=trusted, initial=-np.inf))
        places = np.arange(0, values.size, values.size // _SAMPLE | 1)
        places = places[trusted.ravel()[places]]
        before, sample, after = (
            values.ravel().take(places + shift * values[0].size, mode="wrap") for shift in (-1, 0, 1)
        )
        lone = sample[(sample != before) & (sample != after)]
        floored, capped = (bool(np.count_nonzero(lone == end) > 2 + _SHARED * len(sample)) for end in ends)
        steps = np.diff(np.unique(sample)[:40])
        step = float(steps.min()) if len(steps) else 0.0
        even = step and np.abs(steps / step - np.round(steps / step)).max() < 0.01 and np.median(steps) < 3 * step
        return cls(*ends, floored, capped, step * bool(even), int(np.count_nonzero(trusted)))

    @property
    def clips(self) -> tuple[float, float]:
        return self.lowest if self.floored else -np.inf, self.highest if self.capped else np.inf
