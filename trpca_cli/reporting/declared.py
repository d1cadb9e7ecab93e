"""The tables and figures that an experiment file asks for."""

from collections.abc import Iterator
from dataclasses import replace

from trpca_cli.config.declared import DeclaredFigure, DeclaredTable, Part
from trpca_cli.errors import InputError
from trpca_cli.reporting.drawing import Drawing
from trpca_cli.reporting.main_table import main_table
from trpca_cli.reporting.results import Results
from trpca_cli.reporting.selection import Selection
from trpca_cli.reporting.table import Table
from trpca_cli.reporting.tuning import ORACLE_LABEL, best_of


def declared_tables(candidates: Results, warnings: list[str]) -> Iterator[tuple[str, Table]]:
    """`candidates` are the results before any is selected."""
    for table in (DeclaredTable(**keys) for keys in candidates.experiment.get("tables") or ()):
        try:
            results = best_of(_filtered(candidates, table))
            if table.against:
                names = {each.method.removesuffix(ORACLE_LABEL): each.method for each in results.configurations}
                if table.against not in names:
                    raise InputError(f"against: {table.against} is not among its methods")
                results.against = names[table.against]
        except InputError as error:
            warnings.append(f"Warning: the table {table.name} was not written: {_reason(error)}.")
            continue
        results.wanted_scores = table.scores or results.wanted_scores
        yield table.name, main_table(results)


def declared_figures(candidates: Results, warnings: list[str]) -> Iterator[Drawing]:
    for figure in (DeclaredFigure(**keys) for keys in candidates.experiment["figures"]):
        try:
            # A tuned key that is an axis shows all its values.
            yield from _drawings(best_of(_filtered(candidates, figure), fixed=figure.axes), figure)
        except InputError as error:
            warnings.append(f"Warning: the figure {figure.name} was not drawn: {_reason(error)}.")


def _reason(error: InputError) -> str:
    return str(error).replace("--only", "only").replace("--without", "without")


def _filtered(candidates: Results, part: Part) -> Results:
    kept = Selection(part.only, part.without).kept(candidates)
    results = candidates.showing(kept)
    results.caveats = list(candidates.caveats)
    return results


def _drawings(results: Results, figure: DeclaredFigure) -> list[Drawing]:
    from trpca_cli.reporting import lines, maps, pictures  # Tables do not wait for the libraries that draw.

    if figure.kind == "pictures":
        if not (drawings := [each for each in pictures.slices(results) if each.name.startswith("slices")]):
            raise InputError("none of its results kept pictures; see the experiment's key pictured")
        drawings = [replace(each, name=figure.name + each.name.removeprefix("slices")) for each in drawings]
    elif figure.kind == "phase":
        drawings = [maps.phase(results, figure.name, figure.axes, figure.log)]
    elif not (column := (figure.y if figure.kind == "line" else figure.value) or results.quality):
        raise InputError("the results have no score to show")
    elif figure.kind == "line":
        drawings = [lines.lines(results, figure.name, figure.axes[0], column, figure.log)]
    else:
        drawings = [maps.heat(results, figure.name, figure.axes, column, figure.log)]
    return [replace(each, is_oracle=results.is_oracle) for each in drawings]
