"""The keys of a preset."""

from typing import Annotated, Any

from pydantic import Field

from trpca_cli.validation import Schema


class Experiment(Schema):
    """A preset. Its overrides are written as on the command line, and apply in the order of these keys."""

    name: str
    title: str
    #: Where the paper's own data are published, and its size.
    source: str = ""
    common: str = ""
    quick: str = ""
    paper: str = ""
    #: Every case is run with every method.
    cases: dict[str, str] = Field(default_factory=dict)
    methods: dict[str, str] = Field(default_factory=dict)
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
    #: The RSE up to which a trial counts as a success, for a phase transition.
    success: float | None = None
