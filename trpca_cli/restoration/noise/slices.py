"""Noise in data without order, whose slices are of low rank under a transform along the tubes."""

from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.batched import optimal_gains
from trpca_cli.algebra.lapack import svd
from trpca_cli.algebra.stacks import to_stack, to_tensor
from trpca_cli.algebra.transforms import DFT, Transform, dct_along, principal_transform
from trpca_cli.restoration.noise.samples import NoiseSamples

#: The most entries that become samples.
_PROBES = 100_000
#: Rounds in which the gaps take the estimate's values. The fourth adds under 0.05 dB.
_REFILLS = 3


@dataclass(frozen=True)
class _Spectrum:
    transform: Transform
    left: np.ndarray
    values: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, tensor: np.ndarray, transform: Transform) -> "_Spectrum":
        left, values, right = svd(transform.forward(to_stack(tensor)))
        return cls(transform, left, values / transform.gain**0.5, right)

    @property
    def sides(self) -> tuple[int, int]:
        return self.left.shape[1], self.right.shape[2]

    def tensor(self, gains: np.ndarray) -> np.ndarray:
        values = (gains * self.values * self.transform.gain**0.5).astype(self.values.dtype)
        return to_tensor(self.transform.inverse(np.ascontiguousarray(self.left * values[:, None] @ self.right)))

    def split(self) -> tuple[np.ndarray, float, float]:
        """Which values stand above the noise, the degrees of freedom that they use, and the energy of the others."""
        (rows, columns), counts = self.sides, self.transform.multiplicity
        squares = np.square(self.values, dtype=np.float64)
        kept = np.zeros(squares.shape, bool)
        while True:
            ranks = kept.sum(axis=1)
            used, rest = counts @ (ranks * (rows + columns - ranks)), counts @ (squares * ~kept).sum(axis=1)
            variance = rest / (counts.sum() * rows * columns - used)
            more = squares > variance * (rows**0.5 + columns**0.5) ** 2
            if more.sum() <= kept.sum() or more.all():
                return kept, float(used), float(rest)
            kept = more


def _best_spectrum(tensor: np.ndarray, tubes: tuple[int, ...]) -> _Spectrum:
    """Under the transform whose fit would predict new noisy data best."""
    transforms: list[Transform] = [DFT(*tubes)]
    if tensor.shape[2] > 2:
        transforms.append(dct_along(tubes))
    if 2 < tensor.shape[2] < tensor[..., 0].size / 10:
        transforms.append(principal_transform(to_stack(tensor), lengths=tubes))

    def risk(spectrum: _Spectrum) -> float:
        _, used, rest = spectrum.split()
        return rest * (tensor.size + used) / (tensor.size - used)

    return min((_Spectrum.of(tensor, transform) for transform in transforms), key=risk)


def probe_slices(tensor: np.ndarray, trusted: np.ndarray, tubes: tuple[int, ...]) -> NoiseSamples | None:
    spectrum = _best_spectrum(tensor, tubes)
    kept, used, _ = spectrum.split()
    seen = np.flatnonzero(trusted)
    if used > 0.9 * len(seen) or min(spectrum.sides) < 2:
        return None
    freedom, seen = 1 - used / len(seen), seen[:: len(seen) // _PROBES + 1, None]
    fits = spectrum.tensor(kept).ravel()[seen].astype(np.float64)
    return NoiseSamples(fits, np.square(tensor.ravel()[seen] - fits), np.full(fits.shape, freedom))


def shrink_slices(noisy: np.ndarray, trusted: np.ndarray, tubes: tuple[int, ...]) -> np.ndarray:
    """`noisy` has noise of variance 1 where it is `trusted`, and a guess elsewhere."""
    share = np.count_nonzero(trusted) / trusted.size
    spectrum = _best_spectrum(noisy, tubes)
    for remaining in reversed(range(1 if share == 1 else _REFILLS)):
        estimate = spectrum.tensor(optimal_gains(np.square(spectrum.values) / share, *spectrum.sides))
        if remaining:
            spectrum = _Spectrum.of(np.where(trusted, noisy, estimate), spectrum.transform)
    return estimate
