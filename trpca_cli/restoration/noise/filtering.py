"""Remove white noise of variance 1: keep the channels' principal components, and filter groups of their patches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.batched import optimal_gains
from trpca_cli.algebra.lapack import eigh, squared_norm
from trpca_cli.algebra.parallel import blocks, parallel_map
from trpca_cli.algebra.patch_groups import Grouping, filter_groups
from trpca_cli.restoration.noise.layout import Layout, even_runs
from trpca_cli.solvers.driver import Driver

#: Up to this many channels share a patch as they are, and this many of the principal components of more.
_PLAIN, _JOINT = 4, 16
#: A component with a smaller gain holds little but noise.
_FAINT = 0.1
#: Unless about this many pairs of neighbours correlate in it by this much. In a real scan, such ones held anatomy.
_PAIRS, _ALIKE = 10_000, 0.1
#: What the components leave of a spectrum is kept once its energy is this many deviations above the noise's.
_UNUSUAL = 5
#: Filled gaps hold no noise, so the first pass assumes this deviation to the power of their share.
_QUIET = 0.6
#: After a pass the gaps move this far towards its result, which they would approach slowly. Over 2 is unstable.
_RELAXED = 1.5
#: Patches grow with this power of their channels beyond three. Splitting 17 into runs of 8 instead lost 0.3 dB.
_GROWTH = 0.8


@dataclass(frozen=True)
class Pass:
    #: The entries of a patch with up to three channels, and how many times as long it is along its deep axis.
    entries: int
    depth: float
    #: Patches in a group, and the axes along which only every second is taken.
    size: int
    thinned: int = 0
    #: Its share of the result, beside that of the pass before.
    share: float = 1
    #: Whether it is the Wiener filter of the result so far. Otherwise it shrinks singular values.
    is_guided: bool = True
    #: As in `Grouping`.
    stride: int = 0

    def grouping(self, layout: Layout, channels: int, missing: float = 0) -> Grouping:
        """Guessed entries teach a group little, so it is larger where many are `missing`."""
        entries = self.entries * max(1, channels / 3) ** _GROWTH
        size = round(self.size / max(1 - missing, 0.5) ** 2)
        return Grouping(layout.patch(entries / channels, self.depth), size, self.thinned, self.stride)


#: Volumes have more patches alike than pictures do: each loses 0.3 dB under the other's passes. Larger groups gain
#: 0.2 dB on scans and surveys, and lose it on video.
_PICTURE = Pass(70, 1.2, 220, is_guided=False), Pass(110, 2, 130), Pass(48, 1.5, 40, share=0.5)
#: With few channels, a patch tells its group so little that groups formed on it share their noise. Small matched
#: groups gain 0.9 dB on grey photographs.
_MATCHED = Pass(90, 1.2, 18, is_guided=False, stride=4), Pass(52, 1.5, 60, stride=5), Pass(110, 2, 130, share=0.45)
_VOLUME = Pass(96, 1.5, 220, thinned=1, is_guided=False), Pass(128, 2, 120)
#: Long, thin patches gain 1.5 dB where a scene stands still, and lose 0.1 dB where it moves.
_STILL = _VOLUME[0], Pass(96, 12, 200, 1, share=0.5, is_guided=False), _VOLUME[1], Pass(96, 12, 80, 1, share=0.25)
#: A scene is still if it changes less over this many frames than over as many rows or columns.
_FAR = 8


class Components:
    """The principal components of an array's channels, without those that hold only noise, in runs."""

    def __init__(self, noisy: np.ndarray, is_ordered: bool) -> None:
        rows = noisy.reshape(-1, noisy.shape[-1])
        self._mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
        centred = (np.subtract(rows[part], self._mean, dtype=np.float64) for part in blocks(*rows.shape))
        squares, axes = eigh(sum((part.T @ part for part in centred), np.zeros(1)))
        # A masked background has no noise, which lowers every variance. The lower quartile shows by how much.
        expected = len(rows) * max(1 - 0.8 * math.sqrt(rows.shape[1] / len(rows)), 0.1)
        presence = np.clip(squares[len(squares) * 3 // 4] / expected, 0.1, 1)
        gains = optimal_gains(squares / presence, *rows.shape)
        rank = len(axes) if len(axes) <= _PLAIN else max(int(np.count_nonzero(gains > _FAINT)), 1)
        kept, self.runs = list(range(rank)), even_runs(rank, _JOINT)
        if is_ordered and (smooth := _smoothest(noisy, axes[rank:])):
            kept += [rank + number for number in smooth]
            self.runs.append(slice(rank, len(kept)))
        self._axes, self.gains = axes[kept].astype(rows.dtype), gains[kept].astype(rows.dtype)

    def of(self, array: np.ndarray) -> np.ndarray:
        rows = array.reshape(-1, array.shape[-1])
        parts = parallel_map(lambda part: (rows[part] - self._mean) @ self._axes.T, blocks(*rows.shape))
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

        parallel_map(join, blocks(*rows.shape))
        return result.reshape(noisy.shape)


def filtered(noisy: np.ndarray, trusted: np.ndarray, layout: Layout, driver: Driver) -> np.ndarray:
    """`noisy` has a guess wherever it is not `trusted`, which the passes overwrite."""
    components, missing = Components(noisy, layout.is_ordered), _missing_nearby(trusted)
    scores = components.of(noisy)

    def passes() -> Iterator[float]:
        for number, how in enumerate(_passes(scores)):
            if how.is_guided and missing:
                _relax_gaps(noisy, trusted, components.joined(scores, noisy))
            source, change = components.of(noisy) if number else scores, 0.0
            level = 1.0 if how.is_guided else _QUIET**missing
            for run in components.runs:
                grouping = how.grouping(layout, run.stop - run.start, missing)
                step = filter_groups(source[..., run], grouping, level, scores[..., run] if how.is_guided else None)
                step -= scores[..., run]
                step *= how.share
                scores[..., run] += step
                change += squared_norm(step)
                del step
            del source
            yield min(math.sqrt(change / (squared_norm(scores) or 1.0)), 1.0)

    if layout.is_ordered:
        driver.run(passes(), 0, 100)
    else:
        scores *= components.gains
    return components.joined(scores, noisy)


def _passes(scores: np.ndarray) -> tuple[Pass, ...]:
    """For an array with these principal components."""
    leading = scores[..., 0]
    if leading.ndim < 3:
        return _MATCHED if leading.ndim == 2 and scores.shape[-1] <= _PLAIN else _PICTURE
    if leading.shape[-1] <= _FAR or max(leading.shape[:-1]) <= _FAR:
        return _VOLUME
    lines = (np.moveaxis(leading, axis, 0) for axis, length in enumerate(leading.shape) if length > _FAR)
    *across, along = (float(np.abs(one[_FAR::3] - one[:-_FAR:3]).mean()) for one in lines)
    return _STILL if along < min(across) else _VOLUME


def _smoothest(noisy: np.ndarray, axes: np.ndarray) -> list[int]:
    """The few of these faint directions in which neighbours are most alike, as they are not in white noise."""
    rows, step = noisy.reshape(-1, noisy.shape[-1]), noisy[0].size // noisy.shape[-1]
    places = np.arange(0, len(rows) - step, len(rows) // _PAIRS | 1)
    first, second = (part - part.mean(axis=0) for part in (rows[places] @ axes.T, rows[places + step] @ axes.T))
    likeness = np.sum(first * second, axis=0) / (np.sum(first * first, axis=0) + 1e-30)
    order = np.argsort(-likeness)[: _JOINT // 2]
    return order[likeness[order] > max(_ALIKE, 5 / math.sqrt(len(places)))].tolist()


def _relax_gaps(noisy: np.ndarray, trusted: np.ndarray, estimate: np.ndarray) -> None:
    """Move the gaps of `noisy` towards the estimate, which is overwritten."""
    estimate -= noisy
    estimate *= _RELAXED
    np.add(noisy, estimate, out=noisy, where=~trusted)


def _missing_nearby(trusted: np.ndarray) -> float:
    """The share of the observations with a gap next along the worst axis. A large hole counts for little."""
    lines = (np.moveaxis(trusted, axis, 0) for axis in range(trusted.ndim))
    return max(int(np.count_nonzero(one[:-1] > one[1:])) for one in lines) / max(int(np.count_nonzero(trusted)), 1)
