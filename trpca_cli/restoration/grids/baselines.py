"""Candidates that learn nothing, so that `auto` is never worse than plain interpolation."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from trpca_cli.algebra.flanks import distances_to_observations, interpolated
from trpca_cli.algebra.neighbourhoods import pyramid_fill
from trpca_cli.algebra.stacks import to_stack
from trpca_cli.restoration.gaussian.holes import has_holes
from trpca_cli.restoration.grids.cache import FitCache
from trpca_cli.restoration.grids.candidate import Candidate
from trpca_cli.restoration.grids.diagnosis import Diagnosis
from trpca_cli.restoration.grids.lines import variogram_exponent
from trpca_cli.restoration.validation import regular_decimation
from trpca_cli.restoration.variables import variable_medians
from trpca_cli.roles import Role
from trpca_cli.solvers.holdout import seen_lines
from trpca_cli.solvers.problem import Problem, observations

#: Above this exponent of the variogram `gp` beat straight lines by 0.5 to 9 dB; below 1 it lost up to 0.5 dB.
_SMOOTH = 1.1
#: In entries.
_STREAK_WIDTH = 3


def _observed(problem: Problem) -> np.ndarray:
    """Scaled, with its own axes and NaN in the gaps."""
    return np.divide(problem.observed(), problem.scale).astype(problem.dtype, copy=False)


def long_ordered_axes(problem: Problem) -> list[int]:
    return [axis for axis, role in enumerate(problem.roles) if role and role.is_ordered and problem.lengths[axis] > 2]


def _stack(tensor: np.ndarray, problem: Problem) -> np.ndarray:
    """What is still missing is interpolated along any ordered axis, or else is its variable's median."""
    for axis in long_ordered_axes(problem):
        tensor = interpolated(tensor, axis) if np.isnan(tensor).any() else tensor
    if (missing := np.isnan(tensor)).any():
        tensor = np.where(missing, np.nan_to_num(variable_medians(tensor, problem.roles)), tensor)
    return to_stack(tensor.reshape(problem.shape), problem.dtype)


def _is_decimated(problem: Problem) -> bool:
    return problem.mask is not None and regular_decimation(problem.mask.reshape(problem.lengths)) is not None


def favourite(problem: Problem) -> str | None:
    """The model that a trial must overrule. Regular gaps are tried at twice their spacing, hiding smoothness."""
    if not _is_decimated(problem) or (axis := axis_of_missing_lines(problem)) is None:
        return None
    lines = np.moveaxis(_observed(problem), axis, 0)
    return "gp-dct" if variogram_exponent(lines[seen_lines(~np.isnan(lines), 0)]) > _SMOOTH else "kriging"


class Medians(Candidate):
    name = "median"

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        # At twice the spacing of regular gaps, a pull toward the median would help more than it does in the real gaps.
        return not _is_decimated(cache.problem)

    def fit(self, cache: FitCache) -> np.ndarray:
        problem = cache.problem
        medians = np.nan_to_num(variable_medians(_observed(problem), problem.roles))
        return _stack(np.broadcast_to(medians, problem.lengths), problem)


class Lines(Candidate):
    def __init__(self, axis: int) -> None:
        self.axis, self.name = axis, f"linear-{axis + 1}"

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        problem = cache.problem
        if self.axis not in long_ordered_axes(problem) or problem.mask is None:
            return False
        # On a line with no observation another axis fills in, and the trial would credit this one with that.
        gaps = problem.gaps
        reached = problem.mask.reshape(problem.lengths).any(self.axis, keepdims=True)
        return bool(np.count_nonzero(gaps.reshape(problem.lengths) & reached) > np.count_nonzero(gaps) / 2)

    def fit(self, cache: FitCache) -> np.ndarray:
        problem, observed = cache.problem, _observed(cache.problem)
        stack = _stack(interpolated(observed, self.axis), problem)
        if self.axis < 2 and _is_holed_picture(problem):  # Far from their ends, lines side by side would form streaks.
            distances = to_stack(distances_to_observations(np.isnan(observed), self.axis).reshape(problem.shape))
            across = gaussian_filter1d(stack, _STREAK_WIDTH, 2 - self.axis)
            stack += (across - stack) * np.minimum(distances / _STREAK_WIDTH, 1)
        return stack


class WithinSlices(Candidate):
    """A smooth surface through each slice alone. It suits maps under clouds, each with weather of its own."""

    name = "smooth"

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return _is_holed_picture(cache.problem) and axis_of_missing_lines(cache.problem) is None

    def fit(self, cache: FitCache) -> np.ndarray:
        stack, mask = observations(cache.problem)
        return pyramid_fill(stack, mask.astype(stack.dtype), 1)


def _is_holed_picture(problem: Problem) -> bool:
    return problem.roles[:2] == (Role.SPACE, Role.SPACE) and has_holes(problem.mask)


def axis_of_missing_lines(problem: Problem) -> int | None:
    """The ordered axis along which whole lines or frames are missing, if they are much of what is."""
    if problem.mask is None:
        return None
    # A line outside the domain, such as a map's row of land, is not missing.
    mask, gaps = problem.mask.reshape(problem.lengths), problem.gaps.reshape(problem.lengths)
    lost = {axis: np.count_nonzero(gaps.compress(~seen_lines(mask, axis), axis)) for axis in long_ordered_axes(problem)}
    axis = max(lost, key=lost.__getitem__, default=None)
    return axis if axis is not None and np.count_nonzero(gaps) / 3 < lost[axis] < mask.size else None


class AcrossLines(Candidate):
    """Fills whole missing lines from the others, once those are complete."""

    def __init__(self, name: str, fill: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self.name, self._fill = name, fill

    def applies(self, found: Diagnosis, cache: FitCache) -> bool:
        return axis_of_missing_lines(cache.problem) is not None and len(long_ordered_axes(cache.problem)) > 1

    def fit(self, cache: FitCache) -> np.ndarray:
        problem, observed = cache.problem, _observed(cache.problem)
        axis = axis_of_missing_lines(problem)
        others = [other for other in long_ordered_axes(problem) if other != axis]
        if axis is None or not others:  # The lines may be wholly missing only in the trial's part, or in another tile.
            return cache.kriging.estimate()
        filled = _stack(interpolated(observed, axis), problem).transpose(1, 2, 0).reshape(problem.lengths)
        lines = np.moveaxis(filled, (axis, others[-1]), (0, -1))
        lines = self._fill(lines, seen_lines(~np.isnan(observed), axis))
        return _stack(np.moveaxis(lines, (0, -1), (axis, others[-1])), problem)
