"""Rehearse on a few slabs of large data, where the fills depend only on what lies near."""

import copy
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.neighbourhoods import gap_depth
from trpca_cli.roles import Role
from trpca_cli.solvers.auto.precedent import Precedent
from trpca_cli.solvers.contract import Solver
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.workbench import Workbench

#: Fewer entries than this are fitted again whole, in a few seconds.
_LARGE = 2_000_000
#: So many slabs make up a quarter of an axis, or up to half of it if they would be thinner than this.
_SLABS, _THINNEST = 4, 32


@dataclass(frozen=True)
class Slab:
    whole: tuple[slice, ...]
    #: Without the faces that were cut, near which a fill has less to go on.
    inner: tuple[slice, ...]


def sample_slabs(bench: Workbench, outcome: Outcome, held: np.ndarray, training: np.ndarray) -> list[Slab]:
    """Spread over the hidden entries, along the longest axis of space or time. Empty if only the whole will do."""
    precedent = outcome.fit.result.precedent
    axes = [axis for axis, role in enumerate(bench.job.roles) if role in (Role.SPACE, Role.TIME)]
    if (
        held.size < _LARGE
        or not axes
        or bench.folding
        or bench.spacing
        or not (isinstance(precedent, Precedent) and precedent.is_local)
    ):
        return []
    axis = max(axes, key=held.shape.__getitem__)
    length = held.shape[axis]
    thickness = max(length // (4 * _SLABS), _THINNEST)
    reached = ~np.isnan(training) if bench.domain is None else ~np.isnan(training) | ~bench.domain
    depth = gap_depth(reached.reshape(*held.shape[:2], -1))
    if 2 * _SLABS * thickness > length or 2 * depth > thickness:
        return []
    counts = np.moveaxis(held, axis, 0).reshape(length, -1).sum(axis=1).cumsum()
    middles = np.searchsorted(counts, (np.arange(_SLABS) + 0.5) / _SLABS * counts[-1])
    starts = np.unique(np.clip(middles - thickness // 2, 0, length - thickness)).tolist()
    before, margin = (slice(None),) * axis, thickness // 8
    slabs = [
        Slab((*before, slice(start, start + thickness)), (*before, slice(start + margin, start + thickness - margin)))
        for start in starts
    ]
    return slabs if all(held[slab.inner].any() and np.isfinite(training[slab.whole]).any() for slab in slabs) else []


def fill_slabs(
    bench: Workbench, solver: Solver, slabs: list[Slab], training: np.ndarray, held: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate, which outside the slabs is the `first` fit's, and the hidden entries that the slabs cover."""
    estimate, covered, part = np.where(np.isnan(training), first, training), np.zeros_like(held), copy.copy(bench)
    for slab in slabs:
        part.domain, seen = None if bench.domain is None else bench.domain[slab.whole], training[slab.whole]
        np.copyto(estimate[slab.whole], part.solve(seen, solver).result.low_rank, where=np.isnan(seen))
        covered[slab.inner] = held[slab.inner]
    return estimate, covered
