"""`trpca-report`: rebuild a folder's report, or merge several folders into one."""

import argparse
from pathlib import Path

from trpca_cli.errors import InputError, exit_with
from trpca_cli.store.folder import Folder, link_tree, unique_name


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="trpca-report", description="Rebuild or merge the tables and figures of results folders, from disk alone."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument(
        "-o", "--output", type=Path, help="where to write; by default one folder itself, or a new one under outputs/"
    )
    shown = parser.add_argument_group("what the tables and figures show; the trials and results.csv stay whole")
    for option, meaning in (("--only", "keep"), ("--without", "leave out")):
        text = f"{meaning} the results with one of these values, in which * is any text; may be repeated"
        shown.add_argument(option, action="append", default=[], metavar="KEY=A,B", help=text)
    shown.add_argument("--latest", action="store_true", help="keep only the latest version of each method")
    shown.add_argument("--scores", default="", metavar="A,B", help="the scores to show, such as psnr,ssim")
    shown.add_argument("--against", metavar="METHOD", help="test the others against this one; by default the last")
    shown.add_argument(
        "--select",
        choices=("validation", "oracle", "none"),
        help="show each method's best settings, by held-out observations or by the truth; or all of them",
    )
    sharing = parser.add_argument_group("for reviewers; these leave one folder as it is").add_mutually_exclusive_group()
    sharing.add_argument("--bundle", type=Path, metavar="FILE.zip", help="pack what it takes to run it all again")
    sharing.add_argument("--compare", type=Path, metavar="ORIGINAL", help="check that it repeats that folder's scores")
    arguments = parser.parse_args()
    exit_with(lambda: _report(arguments))


def _report(arguments: argparse.Namespace) -> int:
    paths, output = arguments.folders, arguments.output
    sources = [Folder(path) for path in paths]
    for source in sources:
        source.require_results()
    if (arguments.bundle or arguments.compare) and (output or len(paths) > 1):
        raise InputError("--bundle and --compare take one folder and no --output; merge the folders first")
    if arguments.compare:
        return _compare(sources[0], Folder(arguments.compare))
    target = Folder(output or (paths[0] if len(paths) == 1 else Path("outputs") / unique_name()))
    from trpca_cli.cli.console import Terminal  # Late, so that --help and refusals are quick.
    from trpca_cli.reporting.selection import Selection
    from trpca_cli.running.reports import report_on
    from trpca_cli.tasks.registry import product_names, sheet_names

    scores = arguments.scores.strip("[]").replace(",", " ").split()
    selection = Selection(
        arguments.only, arguments.without, arguments.latest, scores, arguments.against, arguments.select
    )
    if arguments.bundle:
        from trpca_cli.running.bundle import write_bundle

        print(write_bundle(target, arguments.bundle, selection))
        return 0
    target.require_safe([], "--output", product_names() + sheet_names())
    terminal = Terminal()
    with target.writing():
        for source in sources:
            if not source.path.samefile(target.path):
                _merge(source, target)
        for warning in report_on(target, terminal.show, selection):
            terminal.say(warning)
    terminal.show(f"Results: {target.path}")
    return 0


def _compare(again: Folder, original: Folder) -> int:
    original.require_results()
    from trpca_cli.reporting.agreement import agreement
    from trpca_cli.reporting.results import Results

    agrees, text = agreement(Results(again), Results(original))
    print(text)
    return int(not agrees)


def _merge(source: Folder, target: Folder) -> None:
    """A trial that both folders hold counts once."""
    pairs = [(run, target.path / "runs" / run.name) for run in source.command_paths() + source.config_paths()]
    for key in source.trial_keys():
        if not target.has_finished(key) and source.record(key):
            # The record comes last, as it does when the trial runs.
            pairs += [(place(source, key), place(target, key)) for place in _PLACES]
    for origin, copy in pairs:
        if origin.exists():
            with target.replacing(copy) as draft:
                link_tree(origin, draft)


_PLACES = (Folder.files_path, Folder.preview_path, Folder.record_path)
