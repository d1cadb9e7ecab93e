"""Progress bars, which show only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from tqdm import tqdm

from trpca_cli.solvers.driver import Progress


def trial_bar(total: int, done: int) -> tqdm:
    return tqdm(
        total=total, initial=done, desc="trials", unit="trial", leave=False, disable=True if total == 1 else None
    )


@contextmanager
def iteration_bar() -> Iterator[Progress | None]:
    """Counts iterations and shows the residual. Solvers mostly stop far short of their limit, so there is no end."""
    with tqdm(desc="loading", unit=" iterations", leave=False, disable=None) as bar:

        def show(stage: str, iteration: int, _limit: int, residual: float) -> None:
            if iteration == 1:
                bar.set_description_str(stage, refresh=False)
                bar.reset()
            bar.set_postfix_str(f"residual {residual:.1e}", refresh=False)
            bar.update(iteration - bar.n)

        yield None if bar.disable else show


@contextmanager
def following(bar: tqdm, count: Callable[[], int]) -> Iterator[None]:
    """Keep the bar at `count` more than its start, while other processes do the work."""
    stop, start = Event(), bar.n

    def follow() -> None:
        while not bar.disable and not stop.wait(0.5):
            bar.update(start + count() - bar.n)

    thread = Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
