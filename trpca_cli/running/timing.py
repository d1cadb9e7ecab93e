"""Estimate a sweep's time on this machine, by timing real trials on central parts of its data.

A trial is taken to cost a fixed time, and a time for each entry. A method's smallest part shows the first. Its other
parts pool into one ratio for the second, in which the large ones, which are most like the whole, count most.
"""

import copy
import math
import time
from dataclasses import dataclass, field

import numpy as np

from trpca_cli.algebra.parallel import use_threads
from trpca_cli.config.job import Job
from trpca_cli.data.files import File
from trpca_cli.data.imagery import MOST_COLOURS
from trpca_cli.errors import InputError
from trpca_cli.running.plan import Trial, identify
from trpca_cli.running.trial import Loader, run_trial
from trpca_cli.solvers.driver import Status

#: The first timing of a method takes a part of about this many entries.
_FIRST_ENTRIES = 30_000
#: Each timing may cover this many times the entries of the one before, and take this share of the whole budget.
_GROWTH, _LONGEST = 6, 1 / 10
#: Tubes are shortened down to this before the slices shrink, since it is the slices that set a problem's difficulty.
_SHORT_TUBE = 12
#: Parts must differ this many times in size to tell the two costs apart.
_APART = 3
#: A method whose timings add up to this many full trials needs no more.
_ENOUGH = 6
#: Some systems count CPU time in steps, and give 0 for a small trial.
_TICK = 1e-4


@dataclass
class Timing:
    """The trials of one method."""

    name: str
    trials: list[tuple[Trial, Job]]
    #: Of each timed part: its share of a trial of mean size, and its seconds by the clock and on the CPU.
    samples: list[tuple[float, float, float]] = field(default_factory=list)
    #: Whether a timing ran out of time, so that the estimate is only a lower bound.
    is_cut: bool = False
    #: Why it cannot be timed.
    failure: str | None = None
    _entries: float = _FIRST_ENTRIES
    _attempts: int = 0

    def __post_init__(self) -> None:
        self._order = np.random.default_rng(0).permutation(len(self.trials))
        self._mean_entries = np.mean([math.prod(job.header.shape) for _, job in self.trials])

    def totals(self) -> tuple[float, float]:
        """Seconds for all trials, by the clock and on the CPU. The first timing, which pays for imports, gives way."""
        if not self.samples:
            return 0.0, 0.0
        shares, clock, cpu = np.array(sorted(self.samples[1:] or self.samples)).T
        # Other work on the machine disturbs the CPU's times less than the clock's.
        each = cpu.sum() / shares.sum()
        if shares[-1] > _APART * shares[0]:
            slope = (cpu - cpu[0]).sum() / (shares - shares[0]).sum()
            each = max(cpu[0] + slope * (1 - shares[0]), each / _APART)
        slowness = clock.sum() / cpu.sum()
        each = min(each, (self.trials[0][1].solver.time_limit or math.inf) / slowness)
        return each * len(self.trials) * slowness, each * len(self.trials)

    @property
    def is_settled(self) -> bool:
        covered = sum(share for share, _, _ in self.samples[1:])
        return bool(self.failure) or self.is_cut or covered > min(_ENOUGH, len(self.trials)) - 0.01

    @property
    def priority(self) -> tuple[int, float]:
        """Every method is timed twice. After that, each gets time in proportion to its share of the estimate."""
        return -min(self._attempts, 2), self.totals()[0] / (sum(clock for _, clock, _ in self.samples[1:]) or 1)

    def measure(self, seconds: float, limit: float, threads: int, loaders: dict[object, Loader]) -> None:
        """Time another of the trials, on a part that should take at most `seconds`, and stop it at `limit`."""
        trial, whole = self.trials[self._order[self._attempts % len(self.trials)]]
        self._attempts += 1
        if self.samples:
            pace = self.totals()[0] / len(self.trials) / self._mean_entries
            self._entries = max(_FIRST_ENTRIES, min(_GROWTH * self._entries, seconds / pace))
        try:
            trial, job = _part_of(trial, whole, self._entries, limit)
            self._entries = math.prod(job.header.shape)
            with use_threads(threads):
                dataset = loaders.setdefault((trial.identity.source, job.header.shape), Loader()).load(job, trial)
                clock, cpu = time.perf_counter(), time.process_time()
                status = run_trial(job, trial, dataset, threads, None).fit.result.status
        except Exception as error:  # A user's solver may raise anything, and a part may be too small for its keys.
            self._entries *= _GROWTH
            if not self.samples and self._attempts >= 3:
                where = "" if self._entries >= _GROWTH * math.prod(whole.header.shape) else "on a part of the data, "
                self.failure = where + (str(error) or type(error).__name__)
            self.is_cut = self._attempts > 3 * len(self.samples) > 0
            return
        clock, cpu = (max(spent, _TICK) for spent in (time.perf_counter() - clock, time.process_time() - cpu))
        self.samples.append((self._entries / self._mean_entries, clock, cpu))
        self.is_cut = status is Status.TIME_LIMIT and job.solver.time_limit != whole.solver.time_limit


def time_methods(timings: list[Timing], budget: float, threads: int) -> None:
    """Spend at most about `budget` seconds."""
    deadline, loaders = time.perf_counter() + budget, dict[object, Loader]()
    while (left := deadline - time.perf_counter()) > 0 and (unsettled := [t for t in timings if not t.is_settled]):
        timing = max(unsettled, key=lambda each: each.priority)
        is_early = timing.priority[0] > -2
        seconds = budget / 4 / len(timings) if is_early else budget * _LONGEST
        timing.measure(min(seconds, max(left, 1)), left + budget / 4, threads, loaders)


def _part_of(trial: Trial, job: Job, entries: float, limit: float) -> tuple[Trial, Job]:
    """The trial on a central part of at most this many entries, or on the smallest that its keys allow."""
    cell = copy.deepcopy(trial.cell)
    cell.config["solver"]["time_limit"] = min(limit, job.solver.time_limit or limit)
    job, fixed = Job.of(cell), set[int]()
    while (excess := math.prod(shape := list(job.header.shape)) / entries) > 1:
        free = [axis for axis, length in enumerate(shape) if length > _SHORT_TUBE and axis not in fixed]
        first = [] if job.solver.unfolds else [axis for axis in free if axis not in job.axes[:2]]
        if not free:
            break
        axis = max(first or free, key=shape.__getitem__)
        shape[axis] = max(_SHORT_TUBE, int(shape[axis] / min(excess, 2)))
        smaller = copy.deepcopy(cell)
        smaller.config["data"]["max_shape"] = _in_files_axes(shape, job)
        try:
            part = Job.of(smaller)
        except InputError:
            part = job
        if math.prod(part.header.shape) < math.prod(job.header.shape):
            cell, job = smaller, part
        else:
            fixed.add(axis)
    return Trial(cell, trial.index, identify(cell, job), folds=trial.folds), job


def _in_files_axes(shape: list[int], job: Job) -> list[int]:
    """Frames that were made grey have lost an axis, which `data.max_shape` still counts."""
    greyed = job.data.greyed_axis(job.settings.restoring) if isinstance(job.data, File) and len(shape) > 2 else None
    return shape if greyed is None else [*shape[:greyed], MOST_COLOURS, *shape[greyed:]]
