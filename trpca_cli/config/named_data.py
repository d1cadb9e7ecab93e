"""Turn `data.sample` into the keys that read its file, and say which files a sweep needs and whom to credit."""

from trpca_cli.config.cell import Cell
from trpca_cli.data.catalogue import Entry, cache_folder, catalogue, cohort_tables, kind_of
from trpca_cli.errors import InputError


def locate_sample(cell: Cell) -> None:
    """Change the cell in place. Keys that the user has set stay, and no file is touched."""
    data = cell.config["data"]
    if not (entries := entries_of(cell)):
        return
    if data.get("path"):
        raise InputError("give data.path or data.sample, not both")
    if data["name"] == "omics":
        *views, sheet = entries
        data["path"] = str(views[0].path if len(views) == 1 else cache_folder() / sheet.cohort)
        own = {"labels": sheet.path.name, "label": sheet.classes}
        data |= {key: value for key, value in own.items() if data.get(key) is None}
        return
    (entry,) = entries
    data["path"] = str(entry.path)
    data["variable"] = data.get("variable") or entry.variable
    if data.get("roles") is None and data.get("volume") is None:
        data["roles"] = list(entry.roles)
    if "data.fill" not in cell.typed:
        data["fill"] = entry.fill


def entries_of(cell: Cell) -> list[Entry]:
    """The files that a cell needs. A cohort's table about the samples comes last."""
    data = cell.config["data"]
    if data.get("sample") is None or data.get("name") in ("synthetic", "uniform"):
        return []
    kind = kind_of(name := str(data["sample"]))
    if data.get("name") == "omics":
        views, sheet = cohort_tables(name)
        return [*views, sheet]
    if kind == "omics":
        raise InputError(f"data.sample={name} is a cohort, and needs data=omics")
    return [catalogue()[name]]


def needed_entries(cells: list[Cell]) -> list[Entry]:
    return list(dict.fromkeys(entry for cell in cells for entry in entries_of(cell)))


def credits_for(entries: list[Entry]) -> list[str]:
    """One sentence for each source."""
    names: dict[tuple[str, str], dict[str, None]] = {}
    for entry in entries:
        names.setdefault((entry.credit, entry.terms), {})[entry.cohort or entry.name] = None
    return [f"Credit for {', '.join(own)}: {credit}. Terms: {terms}." for (credit, terms), own in names.items()]
