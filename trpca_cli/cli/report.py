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
    arguments = parser.parse_args()
    exit_with(lambda: _report(arguments.folders, arguments.output))


def _report(paths: list[Path], output: Path | None) -> int:
    sources = [Folder(path) for path in paths]
    for source in sources:
        source.require_results()
    target = Folder(output or (paths[0] if len(paths) == 1 else Path("outputs") / unique_name()))
    from trpca_cli.running.reports import report_on  # Late, so that --help and refusals are quick.
    from trpca_cli.tasks.registry import product_names, sheet_names

    target.require_safe([], "--output", product_names() + sheet_names())
    with target.writing():
        for source in sources:
            if not source.path.samefile(target.path):
                _merge(source, target)
        print(report_on(target))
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
