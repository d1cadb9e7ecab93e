"""Pack what a reviewer needs to run a folder's commands again, and none of the data."""

import functools
import json
import os
import shlex
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from trpca_cli.errors import InputError
from trpca_cli.reporting.markup import one_line
from trpca_cli.reporting.selection import Selection
from trpca_cli.running.reports import report_on
from trpca_cli.store.folder import Folder
from trpca_cli.store.records import Command, Recipe, Record

_README = """\
# Results of trpca-run, and how to get them again

```sh
pip install -r requirements.txt    # under Python {python}; then install trpca-run {version} itself
sh run.sh                          # or: sh run.sh FOLDER_OF_THE_DATA
```

`run.sh` runs the commands into `rerun/`, and then compares every score and every input's digest with `results/`.
It looks for the files of `inputs.sha256` in this folder, and else in the one above. Named samples that are in neither
are downloaded.

| File | Holds |
|---|---|
| `results/` | Every trial's settings and scores, the tables, and the figures that show no data |
| `config*/` | The authors' configs and plug-ins, as they were when the commands ran |
| `requirements.txt` | Every package that was installed for the last command; `results/runs/` has those of each |
| `inputs.sha256` | The input files, which are not included. Check them with `sha256sum -c inputs.sha256`. |

## The commands, as they were run

{commands}
"""
_SCRIPT = """\
#!/bin/sh
# Runs everything again into rerun/. The argument, if any, is the folder of the data.
set -u
data=${{1:+$(cd "$1" && pwd)}} || exit
cd "$(dirname "$0")" || exit
{finding}
{commands}
trpca-report rerun --compare results
"""


def write_bundle(folder: Folder, target: Path, selection: Selection) -> str:
    """Returns what was packed, in words."""
    if target.suffix.lower() != ".zip" or target.is_dir():
        raise InputError(f"--bundle: {target} must be a file whose name ends in .zip")
    if not target.parent.is_dir():
        raise InputError(f"--bundle: {target.parent}: no such folder")
    if target.exists() and not _is_bundle(target):
        raise InputError(f"--bundle: {target} exists and is no bundle. Choose another name")
    runs = folder.commands()
    if not runs or not all(run.recipe for run in runs):
        raise InputError(
            f"--bundle: {folder.path} has results of an earlier release, which kept no configs or digests. "
            "Run the commands again into a new folder"
        )
    recipes = [run.recipe for run in runs if run.recipe]
    names = dict.fromkeys(recipe.configs for recipe in recipes if recipe.configs)
    configs = {name: f"config_{number}" if number > 1 else "config" for number, name in enumerate(names, 1)}
    for name in (name for name in configs if not (folder.path / "runs" / name).is_dir()):
        raise InputError(f"--bundle: {folder.path / 'runs' / name} is missing; run the command again to restore it")
    inputs = {place: digest for recipe in recipes for place, digest in _inputs(recipe).items()}
    pins = {name: release for name, release in recipes[-1].packages.items() if name != "trpca-run"}
    texts = {
        "README.md": _readme(runs),
        "run.sh": _script(runs, configs, inputs),
        "requirements.txt": "".join(f"{name}=={release}\n" for name, release in pins.items()),
        "inputs.sha256": "".join(f"{digest}  {place}\n" for place, digest in inputs.items()),
    }
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        results, draft = _without_data(folder, Path(scratch, "results"), selection), Path(scratch, "bundle.zip")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, text in texts.items():
                archive.writestr(name, text.encode(errors="backslashreplace"))
            archive.getinfo("run.sh").external_attr = 0o100755 << 16
            homes = {"results": results.path} | {new: folder.path / "runs" / old for old, new in configs.items()}
            for name, home in homes.items():
                for file in _files(home):
                    archive.write(file, PurePath(name, file.relative_to(home)))
        draft.replace(target)
    count = len(folder.trial_keys())
    return f"Bundle: {target}, with {count} trials, and the digests of {len(inputs)} input files but no data"


def _is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"run.sh", "inputs.sha256", "results/format.json"} <= set(archive.namelist())


def _files(home: Path) -> Iterator[Path]:
    return (
        file for file in sorted(home.rglob("*")) if file.is_file() and ".scratch" not in file.relative_to(home).parts
    )


def _inputs(recipe: Recipe) -> dict[str, str]:
    """Their digests, by where they lie in the folder of the data: as they lay in the project, or else by name."""
    paths = {Path(os.path.normpath(path)): digest for path, digest in recipe.inputs.items()}
    outside = [path for path in paths if not path.is_relative_to(recipe.directory)]
    root = Path(os.path.commonpath([path.parent for path in outside])) if outside else Path()
    # A folder of frames is read by its own name.
    root = root if all(path.name in recipe.named for path in outside if path.parent == root) else root.parent
    return {
        path.relative_to(root if path in outside else recipe.directory).as_posix(): digest
        for path, digest in paths.items()
    }


def _anonymous(value: Any, directories: tuple[str, ...]) -> Any:
    """Paths would name the authors."""
    if isinstance(value, str):
        shorter = functools.reduce(lambda text, old: text.replace(f"{old}{os.sep}", ""), directories, value)
        return shorter.replace(f"{Path.home()}{os.sep}", f"~{os.sep}") if Path.home().name else shorter
    if isinstance(value, dict):
        return {_anonymous(key, directories): _anonymous(each, directories) for key, each in value.items()}
    return [_anonymous(each, directories) for each in value] if isinstance(value, list) else value


def _directories(runs: list[Command]) -> tuple[str, ...]:
    own = {run.recipe.directory for run in runs if run.recipe and Path(run.recipe.directory).name}
    return tuple(sorted(own, key=len, reverse=True))


def _without_data(folder: Folder, path: Path, selection: Selection) -> Folder:
    """A copy without arrays, files or pictures, whose report therefore shows none."""
    copy, runs = Folder(path), folder.commands()
    directories = _directories(runs)
    with copy.writing():
        for run in runs:
            fields = _anonymous(run.model_dump(), directories)
            fields["recipe"] |= {"directory": ".", "configs": None}
            if declared := (fields["experiment"] or {}).get("figures"):
                fields["experiment"]["figures"] = [figure for figure in declared if figure["kind"] != "pictures"]
            copy.write_command(Command(**fields))
        for record in filter(None, map(folder.record, folder.trial_keys())):
            bare = {"files": {}, "has_arrays": False, "has_preview": False}
            record = Record(**_anonymous(record.model_dump(), directories) | bare)
            copy.write_text(copy.record_path(record.key), json.dumps(record.model_dump()))
        report_on(copy, lambda _: None, selection)
    return copy


def _readme(runs: list[Command]) -> str:
    blocks = (
        f"    {one_line(run.command)}\n    # {one_line(run.hardware)}\n"
        f"    # {', '.join(f'{name} {release}' for name, release in run.versions.items())}"
        for run in runs
    )
    commands = _anonymous("\n\n".join(dict.fromkeys(blocks)), _directories(runs))
    return _README.format(python=runs[-1].versions["python"], version=runs[-1].versions["trpca-run"], commands=commands)


def _script(runs: list[Command], configs: dict[str, str], inputs: dict[str, str]) -> str:
    def command(recipe: Recipe) -> str:
        words = [*(["--config-dir", configs[recipe.configs]] if recipe.configs else []), *recipe.words]
        return f'trpca-run {shlex.join(_anonymous(words, _directories(runs)))} input_dir="$data" output_dir=rerun'

    recipes, finding = [run.recipe for run in runs if run.recipe], []
    if inputs:
        first = shlex.quote(next(iter(inputs)))
        finding.append(f'if [ -z "$data" ] && [ ! -e ./{first} ] && [ -e ../{first} ]; then data=..; fi')
    finding.append("data=${data:-.}")
    if samples := [place for recipe in recipes for place in _inputs(recipe) if _is_sample(place, recipe)]:
        sample = PurePath(samples[0])
        home = '"$data"' + (f"/{shlex.quote(str(sample.parent))}" if sample.parent.name else "")
        finding.append(f'if [ -e "$data"/{shlex.quote(str(sample))} ]; then export TRPCA_DATA_DIR={home}; fi')
    return _SCRIPT.format(finding="\n".join(finding), commands="\n".join(dict.fromkeys(map(command, recipes))))


def _is_sample(place: str, recipe: Recipe) -> bool:
    return PurePath(place).name in recipe.samples
