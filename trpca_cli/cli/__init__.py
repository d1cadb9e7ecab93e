"""`trpca-run`. Only this package knows Hydra, and it loads the numerical stack only once there is work to do."""

import atexit
import gc
import sys
from typing import TYPE_CHECKING

from trpca_cli.errors import exit_with

if TYPE_CHECKING:
    from trpca_cli.cli.arguments import Arguments
    from trpca_cli.running.sweep import Ending

#: At Python's 700, searching the libraries' objects for cycles took a tenth of a small restore's time.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
#: Loading the libraries makes about this many objects, of which none is garbage.
_ALLOCATIONS_AT_START = 500_000


def _after_start(_phase: str, _counts: dict[str, int]) -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def main() -> None:
    if _after_start not in gc.callbacks:
        gc.set_threshold(_ALLOCATIONS_AT_START)
        gc.callbacks.append(_after_start)
    atexit.register(gc.freeze)  # Nor need they be searched as the process ends.
    exit_with(lambda: _run(sys.argv[1:]))


def _run(words: list[str]) -> int:
    from trpca_cli.cli.arguments import help_topic, parse_arguments
    from trpca_cli.cli.composing import let_hydra_answer

    if topic := help_topic(words):
        from trpca_cli.cli.describing import describe

        print(describe(topic))
        return 0
    arguments = parse_arguments(words)
    if arguments.is_question:
        return let_hydra_answer(arguments)
    ending = execute(arguments, shows_results=True)
    from trpca_cli.cli.console import Terminal

    return Terminal().end(ending) if ending else 0


def execute(arguments: "Arguments", shows_results: bool = False) -> "Ending | None":
    """None after a dry run, which prints its forecast."""
    from trpca_cli.cli.composing import Composer
    from trpca_cli.cli.expanding import expand

    with Composer(arguments) as composer:
        cells, experiment = expand(arguments, composer)
        from trpca_cli.cli.console import Terminal
        from trpca_cli.cli.launching import launcher_for
        from trpca_cli.running.provenance import Origin
        from trpca_cli.running.sweep import is_dry, run_sweep

        terminal, launcher = Terminal(shows_results), launcher_for(arguments, composer)
        if is_dry(cells):
            from trpca_cli.running.dry_run import dry_run

            print(dry_run(cells, experiment, launcher, terminal.say))
            return None
        origin = Origin(arguments.words, arguments.portable_words, composer.user_dir, composer.user_files())
        return run_sweep(cells, experiment, launcher, origin, terminal)
