"""What a results folder keeps about the command, the software and the machine."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from trpca_cli.config.cell import INPUT_KEYS, Cell
from trpca_cli.config.named_data import needed_entries
from trpca_cli.config.plug_ins import own_scores, with_helpers
from trpca_cli.data.opening import sha256_of
from trpca_cli.machine import usable_cores
from trpca_cli.notes import counted
from trpca_cli.reporting.results import grouped
from trpca_cli.running.plan import Plan
from trpca_cli.running.search import limits_of
from trpca_cli.store.folder import Folder
from trpca_cli.store.records import Command, OwnScore, Recipe

_PACKAGES = ("trpca-run", "numpy", "scipy", "hydra-core", "scikit-image", "scikit-learn")


@dataclass(frozen=True)
class Origin:
    """Where a sweep's cells came from."""

    words: list[str]
    #: Those that decide the results.
    portable_words: list[str]
    config_dir: Path | None
    #: The YAML files of that folder that were used.
    config_files: list[Path]


def describe_run(origin: Origin, plan: Plan, folder: Folder) -> Command:
    """It also copies the user's configs and plug-ins into the folder, since they may be edited before it is shared."""
    memory, packages = psutil.virtual_memory().total / 2**30, _installed_packages()
    machine = f"{platform.system()} on {platform.machine()}"
    cells = [trial.cell for trial in plan.trials if trial.index == 0]
    return Command(
        name=folder.run,
        started=time.time(),
        command=shlex.join(["trpca-run", *origin.words]),
        versions={"python": platform.python_version()} | {n: packages.get(n) or version(n) for n in _PACKAGES},
        hardware=", ".join(filter(None, [machine, _cpu_model(), counted(usable_cores(), "core"), f"{memory:.0f} GiB"])),
        experiment=plan.experiment.model_dump() if plan.experiment else None,
        scale=cells[0].config["scale"],
        scores=plan.scores,
        own_scores={
            name: OwnScore(title=score.title, style=score.style, direction=score.direction)
            for name, score in own_scores(cells[0].plug_ins).items()
        },
        notes=plan.notes,
        caveats=plan.caveats,
        configurations=list(dict.fromkeys(trial.identity.configuration for trial in plan.trials)),
        select=cells[0].config.get("select"),
        ranges={cell.method: dict(cell.ranges) for cell in cells if cell.ranges},
        limits={method: limits_of(own) for method, own in grouped(cells, lambda cell: cell.method).items()},
        recipe=Recipe(
            words=origin.portable_words,
            directory=str(Path.cwd()),
            configs=_copy_configs(origin, {file for cell in cells for file in cell.plug_ins.values()}, folder),
            packages=packages,
            inputs=_input_digests(plan.inputs, cells),
            samples=[entry.path.name for entry in needed_entries(cells)],
        ),
    )


def _input_digests(files: set[Path], cells: list[Cell]) -> dict[str, str]:
    """The files in a folder that the user named count as one input, since their own names may be a patient's."""
    values = {cell.config["data"].get(key.removeprefix("data.")) for cell in cells for key in INPUT_KEYS}
    named = {Path(value).expanduser().absolute() for value in values if isinstance(value, str)}
    inputs = grouped(files, lambda file: min(named.intersection(file.absolute().parents), default=file))
    return {
        str(path) + os.sep * (path not in own): sha256_of(path) if path in own else _joint_digest(own)
        for path, own in sorted(inputs.items())
    }


def _joint_digest(files: list[Path]) -> str:
    return hashlib.sha256("".join(sorted(map(sha256_of, files))).encode()).hexdigest()


def _copy_configs(origin: Origin, plug_ins: set[str], folder: Folder) -> str | None:
    """Returns the copy's name, which follows from its contents."""
    files = sorted({*origin.config_files, *(each for file in plug_ins for each in with_helpers(Path(file)))})
    if not (files and origin.config_dir):
        return None
    places = {file.relative_to(origin.config_dir): file for file in files}
    contents = repr([(place.as_posix(), sha256_of(file)) for place, file in places.items()])
    name = f"config-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"
    if not (target := folder.path / "runs" / name).exists():
        with folder.replacing(target) as draft:
            for place, file in places.items():
                (draft / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft / place)
    return name


def _installed_packages() -> dict[str, str]:
    """From the names of their metadata's folders, since reading each one's metadata takes 0.2 s."""
    found = {}
    for entry in reversed(sys.path):
        for folder in Path(entry).glob("*-*.dist-info"):
            name, _, release = folder.stem.partition("-")
            found[name.lower().replace("_", "-").replace(".", "-")] = release
    return dict(sorted(found.items()))


def _cpu_model() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        with Path("/proc/cpuinfo").open() as lines:
            return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    return os.environ.get("PROCESSOR_IDENTIFIER", "")
