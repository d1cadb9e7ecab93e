"""The solvers, for Python programs."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from trpca_cli.errors import InputError
from trpca_cli.machine import usable_cores
from trpca_cli.restoration.block import hidden
from trpca_cli.roles import MOST_AXES, Roles, parse_roles
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.engine import Result, run_solver
from trpca_cli.solvers.registry import name_of, solver_class
from trpca_cli.solvers.transform_choice import TransformChoice
from trpca_cli.streams import stream
from trpca_cli.validation import validated

PRECISIONS: dict[str, np.dtype] = {"single": np.dtype(np.float32), "double": np.dtype(np.float64)}


def recover(
    array: ArrayLike,
    solver: str | type[Solver] | Solver = "auto",
    mask: ArrayLike | None = None,
    *,
    roles: Sequence[str] | None = None,
    transform: str | np.ndarray | None = None,
    p: float | Literal["auto"] | None = None,
    precision: Literal["single", "double"] = "single",
    seed: int = 0,
    threads: int | None = None,
    **parameters: Any,
) -> Result:
    """Run one solver on one tensor. To repair measurements, with flags and intervals, use `restore`.

    Parameters
    ----------
    array : array of two to five axes
        The first two form the slices. An entry is missing if it is NaN, masked, or false in `mask`.
    solver : str, Solver class or Solver
        A name, as in the command's `solver=`, or a solver of your own.
    mask : array of bool, optional
        True where observed.
    roles : sequence of str, optional
        What each axis means.
    transform : str or p × n3 matrix, optional
        By default the solver's own.
    p : int or "auto", optional
        The rows of the transform that are kept. A solver with a key named `p` or `transform` takes that argument
        itself, unless it is given as an instance.
    precision : {"single", "double"}
        The floating-point precision in which the solver works.
    seed : int
        The seed of the solver's random choices.
    threads : int, optional
        By default, one for each core.
    **parameters
        The solver's config keys, such as `rank` and `lam`.

    Returns
    -------
    Result
        With `low_rank` and `sparse`. Entries about which the observations told the solver nothing are NaN.
        `factors` maps names to arrays, and `factors.full()` multiplies them out; it is None if there are none.
    """
    if isinstance(solver, Solver):
        parameters = dict(solver) | parameters
        solver = type(solver)
    else:
        solver = solver_class(solver) if isinstance(solver, str) else solver
        if p is not None and "p" in solver.model_fields:
            parameters["p"], p = p, None
        if transform is not None and "transform" in solver.model_fields:
            parameters["transform"], transform = transform, None
    method = validated(solver, parameters, "solver")
    if precision not in PRECISIONS:
        raise InputError(f"precision={precision}: it should be single or double")
    require_whole(**{"seed": (seed, 0), "threads": (threads, 1), "transform.p": (None if p == "auto" else p, 1)})
    rows = p if p is None or p == "auto" else int(p)
    observed = _observed(array, mask)
    choice = None
    if transform is not None and not isinstance(transform, str):
        choice = TransformChoice("matrix", rows, np.asarray(transform))
    elif method.transforms:
        choice = TransformChoice(transform or method.transforms[0], rows)
    if not method.transforms and (transform is not None or p is not None):
        raise InputError(f"solver={name_of(type(method))} uses no transform")
    rng = stream(seed, 0, "solver")
    declared = _roles(array, roles, observed.shape)
    dtype, threads = PRECISIONS[precision], threads or usable_cores()
    result = run_solver(method, np.atleast_3d(observed), choice, dtype, rng, threads, roles=declared)
    if result.doubts is not None:
        result.doubts = result.doubts.reshape(observed.shape)
    if result.factors:
        result.factors = result.factors.reshaped(observed.shape)
    if result.unrecovered is not None:
        result.low_rank[result.unrecovered] = np.nan
        result.unrecovered = result.unrecovered.reshape(observed.shape)
    return replace(
        result, low_rank=result.low_rank.reshape(observed.shape), sparse=result.sparse.reshape(observed.shape)
    )


@runtime_checkable
class _Labelled(Protocol):
    """An xarray.DataArray, which is slow to import."""

    dims: tuple[Hashable, ...]
    attrs: dict[str, Any]


def _roles(array: ArrayLike, names: Sequence[str] | None, shape: tuple[int, ...]) -> Roles:
    """For at least three axes. Those of a labelled array go by name, so they follow its cuts and turns."""
    roles: Roles = (None,) * len(shape)
    if names is not None:
        roles = parse_roles(names, shape, "roles")
    elif isinstance(array, _Labelled) and isinstance(by_name := array.attrs.get("roles"), dict):
        roles = tuple(map(by_name.get, array.dims))
    return (*roles, None)[: max(3, len(shape))]


def require_whole(**numbers: tuple[object, int]) -> None:
    """Each is a value or None, and the least that it may be."""
    for key, (value, least) in numbers.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{key}={value}: it should be a whole number of at least {least}")


def real_values(array: ArrayLike, fewest_axes: int) -> np.ndarray:
    """The array as floats, with NaN where it is masked."""
    values = np.asarray(array)
    if values.dtype.kind not in "biuf":
        raise InputError(f"the array must hold real numbers, not {values.dtype}")
    if not fewest_axes <= values.ndim <= MOST_AXES or not values.size:
        count = "one" if fewest_axes == 1 else "two"
        raise InputError(f"the array must have {count} to five axes, and not be empty; its shape is {values.shape}")
    masked = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    return np.ascontiguousarray(hidden(values, masked, None))


def _observed(array: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
    """The array as floats, with NaN in every gap."""
    values = real_values(array, fewest_axes=2)
    if mask is None:
        return values
    flags = np.asarray(mask)
    if flags.shape != values.shape:
        raise InputError(f"the mask has shape {flags.shape}, but the array has shape {values.shape}")
    if np.ma.isMaskedArray(mask) or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise InputError("the mask must be a plain array of true (observed) and false, or of 1 and 0")
    return np.where(flags, values, np.nan)
