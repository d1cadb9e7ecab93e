"""The tables and figures that an experiment file asks for."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trpca_cli.validation import Schema

#: One text may stand for a list of it.
Texts = Annotated[list[str], BeforeValidator(lambda texts: [texts] if isinstance(texts, str) else texts)]
#: The declared table that takes the place of `main_table.*`.
MAIN_TABLE = "main"


class Part(Schema):
    #: The stem of its files.
    name: Annotated[str, Field(pattern=r"^\w[\w-]{0,99}$", coerce_numbers_to_str=True)]
    #: Filters, as those of `trpca-report`.
    only: Texts = Field(default_factory=list)
    without: Texts = Field(default_factory=list)

    @property
    def keys(self) -> list[str]:
        """The keys and columns that it names."""
        return [text.partition("=")[0] for text in (*self.only, *self.without)]


class DeclaredTable(Part):
    scores: Texts = Field(default_factory=list)
    against: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None


class DeclaredFigure(Part):
    kind: Literal["line", "heat", "phase", "pictures"]
    #: Keys, or columns of `results.csv`.
    x: str | None = None
    y: str | None = None
    #: The column that colours a heat map. None is the first score, as it is for a line's `y`.
    value: str | None = None
    #: The logarithmic axes. None leaves that to the values.
    log: Literal["x", "y", "xy", "none"] | None = None

    @model_validator(mode="after")
    def _has_its_axes(self) -> Self:
        needed = {"line": ["x"], "pictures": []}.get(self.kind, ["x", "y"])
        allowed = {"heat": ["x", "y", "value", "log"], "pictures": []}.get(self.kind, ["x", "y", "log"])
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise ValueError(f"{self.name}: kind {self.kind} needs {' and '.join(missing)}")
        if spare := [key for key in ("x", "y", "value", "log") if getattr(self, key) and key not in allowed]:
            raise ValueError(f"{self.name}: kind {self.kind} has no {spare[0]}")
        if self.x and self.x == self.y:
            raise ValueError(f"{self.name}: x and y are both {self.x}")
        return self

    @property
    def axes(self) -> list[str]:
        """What it runs over. A line's `y` is what it shows."""
        return list(filter(None, [self.x] if self.kind == "line" else [self.x, self.y]))

    @property
    def keys(self) -> list[str]:
        return [*super().keys, *filter(None, (self.x, self.y, self.value))]
