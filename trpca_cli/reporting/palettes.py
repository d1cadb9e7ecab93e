"""The colours of a preview's layers, and their scales. Figures and the page share them."""

import functools
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps

from trpca_cli.flags import Flag
from trpca_cli.store.labels import with_unit
from trpca_cli.store.previews import SCALED, Slices

Colour = tuple[int, int, int]

#: A gap must not pass for a value. Dark green lies on no colour scale here but viridis, which has its own.
GAP_COLOUR = (12, 52, 48)
_FIELD_MAP, _UNCERTAINTY_MAP, _REMOVED_MAP = "viridis", "cividis", "PuOr"
_GAP_COLOURS = {_FIELD_MAP: (217, 217, 217), _UNCERTAINTY_MAP: (255, 255, 255)}
#: From Okabe and Ito's palette, which readers with any common colour blindness tell apart.
FLAG_LEGEND = {
    Flag.FILLED: ("Filled", (86, 180, 233)),
    Flag.REPLACED: ("Replaced", (213, 94, 0)),
    Flag.SUSPECT: ("Suspect, but kept", (240, 228, 66)),
    Flag.EMPTY: ("Left empty", GAP_COLOUR),
}


@dataclass(frozen=True)
class Bar:
    """A colour scale. Values beyond it take the colours of its ends."""

    label: str
    colours: str
    low: float
    high: float


def value_bar(preview: Slices) -> Bar:
    colours = {"survey": "RdBu_r", "field": _FIELD_MAP}.get(str(preview.look), "gray")
    return Bar(with_unit(preview.quantity or "Value", preview.unit), colours, *preview.range.tolist())


def in_units(name: str, preview: Slices) -> str:
    """For a difference of values."""
    return with_unit(name, "scaled" if preview.quantity == SCALED else preview.unit)


def uncertainty_bar(preview: Slices) -> Bar:
    label = in_units("± of the 90% interval", preview)
    return Bar(label, _UNCERTAINTY_MAP, 0, float(preview.largest_uncertainty or 1))


def removed_bar(preview: Slices) -> Bar:
    largest = float(preview.largest_removed or 1)
    return Bar(in_units("Removed", preview), _REMOVED_MAP, -largest, largest)


def legend(flags: Container[Flag], shares: np.ndarray | None) -> list[tuple[str, Colour]]:
    """With each flag's share of all entries, which the pictured ones may not show."""

    def text(flag: Flag, name: str) -> str:
        if shares is None:
            return name
        return f"{name}: {shares[flag]:.1%}" if shares[flag] >= 0.001 else f"{name}: under 0.1%"

    return [(text(flag, name), colour) for flag, (name, colour) in FLAG_LEGEND.items() if flag in flags]


@functools.cache
def palette(name: str) -> np.ndarray:
    """The RGB of each level."""
    colours = colormaps[name](np.linspace(-1 / 254, 1, 256), bytes=True)[:, :3]
    colours[0] = _GAP_COLOURS.get(name, GAP_COLOUR)
    return colours


def on_scale(levels: np.ndarray, bar: Bar) -> np.ndarray:
    return palette(bar.colours).take(levels[..., 0], axis=0)


def in_colour(preview: Slices, levels: np.ndarray) -> np.ndarray:
    """Slices × height × width × RGB."""
    return levels if levels.shape[3] == 3 else on_scale(levels, value_bar(preview))


def flags_in_colour(flags: np.ndarray, recovered: np.ndarray) -> np.ndarray:
    """Over a pale copy of the result, which shows where they lie. The flags of a pixel's colours are mixed."""
    pale = 170 + recovered.sum(axis=3, keepdims=True, dtype=np.uint16) // (3 * recovered.shape[3])
    colours = np.array([(0, 0, 0), *(colour for _, colour in FLAG_LEGEND.values())], np.uint16)
    layers = (
        np.where(own[..., None] == Flag.TRUSTED, pale, colours.take(own, axis=0)) for own in np.moveaxis(flags, 3, 0)
    )
    return np.asarray(sum(layers) // flags.shape[3], np.uint8)
