"""Hand shares of a sweep to one of Hydra's launchers."""

import os
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from trpca_cli.cli.arguments import Arguments, quoted
from trpca_cli.cli.composing import Composer
from trpca_cli.extras import require
from trpca_cli.running.dispatch import Launcher, work_on


def _work(config: DictConfig) -> None:
    work_on(Path(os.fsdecode(bytes.fromhex(config.share))))


def launcher_for(arguments: Arguments, composer: Composer) -> Launcher | None:
    """None for the basic launcher, whose trials run in this process."""
    if not arguments.for_hydra and arguments.config_name == "config":
        return None
    if any("launcher=submitit" in word for word in arguments.for_hydra):
        require("submitit", "cluster", "a submitit launcher")
    settings = composer.raw(arguments.for_hydra, with_hydra=True).hydra
    name = settings.runtime.choices["hydra/launcher"]
    if name == "basic":
        return None
    cluster = {"submitit_local": "local", "submitit_slurm": "slurm"}.get(name)

    def launch(shares: list[Path]) -> None:
        logs = shares[0].parents[2] / "runs" / "launcher"
        # With n_jobs=1 joblib would work in this process, which a killed trial would then take down.
        own = [f"hydra.launcher.n_jobs={max(2, len(shares))}"] * (name == "joblib")
        config = composer.raw([*arguments.for_hydra, *own, f"hydra.sweep.dir={quoted(logs)}"], with_hydra=True)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, _work, config)
        # In hexadecimal, so that no letter of a path can be taken for Hydra's grammar.
        overrides = [[f"+share={quoted(bytes(share.absolute()).hex())}"] for share in shares]
        if cluster:
            from trpca_cli.cli.job_arrays import launch_and_wait  # submitit is an extra.

        for job in launch_and_wait(launcher, cluster, overrides) if cluster else launcher.launch(overrides, 0):
            _ = job.return_value  # Raises what the job raised.

    workers = settings.launcher.get("n_jobs", 0)
    # Slurm's warning ends a job that much before its limit.
    seconds = 60 * settings.launcher.timeout_min - settings.launcher.get("signal_delay_s", 0) if cluster else None
    return Launcher(launch, name in ("joblib", "submitit_local"), workers if workers > 0 else None, seconds)
