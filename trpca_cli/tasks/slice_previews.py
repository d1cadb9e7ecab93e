"""Small pictures of a trial, from which reports are drawn without the arrays."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trpca_cli.data.dataset import Axis, Header, all_axes
from trpca_cli.flags import Flag
from trpca_cli.roles import Role, axes_with
from trpca_cli.store.previews import SCALED, Layers, Slices
from trpca_cli.tasks.camera import Camera
from trpca_cli.tasks.outcome import Outcome

_FEATURED_SIDE, _SLIDER_SIDE = 900, 260
#: The slider has as many slices as fit these entries, but at least and at most these numbers of them.
_SLIDER_ENTRIES, _FEWEST_SLICES, _FILM_FRAMES, _MOST_SLICES = 1_000_000, 20, 50, 400
#: The share of the values at either end that a colour scale leaves out, so that a few wild ones do not set it.
_CLIPPED = 0.001
_SAMPLE = 1 << 20
#: The most by which the share of a flag in a picture may differ from that in its slice.
_TOLERANCE = 0.02


def _steps(film: np.ndarray, side: int) -> tuple[int, int]:
    """A long, thin slice keeps its short side."""
    lengths = film.shape[-3:-1]
    down, across = (-(-length // side) for length in lengths)
    return (max(down, across),) * 2 if max(lengths) <= 3 * min(lengths) else (down, across)


def _entries(film: np.ndarray, side: int) -> int:
    """In one thinned slice."""
    down, across = _steps(film, side)
    return math.prod(film[..., ::down, ::across, :].shape[-3:])


def _pixels(shape: tuple[int, ...], steps: tuple[int, int], flags: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column that each pixel shows, of slices of this height and width that have these flags.

    A pixel is one entry, never an average or a maximum, so its readout is true and gaps keep their share.
    """
    rows, columns = np.arange(0, shape[0], steps[0])[None, :, None], np.arange(0, shape[1], steps[1])[None, None]
    if flags is None or steps == (1, 1):
        return rows, columns
    thinned = flags[:, :: steps[0], :: steps[1]]
    own_rows, own_columns = (np.broadcast_to(each, thinned.shape[:3]).copy() for each in (rows, columns))
    whole, sampled = (np.mean(each == Flag.FILLED, axis=(1, 2, 3)) for each in (flags, thinned))
    if (is_aliased := np.abs(whole - sampled) > _TOLERANCE).any():  # As where every second line is lost.
        rng = np.random.default_rng(0)
        for own, length, step in zip((own_rows, own_columns), shape, steps, strict=True):
            own[is_aliased] = rng.integers(own[is_aliased], np.minimum(own[is_aliased] + step, length))
    for rare in (Flag.SUSPECT, Flag.REPLACED):
        if 0 < np.count_nonzero(found := flags == rare) < _TOLERANCE * own_rows.size:
            number, row, column, _ = np.nonzero(found)
            pixel = number, row // steps[0], column // steps[1]
            own_rows[pixel], own_columns[pixel] = row, column
    return (rows, columns) if (own_rows == rows).all() and (own_columns == columns).all() else (own_rows, own_columns)


def _spread(length: int, count: int) -> np.ndarray:
    return np.unique(np.arange(1, count + 1) * length // (count + 1))


def _most(counts: np.ndarray, most: int) -> np.ndarray:
    """The slices with the highest counts, highest first. Of those that differ only by chance, central and apart."""
    counts, places = counts.astype(float), np.arange(len(counts))
    chance, preference = np.minimum(6 * np.sqrt(counts), 0.1 * counts), 1 - np.abs(np.linspace(-1, 1, len(counts))) / 2
    chosen = []
    for _ in range(min(most, int(np.count_nonzero(counts)))):
        chosen.append(best := int((counts + chance * preference).argmax()))
        preference *= 1 - np.exp(-np.abs(places - best) * 2 * most / len(counts))
        counts[best] = 0
    return np.array(chosen, int)


def _telling_slices(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """From each flag's count in each slice: those for a figure, and up to `most` that the slider must not skip."""
    changed = counts[Flag.FILLED] + counts[Flag.REPLACED]
    featured = _most(changed if changed.any() else counts[Flag.SUSPECT], 3)
    others = (_most(each, most // 3 - 1) for each in (changed, counts[Flag.REPLACED], counts[Flag.SUSPECT]))
    return featured, np.unique(np.concatenate([featured, *others]))


def compact(values: np.ndarray) -> np.ndarray:
    """In single precision, unless that would blur their differences, as it does beside a large offset."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
        low, high = (extreme.reduce(values, axis=-1).astype(float) for extreme in (np.fmin, np.fmax))
        size = np.maximum(-low, high)
        is_blurred = (size > 1e37) | ((high > low) & (np.maximum(1e-7 * size, 1e-38) > 1e-4 * (high - low)))
    return values.astype(np.float64) if values.dtype != np.float32 and is_blurred.any() else single


def limits(values: np.ndarray) -> tuple[float, float]:
    sample = values[np.unravel_index(np.arange(0, values.size, values.size // _SAMPLE + 1), values.shape)]
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if not sample.size:
        return 0.0, 1.0
    low, high = np.quantile(sample, [_CLIPPED, 1 - _CLIPPED], method="nearest")
    low, high = (low, high) if high > low else (sample.min(), sample.max())
    return float(low), float(high if high > low else low + (abs(low) or 1))


def _usual_limits(values: np.ndarray, header: Header) -> tuple[float, float]:
    """Of the median volume, since a diffusion scan's one unweighted volume would leave all others dark."""
    if header.roles[3:] != (Role.ITEM,):
        return limits(values)
    low, high = np.median([limits(values[..., item]) for item in _spread(values.shape[3], 9)], axis=0)
    return float(low), float(high)


def _levels(pictures: np.ndarray, low: float, high: float) -> np.ndarray:
    # NaN becomes level 0, since fmax ignores it.
    return np.asarray(np.fmax(1.5 + 254 * np.clip((pictures - low) / (high - low), 0, 1), 0), np.uint8)


def _on_one_scale(outcome: Outcome, header: Header) -> Outcome:
    """Variables in their own units would not fit one colour scale."""
    if not (variables := axes_with(header.roles, Role.VARIABLE)):
        return outcome
    others = tuple(axis for axis in range(len(header.roles)) if axis not in variables)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, centre, high = np.nanquantile(outcome.recovered, [0.05, 0.5, 0.95], axis=others, keepdims=True)
    unit = np.where(high > low, high - low, 1).astype(outcome.recovered.dtype)
    centre = centre.astype(unit.dtype)

    def scaled(values: np.ndarray) -> np.ndarray:
        shifted = values - centre
        return np.divide(shifted, unit, out=shifted)

    observed, reference = scaled(outcome.observed), outcome.reference
    if reference is not None:  # Undamaged data are their own reference, and need no second copy.
        reference = observed if np.array_equal(reference, outcome.observed) else scaled(reference)
    return replace(
        outcome,
        observed=observed,
        recovered=scaled(outcome.recovered),
        reference=reference,
        uncertainty=None if outcome.uncertainty is None else outcome.uncertainty / unit,
    )


def slices_of(outcome: Outcome, header: Header, wanted: list[int] | None, axes: Sequence[Axis] = ()) -> Slices:
    """`axes` are the file's, if it has any, and `wanted` the numbers of the slices for figures."""
    given, outcome = outcome, _on_one_scale(outcome, header)
    camera = Camera.of(header, all_axes(axes, outcome.observed.shape))
    film, is_denoised = camera.film(outcome.observed), outcome.fit.result.denoised
    length, side = math.prod(film.shape[:-3]), _SLIDER_SIDE
    fewest = min(length, _FEWEST_SLICES if outcome.foreground is None else _FILM_FRAMES)
    if outcome.flags is not None:  # A restore is inspected closely, so its pictures are as large as there is room for.
        sides = range(_FEATURED_SIDE, side, -20)
        side = next((each for each in sides if fewest * _entries(film, each) <= _SLIDER_ENTRIES), side)
    room = min(max(fewest, _SLIDER_ENTRIES // _entries(film, side)), _MOST_SLICES)
    featured = np.array(wanted) if wanted and max(wanted) < length else _spread(length, len(wanted or range(3)))
    slider, shares = _spread(length, room), None
    if outcome.flags is not None:
        every = camera.film(outcome.flags)
        counts = np.array([np.count_nonzero(every == flag, axis=(-3, -2, -1)).ravel() for flag in Flag])
        shares = counts.sum(axis=1) / every.size
        changed, needed = _telling_slices(counts, _FEWEST_SLICES // 2 + 2)
        slider = slider if room >= length else np.union1d(needed, _spread(length, room - len(needed)))
        if not wanted and (len(changed) or not is_denoised):
            featured = changed if len(changed) else _spread(length, 1)  # One slice shows that nothing changed.
    # From the reference where there is one, so that all methods share a scale.
    low, high = _usual_limits(outcome.recovered if outcome.reference is None else outcome.reference, header)
    low, high = (-max(-low, high), max(-low, high)) if camera.look == "survey" and low < 0 < high else (low, high)
    unsure = removed = None
    if outcome.uncertainty is not None and (widths := outcome.uncertainty[outcome.uncertainty > 0]).size:
        unsure = limits(widths)[1]
    if is_denoised:
        removed = 3 * float(np.nanmedian(np.abs(outcome.observed - outcome.recovered))) / 0.6745 or high - low

    def layers(numbers: np.ndarray, side: int, is_featured: bool) -> Layers:
        places, (down, across) = np.unravel_index(numbers, film.shape[:-3]), _steps(film, side)
        flags = None if outcome.flags is None else camera.film(outcome.flags)[places]
        rows, columns = _pixels(film.shape[-3:-1], (down, across), flags)

        def take(tensor: np.ndarray) -> np.ndarray:
            if rows.shape != columns.shape or rows.size == 1:
                return camera.film(tensor)[..., ::down, ::across, :][places]
            return camera.film(tensor)[*(place[:, None, None] for place in places), rows, columns]

        kind = np.result_type(outcome.observed, outcome.recovered, np.float32)
        observed, recovered = take(outcome.observed).astype(kind), take(outcome.recovered).astype(kind)
        clean = observed if outcome.reference is None else take(outcome.reference).astype(kind)
        found = Layers(
            numbers,
            _levels(observed, low, high),
            _levels(recovered, low, high),
            places=np.transpose(places),
            reference=None if outcome.reference is None else _levels(clean, low, high),
            flags=None if outcome.flags is None else take(outcome.flags),
            removed=_levels((observed - recovered).mean(axis=3, keepdims=True), -removed, removed) if removed else None,
            titles=np.array(camera.titles(numbers)),
            rows=rows.astype(np.uint32),
            columns=columns.astype(np.uint32),
        )
        if outcome.foreground is not None:
            is_moving = take(np.broadcast_to(outcome.foreground, outcome.observed.shape)) > 0
            found = replace(found, foreground=_levels(np.where(is_moving, clean, np.nan), low, high))
        if outcome.uncertainty is not None and unsure:
            widest = take(outcome.uncertainty).max(axis=3, keepdims=True)
            found = replace(found, uncertainty=_levels(np.where(widest > 0, widest, np.nan), 0, unsure))
        if is_featured:
            error = (np.abs(recovered - clean).mean(axis=3) / (high - low)).clip(0, 1e6)
            return replace(found, error=error.astype(np.float32))
        if given.uncertainty is None:
            return found
        values, originals = take(given.recovered), take(given.observed)
        originals = np.where(originals == values, np.nan, originals)

        def exact(pictures: np.ndarray) -> np.ndarray:
            return compact(pictures.ravel()).reshape(pictures.shape)

        return replace(
            found,
            values=exact(values),
            half_widths=exact(take(given.uncertainty)),
            originals=None if np.isnan(originals).all() else exact(originals),
        )

    return Slices(
        np.array([low, high]),
        np.array(camera.look),
        layers(featured, _FEATURED_SIDE, is_featured=True),
        layers(slider, side, is_featured=False),
        None if unsure is None else np.array(unsure),
        None if removed is None else np.array(removed),
        np.array(header.quantity if given is outcome else SCALED),
        np.array(header.unit if given is outcome else ""),
        *camera.sides(),
        np.array(camera.slice_word()),
        np.array(length),
        shares,
    )
