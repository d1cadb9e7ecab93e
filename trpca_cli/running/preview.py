"""Small 8-bit pictures of a trial, from which reports are drawn without the arrays."""

import functools

import numpy as np

from trpca_cli.algebra.products import spectrum_of
from trpca_cli.data.dataset import Look

_FEATURED_SIDE, _SLIDER_SIDE, _SPECTRUM_SIDE = 900, 260, 384
_SLIDER_SLICES, _FILM_FRAMES = 20, 50


def _slice_axis(look: Look) -> int:
    return 0 if look == "survey" else 2


def _pictures(tensor: np.ndarray, look: Look, numbers: np.ndarray, side: int) -> np.ndarray:
    """Slices × height × width × colours, thinned to at most about `side` pixels a side."""
    if look == "picture":
        stack = tensor[None]
    else:
        stack = np.moveaxis(tensor, _slice_axis(look), 0)
        stack = stack if stack.ndim == 4 else stack[..., None]
        if look != "slices":
            stack = stack.swapaxes(1, 2)[:, :: -1 if look == "scan" else 1]
    # Thinned, not averaged, so that single gaps and outliers stay visible. A long, thin slice keeps its short side.
    down, across = (-(-length // side) for length in stack.shape[1:3])
    if max(stack.shape[1:3]) <= 3 * min(stack.shape[1:3]):
        down = across = max(down, across)
    return stack[numbers, ::down, ::across].astype(np.float64)


def _spread(length: int, count: int) -> np.ndarray:
    return np.unique(np.arange(1, count + 1) * length // (count + 1))


def pictures_of(
    tensors: dict[str, np.ndarray], look: Look, wanted: list[int] | None, foreground: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Level 0 is a gap, and levels 1 to 255 span `range`."""
    length = 1 if look == "picture" else tensors["observed"].shape[_slice_axis(look)]
    featured = np.array(wanted) if wanted and max(wanted) < length else _spread(length, len(wanted or range(3)))
    slider = _spread(length, _SLIDER_SLICES if foreground is None else _FILM_FRAMES)
    # From the reference where there is one, so that all methods share a scale.
    basis = tensors.get("reference", tensors["recovered"])
    low, high = float(np.fmin.reduce(basis, axis=None)), float(np.fmax.reduce(basis, axis=None))
    if look == "survey":
        high = float(np.nanquantile(np.abs(_pictures(basis, look, slider, _SLIDER_SIDE)), 0.995))
        low = -high
    high = high if high > low else low + (abs(low) or 1)

    def levels(pictures: np.ndarray) -> np.ndarray:
        return np.nan_to_num(1.5 + 254 * np.clip((pictures - low) / (high - low), 0, 1)).astype(np.uint8)

    preview = {"range": np.array([low, high]), "look": np.array(look)}
    for size, numbers, side in (("featured", featured, _FEATURED_SIDE), ("slider", slider, _SLIDER_SIDE)):
        take = functools.partial(_pictures, look=look, numbers=numbers, side=side)
        taken = {name: take(tensor) for name, tensor in tensors.items()}
        preview |= {f"{size}_{name}": levels(pictures) for name, pictures in taken.items()}
        preview[f"{size}_numbers"] = numbers
        if foreground is not None:
            frames = taken.get("reference", taken["observed"])
            preview[f"{size}_foreground"] = levels(np.where(take(foreground) > 0, frames, np.nan))
        if size == "featured":
            # Without a reference, the error's place is taken by what the solver changed.
            change = np.abs(taken["recovered"] - taken.get("reference", taken["observed"])).mean(axis=3)
            preview["featured_error"] = (change / (high - low)).astype(np.float32)
    return preview


def spectra_of(tensor: np.ndarray) -> dict[str, np.ndarray]:
    """Relative singular values of the t-SVD and of the unfolding that matrix solvers see, on a thinned copy."""
    part = tensor[tuple(slice(None, None, -(-length // _SPECTRUM_SIDE)) for length in tensor.shape[:3])]
    part = np.nan_to_num(part.mean(axis=3) if part.ndim == 4 else part)
    part = (part / (np.abs(part).max() or 1)).astype(np.float32)
    slices, transform = spectrum_of(part, None)
    spectra = {"tubal_spectrum": np.sqrt(transform.multiplicity @ np.linalg.svd(slices, compute_uv=False) ** 2)}
    if part.shape[2] > 1:
        tubes = part.reshape(-1, part.shape[2]).astype(np.float64)
        spectra["unfolded_spectrum"] = np.sqrt(np.linalg.eigvalsh(tubes.T @ tubes)[::-1].clip(0))[: len(tubes)]
    return {name: values / (values[0] or 1) for name, values in spectra.items()}
