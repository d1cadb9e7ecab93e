"""Between the numbers that a file stores and the values that they stand for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

#: Entries converted at once, which bounds the temporary arrays.
_BLOCK = 2**20
#: In stored units. A scale in single precision moves a 16-bit number by under a tenth of this.
_SAME_NUMBER = 0.1


def value_range(parts: Iterable[np.ndarray], without: float | None = None) -> tuple[float, float]:
    """The lowest and the highest finite value in all parts; NaN if there is none."""
    low = high = np.nan
    for part in parts:
        if (known := part[np.isfinite(part) & (part != without)]).size:
            low, high = np.fmin(low, float(known.min())), np.fmax(high, float(known.max()))
    return float(low), float(high)


@dataclass(frozen=True)
class Encoding:
    """value = stored · scale + offset, unless the stored number is one of `gaps` or lies outside `valid`."""

    stored: np.dtype
    #: As NumPy scalars, these two set the precision of the values.
    scale: float | np.floating = 1
    offset: float | np.floating = 0
    #: The first is the one that is written.
    gaps: tuple[np.generic, ...] = ()
    valid: tuple[float, float] = (-np.inf, np.inf)
    #: A narrower range than the type's, as for 12 bits in 16. It marks no gaps.
    storable: tuple[float, float] = (-np.inf, np.inf)
    #: What the file may state anew, so that its integers can hold other values.
    adjustable: Literal["nothing", "scale", "scale and offset"] = "nothing"

    def with_gaps(self, *numbers: float) -> "Encoding":
        """A number that the stored type cannot hold marks nothing."""
        with np.errstate(over="ignore", invalid="ignore"):
            cast = [(np.array([number]).astype(self.stored)[0], number) for number in numbers]
        held = [stored for stored, number in cast if self.stored.kind == "f" or stored == number]
        return replace(self, gaps=(*self.gaps, *held))

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        if self.is_scaled:
            return np.result_type(self.stored, np.float32, np.asarray(self.scale), np.asarray(self.offset))
        has_gaps = self.gaps or np.isfinite(self.valid).any()
        return np.promote_types(self.stored, np.float32) if has_gaps else self.stored

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest number to store."""
        least, most = max(self.valid[0], self.storable[0]), min(self.valid[1], self.storable[1])
        if self.stored.kind == "f":
            top = float(np.finfo(self.stored).max)
            return max(-top, least), min(top, most)
        low, high = (0, 1) if self.stored.kind == "b" else (np.iinfo(self.stored).min, np.iinfo(self.stored).max)
        # The largest 64-bit integers round up as floats, and would wrap.
        top = float(high) if float(high) <= high else float(np.nextafter(float(high), 0))
        return max(low, np.ceil(least)), min(top, np.floor(most))

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """May return `stored` itself, but never changes it."""
        values = stored.astype(self.dtype, copy=False)
        if self.is_scaled:
            values = values * self.scale + self.offset
        if self.gaps or np.isfinite(self.valid).any():
            is_gap = np.isin(stored, self.gaps) | (stored < self.valid[0]) | (stored > self.valid[1])
            values = np.where(is_gap, np.nan, values)
        return values

    def pack(self, values: np.ndarray | float) -> np.ndarray:
        """In stored units, but neither rounded nor clipped."""
        return (np.asarray(values, np.float64) - float(self.offset)) / float(self.scale)

    def meant_by(self, fill: float) -> float:
        """The value that a user's mark of gaps stands for, exactly as `decode` gives it.

        Packed integers seldom unpack to the decimals that are typed. A mark past their range is a stored number.
        """
        if not self.is_scaled or self.stored.kind == "f":
            return fill
        (low, high), packed = self.limits, float(self.pack(fill))
        number = packed if low - 0.5 < packed < high + 0.5 else fill
        if not (low <= np.rint(number) <= high and abs(number - np.rint(number)) < _SAME_NUMBER):
            return fill
        return float(replace(self, gaps=()).decode(np.rint([number]).astype(self.stored))[0])

    @property
    def can_rescale(self) -> bool:
        return self.adjustable != "nothing" and self.stored.kind in "iu"

    def holds(self, low: float, high: float) -> bool:
        """Whether these values round to numbers that can be stored. NaN does."""
        numbers, (least, most) = np.rint(self.pack(np.array([low, high]))), self._ends(self.gaps)
        return not ((numbers < least) | (numbers > most)).any()

    def holding(self, low: float, high: float) -> "Encoding":
        """This encoding, or where it cannot hold these values and may be adjusted, the nearest that can."""
        if not self.can_rescale or self.holds(low, high):
            return self
        first, last = sorted(self.pack(np.array([low, high])).tolist())
        precision = np.result_type(np.asarray(self.scale), np.asarray(self.offset), np.float32).type
        if self.adjustable == "scale":
            ends = zip((first, last), self._ends(self.gaps), strict=True)
            return replace(self, scale=precision(self.scale * max([1, *(value / end for value, end in ends if end)])))
        least, most = self._longest_run()

        def moved(stretch: float, shift: float) -> "Encoding":
            scale, offset = float(self.scale), float(self.offset)
            return replace(self, scale=precision(scale * stretch), offset=precision(offset + shift * scale))

        # A shift by whole steps keeps every value, so it is tried first.
        new, margin = moved(1, round(last) - most if round(last) > most else round(first) - least), 0.0
        while not new.holds(low, high) and margin < (most - least) / 2:
            stretch = max(1, (last - first) / (most - least - margin))
            new = moved(stretch, (first + last - stretch * (least + most)) / 2)
            margin = 2 * margin + 1  # The file may state the two numbers less precisely than its integers need.
        return new

    def _longest_run(self) -> tuple[float, float]:
        """Of numbers that can be stored, without the mark of a gap among them."""
        least, most = self.limits
        marks = sorted(mark for mark in map(float, self.gaps) if least <= mark <= most)
        before, after = max(pairwise([least - 1, *marks, most + 1]), key=lambda pair: pair[1] - pair[0])
        return before + 1, after - 1

    def _ends(self, marks: tuple[np.generic, ...]) -> tuple[float, float]:
        """`limits`, without marks of gaps."""
        least, most = self._nearest(np.array(self.limits, float), marks).tolist()
        return float(least), float(most)

    def clip(self, values: np.ndarray, fill: float | None = None) -> np.ndarray:
        """`values` itself, or a copy in which those that no rescaling can store have the nearest value that can be."""
        if self.can_rescale and self.adjustable == "scale and offset":
            return values
        ends = np.array(self._ends(self._marks(fill)))
        if self.can_rescale:
            # Stretching moves an end away from 0, but not across it.
            ends = np.where(ends * [-1, 1] > 0, [-np.inf, np.inf], ends)
        with np.errstate(over="ignore"):
            low, high = np.sort(ends * float(self.scale) + float(self.offset))
        rounding = 0 if self.stored.kind == "f" else abs(float(self.scale)) / 2
        is_beyond = (values < low - rounding) | (values > high + rounding)
        if not is_beyond.any():
            return values
        clipped = values.copy()
        clipped[is_beyond] = np.clip(values[is_beyond].astype(np.float64), low, high)
        return clipped

    def _marks(self, fill: float | None) -> tuple[np.generic, ...]:
        if fill is None:
            return self.gaps
        is_packed = self.is_scaled and self.stored.kind != "f"
        return self.with_gaps(float(np.rint(self.pack(fill)) if is_packed else self.pack(fill))).gaps

    def repack(self, stored: np.ndarray, old: "Encoding") -> np.ndarray:
        """The integers that stand here for what `stored` stands for in `old`. Marks of gaps stay."""
        if (self.scale, self.offset) == (old.scale, old.offset):
            return stored
        exact = self.pack(stored.astype(np.float64) * float(old.scale) + float(old.offset))
        return np.where(np.isnan(old.decode(stored)), stored, self._nearest(exact, self.gaps))

    def encode(
        self, values: np.ndarray, original: np.ndarray, fill: float | None = None, old: "Encoding | None" = None
    ) -> np.ndarray:
        """`original`, the input's stored numbers, with the entries replaced whose values differ.

        `fill` is one more value that means a gap. A NaN keeps the input's mark of a gap, or gets one if there is any.
        `old` is the encoding of `original`, if this one is the result of `holding`.
        """
        stored, marks, old = np.empty(values.shape, self.stored), self._marks(fill), old or self
        step = max(1, _BLOCK // values[0].size)
        for start in range(0, len(values), step):
            new, numbers, out = (array[start : start + step] for array in (values, original, stored))
            with np.errstate(over="ignore", invalid="ignore"):
                out[...] = self.repack(numbers, old)
                before = replace(old, stored=numbers.dtype).decode(numbers)
                # Entries that differ only by the solver's precision are unchanged, and come back bit for bit.
                is_same = new == (before.astype(new.dtype) if new.dtype.kind == "f" else before)
            is_empty = np.isnan(new)
            is_changed = ~(is_same | is_empty)
            out[is_changed] = self._nearest(self.pack(new[is_changed]), marks)
            if self.gaps or self.stored.kind == "f":
                out[is_empty & ~np.isnan(before) & ~np.isin(numbers, marks)] = self.gaps[0] if self.gaps else np.nan
        return stored

    def _nearest(self, exact: np.ndarray, marks: tuple[np.generic, ...]) -> np.ndarray:
        """The closest numbers that can be stored and would not be read as gaps."""
        is_float = self.stored.kind == "f"
        clipped = np.clip(exact, *self.limits)
        nearest = (np.where(np.isinf(exact), exact, clipped) if is_float else np.rint(clipped)).astype(self.stored)
        for mark in marks:
            free = [number for way in (-1, 1) if (number := self._next_free(mark, way, marks)) is not None]
            if free and (hit := nearest == mark).any():
                nearest[hit] = np.where(exact[hit] < np.mean(free, dtype=float), free[0], free[-1])
        return nearest

    def _next_free(self, mark: np.generic, way: int, marks: tuple[np.generic, ...]) -> float | None:
        number: float = mark.item()
        for _ in marks:
            if self.stored.kind == "f":
                with np.errstate(over="ignore"):
                    number = np.nextafter(self.stored.type(number), self.stored.type(way * np.inf)).item()
            else:
                number += way
            if number not in marks:
                break
        return number if self.limits[0] <= number <= self.limits[1] else None
