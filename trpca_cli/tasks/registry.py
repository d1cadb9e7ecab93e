"""Find the tasks: `mode=x` is the one `Task` defined in `x/task.py`."""

import functools
import importlib
import inspect
from pathlib import Path

from trpca_cli.config.job import Job
from trpca_cli.errors import InputError, NotApplicableError
from trpca_cli.tasks.task import Task


@functools.cache
def all_tasks() -> list[Task]:
    """In their turns."""
    files = sorted(Path(__file__).parent.glob("*/task.py"))
    modules = [importlib.import_module(f"{__package__}.{file.parent.name}.task") for file in files]
    tasks = [
        member()
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Task) and member.__module__ == module.__name__
    ]
    return sorted(tasks, key=lambda task: task.turn)


def task_named(mode: str) -> Task:
    tasks = {task.name: task for task in all_tasks()}
    if mode not in tasks:
        raise InputError(f"mode={mode} is not known; the choices are {', '.join(sorted(tasks))}")
    return tasks[mode]


def tasks_for(job: Job) -> list[Task]:
    if not (leader := task_named(job.settings.mode)).applies(job):
        raise NotApplicableError(f"mode={leader.name} needs {leader.needs}")
    return [task for task in all_tasks() if task.applies(job)]


def streaming_task(job: Job) -> Task | None:
    return next((task for task in tasks_for(job) if task.streams(job)), None)


def product_names() -> list[str]:
    return [name for task in all_tasks() for name in task.products]


def sheet_names() -> list[str]:
    return [name for task in all_tasks() for name in task.sheets]
