"""`report.html`, which holds all its pictures, and the animation of a video's background."""

import base64
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from trpca_cli.reporting.pictures import in_colour
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.summary import Table

_MOST_SLIDERS = 16
_LAYERS = {"reference": "Reference", "observed": "Observed", "recovered": "Result", "foreground": "Foreground"}


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _film_strip(pictures: np.ndarray) -> str:
    """The slices one below the other. The slider shifts this one picture."""
    strip = np.concatenate(pictures)
    if pictures[0].size < 3 * 64 * 64:  # JPEG would smear slices that are then enlarged.
        return _data_address(iio.imwrite("<bytes>", strip, extension=".png"), "png")
    return _data_address(iio.imwrite("<bytes>", strip, extension=".jpeg", quality=88, subsampling=0), "jpeg")


def _sliders(results: Results) -> tuple[list[dict[str, Any]], list[str]]:
    """The sliders, and the strips that they share."""
    strips: dict[str, int] = {}
    sliders = []
    for each, preview in list(results.previews.items())[:_MOST_SLIDERS]:
        layers = [
            (title, strips.setdefault(_film_strip(in_colour(preview, f"slider_{layer}")), len(strips)))
            for layer, title in _LAYERS.items()
            if f"slider_{layer}" in preview
        ]
        height, width = preview["slider_observed"].shape[1:3]
        sliders.append(
            {
                "name": each.name(results.keys) or each.texts["solver"],
                "layers": layers,
                "numbers": preview["slider_numbers"].tolist(),
                "aspect": float(np.clip(width / height, 0.5, 2.5)),
            }
        )
    return sliders, list(strips)


def to_html(results: Results, table: Table, figures: list[tuple[str, bytes]]) -> str:
    """`figures` are captions and PNG files."""
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    sliders, strips = _sliders(results)
    return environment.get_template("report.html").render(
        table=table,
        figures=[(caption, _data_address(content, "png")) for caption, content in figures],
        sliders=sliders,
        strips=strips,
        runs=list({run["command"]: run for run in results.runs}.values()),
    )


def background_film(results: Results) -> np.ndarray | None:
    """Frames of the video, its background and its foreground side by side, with a row for each of a few results."""
    videos = [preview for preview in results.previews.values() if "slider_foreground" in preview]
    rows = [
        np.concatenate([in_colour(preview, f"slider_{layer}") for layer in (first, "recovered", "foreground")], axis=2)
        for preview in videos[-4:]
        for first in ["reference" if "slider_reference" in preview else "observed"]
    ]
    return np.concatenate([row for row in rows if row.shape == rows[-1].shape], axis=1) if rows else None


def save_film(film: np.ndarray, path: Path) -> None:
    is_grey = (film == film[..., :1]).all()
    iio.imwrite(path, film[..., 0] if is_grey else film, is_batch=True, duration=120, loop=0, optimize=False)
