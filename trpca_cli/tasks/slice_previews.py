"""Small 8-bit pictures of a trial, from which reports are drawn without the arrays."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from trpca_cli.data.dataset import Header, Look
from trpca_cli.flags import Flag
from trpca_cli.roles import Role, axes_with
from trpca_cli.store.previews import Layers, Slices
from trpca_cli.tasks.outcome import Outcome

_FEATURED_SIDE, _SLIDER_SIDE = 900, 260
_SLIDER_SLICES, _FILM_FRAMES = 20, 50
#: The share of the values at either end that a colour scale leaves out, so that a few wild ones do not set it.
_CLIPPED = 0.001
_SAMPLE = 1 << 20
#: Where one pixel stands for several entries, it shows the last of these among them.
_BY_GRAVITY = np.array([Flag.TRUSTED, Flag.EMPTY, Flag.FILLED, Flag.SUSPECT, Flag.REPLACED], np.uint8)


@dataclass(frozen=True)
class _Camera:
    """Which axes form a picture. All others count the slices."""

    down: int
    across: int
    colour: int | None
    look: Look

    @classmethod
    def of(cls, header: Header) -> "_Camera":
        roles, space = header.roles, axes_with(header.roles, Role.SPACE)
        colour = next((axis for axis in axes_with(roles, Role.COLOUR) if header.shape[axis] == 3), None)
        first, second = space[:2] if len(space) > 1 else [axis for axis in range(len(roles)) if axis != colour][:2]
        if header.look == "survey":
            time = roles.index(Role.TIME) if Role.TIME in roles else 2
            return cls(time, second if second != time else first, None, "survey")
        return cls(second, first, colour, "scan") if header.look == "scan" else cls(first, second, colour, header.look)

    def film(self, tensor: np.ndarray) -> np.ndarray:
        """A view: one or more axes of slices, then height × width × colours."""
        tensor, colour = (tensor[..., None], tensor.ndim) if self.colour is None else (tensor, self.colour)
        film = np.moveaxis(tensor, (self.down, self.across, colour), (-3, -2, -1))
        film = film[..., ::-1, :, :] if self.look == "scan" else film
        return film if film.ndim > 3 else film[None]


def _steps(film: np.ndarray, side: int) -> tuple[int, int]:
    """A long, thin slice keeps its short side."""
    lengths = film.shape[-3:-1]
    down, across = (-(-length // side) for length in lengths)
    return (max(down, across),) * 2 if max(lengths) <= 3 * min(lengths) else (down, across)


def _thinned(film: np.ndarray, numbers: np.ndarray, side: int) -> np.ndarray:
    """Not averaged, so that single gaps and outliers stay visible."""
    down, across = _steps(film, side)
    return film[..., ::down, ::across, :][np.unravel_index(numbers, film.shape[:-3])].astype(np.float64)


def _pooled(pictures: np.ndarray, side: int) -> np.ndarray:
    """The largest value among the entries and colours that each pixel stands for, so that a lone one shows."""
    for axis, step in zip((1, 2), _steps(pictures, side), strict=True):
        pictures = np.fmax.reduceat(pictures, np.arange(0, pictures.shape[axis], step), axis=axis)
    return np.fmax.reduce(pictures, axis=3, keepdims=True)


def _spread(length: int, count: int) -> np.ndarray:
    return np.unique(np.arange(1, count + 1) * length // (count + 1))


def _most_changed(flags: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` slices, most changed first. Replaced values weigh the most."""
    filled, replaced, suspect = (
        np.count_nonzero(flags == flag, axis=(-3, -2, -1)).ravel()
        for flag in (Flag.FILLED, Flag.REPLACED, Flag.SUSPECT)
    )
    # Among slices that changed about equally, the middle ones have the most to see.
    central = 1 - 0.2 * np.abs(np.linspace(-1, 1, len(filled)))
    weights = central * sum(
        share * counts / max(counts.max(), 1) for share, counts in ((1, filled), (2, replaced), (1, suspect))
    )
    chosen = []
    for _ in range(min(count, int(np.count_nonzero(weights)))):
        chosen.append(best := int(weights.argmax()))
        weights *= 1 - 0.3 * np.exp(-np.abs(np.arange(len(weights)) - best) * 2 * count / len(weights))
        weights[best] = 0
    return np.array(chosen, int)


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
    return np.nan_to_num(1.5 + 254 * np.clip((pictures - low) / (high - low), 0, 1)).astype(np.uint8)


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


def slices_of(outcome: Outcome, header: Header, wanted: list[int] | None) -> Slices:
    outcome, camera = _on_one_scale(outcome, header), _Camera.of(header)
    counts = camera.film(outcome.observed).shape[:-3]
    length = math.prod(counts)
    featured = np.array(wanted) if wanted and max(wanted) < length else _spread(length, len(wanted or range(3)))
    slider = _spread(length, _SLIDER_SLICES if outcome.foreground is None else _FILM_FRAMES)
    if outcome.flags is not None and len(changed := _most_changed(camera.film(outcome.flags), _SLIDER_SLICES // 2)):
        featured, slider = (
            featured if wanted else changed[:3],
            np.union1d(changed, _spread(length, _SLIDER_SLICES // 2)),
        )
    elif outcome.flags is not None and not wanted and not outcome.fit.result.denoised:
        featured = _spread(length, 1)  # Nothing changed, and one slice shows that as well as three.
    # From the reference where there is one, so that all methods share a scale.
    low, high = _usual_limits(outcome.recovered if outcome.reference is None else outcome.reference, header)
    low, high = (-max(-low, high), max(-low, high)) if camera.look == "survey" and low < 0 < high else (low, high)
    unsure = removed = None
    if outcome.uncertainty is not None and (widths := outcome.uncertainty[outcome.uncertainty > 0]).size:
        unsure = limits(widths)[1]
    if outcome.fit.result.denoised:
        removed = 3 * float(np.nanmedian(np.abs(outcome.observed - outcome.recovered))) / 0.6745 or high - low

    def layers(numbers: np.ndarray, side: int) -> Layers:
        places = np.unravel_index(numbers, counts)

        def take(tensor: np.ndarray) -> np.ndarray:
            return _thinned(camera.film(tensor), numbers, side)

        observed, recovered = take(outcome.observed), take(outcome.recovered)
        clean = observed if outcome.reference is None else take(outcome.reference)
        moving = flags = widths = None
        if outcome.foreground is not None:
            moving = np.where(take(np.broadcast_to(outcome.foreground, outcome.observed.shape)) > 0, clean, np.nan)
        if outcome.flags is not None:
            gravity = np.argsort(_BY_GRAVITY).astype(np.uint8)[camera.film(outcome.flags)[places]]
            flags = _BY_GRAVITY[_pooled(gravity, side)]
        if outcome.uncertainty is not None and unsure:
            pooled = _pooled(camera.film(outcome.uncertainty)[places], side)
            widths = _levels(np.where(pooled > 0, pooled, np.nan), 0, unsure)
        return Layers(
            numbers,
            _levels(observed, low, high),
            _levels(recovered, low, high),
            places=np.transpose(places),
            reference=None if outcome.reference is None else _levels(clean, low, high),
            foreground=None if moving is None else _levels(moving, low, high),
            flags=flags,
            uncertainty=widths,
            removed=_levels((observed - recovered).mean(axis=3, keepdims=True), -removed, removed) if removed else None,
            error=(np.abs(recovered - clean).mean(axis=3) / (high - low)).clip(0, 1e6).astype(np.float32),
        )

    return Slices(
        np.array([low, high]),
        np.array(camera.look),
        layers(featured, _FEATURED_SIDE),
        replace(layers(slider, _SLIDER_SIDE), error=None),
        None if unsure is None else np.array(unsure),
        None if removed is None else np.array(removed),
    )
