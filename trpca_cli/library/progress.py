"""A progress bar for long work in Python."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from trpca_cli.solvers.driver import Progress

#: Work that ends within so many seconds shows nothing.
_DELAY_SECONDS = 2


@contextmanager
def shown(wanted: bool | None) -> Iterator[Progress | None]:
    """By default only where someone watches, in a terminal or a notebook."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if wanted is None else wanted):
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=" iterations", leave=False, delay=0 if wanted else _DELAY_SECONDS) as bar:

        def show(stage: str, _iteration: int, _limit: int, _residual: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update()

        yield show
