"""`trpca-run`. Only this package knows Hydra, and it loads the numerical stack only once there is work to do."""

import sys

from trpca_cli.errors import exit_with


def main() -> None:
    exit_with(lambda: _run(sys.argv[1:]))


def _run(words: list[str]) -> int:
    from trpca_cli.cli.arguments import parse_arguments
    from trpca_cli.cli.composing import Composer, let_hydra_answer

    arguments = parse_arguments(words)
    if arguments.is_question:
        return let_hydra_answer(arguments)
    from trpca_cli.cli.expanding import expand

    with Composer(arguments) as composer:
        cells, experiment = expand(arguments, composer)
        from trpca_cli.cli.console import Terminal
        from trpca_cli.cli.launching import launcher_for
        from trpca_cli.running.sweep import run_sweep

        terminal = Terminal()
        return terminal.end(run_sweep(cells, experiment, launcher_for(arguments, composer), words, terminal))
