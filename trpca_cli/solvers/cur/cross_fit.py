"""Projected gradient steps on the three blocks of a cross: U = I × J, and the two arms that extend it.

ITCURC, ICURC and RCURC share this iteration. The arms are kept as coefficients on U's singular vectors, and the full
tensor exists only once `assemble` is called.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.lapack import adjoint, squared_norm
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.transforms import Transform
from trpca_cli.algebra.truncation import Triplets, Truncator
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.cur.cross import Cross
from trpca_cli.solvers.cur.cur_factors import CUR
from trpca_cli.solvers.cur.ridge import damped, inverted
from trpca_cli.solvers.problem import Problem

#: Any step under 2 shrinks the residual of a projection. Steps of 1/rate diverge on real scans.
_SAFE_STEP = 1.5
#: How far above the noise a direction must stand. On ill-conditioned tensors 1 stalls, and 1.3 lets spare ones in.
_CLEARANCE = 2.0
#: A step of length 1 writes the observations into the blocks.
WRITE_BACK = [1.0, 1.0, 1.0]

#: Two spectra, n1 × r and r × n2, whose product is an estimate's.
CrossFactors = tuple[np.ndarray, np.ndarray]
#: Gives a complete stack of an estimate on some rows and columns of the cross.
Start = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Block:
    """Stacks of observations and of their mask."""

    values: np.ndarray
    mask: np.ndarray

    def residual(self, estimate: np.ndarray, limit: float | None = None) -> np.ndarray:
        """Observation − estimate, written over `estimate`; 0 in the gaps and wherever it exceeds `limit`."""
        residual = np.subtract(self.values, estimate, out=estimate)
        residual *= self.mask if limit is None else self.mask & (np.abs(residual) <= limit)
        return residual


class CrossData:
    """The observations of U, and of each arm in runs of lines. The row arm is transposed to match the column arm."""

    def __init__(self, problem: Problem, cross: Cross, start: Start | None = None) -> None:
        """With `start`, its values take the place of the observations, and leave no gaps."""

        def read(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if start is None:
                return problem.block(rows, columns)
            values = start(rows, columns)
            return values, np.ones(values.shape, bool)

        self.cross, self.transform = cross, problem.transform
        self.core = Block(*read(cross.rows, cross.columns))
        depth = problem.shape[2]

        def across(part: slice) -> Block:
            stacks = read(cross.rows, cross.other_columns[part])
            return Block(*(np.ascontiguousarray(stack.swapaxes(1, 2)) for stack in stacks))

        def down(part: slice) -> Block:
            return Block(*read(cross.other_rows[part], cross.columns))

        self.arms = (
            parallel_map(down, blocks(len(cross.other_rows), len(cross.columns) * depth)),
            parallel_map(across, blocks(len(cross.other_columns), len(cross.rows) * depth)),
        )
        groups = (*self.arms, [self.core])
        #: The observed share of the column arm, the row arm and U.
        self.rates = [
            sum(int(np.count_nonzero(block.mask)) for block in group) / sum(block.mask.size for block in group)
            for group in groups
        ]

    def load(self, rank: int) -> list[float]:
        """Unknowns per observation in the column arm, the row arm and U."""
        height, width = len(self.cross.rows), len(self.cross.columns)
        unknowns = (rank / width, rank / height, rank * (height + width - rank) / (height * width))
        share = self.transform.p / self.transform.length
        return [share * count / max(rate, 1e-9) for count, rate in zip(unknowns, self.rates, strict=True)]


class _StepLength:
    """Safe at first; longer, up to about 1/rate, only for as long as the block's residual keeps falling fast."""

    def __init__(self, rate: float, load: float) -> None:
        self.value = _SAFE_STEP if rate < 0.6 else 1 / rate / (1 + load / 4)
        self._safe = self.value = min(max(self.value, 1.0), _SAFE_STEP)
        self._longest = max(self._safe, 0.9 / (max(rate, 1e-3) * (1 + load)))
        self._earlier = math.inf

    def observe(self, residual: float) -> None:
        if residual > self._earlier:
            self._longest = max(self._safe, 0.75 * self._longest)
        self.value = min(1.5 * self.value, self._longest) if residual < 0.85 * self._earlier else self._safe
        self._earlier = residual


class CrossFit:
    """A `gradual` fit admits each singular direction only once it stands clear of the step's sampling noise.

    Otherwise a weak direction's place goes to that noise, which settles on a few rows and which U⁺ then amplifies.
    """

    def __init__(self, data: CrossData, rank: int, gradual: bool = False) -> None:
        self.data, self._transform, self._gradual = data, data.transform, gradual
        self._truncate = Truncator(rank)
        dtype = data.core.values.dtype
        self._core = self._transform.empty_spectrum(data.core.values.shape[1:], dtype)
        self._core[...] = 0

        def zeros(*shape: int) -> np.ndarray:
            return np.zeros((len(self._core), *shape), self._core.dtype)

        self._bases = [zeros(rank, len(data.cross.columns)), zeros(rank, len(data.cross.rows))]
        self._coefficients = [[zeros(block.values.shape[1], rank) for block in arm] for arm in data.arms]
        self._lengths = [_StepLength(*pair) for pair in zip(data.rates, data.load(rank), strict=True)]
        self._first: float | None = None
        #: Whether an outlier threshold is still falling. Until it has settled, a standstill is no convergence.
        self.is_tightening = False

    def start_from(self, start: CrossData) -> float:
        """As the first step, take the t-CUR of complete blocks. Returns 1, the residual of the zero before it."""
        self._step(start, WRITE_BACK, None, gradual=False)
        blocks = [*self.data.arms[0], *self.data.arms[1], self.data.core]
        self._first = sum(squared_norm(block.values) for block in blocks)
        return 1.0

    def core_residual(self) -> np.ndarray:
        """The residuals on U's observed entries."""
        return self.data.core.residual(self._transform.inverse(self._core))[self.data.core.mask]

    def step(self, lengths: list[float] | None = None, limit: float | None = None) -> float:
        """One step, ignoring residuals over `limit`. Returns the relative residual of the estimate it started from."""
        sizes = self._step(self.data, lengths or [length.value for length in self._lengths], limit, self._gradual)
        for length, size in zip(self._lengths, sizes, strict=True):
            length.observe(math.sqrt(size))
        self._first = self._first or sum(sizes) or 1.0
        return math.sqrt(sum(sizes) / self._first)

    def _step(self, data: CrossData, lengths: list[float], limit: float | None, gradual: bool) -> list[float]:
        """Returns the squared residuals of the column arm, the row arm and U."""
        residual = data.core.residual(self._transform.inverse(self._core), limit)
        core_size = squared_norm(residual)
        if not math.isfinite(core_size):
            raise FloatingPointError("the iterates are no longer finite")
        residual *= lengths[2]
        move = self._transform.forward(residual)
        self._core += move
        left, self.values, right = self._truncate(self._core)
        if gradual:
            # The largest singular value of white noise with the step's energy.
            noise = np.linalg.norm(move, axis=(1, 2)) * sum(side**-0.5 for side in move.shape[1:])
            clear = self.values > _CLEARANCE * noise[:, None]
            left, self.values, right = left * clear[:, None], self.values * clear, right * clear[..., None]
        np.matmul(left * self.values[:, None], right, out=self._core)
        bases = [right, np.ascontiguousarray(left.swapaxes(1, 2))]
        sizes = [self._step_arm(data, arm, bases[arm], lengths[arm], limit) for arm in (0, 1)]
        self._bases = bases
        return [*sizes, core_size]

    def _step_arm(self, data: CrossData, arm: int, basis: np.ndarray, length: float, limit: float | None) -> float:
        coefficients, earlier = self._coefficients[arm], self._bases[arm]
        onto = np.ascontiguousarray(adjoint(basis))
        rotation, stretched = earlier @ onto, length * onto

        def update(index: int) -> float:
            block = data.arms[arm][index]
            spectrum = _outer(coefficients[index], earlier)
            columns = spectrum.reshape(len(spectrum), -1)
            residual = block.residual(self._transform.inverse_tubes(columns).reshape(block.values.shape), limit)
            self._transform.forward_tubes(residual.reshape(len(residual), -1), columns)
            coefficients[index] = coefficients[index] @ rotation + spectrum @ stretched
            return squared_norm(residual)

        return sum(parallel_map(update, range(len(coefficients))))

    def factors(self, ridge: float = 0) -> CrossFactors:
        """The spectra of C ∗ V and of Σ⁺ ∗ Wᴴ ∗ R, where U = W ∗ Σ ∗ Vᴴ, with this ridge in Σ⁺."""
        cross, values = self.data.cross, self.values
        tall = np.concatenate([self._bases[1].swapaxes(1, 2) * values[:, None], *self._coefficients[0]], axis=1)
        arm = [part * inverted(values)[:, None] for part in self._coefficients[1]]
        wide = np.concatenate([self._bases[0].swapaxes(1, 2), *arm], axis=1)
        rows = np.argsort(np.concatenate([cross.rows, cross.other_rows]))
        columns = np.argsort(np.concatenate([cross.columns, cross.other_columns]))
        return tall[:, rows], damped(np.ascontiguousarray(wide[:, columns].swapaxes(1, 2)), values, ridge)

    def estimate(self, ridge: float = 0) -> Estimate:
        cross, core = self.data.cross, (self._bases[1].swapaxes(1, 2), self.values, self._bases[0])
        return cur_estimate(self._transform, cross, core, self.factors(), ridge)


def cur_estimate(transform: Transform, cross: Cross, core: Triplets, halves: CrossFactors, ridge: float) -> Estimate:
    """C ∗ U⁺ ∗ R, from U's triplets and the two halves that have no ridge yet."""
    tall, wide = halves
    stack = assemble(tall, damped(wide, core[1], ridge), transform)
    return Estimate(stack, factors=CUR(transform, (cross.rows, cross.columns), core, halves, ridge))


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # NumPy's matmul leaves BLAS when the inner dimension is 1.
    return left * right if left.shape[-1] == 1 else left @ right


def assemble(left: np.ndarray, right: np.ndarray, transform: Transform) -> np.ndarray:
    """The stack whose spectrum is `left @ right`, laid out in memory as a tensor so that no copy follows."""
    tensor = np.empty((left.shape[1], right.shape[2], transform.length), left.real.dtype)

    def fill(rows: slice) -> None:
        columns = _outer(left[:, rows], right).reshape(len(left), -1)
        tensor[rows].reshape(-1, transform.length)[...] = transform.inverse_rows(columns)

    parallel_map(fill, blocks(len(tensor), tensor[0].size))
    return tensor.transpose(2, 0, 1)
