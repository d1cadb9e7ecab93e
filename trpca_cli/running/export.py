"""`export=FOLDER`: write each distinct set of observations in a plan, and solve nothing."""

from pathlib import Path

from trpca_cli.config.imported import exchange_name
from trpca_cli.config.job import Job
from trpca_cli.errors import InputError
from trpca_cli.notes import counted
from trpca_cli.running.plan import Plan
from trpca_cli.running.trial import Loader, prepared
from trpca_cli.tasks.exchange import write_observations


def export_observations(plan: Plan, folder: Path) -> str:
    """Returns what was done, in words. A file that is there already is kept, as a result may have been added to it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"export: {folder} is a file, and a folder is needed")
    for trial in plan.trials:
        if trial.refusal and trial.refusal[0] == "failed":
            raise InputError(trial.refusal[1])
    trials = {
        folder / exchange_name(trial.cell.config, trial.identity.observations, trial.index): trial
        for trial in plan.trials
        if not trial.refusal
    }
    new, loader = sorted(file for file in trials if not file.exists()), Loader()
    for file in new:
        trial = trials[file]
        job = Job.of(trial.cell)
        bench = prepared(job, trial, loader.load(job, trial), threads=1, progress=None)
        folder.mkdir(parents=True, exist_ok=True)
        write_observations(bench, file)
    kept = f", and kept {len(trials) - len(new)} from before" * (len(new) < len(trials))
    return (
        f"Wrote {counted(len(new), 'set')} of observations{kept}. Save each result as `recovered` "
        "under its file's name, and score them with solver=imported solver.path=FOLDER."
    )
