"""What a restore's own figures are drawn from."""

import math
from dataclasses import dataclass

import numpy as np

from trpca_cli.algebra.products import spectrum_of
from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.flags import Flag
from trpca_cli.roles import Role
from trpca_cli.store.labels import with_unit
from trpca_cli.store.previews import Preview, Series
from trpca_cli.tasks.camera import forms_no_picture, place_texts, series_axes, title_of
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.slice_previews import compact
from trpca_cli.tasks.workbench import Workbench

_SPECTRUM_SIDE, _SPECTRUM_DEPTH = 256, 96
#: Series are kept whole up to this many entries. Beyond it, series go before steps do, down to the fewest.
_MOST_ENTRIES, _FEWEST_SERIES, _MOST_SERIES = 2_000_000, 20, 2000


@dataclass(frozen=True)
class Spectra(Preview):
    """Singular values over the largest: of the t-SVD, and of the unfolding that matrix solvers see."""

    tubal_spectrum: np.ndarray
    unfolded_spectrum: np.ndarray | None = None


def add_previews(bench: Workbench, outcome: Outcome) -> None:
    header = bench.job.header
    outcome.previews += filter(None, [series_of(outcome, header, all_axes(bench.dataset.axes, header.shape))])
    if Role.VARIABLE not in header.roles and not forms_no_picture(header):
        outcome.previews.append(spectra_of(bench.layout.to_solver(outcome.recovered)))


def spectra_of(tensor: np.ndarray) -> Spectra:
    """On a thinned copy."""
    sides = (_SPECTRUM_SIDE, _SPECTRUM_SIDE, _SPECTRUM_DEPTH)
    part = tensor[
        tuple(slice(None, None, -(-length // side)) for length, side in zip(tensor.shape, sides, strict=False))
    ]
    part = np.nan_to_num(part.mean(axis=tuple(range(3, part.ndim))))
    part = (part / (np.abs(part).max() or 1)).astype(np.float32)
    slices, transform = spectrum_of(part, None)
    tubal = np.sqrt(transform.multiplicity @ np.linalg.svd(slices, compute_uv=False) ** 2)
    tubes = part.reshape(-1, part.shape[2]).astype(np.float64)
    unfolded = np.sqrt(np.linalg.eigvalsh(tubes.T @ tubes)[::-1].clip(0))[: len(tubes)]
    return Spectra(tubal / (tubal[0] or 1), unfolded / (unfolded[0] or 1) if part.shape[2] > 1 else None)


def series_of(outcome: Outcome, header: Header, axes: list[Axis]) -> Series | None:
    """None for data that are better seen as pictures."""
    from trpca_cli.tasks.restore.blocks import value_units  # It loads the pipeline, which figures do not need.

    flags, widths = outcome.flags, outcome.uncertainty
    assert flags is not None and widths is not None
    if not (along := series_axes(header)):
        return None
    across = [axis for axis in range(flags.ndim) if axis not in along]
    count, length = (math.prod(flags.shape[axis] for axis in own) for own in (across, along))

    def lines(array: np.ndarray) -> np.ndarray:
        return array.transpose(*across, *along).reshape(count, length)

    touched = lines((flags != Flag.TRUSTED) & (flags != Flag.EMPTY))
    most = min(max(_FEWEST_SERIES, _MOST_ENTRIES // length), _MOST_SERIES)
    chosen = np.sort(np.argsort(-touched.sum(axis=1), kind="stable")[:most])
    stretch = _most_changed_stretch(touched[chosen].sum(axis=0), _MOST_ENTRIES // len(chosen))
    has_changed = ((outcome.observed != outcome.recovered) & ~np.isnan(outcome.observed)).any()

    def kept(array: np.ndarray) -> np.ndarray:
        return lines(array)[chosen, stretch]

    others, steps = ([axes[axis] for axis in own] for own in (across, along))
    is_bare = not any(axis.labels.dtype.kind in "OUS" for axis in others)
    names = [name or header.quantity or "Value" for name in place_texts(others, chosen, with_names=is_bare)]
    if count > 1 and is_bare and not any(map(title_of, others)):
        names = [f"Series {name}" for name in names]
    step_names = [with_unit(title_of(axis), axis.unit) for axis in steps if title_of(axis)]
    # A table's rows have an order only if their role says so; a long bare line is taken to have one.
    role = header.roles[along[-1]]
    is_ordered = role.is_ordered if role else Role.VARIABLE not in header.roles
    return Series(
        np.array(names),
        np.array([place_texts(steps, np.arange(length)[stretch], with_units=False)]),
        compact(kept(outcome.recovered)),
        compact(kept(widths)),
        kept(flags),
        np.array(is_ordered),
        compact(kept(outcome.observed)) if has_changed else None,
        np.array(value_units(others, header))[chosen],
        np.array(", ".join(step_names) or "Step"),
        np.array([count, length]),
        np.array([np.count_nonzero(flags == flag) for flag in Flag]) / flags.size,
    )


def _most_changed_stretch(changes: np.ndarray, width: int) -> slice:
    if width >= len(changes):
        return slice(None)
    sums = np.cumsum(np.append(0, changes))
    start = int((sums[width:] - sums[:-width]).argmax())
    return slice(start, start + width)
