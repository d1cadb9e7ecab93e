"""Weigh models by their predictions of observations that they did not see."""

import itertools
import math
from dataclasses import replace

import numpy as np
import scipy.optimize

from trpca_cli.algebra.transforms import DFT
from trpca_cli.solvers.holdout import comb, held_out_entries
from trpca_cli.solvers.problem import Problem

#: A part has at least this many observations, and rows and columns, and is cut to this depth before it is narrowed.
_OBSERVATIONS, _SIDE, _DEPTH = 10_000, 40, 96
#: With four or five axes: the least length of the last, and of the first two when the later axes exceed `_DEPTH`.
_RUN, _NARROW_SIDE = 16, 24
#: Fewer hidden entries than this cannot rank the models.
_LEAST_HELD = 12
#: The share by which a model, and a costly one, must lower the blend's squared error to be worth its time.
#: Asking 5% loses 0.1 dB.
_WORTHWHILE, _WORTH_A_HIGH_COST = 0.02, 0.15
#: The same for a quick model, where the trial is sure enough to show it. Asking 2% there loses 0.06 dB.
_NOTICEABLE = 0.006


def representative_part(problem: Problem, size: int) -> Problem:
    """A window with much to learn from: varied values, and both gaps and observations. Small problems stay whole.

    Of the later axes only the last is cut, since the others are few channels or have a basis to learn.
    """
    n1, n2, *channels, last = problem.lengths
    n3, entries = problem.shape[2], max(size, _OBSERVATIONS / problem.observed_share)
    run = min(last, max(max(_DEPTH, int(entries / (n1 * n2))) // math.prod(channels), _RUN))
    depth = run * math.prod(channels)
    side = _SIDE if depth <= _DEPTH or not channels else _NARROW_SIDE
    height = min(n1, max(side, int(max(math.sqrt(entries / depth), entries / depth / n2))))
    sides = (height, min(n2, max(side, int(entries / depth / height))), *channels, run)
    if 2 * math.prod(sides) > n1 * n2 * n3:
        return problem
    starts = (
        np.linspace(0, n - side, min(-(-n // side), 6)).astype(int)
        for n, side in zip(problem.lengths, sides, strict=True)
    )
    windows = [tuple(map(slice, corner, np.add(corner, sides))) for corner in itertools.product(*starts)]

    def cut(window: tuple[slice, ...]) -> Problem:
        def inside(tensor: np.ndarray) -> np.ndarray:
            return tensor.reshape(problem.lengths)[window].reshape(*sides[:2], depth)

        return replace(
            problem,
            values=inside(problem.values),
            mask=None if problem.mask is None else inside(problem.mask),
            domain=None if problem.domain is None else inside(problem.domain),
            tube_axes=sides[2:] if channels else (),
            transform=transform,
        )

    def promise(part: Problem) -> float:
        values = part.values if part.mask is None else part.values[part.mask]
        share, possible = part.observed_share, 1.0 if part.domain is None else float(part.domain.mean())
        gaps = max(possible - share, 0) + 1e-4
        return float(np.std(values / part.scale)) * share * math.sqrt(gaps) if values.size else 0.0

    transform = DFT(depth)
    part = max(map(cut, windows), key=promise)
    return part if promise(part) else problem


def _on_lines(problem: Problem, lines: list[np.ndarray], gaps: np.ndarray) -> tuple[Problem, np.ndarray]:
    """The problem on these indices of each axis, and its observations that `gaps` covers."""
    assert problem.mask is not None
    lengths = tuple(map(len, lines))

    def cut(tensor: np.ndarray) -> np.ndarray:
        return tensor.reshape(problem.lengths)[np.ix_(*lines)].reshape(*lengths[:2], -1)

    mask, domain = cut(problem.mask), None if problem.domain is None else cut(problem.domain)
    part = replace(problem, values=cut(problem.values), mask=mask, domain=domain, transform=DFT(mask.shape[2]))
    held = mask & np.broadcast_to(gaps, lengths).reshape(mask.shape)
    return replace(part, tube_axes=lengths[2:] if problem.tube_axes else ()), held


class Trial:
    """Hides observations that resemble the gaps, and collects each model's errors on them."""

    def __init__(self, problem: Problem) -> None:
        regular = None if problem.mask is None else comb(problem.mask.reshape(problem.lengths))
        if regular:
            problem, held = _on_lines(problem, *regular)
        else:
            held = held_out_entries(problem.shape, problem.mask, problem.rng, share=0.1, domain=problem.domain)
        if np.count_nonzero(held) == round(problem.observed_share * held.size):
            held[...] = False
        self.training = problem.without(held)
        self._held = np.flatnonzero(held.transpose(2, 0, 1))
        self._values = problem.stack().ravel()[self._held].astype(np.float64)
        self.errors: dict[str, np.ndarray] = {}
        self._worthwhile: dict[str, float] = {}
        #: The hidden entries that count.
        self._sound = np.arange(len(self._held))

    def __len__(self) -> int:
        return len(self._sound)

    @property
    def can_rank(self) -> bool:
        return len(self) >= _LEAST_HELD

    def enter(self, name: str, estimate: np.ndarray, costly: bool = False, sure: bool = False) -> None:
        self._worthwhile[name] = _WORTH_A_HIGH_COST if costly else _NOTICEABLE if sure else _WORTHWHILE
        errors = estimate.ravel()[self._held] - self._values
        if np.isfinite(errors).all():
            self.errors[name] = errors

    def drop_outliers(self, share: float) -> None:
        """Ignore this share of the hidden entries: those that all models miss by the most. It gains 0.3 dB."""
        misses = np.abs(np.mean(list(self.errors.values()), axis=0))
        self._sound = np.argsort(misses, kind="stable")[: math.ceil((1 - share) * len(misses))]

    def relative_error(self, weights: dict[str, float]) -> float:
        """A blend's root-mean-square error over the standard deviation of the hidden entries."""
        errors = sum(weight * self.errors[name][self._sound] for name, weight in weights.items())
        return math.sqrt(np.mean(np.square(errors))) / (float(self._values[self._sound].std()) or 1.0)

    @property
    def least_error(self) -> float:
        return min((self.relative_error({name: 1}) for name in self.errors), default=math.inf)

    def weights(self, favourite: str | None = None) -> dict[str, float]:
        """The best convex blend, after dropping every model that adds little to the ones entered before it.

        A favourite stands alone unless a blend beats it by a wide margin.
        """
        best = self._best_blend(list(self.errors))
        if favourite and favourite in self.errors:
            alone = {favourite: 1.0}
            if (1 - _WORTH_A_HIGH_COST) * self.relative_error(alone) ** 2 <= self.relative_error(best) ** 2:
                return alone
        for name in reversed(self.errors):
            if name in best and len(best) > 1:
                fewer = self._best_blend([other for other in best if other != name])
                if (1 - self._worthwhile[name]) * self.relative_error(fewer) ** 2 <= self.relative_error(best) ** 2:
                    best = fewer
        return best

    def _best_blend(self, names: list[str]) -> dict[str, float]:
        # Minimising ‖Ew‖² + (1 − Σw)² over w ≥ 0 gives a multiple of the best weights that sum to 1.
        errors = np.transpose([self.errors[name][self._sound] for name in names])
        errors = np.vstack([errors / (np.linalg.norm(errors, axis=0).min() + 1e-12), np.ones(len(names))])
        weights = scipy.optimize.nnls(errors, np.eye(1, len(errors), len(errors) - 1)[0])[0]
        return {name: float(weight / weights.sum()) for name, weight in zip(names, weights, strict=True) if weight > 0}
