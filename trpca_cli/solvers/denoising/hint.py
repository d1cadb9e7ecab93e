"""A glance at whether data hold dense noise, for a run that was not asked to remove it."""

import math
from dataclasses import replace

import numpy as np

from trpca_cli.roles import Role, Roles
from trpca_cli.solvers.contract import Estimate
from trpca_cli.solvers.denoising.layout import find_layout
from trpca_cli.solvers.denoising.measuring import Stated
from trpca_cli.solvers.denoising.noise import Noise
from trpca_cli.solvers.problem import Problem

#: About the most entries that are looked at, and the most along an axis that is not one of space or time.
_GLANCE, _CHANNELS = 100_000, 64
#: Noise is worth a note from this share of the range. Clean scans, surveys and photographs measure up to 0.3%.
_AUDIBLE = 0.005
#: Among gaps, detail passes for noise: up to this share of the range, times the share that is missing.
_DETAIL = 0.04
#: A table's misfit is called noise only if it is under this share of its spread.
_TABLE = 0.5


def noise_hint(problem: Problem, declared: Roles, estimate: Estimate) -> list[str]:
    """The note, if one is due. `problem` has its axes arranged and its roles measured, and `estimate` fills it."""
    window = _window(problem)

    def cut(tensor: np.ndarray) -> np.ndarray:
        return tensor.reshape(problem.lengths)[window]

    def cut_stack(stack: np.ndarray) -> np.ndarray:
        return np.moveaxis(stack.reshape(problem.split_shape), (-2, -1), (0, 1))[window]

    values = cut_stack(estimate.low_rank)
    trusted = np.ones(values.shape, bool) if problem.mask is None else cut(problem.mask)
    if estimate.sparse is not None:
        trusted = trusted & (cut_stack(estimate.sparse) == 0)
    if not np.isfinite(values).all():
        return []
    shape, tubes = (*values.shape[:2], -1), values.shape[2:] if problem.tube_axes else ()
    part = replace(problem, values=values.reshape(shape), mask=trusted.reshape(shape), scale=1.0, tube_axes=tubes)
    layout = find_layout(part, declared)
    # A stream of its own, so that the glance changes no later draw.
    noise = Noise.of(layout.arrange(values), layout.arrange(trusted), layout, Stated(), np.random.default_rng(0), 0.25)
    if noise is None or noise.strength < _AUDIBLE + _DETAIL * (1 - trusted.mean()):
        return []
    if not layout.is_imagery and np.median(noise.deviations / (noise.spreads + 1e-30)) > _TABLE:
        return []
    return [f"The data hold {noise.describe(problem.scale)}. It was left in; solver.denoise=true reduces it."]


def _window(problem: Problem) -> tuple[slice, ...]:
    """The middle of the tensor. Cutting a table's tubes would hide its low rank."""
    smooth = [axis for axis, role in enumerate(problem.roles) if role in (Role.SPACE, Role.TIME)]
    sides = list(problem.lengths)
    if smooth:
        sides = [side if axis in smooth else min(side, _CHANNELS) for axis, side in enumerate(sides)]
    while math.prod(sides) > _GLANCE and sides[longest := max(smooth or (0, 1), key=sides.__getitem__)] > 16:
        sides[longest] = sides[longest] * 3 // 4
    return tuple(slice((n - side) // 2, (n + side) // 2) for n, side in zip(problem.lengths, sides, strict=True))
