"""Pack what a reviewer needs to run a folder's commands again, and none of the data."""

import json
import os
import shlex
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

from trpca_cli.errors import InputError
from trpca_cli.notes import counted
from trpca_cli.reporting.markup import one_line
from trpca_cli.reporting.selection import Selection
from trpca_cli.running.reports import report_on
from trpca_cli.running.short_paths import ShortPaths
from trpca_cli.store.folder import Folder
from trpca_cli.store.records import Command, Recipe, Record

_README = """\
# Results of trpca-run, and how to get them again

```sh
pip install -r requirements.txt    # under Python {python}
pip install --no-deps ./SOURCE     # the folder with the source of trpca-run {version}
sh run.sh                          # or: sh run.sh FOLDER_OF_THE_DATA
```

Install trpca-run from its source, never by its name: it is on no package index. The requirements include the
libraries of its extras.

`run.sh` runs the commands into `rerun/`, and then compares every score and every input's digest with `results/`.
It looks for the files of `inputs.sha256` in this folder, and else in the one above. Named samples that are in neither
are downloaded.

| File | Holds |
|---|---|
| `results/` | Every trial's settings and scores, the tables, and the figures that show no data |
| `config*/` | The authors' configs and plug-ins, as they were when the commands ran |
| `requirements.txt` | Every package that was installed; `results/runs/` has the versions for each command |
| `inputs.sha256` | The input files, which are not included. `sha256sum -c` checks them, but skips whole folders. |

## The commands, and where they ran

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
    records = list(filter(None, map(folder.record, folder.trial_keys())))
    paths = ShortPaths(recipes, records)
    digests = {path: digest for recipe in recipes for path, digest in recipe.inputs.items()}
    folders = {paths.place(path) for path in digests if path.endswith(os.sep)}
    inputs = {paths.place(path): digest for path, digest in digests.items()}
    commands = [_words(recipe, configs, paths) for recipe in recipes]
    runs = [_anonymous(run, command, paths) for run, command in zip(runs, commands, strict=True)]
    samples = [place for place in inputs if any(PurePath(place).name in recipe.samples for recipe in recipes)]
    texts = {
        "README.md": _readme(runs),
        "run.sh": _script(commands, list(inputs), samples),
        "requirements.txt": _requirements(recipes),
        "inputs.sha256": "".join(f"{'# ' * (place in folders)}{digest}  {place}\n" for place, digest in inputs.items()),
    }
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        results, draft = Folder(Path(scratch, "results")), Path(scratch, "bundle.zip")
        _write_without_data(results, runs, records, paths, selection)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, text in texts.items():
                archive.writestr(name, text.encode(errors="backslashreplace"))
            archive.getinfo("run.sh").external_attr = 0o100755 << 16
            homes = {"results": results.path} | {new: folder.path / "runs" / old for old, new in configs.items()}
            for name, home in homes.items():
                for file in _files(home):
                    place = PurePath(name, file.relative_to(home)).as_posix()
                    if file.suffix == ".yaml":
                        archive.writestr(place, os.fsencode(paths.in_config(os.fsdecode(file.read_bytes()))))
                    else:
                        archive.write(file, place)
        draft.replace(target)
    count = len(folder.trial_keys())
    of_inputs = f", and the digest{'s' * (len(inputs) > 1)} of {counted(len(inputs), 'input')}" * bool(inputs)
    told = f"Bundle: {target}, with {counted(count, 'trial')}{of_inputs} but no data"
    if kept := paths.kept_folders():
        told += f"\nThe rerun needs the names of these folders, so check that they name nobody: {', '.join(kept)}"
    return told


def _is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"run.sh", "inputs.sha256", "results/format.json"} <= set(archive.namelist())


def _files(home: Path) -> Iterator[Path]:
    return (
        file for file in sorted(home.rglob("*")) if file.is_file() and ".scratch" not in file.relative_to(home).parts
    )


def _requirements(recipes: list[Recipe]) -> str:
    """An earlier command may have had extras that the last lacked. No index resolves a local version, as 2.1+cpu."""
    packages = {name: release for recipe in recipes for name, release in recipe.packages.items() if name != "trpca-run"}
    return "".join(
        f"{name}=={release.partition('+')[0]}" + f"  # the authors had {release}" * ("+" in release) + "\n"
        for name, release in sorted(packages.items())
    )


def _words(recipe: Recipe, configs: dict[str, str], paths: ShortPaths) -> str:
    """The command, without the words that suit only the authors' machine."""
    words = [*(["--config-dir", configs[recipe.configs]] if recipe.configs else []), *recipe.words]
    return shlex.join(["trpca-run", *paths.within(words)])


def _anonymous(run: Command, command: str, paths: ShortPaths) -> Command:
    """As typed, a command may name the authors by its folders, or by its account on a cluster."""
    fields = paths.within(run.model_dump()) | {"command": command}
    fields["recipe"] |= {"directory": ".", "configs": None}
    if declared := (fields["experiment"] or {}).get("figures"):
        fields["experiment"]["figures"] = [figure for figure in declared if figure["kind"] != "pictures"]
    return Command(**fields)


def _write_without_data(
    copy: Folder, runs: list[Command], records: list[Record], paths: ShortPaths, selection: Selection
) -> None:
    """Without arrays, files or pictures, so that the report shows none; and without tracebacks."""
    bare: dict[str, object] = {"files": {}, "has_arrays": False, "has_preview": False, "traceback": None}
    with copy.writing():
        for run in runs:
            copy.write_command(run)
        for record in records:
            copy.write_text(copy.record_path(record.key), json.dumps(paths.within(record.model_dump() | bare)))
        report_on(copy, lambda _: None, selection)


def _readme(runs: list[Command]) -> str:
    blocks = (
        f"    {one_line(run.command)}\n    # {one_line(run.hardware)}\n"
        f"    # {', '.join(f'{name} {release}' for name, release in run.versions.items())}"
        for run in runs
    )
    commands = "\n\n".join(dict.fromkeys(blocks))
    return _README.format(python=runs[-1].versions["python"], version=runs[-1].versions["trpca-run"], commands=commands)


def _script(commands: list[str], inputs: list[str], samples: list[str]) -> str:
    finding = []
    if inputs:
        first = shlex.quote(inputs[0])
        finding.append(f'if [ -z "$data" ] && [ ! -e ./{first} ] && [ -e ../{first} ]; then data=..; fi')
    finding.append("data=${data:-.}")
    if samples:
        sample = PurePath(samples[0])
        home = '"$data"' + (f"/{shlex.quote(str(sample.parent))}" if sample.parent.name else "")
        finding.append(f'if [ -e "$data"/{shlex.quote(str(sample))} ]; then export TRPCA_DATA_DIR={home}; fi')
    lines = (f'{command} input_dir="$data" output_dir=rerun' for command in dict.fromkeys(commands))
    return _SCRIPT.format(finding="\n".join(finding), commands="\n".join(lines))
