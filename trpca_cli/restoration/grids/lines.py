"""Fill whole missing lines, or frames, from those on either side. Axis 0 counts them, and `seen` marks the known."""

import numpy as np
import scipy.fft
import scipy.ndimage

#: Trial shifts between the two neighbours, in samples: their spacing, and the largest for each line between them.
_STEP, _STEEPEST, _MOST = 1.0, 4, 24
#: Standard deviations of the window in which the mismatch is measured: across gaps, along lines, and along traces.
_WINDOW = (0.7, 2, 4)
#: Weights fall with this power of the mismatch, which counts this much more for each squared sample of shift.
#: On two surveys with little dip, a lower power or no such bias lost 1 dB or more to the mean of the neighbours.
_POWER, _BIAS = 8, 0.04
#: A variogram steepens toward short lags: on surveys, scans and video its exponent was about this much higher there.
_STEEPENING = 0.25


def variogram_exponent(lines: np.ndarray) -> float:
    """How the squared difference between lines grows with their distance: 0 for noise, 2 if smooth. NaN is left out."""
    near, far = (np.square(lines[lag:] - lines[:-lag], dtype=float) for lag in (1, 2))
    near, far = near[near > 0], far[far > 0]
    return float(np.log2(far.mean() / near.mean())) if near.size and far.size else 0.0


def by_kriging(lines: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """From two lines on each side, under the variogram hᵅ. That gives straight lines at α = 1, and a spline near 2."""
    filled, known = lines.copy(), np.flatnonzero(seen)
    exponent = np.clip(variogram_exponent(lines[known]) + _STEEPENING, 1, 1.9)
    for line in np.flatnonzero(~seen[: known[-1]])[known[0] :]:
        following = int(np.searchsorted(known, line))
        around = known[max(following - 2, 0) : following + 2]
        system = np.pad(np.abs(around[:, None] - around) ** exponent, (0, 1), constant_values=1)
        system[-1, -1] = 0
        weights = np.linalg.solve(system, np.append(np.abs(around - line) ** exponent, 1))[:-1]
        filled[line] = np.tensordot(weights, lines[around], 1)
    return filled


def along_dips(lines: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each trial dip shifts two neighbours toward each other along the last axis. Their blends are averaged with
    weights that fall steeply with the local mismatch, so an event follows its own dip even where it is aliased.
    """
    filled, known = lines.copy(), np.flatnonzero(seen)
    for spacing in np.unique(spacings := np.diff(known)):
        if spacing > 1:
            starts = known[:-1][spacings == spacing]
            for offset, between in enumerate(_between(lines[starts], lines[starts + spacing], spacing), 1):
                filled[starts + offset] = between
    return filled


def _between(before: np.ndarray, after: np.ndarray, spacing: int) -> np.ndarray:
    samples, reach = before.shape[-1], min(_STEEPEST * spacing, _MOST)
    length = scipy.fft.next_fast_len(samples + 2 * reach, real=True)
    margins = [(0, 0)] * (before.ndim - 1) + [(reach, length - samples - reach)]
    spectra = [scipy.fft.rfft(np.pad(side, margins, "reflect")) for side in (before, after)]
    window = (_WINDOW[0], *[_WINDOW[1]] * (before.ndim - 2), _WINDOW[2])

    def shifted(side: int, shift: float) -> np.ndarray:
        phases = np.exp(2j * np.pi * shift * scipy.fft.rfftfreq(length)).astype(spectra[side].dtype)
        return scipy.fft.irfft(spectra[side] * phases, length)[..., reach : reach + samples]

    sums, total = np.zeros((spacing - 1, *before.shape), before.dtype), np.zeros_like(before)
    least, floor = np.full_like(before, np.inf), 1e-8 * float(before.var()) + 1e-30
    for shift in np.arange(-reach, reach + _STEP / 2, _STEP).tolist():
        mismatch = scipy.ndimage.gaussian_filter((shifted(0, -shift / 2) - shifted(1, shift / 2)) ** 2, window)
        mismatch = (mismatch + floor) * (1 + _BIAS * shift**2)
        # Weights are kept relative to the best dip so far, so that they neither overflow nor need a second pass.
        fading, weight = np.minimum(mismatch / least, 1) ** _POWER, np.minimum(least / mismatch, 1) ** _POWER
        np.minimum(least, mismatch, out=least)
        total = total * fading + weight
        for offset, running in enumerate(sums, 1):
            share = offset / spacing
            running *= fading
            running += weight * ((1 - share) * shifted(0, -share * shift) + share * shifted(1, (1 - share) * shift))
    return sums / total
