"""Give each cell of a sweep only the keys that apply to it, and refuse a key that applies to none."""

from typing import Any

from trpca_cli.config.cell import GROUPS, Cell
from trpca_cli.config.job import schema_of
from trpca_cli.config.settings import Settings
from trpca_cli.validation import UnknownKeyError, unknown_key

_SHARED_SOLVER_KEYS = ("rank", "lam", "tol", "max_iter")


def tailor(cells: list[Cell]) -> list[str]:
    """Change the cells in place. Returns notes on what the user asked for that some cell ignores."""
    known = {group: {key for cell in cells for key in schema_of(cell, group).model_fields} for group in GROUPS}
    notes: dict[str, None] = {}
    for cell in cells:
        for key in cell.config.keys() - {*GROUPS, *Settings.model_fields}:
            raise unknown_key(key, [*GROUPS, "experiment", *Settings.model_fields])
        if cell.config["sampling"].get("name") == "tcur" and {"sampling.rate", "sampling.delta"} <= set(cell.typed):
            notes["sampling=tcur takes its rate from sampling.delta, and ignores sampling.rate."] = None
        if not schema_of(cell, "solver").transforms and replace_choice(cell, "transform", "none"):
            notes[f"solver={cell.config['solver']['name']} uses no transform, and ignores it."] = None
        if schema_of(cell, "solver").keeps_colour and cell.config["data"].get("colour") == "auto":
            cell.config["data"]["colour"] = "joint"
        for group in GROUPS:
            notes |= dict.fromkeys(_drop_foreign_keys(cell, group, known[group]))
    return list(notes)


def replace_choice(cell: Cell, group: str, name: str) -> bool:
    """Set a choice that has no keys. Returns whether that overrules the user."""
    old: dict[str, Any] = cell.config[group]
    fields = schema_of(cell, group).model_fields
    # With the choice gone, nothing else would notice a misspelt key of it.
    for key in old.keys() - {"name", "p", "rate", "delta", "fraction", *fields}:
        raise unknown_key(f"{group}.{key}", [f"{group}.{field}" for field in fields] or [group])
    cell.config[group] = {"name": name}
    return old != cell.config[group] and any(key.partition(".")[0] == group for key in cell.typed)


def _drop_foreign_keys(cell: Cell, group: str, known: set[str]) -> list[str]:
    keys, fields = cell.config[group], schema_of(cell, group).model_fields
    notes, shared = [], _SHARED_SOLVER_KEYS if group == "solver" else ()
    for key in [key for key in keys if key != "name"]:
        is_shared = key in shared
        if key in fields and not (is_shared and keys[key] is None):
            continue
        if not (is_shared or key in known):
            if not fields:
                raise UnknownKeyError(
                    f"unknown key {group}.{key}: {group}={keys['name']} has no keys; choose another {group}"
                )
            error = unknown_key(f"{group}.{key}", [f"{group}.{field}" for field in dict.fromkeys([*fields, *shared])])
            raise UnknownKeyError(f"{group}={keys['name']}: {error}")
        if keys.pop(key) is not None and f"{group}.{key}" in cell.typed:
            notes.append(f"{group}={keys['name']} has no {group}.{key}, and ignores it.")
    return notes
