"""Proximal maps: soft thresholding of entries, and of the singular values of every slice of a spectrum."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trpca_cli.algebra.lapack import adjoint, eigh, squared_norm, svd
from trpca_cli.algebra.parallel import blocks, gram, matmul, parallel_map

#: Slices with at most this many entries are decomposed in batches.
SMALL_SLICE = 1024
#: A Gram matrix resolves singular values down to √ε·‖A‖; thresholds within this factor of that need more digits.
_GRAM_MARGIN = 8.0
#: Tracked directions that must fall under the threshold, as evidence that none above it was missed.
_SPARE = 3

_Factors = tuple[np.ndarray, np.ndarray]


def soft(values: np.ndarray, threshold: float) -> np.ndarray:
    return values - np.clip(values, -threshold, threshold)


def _tracking_is_cheaper(shape: tuple[int, ...], width: int) -> bool:
    rows, columns = shape
    # Multiply-adds, with an eigendecomposition of order n counted as the 7·n³ that take as long.
    tracking = 3 * rows * columns * width + 2 * width**2 * columns + 9 * width**3
    return tracking < rows**2 * columns + rows * columns * min(2 * width, rows) + 7 * rows**3 and 32 < rows > width


class SingularValueShrinker:
    """Lowers each slice's singular values by a threshold, in place: the proximal map of the nuclear norm.

    The first `kept[k]` values of slice k are lowered by `weight` times the threshold instead; `weight=None` stands
    for σ_{N+1}/σ_i. Calls are expected on slowly changing spectra: each starts from the subspaces of the one before.
    """

    #: Whether values that are not kept are only lowered by the threshold, which can be done to all slices at once.
    _is_soft = True

    def __init__(self, kept: np.ndarray | None = None, weight: float | None = 0.0) -> None:
        self._kept, self._weight = kept, weight
        #: Per slice, the leading rows of Vᴴ.
        self._subspaces: dict[int, np.ndarray] = {}
        #: Per slice, how many singular values survived the last call.
        self._survivors: dict[int, int] = {}

    def __call__(self, spectrum: np.ndarray, threshold: float) -> None:
        count, size = len(spectrum), spectrum[0].size
        if size <= SMALL_SLICE:
            # In double precision, a Gram matrix resolves all that single precision holds.
            shrink = self._by_grams if spectrum.real.dtype == np.float32 else self._by_svd
            parallel_map(lambda part: shrink(spectrum[part], part.start, threshold), blocks(count, size, 1 << 14))
        else:
            parallel_map(lambda index: self.shrink(spectrum[index], index, threshold), range(count))

    def degrees_of_freedom(self, shape: tuple[int, ...]) -> int:
        """Of the last result, whose slices have this shape: r(n1 + n2 − r) for each slice of rank r."""
        return sum(rank * (sum(shape) - rank) for rank in self._survivors.values())

    def _kept_in(self, index: int) -> int:
        return 0 if self._kept is None else int(self._kept[index])

    def _lowered(self, values: np.ndarray, index: int, threshold: float) -> np.ndarray:
        amounts = np.full_like(values, threshold)
        if kept := self._kept_in(index):
            following = values[kept] if kept < len(values) else 0.0
            adaptive = following / np.maximum(values[:kept], np.finfo(values.dtype).tiny)
            amounts[:kept] *= adaptive if self._weight is None else self._weight
        return np.maximum(values - amounts, 0)

    def _vanishes(self, norm: float, index: int, threshold: float) -> bool:
        """Whether nothing is left of a slice with this Frobenius norm."""
        return norm <= (0 if self._kept_in(index) else threshold)

    def _removes(self, small: float, norm: float, threshold: float) -> bool:
        """Whether singular values up to `small` become 0, so that they need not be known."""
        return threshold > small

    def _resolves(self, dtype: np.dtype, norm: float, threshold: float) -> bool:
        return self._removes(_GRAM_MARGIN * float(np.sqrt(np.finfo(dtype).eps)) * norm, norm, threshold)

    def _gains(self, eigenvalues: np.ndarray, index: int, threshold: float) -> np.ndarray:
        """Lowered over original singular value, for those that survive."""
        values = np.sqrt(np.maximum(eigenvalues, 0))
        lowered = self._lowered(values, index, threshold)
        self._survivors[index] = survivors = int(np.flatnonzero(lowered).max(initial=-1)) + 1
        return lowered[:survivors] / np.maximum(values[:survivors], np.finfo(values.dtype).tiny)

    def _by_svd(self, slices: np.ndarray, first: int, threshold: float) -> None:
        left, values, right = svd(slices)
        np.matmul(left * self._all_lowered(values, first, threshold)[:, None, :], right, out=slices)

    def _by_grams(self, slices: np.ndarray, first: int, threshold: float) -> None:
        wide = slices if slices.shape[1] <= slices.shape[2] else slices.mT
        work = wide.astype(np.result_type(wide, np.float64))
        grams = work @ adjoint(work)
        if not np.isfinite(grams).all():
            raise FloatingPointError("the iterates are no longer finite")
        squares, vectors = np.linalg.eigh(grams)
        values = np.sqrt(np.maximum(squares[:, ::-1], 0))
        lowered = self._all_lowered(values, first, threshold)
        gains = np.divide(lowered, values, out=np.zeros_like(values), where=values > 0)
        wide[...] = (vectors * gains[:, None, ::-1]) @ adjoint(vectors) @ work

    def _all_lowered(self, values: np.ndarray, first: int, threshold: float) -> np.ndarray:
        if self._kept is None and self._is_soft:
            values = np.maximum(values - threshold, 0)
        else:
            values = np.array([self._lowered(row, first + offset, threshold) for offset, row in enumerate(values)])
        self._survivors.update(enumerate(np.count_nonzero(values, axis=1).tolist(), first))
        return values

    def shrink(self, matrix: np.ndarray, index: int, threshold: float) -> None:
        """Shrink slice `index` alone."""
        norm = np.sqrt(squared_norm(matrix))
        if not np.isfinite(norm):
            raise FloatingPointError("the iterates are no longer finite")
        if self._vanishes(norm, index, threshold):
            matrix[...] = self._survivors[index] = 0
            return
        wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
        is_real = index == 0 and wide.dtype.kind == "c" and not wide.imag.any()
        work = wide.real.copy(order="K") if is_real else wide
        # Only the decomposition may need more digits.
        digits = work.dtype if self._resolves(work.dtype, norm, threshold) else np.result_type(work, np.float64)
        try:
            if not self._resolves(digits, norm, threshold):
                raise np.linalg.LinAlgError("the threshold is below what a Gram matrix resolves")
            factors = self._by_tracking(work, digits, index, threshold) or self._by_gram(work, digits, index, threshold)
        except np.linalg.LinAlgError:
            self._by_svd(matrix[None], index, threshold)
            return
        left, right = (factor.astype(work.dtype, copy=False) for factor in factors)
        del work, factors
        if wide is not matrix:
            left, right = right.T, left.T
        if left.dtype == matrix.dtype and not (np.may_share_memory(left, matrix) or np.may_share_memory(right, matrix)):
            matmul(left, right, out=matrix)
        else:
            matrix[...] = matmul(left, right)

    def _width(self, index: int) -> int:
        """How many directions to track: last call's survivors, and room for their number to grow."""
        return int(1.15 * max(self._survivors.get(index, 0), self._kept_in(index))) + 8

    def _by_gram(self, matrix: np.ndarray, digits: np.dtype, index: int, threshold: float) -> _Factors:
        """Two factors of the shrunk matrix, from the whole spectrum of its small Gram matrix."""
        eigenvalues, vectors = eigh(gram(matrix, digits))
        gains, vectors = self._gains(eigenvalues, index, threshold), vectors.astype(matrix.dtype, copy=False)
        left = adjoint(vectors[: len(gains)]) * gains.astype(matrix.real.dtype)
        width = self._width(index)
        if _tracking_is_cheaper(matrix.shape, width):
            right = matmul(vectors[:width], matrix)
            self._subspaces[index] = right
            return left, right[: len(gains)]
        if 2 * len(gains) > len(matrix):
            return left @ vectors[: len(gains)], matrix
        return left, matmul(vectors[: len(gains)], matrix)

    def _by_tracking(self, matrix: np.ndarray, digits: np.dtype, index: int, threshold: float) -> _Factors | None:
        """The same factors by subspace iteration from the last call's directions, or None if that does not pay."""
        right = self._subspaces.pop(index, None)
        steps = 1 if right is not None else 3
        width = self._width(index)
        while _tracking_is_cheaper(matrix.shape, width):
            matrix = matrix.astype(digits, copy=False)
            probes = matmul(matrix, adjoint(_resized(right, width, matrix)))
            if right is None:
                probes = np.linalg.qr(probes)[0]
            # Scaled to unit length after the products, where the arrays are small or contiguous.
            tests = adjoint(probes)
            metric = tests @ probes
            scales = np.maximum(metric.diagonal().real, np.finfo(matrix.dtype).tiny)[:, None] ** -0.5
            metric *= scales
            metric *= scales.T
            projected = matmul(tests, matrix)
            projected *= scales
            try:
                eigenvalues, vectors = eigh(gram(projected), metric)
            except np.linalg.LinAlgError:  # The probes are dependent: the matrix has fewer directions than that.
                return None
            right = matmul(vectors, projected)
            gains = self._gains(eigenvalues, index, threshold)
            steps -= 1
            if len(gains) > width - _SPARE:
                width, steps = int(1.5 * width), max(steps, 1)
            elif not steps:
                self._subspaces[index] = right
                return probes @ (adjoint(vectors[: len(gains)]) * (scales * gains)), right[: len(gains)]
        return None


class SingularValueMap(SingularValueShrinker):
    """Applies any map to each slice's singular values, in place, on the kernels of the built-in solvers.

    Parameters
    ----------
    rule : callable
        `rule(values, threshold)` gives the new singular values of one slice. It gets all of them, largest first. It
        is also tried on made-up values, to learn how small the values are that it takes to 0.
    tracks : bool
        Whether to follow only the leading directions while few survive. `rule` then gets zeros for the others. Set it
        to false if the rule depends on those, or revives a value after three that it took to 0.

    Examples
    --------
    >>> shrink = SingularValueMap(lambda values, threshold: values * (values > threshold))
    >>> spectrum = np.diag([3.0, 1.0])[None]
    >>> shrink(spectrum, 2.0)
    >>> spectrum[0].diagonal()
    array([3., 0.])
    """

    _is_soft = False

    def __init__(self, rule: Callable[[np.ndarray, float], np.ndarray], tracks: bool = True) -> None:
        super().__init__()
        self._rule, self._tracks, self._side = rule, tracks, 0

    def shrink(self, matrix: np.ndarray, index: int, threshold: float) -> None:
        self._side = min(matrix.shape)
        super().shrink(matrix, index, threshold)

    def _lowered(self, values: np.ndarray, index: int, threshold: float) -> np.ndarray:
        padded = np.zeros(max(self._side, len(values)), values.dtype)
        padded[: len(values)] = values
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self._rule(padded, threshold), values.dtype)[: len(values)]

    def _vanishes(self, norm: float, index: int, threshold: float) -> bool:
        return norm == 0

    def _removes(self, small: float, norm: float, threshold: float) -> bool:
        return self._lowered(np.r_[norm, np.full(self._side - 1, small)], 0, threshold)[-1] == 0

    def _width(self, index: int) -> int:
        return super()._width(index) if self._tracks else self._side


@functools.lru_cache(8)
def _random_rows(columns: int) -> np.ndarray:
    """A random Hankel matrix: its rows probe as well as independent ones, and it takes the room of two."""
    return sliding_window_view(np.random.default_rng(0).standard_normal(2 * columns, np.float32), columns)


def _resized(rows: np.ndarray | None, width: int, matrix: np.ndarray) -> np.ndarray:
    """`width` rows: the given orthogonal ones, then random ones orthogonal to them."""
    if rows is None:
        return _random_rows(matrix.shape[1])[:width].astype(matrix.dtype, order="C")
    rows = (rows if matrix.dtype.kind == "c" else rows.real)[:width].astype(matrix.dtype, copy=False)
    if len(rows) == width:
        return rows
    fresh = _random_rows(matrix.shape[1])[len(rows) : width].astype(matrix.dtype, order="C")
    overlaps = adjoint(rows @ fresh.T) / np.maximum(np.vecdot(rows, rows).real, np.finfo(matrix.dtype).tiny)
    return np.concatenate([rows, fresh - overlaps @ rows])
