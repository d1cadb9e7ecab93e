"""What slices do not show: a cube in false colour, its spectra, and series in time."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.roles import Role, axes_with, is_imagery
from trpca_cli.store.previews import FalseColour, Preview, Profiles, Side
from trpca_cli.tasks.camera import forms_no_picture, place_texts, side_of, title_of
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.slice_previews import limits, slices_of

_CANDIDATES, _MOST_STEPS = 200, 400
#: The lines shown are at these quantiles of the candidates' spread: chosen by the data, never by a method's success.
_QUANTILES = (0.3, 0.65, 0.95)


def pictures_of(outcome: Outcome, header: Header, wanted: list[int] | None, axes: Sequence[Axis]) -> list[Preview]:
    """None for a restore that its series show better."""
    if outcome.flags is not None and forms_no_picture(header):
        return []
    if outcome.flags is None:  # A benchmark counts from the corner of its crop, as its other files do.
        axes = [replace(axis, labels=np.arange(len(axis.labels))) if _only_counts(axis) else axis for axis in axes]
    return [slices_of(outcome, header, wanted, axes), *along_axes(outcome, header, axes)]


def _only_counts(axis: Axis) -> bool:
    return axis.labels.dtype.kind in "iu" and axis.positions is None


def along_axes(outcome: Outcome, header: Header, axes: Sequence[Axis] = ()) -> list[Preview]:
    axes = all_axes(axes, header.shape)
    bands, times = axes_with(header.roles, Role.BAND)[:1], axes_with(header.roles, Role.TIME)
    previews: list[Preview] = []
    if bands and header.shape[bands[0]] >= 3 and header.roles.count(Role.SPACE) > 1 and Role.COLOUR not in header.roles:
        previews.append(_false_colour(outcome, header, axes, bands[0]))
    if bands or (times and outcome.reference is not None):  # A restore draws its own series.
        previews.append(_profiles(outcome, header, axes, bands or times[1 - len(header.shape) :]))
    return previews


def _false_colour(outcome: Outcome, header: Header, axes: list[Axis], axis: int) -> FalseColour:
    """The longest wavelength is red, if the bands are in the usual order. Each band has its own stretch."""
    bands = np.array([5, 3, 1]) * header.shape[axis] // 6
    clean = (outcome.recovered if outcome.reference is None else outcome.reference).take(bands, axis)
    ranges = np.array([limits(band) for band in np.moveaxis(clean, axis, 0)], np.float32)
    low, high = (np.expand_dims(ends, [n for n in range(clean.ndim) if n != axis]) for ends in ranges.T)

    def stretched(cube: np.ndarray) -> np.ndarray:
        return np.asarray((cube.take(bands, axis) - low) / (high - low))

    picture = Outcome(
        outcome.fit,
        stretched(outcome.observed),
        stretched(outcome.recovered),
        outcome.sparse,
        None if outcome.reference is None else stretched(outcome.reference),
    )
    roles = tuple(Role.COLOUR if number == axis else role for number, role in enumerate(header.roles))
    header = replace(header, shape=clean.shape, roles=roles, look="picture")
    return FalseColour(slices_of(picture, header, None, axes), np.array(place_texts([axes[axis]], bands)))


def _profiles(outcome: Outcome, header: Header, axes: list[Axis], along: list[int]) -> Profiles:
    """Several axes of time are read as one, such as the day and then the time of day. One axis must be left."""
    shape = outcome.observed.shape
    across = [axis for axis in range(len(shape)) if axis not in along]
    counts, lengths = ([shape[axis] for axis in axes] for axes in (across, along))
    steps = np.arange(min(math.prod(lengths), _MOST_STEPS))
    steps = steps + (math.prod(lengths) - len(steps)) // 2
    # At random, as an even stride could fall on one edge of a picture.
    numbers = np.random.default_rng(0).choice(math.prod(counts), min(math.prod(counts), _CANDIDATES), replace=False)

    def lines(array: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        places = *np.unravel_index(numbers[:, None], counts), *np.unravel_index(steps, lengths)
        return array.transpose(*across, *along)[places].astype(np.float64)

    if outcome.reference is None and (has_gaps := np.isnan(lines(outcome.observed, numbers)).any(axis=1)).any():
        numbers = numbers[has_gaps]  # The others would show nothing of a restore.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        spread = np.nanstd(lines(outcome.observed if outcome.reference is None else outcome.reference, numbers), axis=1)
    ranked = numbers[np.argsort(spread, kind="stable")[: max(1, np.count_nonzero(~np.isnan(spread)))]]
    chosen = ranked[np.unique((np.array(_QUANTILES) * len(ranked)).astype(int))]
    places = [dict(zip(across, place, strict=True)) for place in np.transpose(np.unravel_index(chosen, counts))]
    shown = range(2 if header.is_matrix else len(shape))
    names = [f"[{', '.join(str(place.get(axis, ':')) for axis in shown)}]" for place in places]
    if any(title_of(axes[axis]) for axis in across):
        names = place_texts([axes[axis] for axis in across], chosen, with_names=True)
    return Profiles(
        np.array(str(header.roles[along[0]])),
        np.array(not is_imagery(header.roles)),
        np.array(names),
        steps,
        lines(outcome.observed, chosen),
        lines(outcome.recovered, chosen),
        None if outcome.reference is None else lines(outcome.reference, chosen),
        side_of(axes[along[0]][steps[0] : steps[-1] + 1], "") if len(along) == 1 else Side(),
    )
