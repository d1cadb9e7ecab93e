"""One configuration of a sweep, as plain data that can be sent to a worker."""

from dataclasses import dataclass, field
from typing import Any

from trpca_cli.config.tuning import Range

GROUPS = ("data", "sampling", "noise", "transform", "solver")
#: Keys whose values are paths. They are taken as the shell gives them, not parsed by Hydra's grammar.
PATH_KEYS = (
    "output_dir",
    "data.path",
    "data.mask",
    "data.domain",
    "data.truth",
    "data.background",
    "data.foreground",
    "data.gene_scores",
    "transform.path",
    "solver.path",
    "export",
    "input_dir",
)
#: Those of them that name what a trial reads.
INPUT_KEYS = tuple(key for key in PATH_KEYS if "." in key)


@dataclass
class Cell:
    config: dict[str, Any]
    #: The experiment's names for it: `case` and `method`.
    labels: dict[str, str] = field(default_factory=dict)
    #: The user's own Python files: under `solver`, `sampling` and `noise`, and each score under `score/NAME`.
    plug_ins: dict[str, str] = field(default_factory=dict)
    #: The keys and groups that the user named on the command line.
    typed: list[str] = field(default_factory=list)
    #: The keys to search. `config` holds one value of each.
    ranges: dict[str, Range] = field(default_factory=dict)

    @property
    def method(self) -> str:
        """Its name in the tables."""
        return str(self.labels.get("method") or self.config["solver"].get("label") or self.config["solver"]["name"])
