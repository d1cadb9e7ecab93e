"""`run` and `load`: the command and its results, from Python."""

import io
import os
from pathlib import Path

import pandas as pd

from trpca_cli.cli import execute
from trpca_cli.cli.arguments import parse_arguments
from trpca_cli.errors import InputError
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.sheets import results_sheet
from trpca_cli.store.folder import Folder


def run(*overrides: str, config_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """Run the command ``trpca-run``, and return its results.

    Parameters
    ----------
    *overrides : str
        The command's words, one to an argument.
    config_dir : path, optional
        A folder of your own configs and plug-ins, as ``--config-dir``.

    Returns
    -------
    pandas.DataFrame
        As `load` gives it for the folder that was written. In a sweep, a trial that failed has that `status`.

    Raises
    ------
    ValueError
        If a key, a value or a file cannot be used.
    RuntimeError
        If no trial could be finished.

    Examples
    --------
    >>> results = run("-m", "solver=tnn,tctv", "data=mri")  # doctest: +SKIP
    >>> results.groupby("solver")["psnr"].mean()  # doctest: +SKIP
    """
    words = [*(["--config-dir", os.fspath(config_dir)] if config_dir else []), *map(str, overrides)]
    try:
        arguments = parse_arguments(words)
    except SystemExit:
        raise InputError(f"these are not the words of a command: {' '.join(words)}") from None
    if arguments.is_question:
        raise InputError("run returns results, so --help, --cfg and --info are for the command alone")
    ending = execute(arguments)
    if ending is None or ending.records == []:  # A dry run or an export has no results.
        return pd.DataFrame()
    if ending.records is None:
        raise KeyboardInterrupt(f"to resume, run the same with output_dir={ending.folder}")
    if not any(record.is_finished for record in ending.records):
        raise RuntimeError(ending.records[0].row["reason"])
    return load(ending.folder)


def load(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a results folder of this or an earlier release. Nothing in it is changed.

    Parameters
    ----------
    folder : path
        The `output_dir` of a run.

    Returns
    -------
    pandas.DataFrame
        ``results.csv``: a row for each trial, with its keys and scores. ``attrs["folder"]`` names the folder.
    """
    source = Folder(Path(folder))
    source.require_results()
    results = pd.read_csv(io.StringIO(results_sheet(Results(source))))
    results.attrs["folder"] = str(source.path)
    return results
