"""Remove white noise of variance 1: keep the channels' principal components, and filter groups of their patches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.batched import optimal_gains
from trpca_cli.algebra.lapack import eigh, squared_norm
from trpca_cli.algebra.parallel import blocks, spread
from trpca_cli.algebra.patch_groups import Grouping, filter_groups
from trpca_cli.solvers.denoising.layout import Layout, even_runs

#: Up to this many channels share a patch as they are, and this many of the principal components of more.
_PLAIN, _JOINT = 4, 16
#: A component with a smaller gain holds little but noise.
_FAINT = 0.1
#: What the components leave of a spectrum is kept once its energy is this many deviations above the noise's.
_UNUSUAL = 5
#: Filled gaps hold no noise, so the first pass assumes this deviation to the power of their share.
_QUIET = 0.6
#: After a pass the gaps move this far towards its result, which they would approach slowly. Over 2 is unstable.
_RELAXED = 1.5
#: The last pass's share of the result. Alone it suits video and photographs best, and the one before it scans.
_FINE_SHARE = 0.4
#: Patches grow with this power of their channels beyond three. Splitting 17 into runs of 8 instead lost 0.3 dB.
_GROWTH = 0.8


@dataclass(frozen=True)
class Pass:
    #: The entries of a patch with up to three channels, and how many times as long it is along its deep axis.
    entries: int
    depth: float
    #: Patches in a group, and entries between neighbouring patches along the last axis.
    size: int
    step: int = 1

    def grouping(self, layout: Layout, channels: int) -> Grouping:
        entries = self.entries * max(1, channels / 3) ** _GROWTH
        return Grouping(layout.patch(entries / channels, self.depth), self.size, self.step)


#: One pass that shrinks singular values, then a broad and a fine Wiener filter. Volumes have more patches alike than
#: pictures do: each loses 0.3 dB under the other's passes.
_PICTURE = Pass(70, 1.2, 220), Pass(110, 2, 130), Pass(48, 1.5, 40)
_VOLUME = Pass(64, 1.5, 300), Pass(160, 2, 250, step=2), Pass(64, 1.5, 55)


class Components:
    """The principal components of an array's channels, without those that hold only noise, in runs."""

    def __init__(self, noisy: np.ndarray) -> None:
        rows = noisy.reshape(-1, noisy.shape[-1])
        self._mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
        centred = (np.subtract(rows[part], self._mean, dtype=np.float64) for part in blocks(*rows.shape))
        squares, axes = eigh(sum((part.T @ part for part in centred), np.zeros(1)))
        gains = optimal_gains(squares, *rows.shape)
        rank = len(axes) if len(axes) <= _PLAIN else max(int(np.count_nonzero(gains > _FAINT)), 1)
        self._axes, self.gains = axes[:rank].astype(rows.dtype), gains[:rank].astype(rows.dtype)
        self.runs = even_runs(rank, _JOINT)

    def of(self, array: np.ndarray) -> np.ndarray:
        rows = array.reshape(-1, array.shape[-1])
        parts = spread(lambda part: (rows[part] - self._mean) @ self._axes.T, blocks(*rows.shape))
        return np.concatenate(parts).reshape(*array.shape[:-1], -1)

    def joined(self, components: np.ndarray, noisy: np.ndarray) -> np.ndarray:
        """The array that has these components. A rare spectrum, which no component shows, keeps the rest too."""
        rank, width = self._axes.shape
        scores, rows = components.reshape(-1, rank), noisy.reshape(-1, width)
        result, usual = np.empty_like(rows), width - rank + _UNUSUAL * math.sqrt(2 * (width - rank))

        def join(part: slice) -> None:
            result[part] = np.dot(scores[part], self._axes) + self._mean
            if rank < width:
                rest = rows[part] - self._mean
                rest -= np.dot(rest @ self._axes.T, self._axes)
                result[part] += (1 - usual / np.maximum(np.square(rest).sum(axis=1, keepdims=True), usual)) * rest

        spread(join, blocks(*rows.shape))
        return result.reshape(noisy.shape)


class Filtering:
    def __init__(self, noisy: np.ndarray, trusted: np.ndarray, layout: Layout) -> None:
        """`noisy` has a guess wherever it is not `trusted`, which the passes overwrite."""
        self._noisy, self._trusted, self._layout = noisy, trusted, layout
        self._components = Components(noisy)
        self._scores = self._components.of(noisy)
        self._missing = _missing_nearby(trusted)
        #: The share of its own value that an entry keeps, on average.
        self.gain = float(self._components.gains.sum()) / noisy.shape[-1]
        if not layout.is_ordered:
            self._scores *= self._components.gains

    def estimate(self) -> np.ndarray:
        return self._components.joined(self._scores, self._noisy)

    def passes(self) -> Iterator[float]:
        """Yields each pass's change, as a share of the estimate."""
        if not self._layout.is_ordered:
            return
        for number, how in enumerate(_VOLUME if len(self._layout.places) > 2 else _PICTURE):
            if number and self._missing:
                moves = self.estimate()
                moves -= self._noisy
                moves *= _RELAXED
                np.add(self._noisy, moves, out=self._noisy, where=~self._trusted)
                del moves
            # The first pass starts from the scores themselves.
            noisy = self._components.of(self._noisy) if number else self._scores
            level = 1.0 if number else _QUIET**self._missing
            change = kept = 0.0
            for run in self._components.runs:
                scores = self._scores[..., run]
                grouping = how.grouping(self._layout, scores.shape[-1])
                result, gain = filter_groups(noisy[..., run], grouping, level, scores if number else None)
                result -= scores
                result *= _FINE_SHARE if number == 2 else 1
                scores += result
                change, kept = change + squared_norm(result), kept + gain * scores.shape[-1]
                del result
            self.gain = self.gain if number else kept / self._noisy.shape[-1]
            yield min(math.sqrt(change / (squared_norm(self._scores) or 1.0)), 1.0)


def _missing_nearby(trusted: np.ndarray) -> float:
    """The share of the observations with a gap next along the worst axis. A large hole counts for little."""
    lines = (np.moveaxis(trusted, axis, 0) for axis in range(trusted.ndim))
    return max(int(np.count_nonzero(one[:-1] > one[1:])) for one in lines) / max(int(np.count_nonzero(trusted)), 1)
