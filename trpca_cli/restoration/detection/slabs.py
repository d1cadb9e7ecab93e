"""Find lines and frames that disagree with those on both sides far more than those disagree with each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy.ndimage import maximum_filter, median_filter, uniform_filter

from trpca_cli.restoration.detection.gross import sample

#: The fewest observations of a slab, and about as many as are looked at first along each of its axes.
_FEWEST, _GLANCE = 8, 48
#: The most damaged lines, and frames, in a row.
_LINES, _FRAMES = 4, 8
#: Multiples of the usual step between slabs: the step into a suspect, and its distance from both of its flanks.
_EDGE, _APART = 2, 3
#: The share of a blank slab that has one value. Other damage may cross it.
_BLANK = 0.85
#: A value that this share of the surroundings has is their ground, such as paper or a scan's zero.
_GROUND = 0.3
#: Flanks nearer to a blank slab than this share of the next ones' distance are fading to it.
_FADING = 0.8
#: Of white noise, a step along the slab is √2 deviations. Of a photograph it is under a half.
_NOISE_LIKE = 1.0
#: The correlation with its flanks, over theirs with each other, from which a slab shows the same picture.
_SAME_PICTURE = 0.6


class Verdict(Enum):
    SOUND = auto()
    DOUBTED = auto()
    DAMAGED = auto()


@dataclass(frozen=True)
class Slab:
    #: Its place among the leading axes, up to the one along which it was compared.
    index: tuple[int, ...]
    verdict: Verdict
    expected: np.ndarray
    #: The entries that the verdict is about.
    part: np.ndarray


@dataclass(frozen=True)
class Search:
    #: The number of trailing axes that a slab spans.
    span: int
    #: Whether slabs are whole pictures, and whether they follow each other in time.
    frames: bool
    timed: bool
    #: The range of all but the most extreme values.
    bounds: tuple[float, float]
    #: What a dead detector reads.
    zero: float
    #: Whether these are photographs or a film, in which a thin dark line may be a pole, a wire or a rule.
    scenery: bool

    def is_rail(self, level: float) -> bool:
        """Whether a failed detector would stick at this level."""
        return not self.bounds[0] < level < self.bounds[1] or math.isclose(level, self.zero, abs_tol=1e-6, rel_tol=1e-6)


def find_slabs(values: np.ndarray, search: Search) -> Iterator[Slab]:
    """Compare the slabs along the axis before those that they span. Gaps are NaN."""
    lead = values.shape[: -search.span]
    if lead[-1] < 5 or math.prod(values.shape[-search.span :]) < 2 * _FEWEST:
        return
    strides = [slice(None)] * len(lead)
    strides += [slice(None, None, max(1, length // _GLANCE)) for length in values.shape[-search.span :]]
    glance = _limited(values[tuple(strides)], search).reshape(math.prod(lead[:-1]), lead[-1], -1)
    jumps = np.abs(np.diff(glance, axis=1))
    pairs = np.count_nonzero(jumps >= 0, axis=2)
    steps = np.fmax(jumps, 0, out=jumps).sum(axis=2) / np.maximum(pairs, 1)
    known = pairs > 2
    typical = steps.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    usual = median_filter(np.where(known, steps, typical), (1, 21), mode="mirror")
    edges = np.pad(steps > _EDGE * usual, ((0, 0), (1, 1)), constant_values=search.timed)
    lags = np.abs(np.diff(glance, axis=2))
    blank = np.count_nonzero(lags == 0, axis=2) > _BLANK**2 * np.count_nonzero(lags >= 0, axis=2)
    borders = np.diff(blank, axis=1, prepend=blank[:, :1], append=blank[:, -1:])
    done = np.zeros(blank.shape, bool)
    for width in range(1, min(_FRAMES if search.frames else _LINES, lead[-1] // 3) + 1):
        suspects = edges[:, :-width] & edges[:, width:]
        suspects |= borders[:, :-width] & borders[:, width:] & blank[:, : lead[-1] + 1 - width]
        for group, start in np.argwhere(suspects):
            run, place = range(start, start + width), np.unravel_index(group, lead[:-1])
            if not done[group, run].any():
                step = float(usual[group, min(start, lead[-1] - 2)])
                for slab in _judge_run(values[place], run, step, search):
                    done[group, slab.index] = True
                    yield replace(slab, index=(*map(int, place), *slab.index))


def _limited(values: np.ndarray, search: Search) -> np.ndarray:
    """A copy in which no few entries can outweigh the rest of a slab."""
    low, high = search.bounds
    return np.clip(values, low - (high - low), high + (high - low), order="C")


def _judge_run(slabs: np.ndarray, run: range, usual: float, search: Search) -> list[Slab]:
    """The slabs of a run, if none of them is sound."""
    before, after = run.start - 1, run.stop
    if at_end := before < 0 or after == len(slabs):
        before, after = (after, after + 1) if before < 0 else (before - 1, before)
    flanks = _limited(slabs[[before, after]], search)
    outer = _limited(slabs[[max(before - 1, 0), min(after + 1, len(slabs) - 1)]], search)
    across = _mean(np.abs(flanks[0] - flanks[1]))
    # Flanks that are unrelated, and differ more than their distance explains, belong to two scenes or two panels.
    explained = 1.5 * (len(run) + 1) * max(usual, _mean(np.abs(outer - flanks)))
    paired = flanks[:, ~np.isnan(flanks).any(axis=0)]
    if paired.shape[1] < _FEWEST or (across > explained and _correlation(*paired) < _SAME_PICTURE):
        return []
    found = []
    for index in run:
        slab = _limited(slabs[index], search)
        if np.count_nonzero(~np.isnan(slab + flanks[0] + flanks[1])) < _FEWEST:
            return []
        if _mean(np.abs(flanks - slab)) < _FADING * _mean(np.abs(outer - slab)):
            return []
        part = np.ones(slab.shape, bool)
        if np.sum(slabs[index] == np.nanmedian(slabs[index])) > _BLANK * np.sum(~np.isnan(slab)):
            ground = np.mean(sample(slabs[max(before - 16, 0) : after + 16]) == np.nanmedian(slabs[index])) > _GROUND
            verdict = _judge_blank(slab, flanks, usual, search, bool(ground), at_end)
        else:
            verdict = _judge_varied(slab, flanks, max(across, usual), search, len(run), at_end)
            blocks_light = search.scenery and _mean(_excess(slab, flanks)) < 0
            if verdict is Verdict.DOUBTED and not (search.frames or blocks_light):
                rest = np.concatenate([sample(slabs[:before]), sample(slabs[after:])])
                verdict = Verdict.DOUBTED if _is_ink(slab, flanks, rest) else Verdict.DAMAGED
            elif verdict is Verdict.DAMAGED and search.frames:
                spoilt = _spoilt(slab, flanks, usual)
                part = spoilt if 0 < spoilt.mean() < 0.8 else part
        if verdict is Verdict.SOUND:
            return []
        found.append(Slab((index,), verdict, flanks.mean(axis=0), part))
    return found


def _judge_blank(
    slab: np.ndarray, flanks: np.ndarray, usual: float, search: Search, ground: bool, at_end: bool
) -> Verdict:
    """A blank slab is dead if it cuts through something that goes on beyond it, and that was not drawn."""
    level = np.nanmedian(slab)
    seen = flanks[:, ~np.isnan(flanks).any(axis=0) & ~(np.abs(slab - level) > 0)]
    both, either = (seen != level).all(axis=0), (seen != level).any(axis=0)
    if (
        both.sum() < max(_FEWEST, 0.85 * either.sum(), 0.1 * len(both))
        or _mean(np.abs(seen - level)) < (_APART if ground else 0.7) * usual
    ):
        return Verdict.SOUND
    if np.mean(np.diff(seen[:, both]) != 0) < 0.25 or len(np.unique(seen[:, both])) < 5:
        return Verdict.SOUND
    # The paper between two letters parts only short strokes.
    longest = np.diff(np.flatnonzero(np.pad(~both, 1, constant_values=True))).max()
    if (ground or both.mean() < 0.9) and longest <= (2 if search.frames else 3) * _FEWEST:
        return Verdict.SOUND
    flash = search.timed and search.frames and np.mean(seen < level) > 0.95 * np.mean(seen != level)
    on_paper = np.mean(seen == np.median(seen)) > 0.5
    drawn = search.scenery and not search.frames and (on_paper or not search.is_rail(float(level)))
    return Verdict.DOUBTED if flash or at_end or drawn else Verdict.DAMAGED


def _judge_varied(
    slab: np.ndarray, flanks: np.ndarray, unrest: float, search: Search, run: int, at_end: bool
) -> Verdict:
    excess = _excess(slab, flanks)
    seen = ~np.isnan(excess)
    covered, apart = np.mean(np.abs(excess[seen]) > unrest), _mean(np.abs(excess))
    if seen.sum() < 2 * _FEWEST or apart <= _APART / 2 * unrest or covered < (0.2 if search.frames else 0.6):
        return Verdict.SOUND
    middle = flanks.mean(axis=0)
    agreement, likeness = _correlation(flanks[0][seen], flanks[1][seen]), _correlation(slab[seen], middle[seen])
    slope = likeness * slab[seen].std() / (middle[seen].std() or 1)
    unexplained = slab - slope * middle
    brighter, darker = np.mean(excess[seen] >= -unrest) > 0.95, np.mean(excess[seen] <= unrest) > 0.95
    grain = _grain(unexplained)
    if grain > _NOISE_LIKE * unexplained[seen].std() and grain > _APART * max(unrest, _grain(middle)) * max(slope, 1):
        # A line of dashes or of print is as restless, but has two levels only, one of them its flanks'.
        drawn = not search.frames and (brighter or darker) and covered < 0.9
        return Verdict.SOUND if drawn else Verdict.DAMAGED
    # Several slabs that show something else are a cutaway or an object.
    if run > (1 if search.frames else 2) or (not search.frames and max(slab.shape) < 4 * _FEWEST):
        return Verdict.SOUND
    if search.frames:
        if apart <= _APART * unrest or agreement < 0.5 or likeness > _SAME_PICTURE * agreement:
            return Verdict.SOUND
        return Verdict.SOUND if brighter and search.timed else Verdict.DOUBTED if at_end else Verdict.DAMAGED
    if covered < 0.85 or not (brighter or darker) or search.timed:
        return Verdict.SOUND
    # A wire or a ruled line hides what is behind it. A detector with an offset does not, but nor does a shadow.
    if likeness > 0.9 and 0.8 < slope < 1.25:
        return Verdict.DOUBTED if search.scenery and not brighter else Verdict.DAMAGED
    return Verdict.DOUBTED if apart > _APART * unrest else Verdict.SOUND


def _is_ink(slab: np.ndarray, flanks: np.ndarray, rest: np.ndarray) -> bool:
    """Whether other things are as dark as the line, or drawn in its light tone: undrawn tones thin out upwards."""
    ground, level = np.nanmedian(flanks), np.nanmedian(slab)
    if rest.min() <= level <= ground:
        return True
    tones = (rest - ground) / ((level - ground) or 1)
    return bool(np.sum(np.abs(tones - 1) < 0.15) > 0.3 * np.sum(np.abs(tones - 0.4) < 0.15))


def _spoilt(slab: np.ndarray, flanks: np.ndarray, unrest: float) -> np.ndarray:
    """The part of a frame that is damaged: all of it, unless a wide part agrees with its flanks."""
    odd = np.abs(_excess(slab, flanks)) > 2 * _APART * unrest
    return maximum_filter(uniform_filter(odd.astype(np.float32), 9) > 0.15, 7)


def _excess(slab: np.ndarray, flanks: np.ndarray) -> np.ndarray:
    return slab - np.clip(slab, flanks.min(axis=0), flanks.max(axis=0))


def _mean(values: np.ndarray) -> float:
    seen = values[~np.isnan(values)]
    return float(seen.mean()) if seen.size else math.nan


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.mean((first - first.mean()) * (second - second.mean())) / (first.std() * second.std() or 1))


def _grain(slab: np.ndarray) -> float:
    """The root mean square step along the slab's longest axis."""
    return math.sqrt(_mean(np.square(np.diff(slab, axis=int(np.argmax(slab.shape))))))
