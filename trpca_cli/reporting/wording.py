"""Keys and their values in words, for headings, axes and captions."""

import re
from collections.abc import Iterable, Mapping

from trpca_cli.reporting.results import VERSION, Configuration, Results

_TITLES = {
    "data.path": "Data set",
    "data_digest": "Version of the data",
    "sampling.rate": "Sampling rate",
    "sampling.delta": "Strip share δ",
    "sampling.p": "Probability in strips",
    "data.rank": "True rank",
    "data.shape": "Shape",
    "solver.lam": "Weight λ",
    "solver.tol": "Tolerance",
    "solver.max_iter": "Iteration limit",
    "transform.p": "Transform rows p",
}
_SHARES = ("sampling.rate", "noise.fraction")
#: Their values are names, which need no title before them.
_NAMED = ("case", "method", "data", "data.path", "solver", "sampling", "noise", "transform")


def key_title(key: str) -> str:
    return _TITLES.get(key) or key.removeprefix("solver.").replace(".", " ").replace("_", " ").capitalize()


def key_words(key: str) -> str:
    """For the middle of a sentence."""
    return key_title(key)[:1].lower() + key_title(key)[1:]


def is_share(key: str) -> bool:
    return key in _SHARES


def value_text(each: Configuration, key: str) -> str:
    value = each.settings.get(key)
    return f"{100 * value:.10g}%" if is_share(key) and isinstance(value, int | float) else each.texts.get(key, "")


def in_words(each: Configuration, keys: Iterable[str]) -> str:
    """Such as "cat.png, sampling rate 30%"."""
    parts = []
    for key in keys:
        if text := value_text(each, key):
            parts.append(text if key in _NAMED else f"{key_words(key)} {text}")
    return ", ".join(parts)


def case_name(each: Configuration, keys: Iterable[str]) -> str:
    """The data and the damage, by those of `keys` that do not describe the method."""
    data = "data.path" if each.texts.get("data.path") else "data"
    return in_words(each, dict.fromkeys(["case", data, *(key for key in keys if not describes_method(key))]))


def tex_labels(results: Results) -> dict[str, str]:
    """The experiment's, by the text that they replace. A key or a score stands for its title too."""
    labels: dict[str, str] = results.experiment.get("tex_labels") or {}
    titles = {key_title(key): tex for key, tex in labels.items() if "." in key or key == "entries"}
    return titles | {
        results.declared[key].title if key in results.declared else key: tex for key, tex in labels.items()
    }


def tex_parts(text: str, labels: Mapping[str, str]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is TeX. A name counts only where it stands whole, as in a list."""
    if not labels:
        return [(text, False)]
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    pieces = re.split(rf"(?:^|(?<=^ )|(?<=, )|(?<=\n)|(?<=^p against ))({names})(?=$|[,\n]| \(oracle\))", text)
    return [(labels[piece], True) if place % 2 else (piece, False) for place, piece in enumerate(pieces)]


def describes_method(key: str) -> bool:
    return key.partition(".")[0] in ("method", "solver", "transform", "precision", "track_error", VERSION)
