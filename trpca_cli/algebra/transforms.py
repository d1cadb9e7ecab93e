"""Linear maps along the tubes. `forward` takes a stack to its spectrum, a stack of transformed slices.

A tensor with several tube axes has them joined in C order, so its stack and its spectrum are those of any other.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from trpca_cli.algebra.parallel import parallel_map
from trpca_cli.algebra.stacks import tube_blocks, tubes


def _fft_is_faster(length: int, rows: int) -> bool:
    # A matrix product costs `rows` multiply-adds an entry; the FFT costs about 90 such, or 380 at awkward lengths.
    return rows > (90 if scipy.fft.next_fast_len(length) == length else 380)


class Transform:
    """Multiplies each tube by a real p × n3 matrix M with independent rows, and returns through M⁺."""

    #: n3, the product of the tube axes.
    length: int
    #: How many slices of the full spectrum each computed slice stands for.
    multiplicity: np.ndarray
    #: ℓ, the mean squared length of M's rows. Thresholding is a proximal map exactly when M·Mᴴ = ℓ·I.
    gain: float = 1.0
    is_complex: bool = False

    def __init__(self, matrix: np.ndarray) -> None:
        if matrix.ndim != 2 or np.linalg.matrix_rank(matrix) < len(matrix):
            raise ValueError("its rows are not independent, so it has no right inverse")
        self.length = matrix.shape[1]
        self.multiplicity = np.ones(len(matrix))
        self.gain = float(np.sum(matrix**2) / len(matrix))
        self._set_matrices(matrix, np.linalg.pinv(matrix))

    def _set_matrices(self, forward: np.ndarray, inverse: np.ndarray) -> None:
        self._matrices = {char: (forward.astype(char), inverse.astype(char)) for char in "fd"}

    @property
    def slices(self) -> int:
        """The number of slices computed."""
        return len(self.multiplicity)

    @property
    def p(self) -> int:
        return int(self.multiplicity.sum())

    @property
    def lengths(self) -> tuple[int, ...]:
        """The tube axes that it tells apart."""
        return (self.length,)

    @property
    def last_p(self) -> int:
        """The rows kept along the last tube axis, which is what `transform.p` sets."""
        return self.p // math.prod(self.lengths[:-1])

    def own_matrices(self) -> dict[int, np.ndarray]:
        """M for each of the tensor's axes whose transform has no name that would define it."""
        return {} if isinstance(self, DFT | DCT) else {2: self._matrices["d"][0]}

    def sources(self) -> np.ndarray:
        """For each of the p slices in order, the computed slice that equals it or its conjugate."""
        return np.arange(self.slices)

    def empty_spectrum(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """Room for the spectrum of slices of this shape."""
        return np.empty((self.slices, *shape), np.result_type(dtype, np.complex64) if self.is_complex else dtype)

    def forward_tubes(self, columns: np.ndarray, out: np.ndarray) -> None:
        """Transform each column of an n3 × m array into `out`."""
        matrix = self._matrices[columns.dtype.char][0]
        (np.multiply if self.length == 1 else np.matmul)(matrix, columns, out=out)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        matrix = self._matrices[columns.dtype.char][1]
        return matrix * columns if self.length == 1 else matrix @ columns

    def inverse_rows(self, columns: np.ndarray) -> np.ndarray:
        """The transpose of `inverse_tubes`, contiguous where that costs nothing."""
        return self.inverse_tubes(columns).T

    def forward(self, stack: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        spectrum = self.empty_spectrum(stack.shape[1:], stack.dtype) if out is None else out
        source, target = stack.reshape(self.length, -1), tubes(spectrum)
        parallel_map(lambda part: self.forward_tubes(source[:, part], target[:, part]), tube_blocks(stack))
        return spectrum

    def inverse(self, spectrum: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        stack = np.empty((self.length, *spectrum.shape[1:]), spectrum.real.dtype) if out is None else out
        source, target = spectrum.reshape(self.slices, -1), tubes(stack)
        parallel_map(lambda part: np.copyto(target[:, part], self.inverse_tubes(source[:, part])), tube_blocks(stack))
        return stack


class DCT(Transform):
    """The first p rows of the orthonormal DCT-II."""

    def __init__(self, length: int, p: int | None = None) -> None:
        p = p or length
        if not 1 <= p <= length:
            raise ValueError(f"p must lie between 1 and n3 = {length}")
        self.length, self.multiplicity = length, np.ones(p)
        self._by_fft = _fft_is_faster(length, p)
        if not self._by_fft:
            matrix = scipy.fft.idct(np.eye(p, length), axis=1, norm="ortho")
            self._set_matrices(matrix, matrix.T)

    def forward_tubes(self, columns: np.ndarray, out: np.ndarray) -> None:
        if self._by_fft:
            out[...] = scipy.fft.dct(columns, axis=-2, norm="ortho")[..., : self.slices, :]
        else:
            super().forward_tubes(columns, out)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        if self._by_fft:
            return scipy.fft.idct(columns, n=self.length, axis=-2, norm="ortho")
        return super().inverse_tubes(columns)


class DFT(Transform):
    """The unnormalised DFT along each tube axis. Of two conjugate slices, only the first is computed."""

    def __init__(self, *lengths: int) -> None:
        self._lengths, self.length = lengths, math.prod(lengths)
        self.gain, self.is_complex = float(self.length), max(lengths) > 2
        # A real FFT halves only the last axis, and leaves conjugate pairs at its first and middle frequency.
        self._half = (*lengths[:-1], lengths[-1] // 2 + 1)
        grid = np.indices(self._half).reshape(len(lengths), -1)
        mirrored = -grid % np.array(lengths)[:, None]
        places, mirrors = np.arange(grid.shape[1]), np.ravel_multi_index(tuple(mirrored), self._half, mode="clip")
        is_repeat = (mirrored[-1] == grid[-1]) & (mirrors < places)
        self._kept, self._repeats, self._originals = places[~is_repeat], places[is_repeat], mirrors[is_repeat]
        #: For each tube axis, the frequency of each computed slice.
        self.frequencies = grid[:, self._kept]
        self.multiplicity = np.where((mirrored == grid).all(axis=0), 1.0, 2.0)[self._kept]
        # Interleaving the two parts costs about 35 multiply-adds.
        self._by_fft = _fft_is_faster(max(lengths), self.length + 35)
        if not self._by_fft:
            rows = self._fft(np.eye(self.length))
            parts = [rows.real, rows.imag] if self.is_complex else [rows.real]
            matrix = np.concatenate(parts)
            self._set_matrices(matrix, matrix.T * np.tile(self.multiplicity, len(parts)) / self.length)

    @property
    def lengths(self) -> tuple[int, ...]:
        return self._lengths

    def sources(self) -> np.ndarray:
        sources = np.empty(self._lengths, int)
        sources[tuple(-self.frequencies)] = sources[tuple(self.frequencies)] = np.arange(self.slices)
        return sources.ravel()

    def _fft(self, columns: np.ndarray) -> np.ndarray:
        if len(self._lengths) == 1:
            return scipy.fft.rfft(columns, axis=0)
        half = scipy.fft.rfftn(columns.reshape(*self._lengths, -1), axes=range(len(self._lengths)))
        spectrum = half.reshape(-1, columns.shape[1])[self._kept]
        spectrum.imag[self.multiplicity == 1] = 0  # Rounding must not give a real slice complex singular vectors.
        return spectrum

    def _inverse_fft(self, columns: np.ndarray) -> np.ndarray:
        if len(self._lengths) == 1:
            return scipy.fft.irfft(columns, self.length, axis=0)
        half = np.empty((math.prod(self._half), columns.shape[1]), columns.dtype)
        half[self._kept] = columns
        half[self._repeats] = half[self._originals].conj()
        axes = range(len(self._lengths))
        return scipy.fft.irfftn(half.reshape(*self._half, -1), self._lengths, axes).reshape(self.length, -1)

    def forward_tubes(self, columns: np.ndarray, out: np.ndarray) -> None:
        if self._by_fft:
            out[...] = self._fft(columns)
        elif self.is_complex:
            parts = self._matrices[columns.dtype.char][0] @ columns
            out.real, out.imag = parts[: self.slices], parts[self.slices :]
        else:
            super().forward_tubes(columns, out)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        if self._by_fft:
            return self._inverse_fft(columns)
        return super().inverse_tubes(np.concatenate([columns.real, columns.imag]) if self.is_complex else columns)

    def inverse_rows(self, columns: np.ndarray) -> np.ndarray:
        if self._by_fft and len(self._lengths) == 1:
            return scipy.fft.irfft(columns.T, self.length)
        return super().inverse_rows(columns)


class Separable(Transform):
    """A real transform along each of several tube axes: the Kronecker product of their matrices, never formed."""

    def __init__(self, *factors: Transform) -> None:
        if any(isinstance(factor, DFT | Separable) for factor in factors):
            raise ValueError("each factor must be a DCT or a matrix; for the DFT, give DFT all the lengths")
        self._factors = factors
        self.length = math.prod(factor.length for factor in factors)
        self.multiplicity = np.ones(math.prod(factor.slices for factor in factors))
        self.gain = math.prod(factor.gain for factor in factors)

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(factor.length for factor in self._factors)

    @property
    def last_p(self) -> int:
        return self._factors[-1].p

    def own_matrices(self) -> dict[int, np.ndarray]:
        return {axis: own[2] for axis, factor in enumerate(self._factors, 2) if (own := factor.own_matrices())}

    def forward_tubes(self, columns: np.ndarray, out: np.ndarray) -> None:
        width = columns.shape[1]
        for factor in reversed(self._factors):  # The last axis first, since it is the one that is cut.
            source = columns.reshape(-1, factor.length, width)
            columns = np.empty((len(source), factor.slices, width), columns.dtype)
            factor.forward_tubes(source, columns)
            width *= factor.slices
        out[...] = columns.reshape(out.shape)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        done = 1
        for factor in self._factors:
            columns = factor.inverse_tubes(columns.reshape(done, factor.slices, -1))
            done *= factor.length
        return columns.reshape(self.length, -1)


def separable(factors: Sequence[Transform]) -> Transform:
    return factors[0] if len(factors) == 1 else Separable(*factors)


def dct_along(lengths: Sequence[int], p: int | None = None) -> Transform:
    """The DCT along each of these tube axes, with p rows along the last."""
    return separable([*map(DCT, lengths[:-1]), DCT(lengths[-1], p)])


def principal_transform(stack: np.ndarray, p: int | None = None, lengths: Sequence[int] = ()) -> Transform:
    """For each tube axis, the orthonormal rows that keep the most of the stack's energy; p of them for the last.

    They are the eigenvectors of that axis's Gram matrix.
    """
    lengths = lengths or stack.shape[:1]
    columns = stack.reshape(*lengths, -1)
    grams = [np.zeros((length, length)) for length in lengths]
    for part in tube_blocks(stack):
        block = columns[..., part].astype(np.float64)
        for axis, gram in enumerate(grams):
            lines = np.moveaxis(block, axis, 0).reshape(len(gram), -1)
            gram += lines @ lines.T
    rows = [np.linalg.eigh(gram)[1].T[::-1] for gram in grams]
    return separable([*map(Transform, rows[:-1]), Transform(rows[-1][:p])])
