"""Say where a command leaves what its preset runs at scale=paper."""

from collections.abc import Iterable
from typing import Any

from trpca_cli.config.cell import GROUPS

Sweep = dict[str, list[Any]]

#: These describe generated data, and mean nothing beside a file.
_GENERATOR_KEYS = ("data.shape", "data.effect")


def departures(pairs: Iterable[tuple[Sweep, Sweep]], defaults: dict[str, Any]) -> list[str]:
    """At most one sentence, from each method's keys as they run and as the paper has them.

    `defaults` is a cell's config, with the values of the keys that only the paper sets.
    """
    found: dict[str, dict[str, None]] = {}
    for ours, papers in pairs:
        has_file = any(ours.get(key, [None]) != [None] for key in ("data.path", "data.sample"))
        for key in papers | ours:
            group, _, name = key.partition(".")
            if group not in (*GROUPS, "trials", "precision") or key == "data.path":
                continue
            if has_file and key in _GENERATOR_KEYS:
                continue
            values = ours.get(key) or [defaults[group].get(name) if name else defaults[group]]
            if values == papers.get(key, [None]):
                continue
            text = f"{key}={_typed(values)}"
            if key == "data.sample" and values == [None]:
                text = "data.path" if has_file else "the built-in data"
            found.setdefault(text, {}).update({_typed(papers[key]): None} if key in papers else {})
    parts = [f"{text} instead of {' or '.join(theirs)}" if theirs else text for text, theirs in found.items()]
    return [f"Unlike the preset at scale=paper, this ran with {'; '.join(parts)}."] if parts else []


def _typed(values: list[Any]) -> str:
    return ",".join("null" if value is None else str(value).replace(" ", "").replace("'", "") for value in values)
