"""A candidate's error on held-out observations, by which `select=validation` chooses. It reads no reference."""

import copy
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import huber

from trpca_cli.algebra.order_statistics import sample
from trpca_cli.config.job import Job
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.units import find_units
from trpca_cli.tasks.registry import all_tasks, task_named
from trpca_cli.tasks.workbench import Workbench

_SHARE = 0.08
#: Small data get further folds, until about this many entries have been held out.
_ENOUGH_ENTRIES, _MOST_FOLDS = 1500, 4
#: Where the loss turns linear, in deviations of the data. On 60 cases from photographs, with gaps, impulses or both, it
#: lost 0.05 to 0.2 dB to the oracle, where squares lost up to 0.6 dB and magnitudes up to 0.55 dB.
_HUBER_DELTA = 0.5


def require_prediction(job: Job) -> None:
    """Refuse a job whose aim is not to predict its observations."""
    # A task that only joins in sets the aim where there is nothing to recover.
    recovers = job.settings.restoring or job.damages or any(getattr(job.data, key, None) for key in ("mask", "truth"))
    for task in all_tasks():
        if task.against_validation and task.applies(job) and (task.name == job.settings.mode or not recovers):
            raise InputError(f"select=validation {task.against_validation}")


def fold_count(job: Job) -> int:
    """It follows from the data and the sampling alone, so it is the same for every method."""
    rate = job.sampling.used().get("rate")
    observed = math.prod(job.header.shape) * (rate if isinstance(rate, float) and rate > 0 else 1)
    return min(math.ceil(_ENOUGH_ENTRIES / (_SHARE * observed)), _MOST_FOLDS)


def validation_error(bench: Workbench, folds: int) -> float:
    """Huber's loss of the held-out residuals, as the root mean square that it equals while none is large.

    Squares alone reward a fit that leans toward outliers, and magnitudes one that is too smooth.
    """
    observed = bench.observed
    units = find_units(observed, bench.roles, offset=False)  # Each variable counts in its own scale.
    standard = units.standardised(observed, observed.dtype) if units else observed
    scale = np.broadcast_to(units.scale if units else 1, observed.shape)
    parts = [
        (estimate[held] - observed[held].astype(np.float64)) / scale[held] for held, estimate in _fits(bench, folds)
    ]
    if not sum(map(len, parts)):
        raise NotApplicableError("select=validation: there are too few observations to hold any out")
    return float(np.sqrt(2 * huber(_HUBER_DELTA * _deviation(sample(standard)), np.concatenate(parts)).mean()))


def _deviation(values: np.ndarray) -> float:
    """The standard deviation, from the median absolute one; or from the mean, where most values are the same."""
    distances = np.abs(values.astype(np.float64) - np.median(values))
    return float(1.4826 * np.median(distances) or distances.mean() or 1)


def _fits(bench: Workbench, folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each fold's held-out entries, which depend only on the mask, the seed and the trial, and the fit without them."""
    observed, rng = bench.observed, bench.stream("selection")
    mask = ~np.isnan(observed).reshape(*observed.shape[:2], -1)
    domain = None if bench.domain is None else bench.domain.reshape(mask.shape)
    for _ in range(folds):
        held = held_out_entries(mask.shape, mask, rng, _SHARE, domain).reshape(observed.shape)
        fold = copy.copy(bench)
        fold.observed = _hiding(held, bench)
        yield held, task_named(bench.job.settings.mode).predict(fold)


def _hiding(held: np.ndarray, bench: Workbench) -> np.ndarray:
    """A solver that takes no gaps finds other observations in their place, as outliers."""
    training = bench.observed.copy()
    if bench.solver.handles_gaps:
        training[held] = np.nan
    else:
        training[held] = bench.stream("stand-ins").choice(training[~held], np.count_nonzero(held))
    return training
