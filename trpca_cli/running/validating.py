"""A candidate's error on held-out observations, by which `select=validation` chooses. It reads no reference."""

import math

import numpy as np

from trpca_cli.config.job import Job
from trpca_cli.damage.noise import Gaussian, NoNoise, Poisson, Rician
from trpca_cli.errors import NotApplicableError
from trpca_cli.solvers.holdout import held_out_entries
from trpca_cli.solvers.units import find_units
from trpca_cli.tasks.workbench import Workbench

_SHARE = 0.08
#: Small data get further folds, until about this many entries have been held out.
_ENOUGH_ENTRIES, _MOST_FOLDS = 2000, 4


def fold_count(job: Job) -> int:
    """It follows from the data and the sampling alone, so it is the same for every method."""
    rate = job.sampling.used().get("rate")
    observed = math.prod(job.header.shape) * (rate if isinstance(rate, float) and rate > 0 else 1)
    return min(math.ceil(_ENOUGH_ENTRIES / (_SHARE * observed)), _MOST_FOLDS)


def validation_error(bench: Workbench, folds: int) -> float:
    """The root mean square of the held-out residuals, or their mean magnitude where there may be outliers."""
    residuals = np.abs(held_out_residuals(bench, folds))
    return float(residuals.mean() if _may_have_outliers(bench.job) else np.sqrt(np.mean(residuals**2)))


def held_out_residuals(bench: Workbench, folds: int) -> np.ndarray:
    """Of all folds, which depend only on the mask, the seed and the trial. Variables count in their own scales."""
    observed, rng = bench.observed, bench.stream("selection")
    mask = ~np.isnan(observed).reshape(*observed.shape[:2], -1)
    domain = None if bench.domain is None else bench.domain.reshape(mask.shape)
    units = find_units(observed, bench.roles, offset=False)
    scale = np.broadcast_to(units.scale if units else 1, observed.shape)
    residuals = []
    for _ in range(folds):
        held = held_out_entries(mask.shape, mask, rng, _SHARE, domain).reshape(observed.shape)
        estimate = bench.solve(_hiding(held, bench), bench.solver, bench.roles, bench.domain, None).result.low_rank
        residuals.append((estimate[held].astype(np.float64) - observed[held]) / scale[held])
    if not sum(map(len, residuals)):
        raise NotApplicableError("select=validation: there are too few observations to hold any out")
    return np.concatenate(residuals)


def _hiding(held: np.ndarray, bench: Workbench) -> np.ndarray:
    """A solver that takes no gaps finds other observations in their place, as outliers."""
    training = bench.observed.copy()
    if bench.solver.handles_gaps:
        training[held] = np.nan
    else:
        training[held] = bench.stream("stand-ins").choice(training[~held], np.count_nonzero(held))
    return training


def _may_have_outliers(job: Job) -> bool:
    """By the kind of noise, and for the user's own data without any, by the kind of solver."""
    if isinstance(job.noise, NoNoise):
        return job.solver.removes_outliers and (job.settings.restoring or bool(dict(job.data).get("truth")))
    return not isinstance(job.noise, Gaussian | Poisson | Rician)
