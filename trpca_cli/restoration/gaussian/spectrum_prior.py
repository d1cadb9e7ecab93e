"""A stationary prior: independent coefficients under a tube transform and the 2-D DCT, with a smooth spectrum."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.ndimage

from trpca_cli.algebra.lapack import eigh
from trpca_cli.algebra.neighbourhoods import by_rows
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.restoration.axes import Tubes
from trpca_cli.restoration.gaussian.prior import Prior, em_limit, noise_at_em_limit, noise_level
from trpca_cli.roles import Role

#: Up to the first length a matrix product is quicker than the FFT, and up to the second if it has a large factor.
_DENSE_LENGTH, _DENSE_AWKWARD_LENGTH = 72, 300
#: Frequencies per knot of the spectrum, and the most knots along an axis. Twice as many knots gain nothing.
_KNOT_SPACING, _KNOTS = 8, 32
_LEAST_VARIANCE = 1e-14


@functools.lru_cache(maxsize=16)
def _cosines(length: int, dtype: np.dtype) -> np.ndarray:
    return scipy.fft.dct(np.eye(length), axis=0, norm="ortho").astype(dtype, order="C")


def _along(matrix: np.ndarray, array: np.ndarray, axis: int) -> np.ndarray:
    length = array.shape[axis]
    if axis == array.ndim - 1:
        return (array.reshape(-1, length) @ matrix.T).reshape(array.shape)
    return (matrix @ array.reshape(math.prod(array.shape[:axis]), length, -1)).reshape(array.shape)


def _dct(stack: np.ndarray, axis: int, inverse: bool = False) -> np.ndarray:
    length = stack.shape[axis]
    if length > (_DENSE_LENGTH if scipy.fft.next_fast_len(length) == length else _DENSE_AWKWARD_LENGTH):
        return (scipy.fft.idct if inverse else scipy.fft.dct)(stack, axis=axis, norm="ortho")
    matrix = _cosines(length, stack.dtype)
    return _along(matrix.T if inverse else matrix, stack, axis)


def _tents(length: int, dtype: np.dtype) -> np.ndarray:
    """Linear interpolation from knots to frequencies. The knots are closer where spectra are steep, near zero."""
    # Even spacing loses 0.1 dB under a cross.
    count = min(max(length // _KNOT_SPACING + 1, 4), _KNOTS, length)
    knots = (length - 1) * np.linspace(0, 1, count) ** 1.3
    return np.array([np.interp(np.arange(length), knots, unit) for unit in np.eye(count)], dtype).T.copy()


def can_learn(length: int, entries: int) -> bool:
    """Whether an axis has enough fibres to learn its basis from, at a cost in proportion to the data."""
    return 1 < length <= min(1024, entries // length // 2)


class SpectrumPrior(Prior):
    """Each later axis has the DCT or, if it is among `learned`, the eigenvectors of the estimate's Gram matrix."""

    def __init__(self, like: np.ndarray, tubes: Tubes, learned: Sequence[int] = ()) -> None:
        depth, height, width = like.shape
        self._tubes, self._learned = tubes, learned
        self._bases: dict[int, np.ndarray] = {}
        self._rows, self._columns = _tents(height, like.dtype), _tents(width, like.dtype)
        self._gain = np.empty_like(like)
        #: The variances at the knots, and those of the slices' means, which follow no spectrum.
        self._knots = self._means = np.empty(0)
        #: τ for the posterior.
        self._noise = 0.0
        self._slices = blocks(depth, height * width, 1 << 16)
        self._panels = [
            (slices, slice(None), columns) for slices in self._slices for columns in blocks(width, height, 1 << 17)
        ]

    def _across(self, block: np.ndarray, inverse: bool = False) -> np.ndarray:
        """Transform along every later axis."""
        array = block.reshape(*self._tubes.lengths, *block.shape[1:])
        for axis in range(len(self._tubes.lengths)):
            if axis in self._bases:
                array = _along(self._bases[axis].T if inverse else self._bases[axis], array, axis)
            else:
                array = _dct(array, axis, inverse)
        return array.reshape(block.shape)

    def _forward(self, stack: np.ndarray, out: np.ndarray) -> None:
        """Transform along the tubes and the rows, which leaves the columns."""

        def transform(part: tuple[slice, slice]) -> None:
            out[part] = _dct(self._across(stack[part]), 2)

        by_rows(transform, stack)

    def filter(self, stack: np.ndarray, out: np.ndarray) -> None:
        def weigh(panel: tuple[slice, slice, slice]) -> None:
            coefficients = _dct(out[panel], 1)
            coefficients *= self._gain[panel]
            out[panel] = _dct(coefficients, 1, inverse=True)

        def restore(part: tuple[slice, slice]) -> None:
            out[part] = self._across(_dct(out[part], 2, inverse=True), inverse=True)

        self._forward(stack, out)
        parallel_map(weigh, self._panels)
        by_rows(restore, out)

    def learn(self, estimate: np.ndarray, known: float, passed: float) -> None:
        self._bases = {axis: _principal_axes(estimate, self._tubes.lengths, axis) for axis in self._learned}
        self._forward(estimate, self._gain)
        power = np.zeros((len(estimate), self._rows.shape[1], self._columns.shape[1]), estimate.dtype)
        means = np.empty(len(estimate), estimate.dtype)

        def pool(panel: tuple[slice, slice, slice]) -> np.ndarray:
            squares = np.square(_dct(self._gain[panel], 1))
            if panel[2].start == 0:
                means[panel[0]], squares[:, 0, 0] = squares[:, 0, 0], 0
            return self._rows.T @ squares @ self._columns[panel[2]]

        for panel, sums in zip(self._panels, parallel_map(pool, self._panels), strict=True):
            power[panel[0]] += sums
        power /= np.outer(self._rows.sum(axis=0), self._columns.sum(axis=0)) + 1e-9
        if self._learned:  # The last step's variances belong to another basis. Carrying them on loses 0.4 dB.
            power, means = self._smoothed(power), self._smoothed(means)
            noise = noise_at_em_limit(self._sampled(power), known)
            self._knots, self._means = em_limit(power, noise), em_limit(means, noise)
        else:
            self._knots = self._smoothed(power + self._posterior(self._knots))
            self._means = self._smoothed(means + self._posterior(self._means))
        variances = self._sampled(self._knots)
        self._noise = noise_level(variances, known)
        self.level = self._noise if passed == known else noise_level(variances, passed)
        self.uncertainty = self._noise * known
        parallel_map(self._set_gain, self._panels)

    def _posterior(self, variances: np.ndarray) -> np.ndarray | float:
        """The variance that is left around the estimate. An EM step adds it to the estimate's power."""
        return self._noise * variances / (variances + self._noise) if variances.size else 0.0

    def _smoothed(self, power: np.ndarray) -> np.ndarray:
        for axis, (length, role) in enumerate(zip(self._tubes.lengths, self._tubes.roles, strict=True)):
            if axis not in self._learned and role is not Role.COLOUR and length > 2:
                # Smoothing over frequencies gains 0.6 dB when only 2% is observed.
                # The mean along an axis, such as a video's background, says little about the next frequency.
                higher = np.moveaxis(power.reshape(*self._tubes.lengths, -1), axis, 0)[1:]
                higher[...] = scipy.ndimage.gaussian_filter1d(higher, max(1, length / 64), axis=0)
        return power + _LEAST_VARIANCE

    def _sampled(self, knots: np.ndarray) -> np.ndarray:
        rows, columns = (tents[len(tents) // 48 :: -(-len(tents) // 24)] for tents in (self._rows, self._columns))
        step = -(-len(knots) // 48)
        while len(self._tubes.lengths) > 1 and math.gcd(step, self._tubes.lengths[-1]) > 1:
            step += 1  # Or it would meet only some frequencies of the last axis.
        return rows @ knots[::step] @ columns.T

    def _set_gain(self, panel: tuple[slice, slice, slice]) -> None:
        variances = self._rows @ (self._knots[panel[0]] @ self._columns[panel[2]].T)
        if panel[2].start == 0:
            variances[:, 0, 0] += self._means[panel[0]]
        np.divide(variances, variances + self.level, out=self._gain[panel])


def _principal_axes(stack: np.ndarray, lengths: tuple[int, ...], axis: int) -> np.ndarray:
    """Of one of the later axes: as rows, the strongest first."""
    centres = stack.mean(axis=(1, 2))[:, None]

    def gram(rows: slice) -> np.ndarray:
        block = stack[:, rows].reshape(len(stack), -1) - centres
        block = np.moveaxis(block.reshape(*lengths, -1), axis, 0).reshape(lengths[axis], -1)
        return block @ block.T

    parts = blocks(stack.shape[1], len(stack) * stack.shape[2], max(1 << 17, 16 * lengths[axis] ** 2))
    return eigh(np.array(parallel_map(gram, parts)).sum(axis=0, dtype=np.float64))[1].astype(stack.dtype)
