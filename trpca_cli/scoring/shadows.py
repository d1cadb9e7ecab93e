"""Tell shadows from objects. A shadow scales the background, and so keeps its hue and its texture."""

import numpy as np

from trpca_cli.algebra.masks import grown, regions_of

#: The least and the most by which shade and reflections scale the background. Sunlit roads showed 0.35.
_DARKEST, _BRIGHTEST = 0.34, 1.2
#: Without hue to go by, a darker region is as likely a coat.
_DARKEST_GREY = 0.8
#: The change of hue that a shadow may bring: deviations of the noise, and a share of the brightness.
_HUE_DEVIATIONS, _HUE_SHARE = 3, 0.04
#: Dim pixels this near a certain object are its own.
_REACH = 2
_FEWEST_PAIRS = 30
#: A region lies beside an object if this share of it is near one, so that a speck does not make it a shadow.
_BESIDE = 0.02
#: Standard errors within which a texture must be known to decide. At 2, a road's long shadows were taken for cars.
_ERRORS = 4


def _at(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    return picture.reshape(len(picture), -1).take(places, axis=1)


def without_shadows(changed: np.ndarray, frame: np.ndarray, background: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A region that may be shadow is judged by its texture. If it has too little, it is shadow beside an object."""
    places = np.flatnonzero(changed)
    seen, behind = (_at(picture, places).astype(noise.dtype) for picture in (frame, background))
    power = (behind * behind).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (seen * behind).mean(axis=0) / power
    hue_change = ((seen - ratios * behind) ** 2).mean(axis=0)
    keeps_hue = hue_change < _HUE_DEVIATIONS**2 * noise.take(places) + _HUE_SHARE**2 * power
    may_be_shadow = keeps_hue & (ratios > _DARKEST) & (ratios < _BRIGHTEST)
    if not may_be_shadow.any():
        return changed
    places, ratios = places[may_be_shadow], ratios[may_be_shadow]
    dim = np.zeros_like(changed)
    dim.put(places, True)
    owners, count = regions_of(dim)
    is_judged, is_scaled = _textures(dim, owners, count, ratios, frame, background)
    is_faint = np.ones(len(places), bool) if len(frame) > 1 else ratios > _DARKEST_GREY
    certain = changed.copy()
    certain.put(places[is_faint], False)
    is_near = grown(certain, _REACH).take(places)
    is_beside = np.bincount(owners, is_near, count + 1) > _BESIDE * np.bincount(owners, minlength=count + 1)
    is_cast = is_beside[owners] & ((is_faint & ~is_near) | (ratios > _DARKEST_GREY))
    is_shadow = np.where(is_judged[owners], is_scaled[owners], is_cast)
    objects = changed.copy()
    objects.put(places[is_shadow], False)
    return objects


def _textures(
    dim: np.ndarray, owners: np.ndarray, count: int, ratios: np.ndarray, frame: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each region, whether its texture can tell, and whether that is the background's at the region's ratio.

    The slope of the frame's steps between neighbours, against the background's, is the ratio under a shadow,
    0 under an object that hides the background, and 1 under one that adds to it.
    """
    places, width = np.flatnonzero(dim), dim.shape[1]
    here, there = np.tile(places, 2), np.concatenate([places + 1, places + width])
    is_inside = np.concatenate([places % width < width - 1, places < dim.size - width])
    is_pair = is_inside & dim.take(there, mode="clip")
    here, there, owners = here[is_pair], there[is_pair], np.tile(owners, 2)[is_pair]

    def steps(picture: np.ndarray) -> np.ndarray:
        return np.subtract(_at(picture, there), _at(picture, here), dtype=ratios.dtype).sum(axis=0)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, count + 1)

    seen, behind = steps(frame), steps(background)
    pairs, energy = np.bincount(owners, minlength=count + 1), total(behind * behind)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = total(np.tile(ratios, 2)[is_pair]) / pairs
        slope = total(seen * behind) / energy
        error = np.sqrt((total(seen * seen) / energy - slope**2).clip(0) / pairs)
    tolerance = np.minimum(ratio, np.abs(1 - ratio)) / 2
    return (pairs >= _FEWEST_PAIRS) & (_ERRORS * error < tolerance), np.abs(slope - ratio) < tolerance
