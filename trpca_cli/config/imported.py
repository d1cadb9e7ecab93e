"""`solver=imported`, and the names of the files that pass between this program and a rival's."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from trpca_cli.data.dataset import Name
from trpca_cli.errors import NotApplicableError
from trpca_cli.solvers.contract import Estimate, Solver
from trpca_cli.solvers.driver import Driver
from trpca_cli.solvers.problem import Problem


class Imported(Solver):
    """Stands for a method that ran elsewhere. A trial reads its result, where it would solve."""

    defaults_file = "solver/imported"

    path: str | None
    label: Name | None

    @model_validator(mode="after")
    def _has_a_folder(self) -> Self:
        if self.path is None:
            raise ValueError("solver=imported needs solver.path, the folder of the results")
        return self

    def solve(self, problem: Problem, driver: Driver) -> Estimate:
        raise NotApplicableError("solver=imported scores finished results, and cannot solve anything else")

    def blind_spots(self, mask: Any, truncated: bool) -> list[Any]:
        return []


def exchange_name(config: dict[str, Any], observations: str, trial: int | str) -> str:
    """Readable, and unique by the digest of the observations."""
    data, sampling, noise = config["data"], config["sampling"], config["noise"]
    rate = sampling.get("rate")
    words = [
        Path(data.get("path") or data["name"]).name.partition(".")[0][:60],
        sampling["name"] * (sampling["name"] != "full"),
        f"{100 * rate:.0f}" if isinstance(rate, int | float) else "",
        noise["name"] * (noise["name"] != "none"),
        observations[:8],
    ]
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', ' '.join(words)).strip('_')}_trial{trial}.mat"


def imported_files(config: dict[str, Any], observations: str) -> list[Path]:
    """The results that a cell has been given so far, for all its trials."""
    folder = config["solver"].get("path") if config["solver"].get("name") == "imported" else None
    return sorted(Path(folder).glob(exchange_name(config, observations, "*"))) if folder else []
