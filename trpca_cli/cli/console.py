"""What the command prints. Progress bars show only on a terminal."""

import itertools
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

from tqdm import tqdm

from trpca_cli.config.budget import size_text
from trpca_cli.data.catalogue import Entry
from trpca_cli.running.sweep import Ending
from trpca_cli.solvers.driver import Progress

_INTERRUPTED = 130
_LOG_SECONDS = 30


def _print(text: str) -> None:
    """A reader that has seen enough, as `head` has, must not stop the rest of the report."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Terminal:
    def __init__(self, shows_results: bool = True) -> None:
        self._shows_results = shows_results

    def show(self, summary: str, announcements: Sequence[str] = ()) -> None:
        if self._shows_results:
            lead, _, notes = summary.partition("\n\n")
            _print("\n".join([lead, *announcements, *(["", notes] if notes else [])]))

    def say(self, message: str) -> None:
        print(message, file=sys.stderr)

    @contextmanager
    def trials(self, total: int, done: int, ended: Callable[[], int]) -> Iterator[None]:
        stop, hidden = Event(), True if total == 1 else None
        with tqdm(total=total, initial=done, desc="trials", unit="trial", leave=False, disable=hidden) as bar:

            def follow() -> None:
                while not bar.disable and not stop.wait(0.3):
                    bar.update(done + ended() - bar.n)

            thread = Thread(target=follow, daemon=True)
            thread.start()
            try:
                yield
            finally:
                stop.set()
                thread.join()

    @contextmanager
    def iterations(self) -> Iterator[Progress | None]:
        """Counts iterations and shows the residual. Solvers mostly stop far short of their limit, so it has no end."""
        with tqdm(desc="loading", unit=" iterations", leave=False, disable=None) as bar:

            def show(stage: str, iteration: int, _limit: int, residual: float) -> None:
                if iteration == 1:
                    bar.set_description_str(stage, refresh=False)
                    bar.reset()
                bar.set_postfix_str("" if math.isnan(residual) else f"residual {residual:.1e}", refresh=False)
                bar.update(iteration - bar.n)

            yield None if bar.disable else show

    @contextmanager
    def steps(self, stage: str, total: int, done: int) -> Iterator[Callable[[], object]]:
        """With the time left. A log gets a line now and then, since such a job is long."""
        with tqdm(total=total, initial=done, desc=stage, leave=False, disable=None, smoothing=0) as bar:
            started = logged = time.monotonic()
            counts = itertools.count(done + 1)

            def log() -> None:
                nonlocal logged
                if (count := next(counts)) < total and (now := time.monotonic()) > logged + _LOG_SECONDS:
                    logged, left = now, (now - started) / (count - done) * (total - count)
                    self.say(f"{stage}: {count:,} of {total:,}, {tqdm.format_interval(left)} left")

            yield log if bar.disable else bar.update

    @contextmanager
    def download(self, entry: Entry) -> Iterator[Callable[[int], object]]:
        self.say(f"Downloading {entry.name}, about {size_text(entry.size)}, from {entry.url} into {entry.path.parent}")
        with tqdm(total=entry.size, desc=entry.name, unit="B", unit_scale=True, leave=False, disable=None) as bar:
            arrived, logged = 0, time.monotonic()

            def log(size: int) -> None:
                nonlocal arrived, logged
                arrived += size
                if (now := time.monotonic()) > logged + _LOG_SECONDS:
                    logged = now
                    self.say(f"{entry.name}: {size_text(arrived)} of about {size_text(entry.size)}")

            yield log if bar.disable else bar.update

    def end(self, ending: Ending) -> int:
        """Returns the exit code."""
        _print(f"Results: {ending.folder}")
        if (records := ending.records) is None:
            self.say(f"Interrupted. To resume, run the same command with output_dir={ending.folder}")
            return _INTERRUPTED
        bad = Counter(record.status for record in records if record.status in ("failed", "diverged"))
        if bad:
            counts = f"{', '.join(f'{n} {status}' for status, n in bad.items())} of {len(records)} trials"
            self.say(f"Error: {records[0].row['reason'] if len(records) == 1 else counts}")
        return int(bool(bad) or (bool(records) and not any(record.is_finished for record in records)))
