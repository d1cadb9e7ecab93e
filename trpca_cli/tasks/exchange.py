"""Hand a trial's observations to another program, and take its result back, as MATLAB files."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from trpca_cli.data.dataset import float_type, shape_text
from trpca_cli.errors import InputError
from trpca_cli.formats import open_source
from trpca_cli.solvers.engine import Result
from trpca_cli.tasks.workbench import Fit, Workbench

#: MATLAB reads no larger variable from a v5 file.
_MOST_BYTES = 2**31


def write_observations(bench: Workbench, file: Path) -> None:
    """In the input's units and order of axes, and in double precision, which MATLAB programs expect."""
    from scipy.io import savemat  # Slow to import.

    if 8 * bench.observed.size >= _MOST_BYTES:
        raise InputError("export: these data exceed the 2 GB that a MATLAB variable holds; use data.crop")
    observed = bench.layout.to_input(bench.observed).astype(np.float64)
    observed = observed[..., 0] if bench.job.header.is_matrix else observed
    draft = file.with_name(f".{file.name}.part")
    try:
        savemat(draft, {"observed": observed, "mask": ~np.isnan(observed)}, appendmat=False)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def imported_fit(bench: Workbench, file: Path) -> Fit:
    if not file.parent.is_dir():
        raise InputError(f"solver.path: {file.parent}: no such folder")
    if not file.exists():
        raise InputError(
            f"solver.path: {file} is missing. Write the observations with export=FOLDER and the same data, sampling, "
            "noise, seed and trials, and save each result as `recovered` under its file's name"
        )
    shape = bench.job.header.shape
    source = open_source(file, "recovered", key="solver.path")
    # MATLAB drops trailing axes of length 1.
    if (*source.shape, 1, 1, 1)[: len(shape)] != shape or math.prod(source.shape) != math.prod(shape):
        found, expected = shape_text(source.shape), shape_text(shape)
        raise source.request.error(f"`recovered` has shape {found}, but the observations have {expected}")
    values = source.read().reshape(shape)
    recovered = np.ascontiguousarray(bench.layout.to_solver(values.astype(float_type(values))))
    lacking = ~np.isfinite(recovered)
    if count := np.count_nonzero(lacking if bench.domain is None else lacking & bench.domain):
        raise source.request.error(f"`recovered` is NaN or infinite in {count:,} of its entries")
    recovered[lacking] = 0
    parameters = bench.solver.model_dump()
    result = Result(recovered, np.zeros_like(recovered), solver_parameters=parameters, runtime_s=_seconds(file))
    if bench.fit_scaling is None:
        return Fit(result, bench.observed, result)
    scaling = bench.fit_scaling(bench.observed)
    return Fit(result, scaling.apply(bench.observed), replace(result, low_rank=scaling.apply(recovered)))


def _seconds(file: Path) -> float:
    """NaN if the file does not say."""
    from h5py import File, is_hdf5
    from scipy.io import loadmat

    if is_hdf5(file):
        with File(file) as variables:
            seconds = np.asarray(variables.get("seconds", []))
    else:
        seconds = loadmat(file, variable_names=["seconds"]).get("seconds", np.empty(0))
    if seconds.size == 0:
        return math.nan
    if seconds.size > 1 or seconds.dtype.kind not in "fiu" or seconds.item() < 0:
        raise InputError(f"solver.path: {file}: `seconds` must be one number, and not negative")
    return float(seconds.item())
