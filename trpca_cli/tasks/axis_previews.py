"""What slices do not show: a cube in false colour, its spectra, and series in time."""

import math
import warnings
from dataclasses import replace

import numpy as np

from trpca_cli.data.dataset import Header
from trpca_cli.roles import Role, axes_with, is_imagery
from trpca_cli.store.previews import FalseColour, Preview, Profiles
from trpca_cli.tasks.outcome import Outcome
from trpca_cli.tasks.slice_previews import limits, slices_of

_CANDIDATES, _MOST_STEPS = 200, 400
#: The lines shown are at these quantiles of the candidates' spread: chosen by the data, never by a method's success.
_QUANTILES = (0.3, 0.65, 0.95)


def along_axes(outcome: Outcome, header: Header) -> list[Preview]:
    bands, times = axes_with(header.roles, Role.BAND)[:1], axes_with(header.roles, Role.TIME)
    previews: list[Preview] = []
    if bands and header.shape[bands[0]] >= 3 and header.roles.count(Role.SPACE) > 1 and Role.COLOUR not in header.roles:
        previews.append(_false_colour(outcome, header, bands[0]))
    if bands or (times and outcome.reference is not None):  # A restore draws its own series.
        previews.append(_profiles(outcome, header, bands or times[1 - len(header.shape) :]))
    return previews


def _false_colour(outcome: Outcome, header: Header, axis: int) -> FalseColour:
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
    return FalseColour(slices_of(picture, replace(header, shape=clean.shape, roles=roles, look="picture"), None), bands)


def _profiles(outcome: Outcome, header: Header, along: list[int]) -> Profiles:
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
    axes = range(2 if header.is_matrix else len(shape))
    return Profiles(
        np.array(str(header.roles[along[0]])),
        np.array(not is_imagery(header.roles)),
        np.array([f"[{', '.join(str(place.get(axis, ':')) for axis in axes)}]" for place in places]),
        steps,
        lines(outcome.observed, chosen),
        lines(outcome.recovered, chosen),
        None if outcome.reference is None else lines(outcome.reference, chosen),
    )
