"""Measure the spots of a stack of pictures: groups of entries, under four wide, that rise above all around them.

Whatever passed through an instrument is blurred, and lifts the ring of entries around it. Damage arises behind the
optics, and leaves that ring as it was.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trpca_cli.algebra.parallel import blocks, spread

MARGIN = 3
#: An entry belongs to a spot if it rises by this share of its highest neighbour's rise.
_MEMBER = 0.25
#: The fewest observations in the two rings together that allow a verdict.
_WITNESSES = 6


@dataclass(frozen=True)
class Spots:
    """`entries` and `owners` have an item for each member, and the other arrays one for each spot."""

    #: Flat indices into the stack, and the spot that each belongs to.
    entries: np.ndarray
    owners: np.ndarray
    #: The flat index of the highest member, the number of members, and the longer side of their box.
    summit: np.ndarray
    size: np.ndarray
    length: np.ndarray
    #: The median of the inner ring, and how far the lowest member lies above that ring's highest entry.
    base: np.ndarray
    excess: np.ndarray
    #: How much the rings' entries disagree with each other.
    unrest: np.ndarray
    #: How far the entries that touch the spot lie above the outer ring, and that ring's own deviation.
    shoulder: np.ndarray
    noise: np.ndarray
    #: The share of the entries touching the spot that were not observed.
    unseen: np.ndarray


def framed(pictures: np.ndarray, sign: int) -> np.ndarray:
    """Pictures on the last two axes, times the sign, in margins of −∞ that put every neighbour a fixed step away."""
    stack = np.full((*pictures.shape[:-2], *np.add(pictures.shape[-2:], 2 * MARGIN)), -np.inf, np.float32)
    np.multiply(pictures, sign, out=stack[..., MARGIN:-MARGIN, MARGIN:-MARGIN])
    return stack


def measure_spots(stack: np.ndarray, rise: np.ndarray, entries: np.ndarray, least: float) -> Spots:
    """The spots with more than the `least` excess that these sorted flat indices form in a `framed` stack."""
    width, flat = stack.shape[-1], stack.ravel()
    faces = np.array([-width, -1, 1, width])
    around = np.append(faces, [-width - 1, -width + 1, width - 1, width + 1])
    entries = entries[rise[entries] > _MEMBER * np.fmax.reduce(rise[entries + around[:, None]], initial=0)]
    taken = np.zeros(len(flat), bool)
    taken[entries] = True
    owners = _join(entries, taken, around[around > 0])
    lowest, top = np.full((2, len(entries)), [[np.inf], [-np.inf]], flat.dtype)
    np.minimum.at(lowest, owners, flat[entries])
    for step in around:
        np.fmax.at(top, owners, np.where(taken[entries + step], -np.inf, flat[entries + step]))
    raised = (lowest - top > least) & np.isfinite(top)
    lowest, top = lowest[raised], top[raised]
    entries, owners = entries[raised[owners]], (np.cumsum(raised) - 1)[owners[raised[owners]]]
    order = np.lexsort((flat[entries], owners))
    entries, owners = entries[order], owners[order]
    size = np.bincount(owners)
    starts = np.cumsum(size) - size
    sides = [np.maximum.reduceat(at, starts) - np.minimum.reduceat(at, starts) + 1 for at in np.divmod(entries, width)]

    def ring(steps: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Each spot's number and place, as one key, for the observations at these steps from its members."""
        places = entries[:, None] + steps
        keys = np.sort((owners[:, None] * len(flat) + places)[~taken[places] & np.isfinite(flat[places])])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return keys[inside[np.searchsorted(inside, keys).clip(max=len(inside) - 1)] != keys] if len(inside) else keys

    def quantiles(keys: np.ndarray, *shares: float) -> np.ndarray:
        spots, places = np.divmod(keys, len(flat))
        counts, values = np.bincount(spots, minlength=len(size)), flat[places]
        values = np.append(values[np.lexsort((values, spots))], np.nan)
        ranks = np.cumsum(counts) - counts + np.rint(np.outer(shares, counts - 1)).astype(int)
        return values[np.where(counts > 0, ranks, -1)]

    box = (np.arange(-2, 3)[:, None] * width + np.arange(-2, 3)).ravel()
    inner = ring(around, entries[:0])
    outer = ring(np.setdiff1d(box, [0, *around]), inner)
    base = quantiles(inner, 0.5)[0]
    low, middle, high = quantiles(outer, 0.15, 0.5, 0.85)
    touching = entries + faces[:, None]
    witnesses = np.bincount(np.append(inner, outer) // len(flat), minlength=len(size))
    return Spots(
        entries=entries,
        owners=owners,
        summit=entries[starts + size - 1],
        size=size,
        length=np.maximum(*sides),
        base=base,
        excess=np.where(witnesses >= _WITNESSES, lowest - top, np.nan),
        unrest=top - base + (high - low) / 2,
        shoulder=quantiles(ring(faces, entries[:0]), 0.3, 0.6, 0.9).mean(axis=0) - middle,
        noise=(high - low) / 2,
        unseen=np.bincount(owners, (~np.isfinite(flat[touching])).sum(axis=0))
        / np.bincount(owners, (~taken[touching]).sum(axis=0)),
    )


def measure_rise(stack: np.ndarray) -> np.ndarray:
    """A `framed` stack minus its opening by a 4 × 4 square, flat: what stands on its broad shapes."""
    width, flat = stack.shape[-1], stack.ravel()
    rise, reach = np.full_like(flat, np.nan), MARGIN * (width + 1)

    def lift(part: slice) -> None:
        own = slice(part.start + reach, min(part.stop + reach, len(flat) - reach))
        surface = flat[part.start : own.stop + reach]
        for extreme in (np.fmin, np.fmax):
            for step in (width, 2 * width, 1, 2):
                surface = extreme(surface[:-step], surface[step:])
        with np.errstate(invalid="ignore"):
            np.subtract(flat[own], surface, out=rise[own])

    spread(lift, blocks(len(flat) - 2 * reach, 1, max(1 << 16, 8 * reach)))
    return rise


def _join(entries: np.ndarray, taken: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A number for each entry, shared by those that touch."""
    first, step = np.nonzero(taken[entries[:, None] + steps])
    second = np.searchsorted(entries, entries[first] + steps[step])
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(entries),) * 2)
    return connected_components(links, directed=False)[1].astype(np.int64)
