"""Linear maps along the tubes. `forward` takes a stack to its spectrum, a stack of transformed slices."""

import numpy as np
import scipy.fft

from trpca_cli.algebra.parallel import spread
from trpca_cli.algebra.stacks import tube_blocks, tubes


def _fft_is_faster(length: int, rows: int) -> bool:
    # A matrix product costs `rows` multiply-adds an entry; the FFT costs about 90 such, or 380 at awkward lengths.
    return rows > (90 if scipy.fft.next_fast_len(length) == length else 380)


class Transform:
    """Multiplies each tube by a real p × n3 matrix M with independent rows, and returns through M⁺."""

    #: n3.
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
        spread(lambda part: self.forward_tubes(source[:, part], target[:, part]), tube_blocks(stack))
        return spectrum

    def inverse(self, spectrum: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        stack = np.empty((self.length, *spectrum.shape[1:]), spectrum.real.dtype) if out is None else out
        source, target = spectrum.reshape(self.slices, -1), tubes(stack)
        spread(lambda part: np.copyto(target[:, part], self.inverse_tubes(source[:, part])), tube_blocks(stack))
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
            out[...] = scipy.fft.dct(columns, axis=0, norm="ortho")[: self.slices]
        else:
            super().forward_tubes(columns, out)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        if self._by_fft:
            return scipy.fft.idct(columns, n=self.length, axis=0, norm="ortho")
        return super().inverse_tubes(columns)


class DFT(Transform):
    """The unnormalised DFT. Slices past the middle are conjugates of earlier ones and are never computed."""

    def __init__(self, length: int) -> None:
        self.length, self.gain, self.is_complex = length, float(length), length > 2
        frequencies = np.arange(length // 2 + 1)
        self.multiplicity = np.where(2 * frequencies % length == 0, 1.0, 2.0)
        self._by_fft = _fft_is_faster(length, length + 35)  # Interleaving the two parts costs about 35 multiply-adds.
        if not self._by_fft:
            rows = scipy.fft.rfft(np.eye(length), axis=0)
            parts = [rows.real, rows.imag] if self.is_complex else [rows.real]
            matrix = np.concatenate(parts)
            self._set_matrices(matrix, matrix.T * np.tile(self.multiplicity, len(parts)) / length)

    def forward_tubes(self, columns: np.ndarray, out: np.ndarray) -> None:
        if self._by_fft:
            out[...] = scipy.fft.rfft(columns, axis=0)
        elif self.is_complex:
            parts = self._matrices[columns.dtype.char][0] @ columns
            out.real, out.imag = parts[: self.slices], parts[self.slices :]
        else:
            super().forward_tubes(columns, out)

    def inverse_tubes(self, columns: np.ndarray) -> np.ndarray:
        if self._by_fft:
            return scipy.fft.irfft(columns, self.length, axis=0)
        return super().inverse_tubes(np.concatenate([columns.real, columns.imag]) if self.is_complex else columns)

    def inverse_rows(self, columns: np.ndarray) -> np.ndarray:
        return scipy.fft.irfft(columns.T, self.length) if self._by_fft else super().inverse_rows(columns)


def principal_transform(stack: np.ndarray, p: int | None = None) -> Transform:
    """The p orthonormal rows that keep the most of the stack's energy: eigenvectors of its mode-3 Gram matrix."""
    columns = stack.reshape(len(stack), -1)
    gram = np.zeros((len(stack), len(stack)))
    for part in tube_blocks(stack):
        block = columns[:, part].astype(np.float64)
        gram += block @ block.T
    return Transform(np.linalg.eigh(gram)[1].T[::-1][:p])
