"""`trpca-report`: rebuild a folder's report, or merge several folders into one."""

import argparse
from pathlib import Path

from trpca_cli.errors import exit_with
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
    arguments = parser.parse_args()
    exit_with(lambda: _report(arguments))


def _report(arguments: argparse.Namespace) -> int:
    paths, output = arguments.folders, arguments.output
    sources = [Folder(path) for path in paths]
    for source in sources:
        source.require_results()
    target = Folder(output or (paths[0] if len(paths) == 1 else Path("outputs") / unique_name()))
    from trpca_cli.reporting.selection import Selection  # Late, so that --help and refusals are quick.
    from trpca_cli.running.reports import report_on
    from trpca_cli.tasks.registry import product_names, sheet_names

    scores = arguments.scores.strip("[]").replace(",", " ").split()
    selection = Selection(arguments.only, arguments.without, arguments.latest, scores, arguments.against)
    target.require_safe([], "--output", product_names() + sheet_names())
    with target.writing():
        for source in sources:
            if not source.path.samefile(target.path):
                _merge(source, target)
        print(report_on(target, selection))
    print(f"Results: {target.path}")
    return 0


def _merge(source: Folder, target: Folder) -> None:
    """A trial that both folders hold counts once."""
    pairs = [(run, target.path / "runs" / run.name) for run in source.command_paths()]
    for key in source.trial_keys():
        if not target.has_finished(key) and source.record(key):
            # The record comes last, as it does when the trial runs.
            pairs += [(place(source, key), place(target, key)) for place in _PLACES]
    for origin, copy in pairs:
        if origin.exists():
            with target.replacing(copy) as draft:
                link_tree(origin, draft)


_PLACES = (Folder.files_path, Folder.preview_path, Folder.record_path)
