"""What the page's scripts show: slices and series, with their numbers packed without loss."""

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from trpca_cli.flags import Flag
from trpca_cli.reporting import palettes
from trpca_cli.reporting.palettes import Bar
from trpca_cli.reporting.pictures import case_title, cases, slices_of
from trpca_cli.reporting.results import Configuration, Results, distinguishing_keys
from trpca_cli.store.labels import label_texts, with_unit
from trpca_cli.store.previews import Layers, Series, Side, Slices

_MOST_METHODS = 24
#: Once the arrays take this much of the page, further cases are left to the figures.
_MOST_BYTES = 16_000_000
#: Many methods on one case share this many pixels, and so keep fewer slices each.
_MOST_PIXELS = 8_000_000

Json = dict[str, Any]


class Pack:
    """The page's arrays, each stored once. `common.js` unpacks them."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, tuple[int, ...], str], int] = {}

    def add(self, array: np.ndarray | None) -> int | None:
        """Bytes of one rank and colour are put together, and their differences deflated. Returns the array's number."""
        if array is None:
            return None
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        width = array.itemsize * (array.shape[3] if array.ndim == 4 else 1)
        planes = array.reshape(-1).view(np.uint8).reshape(-1, width).T.ravel()
        return self._keep(array.dtype.name, array.shape, np.diff(planes, prepend=np.uint8(0)).data, zlib.Z_RLE)

    def add_texts(self, texts: list[Any]) -> int:
        return self._keep("json", (), json.dumps(texts).encode(), zlib.Z_DEFAULT_STRATEGY)

    def _keep(self, kind: str, shape: tuple[int, ...], content: bytes | memoryview, strategy: int) -> int:
        packer = zlib.compressobj(1, strategy=strategy)
        text = base64.b64encode(packer.compress(content) + packer.flush()).decode()
        return self._numbers.setdefault((kind, shape, text), len(self._numbers))

    @property
    def is_full(self) -> bool:
        return sum(len(text) for _, _, text in self._numbers) > _MOST_BYTES

    @property
    def arrays(self) -> list[tuple[str, tuple[int, ...], str]]:
        """Each one's type, shape and base64."""
        return list(self._numbers)


@dataclass(frozen=True)
class Viewer:
    cases: list[Json]
    #: How many more the page has no room for.
    left_out: int


def viewers(results: Results, pack: Pack) -> tuple[Viewer, Viewer]:
    """Of slices, and of series."""
    groups, tables = cases(results), results.pictured(Series)
    films = [_case(results, group, pack) for group in groups if not pack.is_full]
    series = [_series(results, each, pack) for each in tables if not pack.is_full]
    return Viewer(films, len(groups) - len(films)), Viewer(series, len(tables) - len(series))


def _case(results: Results, group: list[Configuration], pack: Pack) -> Json:
    members = group[:_MOST_METHODS]
    keys = distinguishing_keys(members)
    films = [
        _film(slices_of(results, each), pack, len(members))
        | {"name": each.name(keys) or each.method, "isChosen": each.method == results.against}
        for each in members
    ]
    remark = f"Only the first {len(members)} of {len(group)} methods are shown." * (len(group) > len(members))
    return {"name": case_title(results, members), "films": films, "remark": remark}


def _film(preview: Slices, pack: Pack, methods: int) -> Json:
    """One result's slices."""
    # A photograph's one slice is also kept large, and zooming in needs that.
    is_large = preview.slider.values is None and np.array_equal(preview.featured.numbers, preview.slider.numbers)
    shown = preview.featured if is_large else preview.slider
    kept = slice(None, None, -(-methods * shown.recovered.size // _MOST_PIXELS) if shown.flags is None else 1)
    numbers, first = shown.numbers[kept].tolist(), int(preview.featured.numbers[0])

    def add(array: np.ndarray | None) -> int | None:
        return pack.add(array if array is None else array[kept])

    layers = [
        {"title": title, "levels": add(levels), "bar": asdict(bar), "isColour": levels.shape[3] == 3}
        | {"palette": pack.add(palettes.palette(bar.colours))}
        for title, levels, bar in _layers(preview, shown)
    ]
    if shown.flags is not None:
        result = next(place for place, layer in enumerate(layers) if layer["title"] == "Result")
        layers.insert(result + 1, layers[result] | {"title": "Change", "flags": add(shown.flags)})
    height, width = shown.observed.shape[1:3]
    return {
        "layers": layers,
        "numbers": numbers,
        "slices": shown.names()[kept],
        "word": preview.slice_word,
        "start": numbers.index(first) if shown.flags is not None and first in numbers else len(numbers) // 2,
        "height": height,
        "width": width,
        "aspect": float(np.clip(width / height, 0.5, 2.5)),
        "unit": str(preview.unit or ""),
        "down": _side(preview.down, pack),
        "across": _side(preview.across, pack),
        "exact": {
            name: add(getattr(shown, name)) for name in ("rows", "columns", "values", "half_widths", "originals")
        },
        "legend": _legend(shown.flags, preview.flag_shares),
        "remark": _left_out(preview, len(numbers), height, width),
    }


def _layers(preview: Slices, shown: Layers) -> Iterator[tuple[str, np.ndarray, Bar]]:
    bar = palettes.value_bar(preview)
    layers = (
        ("Reference", shown.reference, bar),
        ("Observed", shown.observed, bar),
        ("Result", shown.recovered, bar),
        ("Foreground", shown.foreground, bar),
        ("Removed", shown.removed, palettes.removed_bar(preview)),
        ("Uncertainty", shown.uncertainty, palettes.uncertainty_bar(preview)),
    )
    return ((title, levels, bar) for title, levels, bar in layers if levels is not None)


def _side(side: Side, pack: Pack) -> Json | None:
    if side.labels is None:
        return None
    labels = pack.add_texts(label_texts(side.labels))
    return {"name": str(side.name), "unit": str(side.unit), "labels": labels, "isLabelled": side.is_labelled}


def _legend(flags: np.ndarray | None, shares: np.ndarray | None) -> list[tuple[str, palettes.Colour]]:
    if flags is None:
        return []
    return palettes.legend(
        [flag for flag in Flag if ((flags == flag).any() if shares is None else shares[flag])], shares
    )


def _left_out(preview: Slices, slices: int, height: int, width: int) -> str:
    if preview.count is None or preview.down.labels is None or preview.across.labels is None:
        return "An earlier release saved these pictures. It may have left out slices and pixels."
    parts = []
    if slices < preview.count:
        which = ", among them the most changed" * (preview.slider.flags is not None)
        parts.append(f"The slider has {slices:,} of the {int(preview.count):,} slices{which}; the others are left out.")
    if (height, width) != (sides := (len(preview.down.labels), len(preview.across.labels))):
        parts.append(f"Each picture has {height:,} × {width:,} of its {sides[0]:,} × {sides[1]:,} pixels.")
    return " ".join(parts)


def _series(results: Results, each: Configuration, pack: Pack) -> Json:
    preview = results.preview(each, Series)
    names, units = preview.series_names.tolist(), preview.units()
    arrays = {
        "values": preview.series_restored,
        "half_widths": preview.series_half_widths,
        "flags": preview.series_flags,
        "originals": preview.series_observed,
    }
    return {
        "name": each.name(results.keys) or case_title(results, [each]),
        "names": names,
        "titles": list(map(with_unit, names, units)),
        "units": units,
        "along": str(preview.series_along or "Step"),
        "length": preview.series_flags.shape[1],
        "steps": pack.add_texts(preview.series_steps.tolist()),
        "isOrdered": bool(preview.series_are_ordered),
        "start": int(np.count_nonzero(preview.series_flags % Flag.EMPTY, axis=1).argmax()),
        "exact": {name: pack.add(array) for name, array in arrays.items()},
        "legend": _legend(preview.series_flags, preview.series_flag_shares),
        "remark": preview.left_out(len(names)),
    }
