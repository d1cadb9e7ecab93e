"""`experiment=NAME --help`."""

import textwrap

from trpca_cli.cli.arguments import Arguments
from trpca_cli.cli.composing import Composer
from trpca_cli.cli.expanding import experiment_of
from trpca_cli.errors import InputError

_WIDTH = 110


def describe(name: str, arguments: Arguments) -> str:
    """What the experiment reproduces and runs, and how to start it."""
    with Composer(arguments) as composer:
        if not (experiment := experiment_of(arguments, composer)):
            raise InputError(f"experiment={name} has no keys")
    folder = f" --config-dir {arguments.config_dir}" if arguments.config_dir else ""
    command = f"trpca-run{folder} experiment={name}"
    quick = " ".join(filter(None, [experiment.quick, experiment.quick_instead]))
    sections = {
        "Keys": {"always": experiment.common, "scale=quick": quick, "scale=paper": experiment.paper},
        "Cases": experiment.cases,
        "Methods": experiment.methods,
        "Departures from the paper": dict.fromkeys(experiment.departures, ""),
        "Commands": {
            command: "a small form, offline",
            f"{command} scale=paper dry_run=true": "what the full form would take",
            f"{command} scale=paper": "the full form",
            f"{command} --cfg job": "every key",
        },
    }
    sections["Keys"] = {label: text for label, text in sections["Keys"].items() if text}
    blocks = [f"{name}: {experiment.title}", textwrap.fill(experiment.source, _WIDTH)]
    blocks += [f"== {title} ==\n{_listing(lines)}" for title, lines in sections.items() if lines]
    return "\n\n".join(filter(None, blocks))


def _listing(lines: dict[str, str]) -> str:
    column = max((len(label) + 2 for label, text in lines.items() if text), default=2)
    return "\n".join(
        textwrap.fill(label.ljust(column) + text, _WIDTH, subsequent_indent=" " * column, break_on_hyphens=False)
        for label, text in lines.items()
    )
