"""A glance at whether data hold dense noise, for a run that was not asked to remove it."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.restoration.axes import find_axes, with_faint_order
from trpca_cli.restoration.noise.layout import find_layout
from trpca_cli.restoration.noise.noise import Noise
from trpca_cli.restoration.noise.stated import Stated
from trpca_cli.roles import Role, axes_with
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.problem import Problem

#: About the most entries that are looked at, the side below which no axis is cut, and the share of the usual samples.
_GLANCE, _SIDE, _EFFORT = 60_000, 32, 0.25
#: Noise is worth a note from this share of the range. Clean scans, surveys and photographs measure up to 0.3%.
_AUDIBLE = 0.005
#: Among gaps, detail passes for noise: up to this share of the range, times the share that is missing.
_DETAIL = 0.04
#: A table's misfit is called noise only if it is under this share of its spread.
_TABLE = 0.5


def noise_hint(problem: Problem, estimate: Estimate) -> list[str]:
    """The note, if one is due, for an estimate that keeps the observations. No axis holds variables."""
    window = _window(problem)

    def cut(stack: np.ndarray) -> np.ndarray:
        return np.moveaxis(stack.reshape(problem.split_shape), (-2, -1), (0, 1))[window]

    values = cut(estimate.low_rank) - (0 if estimate.doubts is None else cut(estimate.doubts))
    trusted = np.ones(values.shape, bool) if problem.mask is None else problem.mask.reshape(problem.lengths)[window]
    for excess in (estimate.sparse, estimate.doubts):
        trusted = trusted if excess is None else trusted & (cut(excess) == 0)
    if not (np.isfinite(values).all() and trusted.any() and (unit := float(np.abs(values).max()))):
        return []
    values /= unit
    shape, tubes = (*values.shape[:2], -1), values.shape[2:] if problem.tube_axes else ()
    part = replace(problem, values=values.reshape(shape), mask=trusted.reshape(shape), scale=1.0, tube_axes=tubes)
    axes = find_axes(with_faint_order(part))
    part = replace(part, roles=tuple(axes.roles[place] for place in np.argsort(axes.order)))
    layout = find_layout(part, problem.roles)
    stated = Stated().scaled(part, layout)
    noise = Noise.of(layout.arrange(values), layout.arrange(trusted), layout, stated, problem.rng, _EFFORT)
    if noise is None or noise.strength < _AUDIBLE + _DETAIL * (1 - trusted.mean()):
        return []
    if not layout.is_imagery and np.median(noise.deviations / (noise.spreads + 1e-30)) > _TABLE:
        return []
    size = noise.describe(layout.units(part) * unit * problem.scale)
    return [f"The data hold {size}. It was left in; solver.denoise=true reduces it."]


def _window(problem: Problem) -> tuple[slice, ...]:
    """The middle of the tensor. Tubes stay whole while they can, since cutting them would hide a low rank."""
    is_spanned = [role is Role.BAND for role in problem.roles]
    sides = [min(n, 2 * _SIDE) if spanned else n for n, spanned in zip(problem.lengths, is_spanned, strict=True)]
    for axes in (axes_with(problem.roles, Role.SPACE, Role.TIME) or [0, 1], range(len(sides))):
        while math.prod(sides) > _GLANCE and sides[longest := max(axes, key=sides.__getitem__)] > _SIDE:
            sides[longest] = sides[longest] * 3 // 4
    return tuple(slice((n - side) // 2, (n + side) // 2) for n, side in zip(problem.lengths, sides, strict=True))
