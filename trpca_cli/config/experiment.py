"""The keys of a preset."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from trpca_cli.config.declared import DeclaredFigure, DeclaredTable, Texts
from trpca_cli.validation import Schema, validated

_Share = Annotated[float, Field(ge=0, le=1)]


class Experiment(Schema):
    """A preset. Its overrides are written as on the command line, and apply in the order of these keys."""

    name: str
    title: str
    #: Where the paper's own data are published, and its size.
    source: str = ""
    #: Sentences on how this preset differs from its paper. A command adds those on where it leaves scale=paper.
    departures: list[str] = Field(default_factory=list)
    common: str = ""
    quick: str = ""
    paper: str = ""
    #: Every case is run with every method.
    cases: dict[str, str] = Field(default_factory=dict)
    methods: dict[str, str] = Field(default_factory=dict)
    #: The methods to run, by their names, in which * is any text. None runs them all.
    only: Texts | None = None
    #: At scale=quick these replace a method's own values of their keys, which suit the paper's larger data.
    quick_instead: str = ""
    #: The table's scores, and the key whose values become its columns.
    scores: list[str] | None = None
    columns: str | None = None
    #: The name of a table of published figures that the package carries.
    published: str | None = None
    #: Which slices are pictured, for the cells with which settings, and the magnification of an inset.
    slices: list[Annotated[int, Field(ge=0)]] | None = None
    pictured: dict[str, Any] = Field(default_factory=dict)
    zoom: Annotated[float, Field(gt=1)] | None = None
    #: The centre of the region that the inset shows, as shares of the height and the width. None finds it.
    inset: tuple[_Share, _Share] | None = None
    #: The method against which the main table tests the others. None is the last.
    against: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    #: The RSE up to which a trial counts as a success, for a phase transition.
    success: float | None = None
    #: These replace the automatic figures.
    figures: list[DeclaredFigure] | None = None
    tables: list[DeclaredTable] = Field(default_factory=list)
    #: In inches. None gives each figure the room that it needs.
    figure_width: Literal["column", "page"] | Annotated[float, Field(ge=2, le=40)] | None = None
    #: TeX for the names of methods and keys. No other text is read as TeX.
    tex_labels: dict[Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)], str] = Field(default_factory=dict)

    @classmethod
    def of(cls, keys: dict[str, Any]) -> "Experiment":
        """Raises InputError, which names the entry of a list that is at fault."""
        for key, model in (("figures", DeclaredFigure), ("tables", DeclaredTable)):
            for number, entry in enumerate(keys[key] if isinstance(keys.get(key), list) else ()):
                if isinstance(entry, dict):
                    validated(model, entry, f"experiment.{key}.{number}")
        return validated(cls, keys, "experiment")

    @model_validator(mode="after")
    def _has_distinct_files(self) -> Self:
        for key, parts in (("figures", self.figures or []), ("tables", self.tables)):
            names = [part.name.casefold() for part in parts]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"experiment.{key}: two have the name {repeated[0]}")
        return self

    @model_validator(mode="after")
    def _is_against_a_method(self) -> Self:
        if self.against and self.methods and self.against not in self.methods:
            raise ValueError(f"against: {self.against} is not among the methods: {', '.join(self.methods)}")
        return self

    @model_validator(mode="after")
    def _keeps_known_methods(self) -> Self:
        for pattern in self.only or ():
            if not any(fnmatchcase(name, pattern) for name in self.methods):
                raise ValueError(f"experiment.only: {pattern} is not among the methods: {'; '.join(self.methods)}")
        return self

    def runs(self, method: str) -> bool:
        return not self.only or any(fnmatchcase(method, pattern) for pattern in self.only)
