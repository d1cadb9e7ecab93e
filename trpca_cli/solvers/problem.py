"""All that a solver may see: observed values, their mask, a transform and a random stream."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.stacks import to_stack
from trpca_cli.algebra.transforms import DFT, Transform
from trpca_cli.roles import Roles


@dataclass(frozen=True)
class Problem:
    """Solvers work in scaled units, where the largest observed magnitude is 1, and return stacks in those units."""

    #: n1 × n2 × n3 in the user's units. Read it through `stack` or `block`, which scale it and hide the gaps.
    values: np.ndarray
    #: True where observed; None when everything is.
    mask: np.ndarray | None
    #: The user's units per scaled unit.
    scale: float
    dtype: np.dtype
    transform: Transform
    rng: np.random.Generator
    #: One for each of `lengths`.
    roles: Roles = (None, None, None)
    #: The axes whose product is n3, if the tensor has more than three.
    tube_axes: tuple[int, ...] = ()
    #: False where data cannot exist, so that a gap there is no gap to fill; None if they can everywhere.
    domain: np.ndarray | None = None
    #: What was taken off all of `values`, for a model that needs their true zero.
    offset: float = 0.0
    #: What each variable's `values` were divided by, in C order; None without variables.
    variable_scales: np.ndarray | None = None

    @property
    def lengths(self) -> tuple[int, ...]:
        """The tensor's own axes, three to five."""
        return (*self.shape[:2], *self.tube_axes) if self.tube_axes else self.shape

    @property
    def split_shape(self) -> tuple[int, ...]:
        """The shape of a stack with its tube axes apart, in which the tensor's axis a is axis a − 2."""
        return (*self.lengths[2:], *self.shape[:2])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def observed_share(self) -> float:
        return 1.0 if self.mask is None else int(np.count_nonzero(self.mask)) / self.mask.size

    @property
    def seen(self) -> np.ndarray:
        """The mask, which is an array even if nothing is missing."""
        return np.ones(self.shape, bool) if self.mask is None else self.mask

    @property
    def gaps(self) -> np.ndarray:
        """True where an entry is missing though data can exist."""
        return ~self.seen if self.domain is None else self.domain & ~self.seen

    @property
    def has_gaps(self) -> bool:
        """Whether an entry is missing where data can exist."""
        return self.mask is not None and (self.domain is None or bool(self.gaps.any()))

    def stack(self) -> np.ndarray:
        """A new n3 × n1 × n2 stack of the observations, with zeros in the gaps."""
        n1, n2, n3 = self.shape
        stack = np.empty((n3, n1, n2), self.dtype)
        parallel_map(lambda rows: np.copyto(stack[:, rows], self._scaled(rows).transpose(2, 0, 1)), blocks(n1, n2 * n3))
        return stack

    def tensor(self) -> np.ndarray:
        """The same values as `stack`, in a new n1 × n2 × n3 tensor."""
        tensor = np.empty(self.shape, self.dtype)
        parallel_map(lambda rows: np.copyto(tensor[rows], self._scaled(rows)), blocks(len(tensor), tensor[0].size))
        return tensor

    def observed(self) -> np.ndarray:
        """In the user's units, with the tensor's own axes and NaN in the gaps."""
        return (self.values if self.mask is None else np.where(self.mask, self.values, np.nan)).reshape(self.lengths)

    def mask_stack(self) -> np.ndarray | None:
        """True where observed, in the layout of `stack`; None if nothing is missing."""
        return None if self.mask is None else to_stack(self.mask)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Stacks of the observations and of the mask, on these rows and columns only."""
        index = np.ix_(rows, columns)
        values = to_stack(self._scaled(index))
        return values, np.ones(values.shape, bool) if self.mask is None else to_stack(self.mask[index])

    def _scaled(self, index: slice | tuple[np.ndarray, ...]) -> np.ndarray:
        values = self.values[index] if self.mask is None else zeroed(self.values[index], self.mask[index])
        return np.divide(values, self.scale, dtype=np.result_type(values, self.dtype)).astype(self.dtype, copy=False)

    def part(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Self:
        """The problem on some rows and columns."""
        mask = None if self.mask is None else self.mask[rows][:, columns]
        domain = None if self.domain is None else self.domain[rows][:, columns]
        return replace(self, values=self.values[rows][:, columns], mask=mask, domain=domain)

    def without(self, hidden: np.ndarray) -> Self:
        """The problem with the entries of an n1 × n2 × n3 mask turned into gaps."""
        return replace(self, mask=~hidden if self.mask is None else self.mask & ~hidden)

    def unfolded(self) -> "Problem":
        """The (n1·n2) × n3 × 1 problem that matrix solvers see; a matrix stays as it is."""
        n1, n2, n3 = self.shape
        shape = (n1, n2, 1) if n3 == 1 else (n1 * n2, n3, 1)
        mask = None if self.mask is None else self.mask.reshape(shape)
        domain = None if self.domain is None else self.domain.reshape(shape)
        roles = self.roles if n3 == 1 else (None, None if self.tube_axes else self.roles[2], None)
        return Problem(self.values.reshape(shape), mask, self.scale, self.dtype, DFT(1), self.rng, roles, (), domain)


def zeroed(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`np.where(mask, values, 0)`, by clearing bits: five times as fast on a random mask, and as safe against NaN."""
    bits = np.dtype(f"u{values.itemsize}")
    return (values.view(bits) * mask).view(values.dtype)


def observations(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The stack and its mask, which is an array even if nothing is missing."""
    stack, mask = problem.stack(), problem.mask_stack()
    return stack, np.ones(stack.shape, bool) if mask is None else mask
