"""What a report says about the command, the software and the machine."""

import platform
import shlex
import time
from importlib.metadata import version

import psutil

from trpca_cli.config.plug_ins import own_scores
from trpca_cli.machine import usable_cores
from trpca_cli.running.plan import Plan
from trpca_cli.store.folder import Folder
from trpca_cli.store.records import Command, OwnScore

_PACKAGES = ("trpca-run", "numpy", "scipy", "hydra-core", "scikit-image", "scikit-learn")


def describe_run(arguments: list[str], plan: Plan, folder: Folder) -> Command:
    memory = psutil.virtual_memory().total / 2**30
    return Command(
        name=folder.run,
        started=time.time(),
        command=shlex.join(["trpca-run", *arguments]),
        versions={"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        hardware=f"{platform.system()} on {platform.machine()}, {usable_cores()} cores, {memory:.0f} GiB",
        experiment=plan.experiment.model_dump() if plan.experiment else None,
        scale=plan.trials[0].cell.config["scale"],
        scores=plan.scores,
        own_scores={
            name: OwnScore(title=score.title, style=score.style, direction=score.direction)
            for name, score in own_scores(plan.trials[0].cell.plug_ins).items()
        },
        notes=plan.notes,
        caveats=plan.caveats,
        configurations=list(dict.fromkeys(trial.identity.configuration for trial in plan.trials)),
    )
