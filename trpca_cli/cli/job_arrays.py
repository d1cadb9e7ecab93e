"""Run Hydra's submitit launchers to the end of every job. Their own `launch` raises while healthy jobs still run."""

from collections.abc import Sequence
from dataclasses import fields

import submitit
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher


def launch_and_wait(launcher: BaseSubmititLauncher, cluster: str, overrides: Sequence[list[str]]) -> list[JobReturn]:
    """Raises the first failure, once no job is queued or running."""
    common = {field.name for field in fields(BaseQueueConf)}
    keys = {key if key in common else f"{cluster}_{key}": value for key, value in launcher.params.items()}
    requeues = {key: keys.pop(key) for key in keys.keys() & {"slurm_max_num_timeout"}}
    executor = submitit.AutoExecutor(keys.pop("submitit_folder"), cluster, **requeues)
    executor.update_parameters(**keys)
    state = Singleton.get_state()
    calls = [(own, "hydra.sweep.dir", number, f"job_id_for_{number}", state) for number, own in enumerate(overrides)]
    jobs = executor.map_array(launcher, *zip(*calls, strict=True))
    for job in jobs:
        job.wait()
    return [job.results()[0] for job in jobs]
