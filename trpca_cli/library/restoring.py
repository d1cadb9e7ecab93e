"""`restore`: what `mode=restore` does to a file, for data in memory."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from trpca_cli.api import PRECISIONS, require_whole
from trpca_cli.errors import InputError
from trpca_cli.flags import Flag
from trpca_cli.formats.meaning import unit_symbol
from trpca_cli.library.frames import LabelledFrame
from trpca_cli.library.labelled import Labelled, LabelledArray
from trpca_cli.library.progress import shown
from trpca_cli.library.wording import errors_for_python, for_python
from trpca_cli.machine import usable_cores
from trpca_cli.restoration import pipeline
from trpca_cli.restoration.auto import Automatic
from trpca_cli.restoration.block import Block, hidden
from trpca_cli.restoration.policy import Outliers
from trpca_cli.restoration.profile import Profile
from trpca_cli.restoration.quantities import natural_bounds
from trpca_cli.restoration.report import report_of_whole
from trpca_cli.restoration.suspects import Suspects
from trpca_cli.restoration.variables import variable_names
from trpca_cli.roles import Roles, parse_roles
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.engine import Result, run_solver
from trpca_cli.solvers.units import by_variable
from trpca_cli.streams import stream
from trpca_cli.validation import validated

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Restored:
    """What `restore` returns.

    Attributes
    ----------
    data
        The restored data. Like `flags`, `lower` and `upper`, they have the input's type and labels.
    flags
        For each entry: 0 kept, 1 filled, 2 replaced, 3 suspect but kept, 4 left empty.
    lower, upper
        The 90% interval of each fill. For a value that was kept, both are that value.
    suspects : pandas.DataFrame
        The entries flagged 2 or 3, worst first, with their expected values.
    errors : pandas.DataFrame
        For each variable with gaps, the RMS error of a fill, beside that of linear interpolation and of the median.
    notes : list of str
        What was done, and why.
    """

    data: Any
    flags: Any
    lower: Any
    upper: Any
    suspects: pd.DataFrame
    errors: pd.DataFrame
    notes: list[str]
    _summary: str = ""
    _draw: Callable[[], "Figure"] | None = field(default=None)

    def plot(self) -> "Figure":
        """Draw the series, or the slices that changed most.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it; elsewhere, call its `savefig`.
        """
        assert self._draw
        return self._draw()

    def __repr__(self) -> str:
        return f"Restored({self._summary})"


@errors_for_python()
def restore(
    data: Any,
    roles: Sequence[str] | None = None,
    mask: Any = None,
    domain: Any = None,
    fill: float | None = None,
    period: int | Literal["auto"] | None = "auto",
    outliers: Outliers = "auto",
    denoise: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Restored:
    """Fill the gaps of an array or a table, and list or replace what looks damaged.

    The result is that of ``trpca-run mode=restore`` on the same data in a file. The input is not changed.

    Parameters
    ----------
    data : array of one to five axes, masked array, pandas.Series, pandas.DataFrame or xarray.DataArray
        NaN marks a gap. Labels give the roles and the coordinates. Columns of text and of times pass through.
    roles : sequence of str, optional
        For each axis: "space", "time", "band", "colour", "item" or "variable".
    mask : array of bool, optional
        False in further gaps. It broadcasts to the data.
    domain : array of bool or "all", optional
        True where data can exist. By default, wide regions and whole channels that were never observed stay empty.
    fill : float, optional
        A value that marks gaps, such as -9999.
    period : int, "auto" or None
        The steps of a cycle, such as a day, by which a time axis is folded.
    outliers : bool, "auto" or "flag"
        "auto" replaces only clear damage to imagery, and lists the rest. True replaces all that is found, "flag"
        only lists it, and False looks only for values far out of range.
    denoise : bool
        Whether to reduce dense noise too, which changes every value.
    seed : int
        The seed of the random choices, such as which values are hidden for validation.
    threads : int, optional
        By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, one appears on long work in a terminal or a notebook.

    Returns
    -------
    Restored

    Raises
    ------
    ValueError
        If the data or an argument cannot be used.

    Examples
    --------
    >>> series = np.sin(np.arange(200) / 9)
    >>> series[50:53] = np.nan
    >>> result = restore(series)
    >>> result.flags[48:55]
    array([0, 0, 1, 1, 1, 0, 0], dtype=uint8)
    """
    solver = validated(Automatic, {"outliers": outliers, "denoise": denoise}, "solver")
    require_whole(seed=(seed, 0), threads=(threads, 1), period=(None if period == "auto" else period, 2))
    if fill is not None and not isinstance(fill, Real):
        raise InputError(f"fill={fill!r}: it should be a number")
    given = _labelled(data, None if fill is None else float(fill))
    own_roles = given.roles
    if roles is not None:
        roles = [role.strip() for role in roles.split(",")] if isinstance(roles, str) else roles
        own_roles = parse_roles(roles, given.values.shape[: max(len(roles), np.ndim(data))], "roles")
    block = _block(given, own_roles, mask, domain)
    all_roles = (*own_roles, None, None)[: len(block.shape)]
    with shown(progress) as show:

        def solve(observed: np.ndarray, solver: Solver, roles: Roles, domain: np.ndarray | None) -> Result:
            rng, observed = stream(seed, 0, "solver"), np.ascontiguousarray(observed)
            return run_solver(
                solver, observed, None, PRECISIONS["single"], rng, threads or usable_cores(), show, None, roles, domain
            )

        run = pipeline.restore(block, all_roles, pipeline.Method.of(solver, solve, seed), period)
    return _result(given, block, run)


def _labelled(data: Any, fill: float | None) -> Labelled:
    if isinstance(data, pd.DataFrame | pd.Series):
        return LabelledFrame(data, fill)
    xarray = sys.modules.get("xarray")  # It is slow to import, and whoever has such an array has imported it.
    if xarray and isinstance(data, xarray.Dataset):
        raise InputError(f"a Dataset holds several arrays; restore one of them: {', '.join(map(str, data.data_vars))}")
    return (LabelledArray if xarray and isinstance(data, xarray.DataArray) else Labelled)(data, fill)


def _block(given: Labelled, roles: Roles, mask: Any, domain: Any) -> Block:
    values = given.values
    masked = None if mask is None else ~given.spread(mask, "mask")
    inside = (
        None
        if domain is None
        else given.spread(True if isinstance(domain, str) and domain == "all" else domain, "domain")
    )
    observed = hidden(values, masked, inside)
    if np.isinf(observed).any():
        place = given.where(tuple(np.argwhere(np.isinf(observed))[0]))
        raise InputError(f"the value at {place} is infinite. If such values mark gaps, make them NaN or give fill")
    if np.isnan(observed).all():
        raise InputError("every entry is missing, so there is nothing to restore from")
    shape = (*values.shape, 1, 1)[: max(3, values.ndim)]
    masked, inside = (None if flags is None else flags.reshape(shape) for flags in (masked, inside))
    observed = np.ascontiguousarray(observed).reshape(shape)
    return Block(values.reshape(shape), observed, masked, inside, given.coordinates, given.spacing(roles))


def _interval(restoration: pipeline.Restoration, profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Its ends keep to each quantity's bounds, as the fills do. Those of an angle may pass round the circle."""
    values, widths, quantities = restoration.values, restoration.half_widths, profile.quantities
    trusted = np.where(restoration.flags == Flag.TRUSTED, values, np.nan)
    bounds = natural_bounds(by_variable(trusted, list(quantities.axes)))
    low, high = (quantities.spread_over(each.tolist(), values.shape).astype(values.dtype) for each in bounds)
    is_bounded = quantities.spread_over(quantities.turns, values.shape) == 0
    return (
        np.where(is_bounded & (values >= low), np.maximum(values - widths, low), values - widths),
        np.where(is_bounded & (values <= high), np.minimum(values + widths, high), values + widths),
    )


def _result(given: Labelled, block: Block, run: pipeline.WholeRun) -> Restored:
    restoration, profile, shape = run.restoration, run.plan.profile, given.values.shape
    names = variable_names(list(given.labels.values()), profile.roles)
    values, flags = restoration.values.reshape(shape), restoration.flags.reshape(shape)
    lower, upper = (each.reshape(shape) for each in _interval(restoration, profile))
    unwritten = np.broadcast_to(given.unwritten, shape)
    told = report_of_whole(run, names, unwritten.reshape(block.shape), [unit_symbol(given.meaning.unit)] * len(names))
    found = Suspects.of(restoration.flags, block.values, restoration.expected, profile.units_over(block.shape))
    suspects = found.worst()
    notes = told.notes + given.notes + restoration.result.notes + suspects.notes(len(found.entries))
    counts = np.bincount(flags[~unwritten], minlength=len(Flag))
    summary = [" × ".join(map(str, np.shape(given.data)))]
    summary += [
        f"{counts[flag]:,} {flag.name.lower()}" for flag in list(Flag)[1:] if counts[flag] or flag is Flag.FILLED
    ]
    summary += [f"typical error {told.errors[0].rmse:.3g}"] if len(names) == len(told.errors) == 1 else []

    def draw() -> "Figure":
        from trpca_cli.library.plotting import plot_restoration

        return plot_restoration(block.observed, restoration, profile.roles, given)

    return Restored(
        given.like_the_data(values),
        given.like(flags),
        given.like(lower),
        given.like(upper),
        suspects.frame(given.labels, block.shape),
        told.errors_frame(),
        list(map(for_python, notes)),
        ", ".join(summary),
        draw,
    )
