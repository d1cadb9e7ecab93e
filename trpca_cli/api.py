"""The solvers, for Python programs."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from trpca_cli.errors import InputError
from trpca_cli.machine import usable_cores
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
    solver: str | type[Solver] | Solver = "trpca",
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
    """Recover an array of two to five axes, whose first two form the slices. `roles` says what each axis means.

    An entry is missing if it is NaN, masked in a masked array, or false in `mask`. `transform` is a name or a p × n3
    matrix, and defaults to the solver's own. `parameters` are the solver's config keys, such as `rank` and `lam`.
    A solver with a key named `p` or `transform` takes that argument itself, unless it is given as an instance.
    Entries of `low_rank` about which the observations told the solver nothing are NaN.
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
    for key, value, least in (
        ("seed", seed, 0),
        ("threads", threads, 1),
        ("transform.p", None if p == "auto" else p, 1),
    ):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"{key}={value}: it should be a whole number of at least {least}")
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


def _observed(array: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
    """The array as floats, with NaN in every gap."""
    values = np.asarray(array)
    if values.dtype.kind not in "biuf":
        raise InputError(f"the array must hold real numbers, not {values.dtype}")
    if not 2 <= values.ndim <= MOST_AXES or not values.size:
        raise InputError(f"the array must have two to five axes, and not be empty; its shape is {values.shape}")
    values = np.ascontiguousarray(values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
    if isinstance(array, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(array), np.nan, values)
    if mask is None:
        return values
    flags = np.asarray(mask)
    if flags.shape != values.shape:
        raise InputError(f"the mask has shape {flags.shape}, but the array has shape {values.shape}")
    if np.ma.isMaskedArray(mask) or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise InputError("the mask must be a plain array of true (observed) and false, or of 1 and 0")
    return np.where(flags, values, np.nan)
