"""What a results folder says about each trial and each command. Keys that format 1 began without have defaults."""

from typing import Any

from pydantic import BaseModel, Field, field_validator


class Identity(BaseModel):
    """Digests, by which trials are resumed, merged and compared."""

    #: Of the settings alone.
    request: str
    #: Of the settings, the data and the code.
    configuration: str
    #: Of the clean data, and of what a solver sees of them.
    source: str
    observations: str
    data_digest: str
    code_digest: str


class Record(BaseModel):
    key: str
    trial: int
    run: str
    identity: Identity
    #: What was asked for, under the dotted keys that users type.
    settings: dict[str, Any]
    #: The trial's row of `results.csv`: its status, its scores, and the value really used for each key.
    row: dict[str, Any]
    notes: list[str] = Field(default_factory=list)
    #: Those of the notes that come first, and those that only the report shows.
    headlines: list[str] = Field(default_factory=list)
    details: list[str] = Field(default_factory=list)
    has_arrays: bool = False
    #: The data in words, and which part of their file they are if they are not all of it.
    data: str | None = None
    part: str = ""
    history: dict[str, list[float]] = Field(default_factory=dict)
    #: Columns of `slices.csv`.
    slices: dict[str, list[float]] = Field(default_factory=dict)
    #: The size of each file under `files/KEY/`, by which damage to it shows.
    files: dict[str, int] = Field(default_factory=dict)
    has_preview: bool = False
    traceback: str | None = None
    #: Whether it did not run because its settings do not fit the data.
    is_refused: bool = False

    @field_validator("row")
    @classmethod
    def _has_a_status(cls, row: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(row.get("status"), str):
            raise ValueError("it has no status")
        return row

    @property
    def status(self) -> str:
        return str(self.row["status"])

    @property
    def is_finished(self) -> bool:
        """Failures and refusals are never kept as answers."""
        return self.status not in ("failed", "skipped")


class OwnScore(BaseModel):
    """What a report needs of a user's score, so that it opens without the file that defines it."""

    title: str
    style: str
    direction: int


class Recipe(BaseModel):
    """What it takes to run a command again elsewhere."""

    #: Without `--config-dir`, the launcher and the output's folder.
    words: list[str]
    #: Where it was started.
    directory: str
    #: The name under `runs/` of a copy of the user's configs and plug-ins, as they were then.
    configs: str | None
    #: The version of every installed distribution.
    packages: dict[str, str]
    #: The SHA-256 of each file that was read, by its path. A folder, whose path ends in a separator, has one for all.
    inputs: dict[str, str]
    #: The names of the files that are named samples.
    samples: list[str]


class Command(BaseModel):
    name: str
    started: float
    command: str
    versions: dict[str, str]
    hardware: str
    #: The preset's keys.
    experiment: dict[str, Any] | None
    scale: str
    notes: list[str]
    #: The digests of its configurations, in the order of the plan.
    configurations: list[str]
    #: The scores to show, from `scores=` or else the experiment; None leaves them to the report.
    scores: list[str] | None = None
    own_scores: dict[str, OwnScore] = Field(default_factory=dict)
    #: What goes with every table: departures from the paper, and credits for the data.
    caveats: list[str] = Field(default_factory=list)
    #: How each method's best candidate is chosen, and for each method the ranges that were searched.
    select: str | None = None
    ranges: dict[str, dict[str, tuple[float, float, bool, bool]]] = Field(default_factory=dict)
    #: For each method, the keys and the ends of their tried values beyond which no value is valid.
    limits: dict[str, list[tuple[str, float]]] = Field(default_factory=dict)
    recipe: Recipe | None = None
