"""Tensor robust PCA, tensor completion, and the repair of arrays and tables.

`restore` repairs an array or a table, and `Imputer` fills new rows in scikit-learn. `recover` runs one solver on one
tensor. `run` is the command, and `load` reads its results.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trpca_cli.api import recover
    from trpca_cli.library.experiments import load, run
    from trpca_cli.library.imputer import Imputer
    from trpca_cli.library.restoring import restore

    __version__: str

# Python started in a checkout imports the source, which has no `trpca_cli.conf`. The installed copy supplies it.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = ["Imputer", "__version__", "load", "recover", "restore", "run"]

_HOMES = {
    "Imputer": "library.imputer",
    "load": "library.experiments",
    "recover": "api",
    "restore": "library.restoring",
    "run": "library.experiments",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and Tab completion do not load the numerical stack.
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("trpca-run")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
