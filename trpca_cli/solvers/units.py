"""Each variable's own centre and scale, and the offset of data that single precision could not resolve."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.roles import Role, Roles, axes_with

#: The share of a variable's values, at each end, that has no say in its scale; at least one value has none.
_TAIL = 0.05
#: Among fewer values than this, one that differs from all the others need not be wild.
_FEW = 8
#: An offset of this many spreads is taken off. A smaller one costs under two digits, and taking it off can add a rank.
LARGE_OFFSET = 30
#: Values are handed on no farther than this many scales from their centre, so that their squares stay in range.
_FARTHEST = 1e6
#: Two indices are in different units if their scales differ by this factor, or their centres by this many scales.
_OTHER_SCALE, _OTHER_CENTRE = 10, 3
#: The share of neighbouring indices that must differ so. Gaussian factors of rank 1 reach 13% by chance.
_OFTEN = 0.3
#: A matrix with no more columns than this is hardly a picture, so that one odd column is evidence enough.
_HANDFUL = 24
_SAMPLE = 100_000


def by_variable(tensor: np.ndarray, axes: list[int]) -> np.ndarray:
    """A matrix with a column for each index of these axes."""
    moved = np.moveaxis(tensor, axes, range(-len(axes), 0))
    return moved.reshape(-1, int(np.prod([tensor.shape[axis] for axis in axes])))


class Ranked:
    """Order statistics of each column of a matrix with NaN in its gaps; they are NaN for an empty column."""

    def __init__(self, columns: np.ndarray) -> None:
        self._sorted = np.sort(columns, axis=0)
        self.counts = np.count_nonzero(~np.isnan(columns), axis=0)

    def ends(self, share: float, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest values, but for this share at each end, and for `least` values if there are a few."""
        skipped = np.maximum((share * self.counts).astype(int), least * (self.counts > 3 * least))
        return self._at(skipped), self._at(self.counts - 1 - skipped)

    @property
    def median(self) -> np.ndarray:
        return self._at((self.counts - 1) // 2) / 2 + self._at(self.counts // 2) / 2

    @property
    def spread(self) -> np.ndarray:
        """The range of most values. It is 0 only if all are equal, or all but a lone one at either end."""
        usual, sparse, whole = (high - low for low, high in (self.ends(_TAIL), self.ends(0), self.ends(0, 0)))
        return np.where(usual > 0, usual, np.where((sparse > 0) | (self.counts >= _FEW), sparse, whole))

    def _at(self, ranks: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self._sorted, ranks[None].clip(0), axis=0)[0].astype(np.float64)


@dataclass(frozen=True)
class Units:
    """A value in the user's units is `centre + scale × z`. The arrays broadcast to the tensor."""

    centre: np.ndarray
    scale: np.ndarray
    #: The variables that have one value, and those that have none.
    constant: np.ndarray
    empty: np.ndarray

    def standardised(self, observed: np.ndarray, dtype: np.dtype) -> np.ndarray:
        values = observed - self.centre
        with np.errstate(over="ignore"):
            values /= self.scale
        if self.centre.size > 1:
            values.clip(-_FARTHEST, _FARTHEST, out=values)
        return values.astype(np.result_type(observed, dtype), copy=False)

    def restored(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        values = values * self.scale + self.centre
        if self.constant.any():
            np.copyto(values, self.centre, where=self.constant & np.isnan(observed))
        return values

    def restored_excess(self, excess: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """An observation's excess over its expected value, with what `standardised` cut off."""
        reach = _FARTHEST * self.scale if self.centre.size > 1 else np.inf
        cut = observed - observed.clip(self.centre - reach, self.centre + reach)
        return np.where(excess == 0, 0, excess * self.scale + cut)


def find_units(observed: np.ndarray, roles: Roles, offset: float) -> Units | None:
    """None if the values can stay as they are. Unless `offset` is 0, one of more spreads than that is taken off."""
    if axes := axes_with(roles, Role.VARIABLE):
        ranked = Ranked(by_variable(observed, axes))
        lowest, highest = ranked.ends(0, 0)
        scale = np.select([ranked.spread > 0, highest > lowest], [ranked.spread, highest - lowest], 1)
        shape = [length if axis in axes else 1 for axis, length in enumerate(observed.shape)]
        numbers = np.nan_to_num(ranked.median), scale, ranked.spread == 0, ranked.counts == 0
        return Units(*(each.reshape(shape) for each in numbers))
    if offset:
        ranked = Ranked(some_rows(observed.reshape(-1, 1)))
        if abs(ranked.median) > offset * ranked.spread > 0:
            return Units(ranked.median, np.ones(1), np.zeros(1, bool), np.zeros(1, bool))
    return None


def never_negative(observed: np.ndarray, trusted: np.ndarray, roles: Roles) -> np.ndarray:
    """For each variable, broadcastable to the tensor: whether none of its trusted observations is negative."""
    others = tuple(axis for axis, role in enumerate(roles) if role is not Role.VARIABLE)
    return ~np.any((observed < 0) & trusted, axis=others, keepdims=True)


def with_evident_variables(observed: np.ndarray, roles: Roles) -> Roles:
    """An undeclared axis holds variables if its indices are evidently in different units.

    Only the last axis is looked at, and a wide matrix's first. Beyond a matrix the centres do not count, since
    colours and frames can be far apart in one unit.
    """
    axes = [axis for axis, length in enumerate(observed.shape) if length > 1]
    if Role.VARIABLE in roles or len(axes) < 2:
        return roles
    is_matrix = len(axes) == 2
    wide = is_matrix and observed.shape[axes[0]] < observed.shape[axes[1]]
    for axis in [axes[0]] * wide + [axes[-1]]:
        if roles[axis] is None and _differ_in_units(Ranked(some_rows(by_variable(observed, [axis]))), is_matrix):
            return (*roles[:axis], Role.VARIABLE, *roles[axis + 1 :])
    return roles


def some_rows(columns: np.ndarray) -> np.ndarray:
    count = max(_SAMPLE // columns.shape[1], 200)
    return columns if len(columns) <= count else columns[np.random.default_rng(0).integers(len(columns), size=count)]


def _differ_in_units(ranked: Ranked, is_matrix: bool) -> bool:
    low, high = ranked.ends(_TAIL)
    varied = (high > low) & (ranked.counts >= _FEW)
    centres, scales = ranked.median[varied], (high - low)[varied]
    if len(scales) < 2:
        return False
    apart = is_matrix & (np.abs(np.diff(centres)) > _OTHER_CENTRE * (scales[1:] + scales[:-1]) / 2)
    if is_matrix and len(varied) <= _HANDFUL and (apart.any() or scales.max() > _OTHER_SCALE**2 * scales.min()):
        return True
    return bool(np.mean(apart | (np.abs(np.diff(np.log(scales))) > np.log(_OTHER_SCALE))) >= _OFTEN)
