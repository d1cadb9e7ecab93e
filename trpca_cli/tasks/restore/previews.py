"""What a restore's own figures are drawn from."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from trpca_cli.algebra.products import spectrum_of
from trpca_cli.flags import Flag
from trpca_cli.roles import Role, Roles, axes_with
from trpca_cli.store.previews import Preview
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.restore.blocks import axis_labels
from trpca_cli.tasks.workbench import Workbench

_SPECTRUM_SIDE, _SPECTRUM_DEPTH = 256, 96
_MOST_SERIES, _MOST_STEPS = 8, 400


@dataclass(frozen=True)
class Spectra(Preview):
    """Singular values over the largest: of the t-SVD, and of the unfolding that matrix solvers see."""

    tubal_spectrum: np.ndarray
    unfolded_spectrum: np.ndarray | None = None


@dataclass(frozen=True)
class Series(Preview):
    """The most changed series of a table, each over its most changed stretch: series × steps."""

    series_names: np.ndarray
    series_steps: np.ndarray
    series_observed: np.ndarray
    series_restored: np.ndarray
    series_half_widths: np.ndarray
    series_flags: np.ndarray
    series_are_ordered: np.ndarray


def add_previews(bench: Workbench, outcome: Outcome) -> None:
    assert outcome.flags is not None and outcome.uncertainty is not None
    labels = [axis_labels(bench, axis) for axis in range(outcome.flags.ndim)]
    arrays = outcome.observed, outcome.recovered, outcome.uncertainty, outcome.flags
    outcome.previews += filter(None, [series_of(*arrays, bench.job.header.roles, labels)])
    if Role.VARIABLE not in bench.job.roles:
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


def series_of(
    observed: np.ndarray,
    restored: np.ndarray,
    widths: np.ndarray,
    flags: np.ndarray,
    roles: Roles,
    labels: list[np.ndarray],
) -> Series | None:
    """`labels` are those of the first axes. None for data that are better seen as pictures."""
    shape = flags.shape
    is_matrix = shape[2:] == (1,) and (roles[1] is Role.VARIABLE or shape[1] == 1)
    along = axes_with(roles, Role.TIME) or ([0] if is_matrix else [])
    if not along or (Role.SPACE in roles and not is_matrix):
        return None
    across = [axis for axis in range(len(roles)) if axis not in along]
    counts, lengths = ([shape[axis] for axis in axes] for axes in (across, along))

    def lines(array: np.ndarray) -> np.ndarray:
        return array.transpose(*across, *along).reshape(int(np.prod(counts)), -1)

    touched = lines((flags != Flag.TRUSTED) & (flags != Flag.EMPTY))
    chosen = np.sort(np.argsort(-touched.sum(axis=1), kind="stable")[:_MOST_SERIES])
    width = min(_MOST_STEPS, touched.shape[1])
    # A stretch that is all gap shows less than one where fills lie among observations.
    shares = uniform_filter1d(touched[chosen].astype(np.float32), width, mode="constant")
    starts = ((shares * (1 - shares)).argmax(axis=1) - width // 2).clip(0, touched.shape[1] - width)
    steps = starts[:, None] + np.arange(width)

    def names(axes: list[int], places: tuple[np.ndarray, ...]) -> np.ndarray:
        parts = [labels[axis][at] for axis, at in zip(axes, places, strict=True) if shape[axis] > 1]
        return np.array([" ".join(map(str, each)) for each in zip(*parts, strict=True)] or [""], str)

    arrays = observed, restored, widths, flags
    observed, restored, half_widths, own_flags = (lines(array)[chosen[:, None], steps] for array in arrays)
    return Series(
        names(across, np.unravel_index(chosen, counts) if across else ()),
        np.array([names(along, np.unravel_index(own, lengths)) for own in steps]),
        observed,
        restored,
        half_widths,
        own_flags,
        np.array(Role.TIME in roles),
    )
