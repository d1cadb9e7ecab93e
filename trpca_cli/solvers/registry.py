"""Find solvers by name: `solver=x` is the one concrete `Solver` defined in an `x.py` of `solvers` or `restoration`."""

import functools
import importlib
import inspect
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import BUILT_IN, Solver


def solvers_in(module: ModuleType) -> list[type[Solver]]:
    return [
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Solver) and member.__module__ == module.__name__ and not inspect.isabstract(member)
    ]


@functools.cache
def _modules() -> dict[str, list[str]]:
    """The modules of each file name, found without importing them."""
    root, modules = Path(__file__).parents[2], defaultdict(list)
    files = (file for package in BUILT_IN for file in root.joinpath(*package.split(".")).rglob("[!_]*.py"))
    for file in sorted(files, key=lambda file: file.name):
        modules[file.stem].append(".".join(file.relative_to(root).with_suffix("").parts))
    return dict(modules)


@functools.cache
def _built_in(name: str) -> list[type[Solver]]:
    return [solver for module in _modules().get(name, ()) for solver in solvers_in(importlib.import_module(module))]


def solver_names(fits: Callable[[type[Solver]], bool] = lambda solver: True) -> list[str]:
    return [name for name in _modules() if any(map(fits, _built_in(name)))]


def solver_class(name: str, key: str = "solver") -> type[Solver]:
    if not _built_in(name):
        raise InputError(f"{key}={name} is not a solver; choose from {', '.join(solver_names())}")
    return _built_in(name)[0]


def name_of(solver: type[Solver]) -> str:
    return solver.__module__.rpartition(".")[2]


def solvers_for_any_gaps() -> str:
    return ", ".join(solver_names(lambda solver: solver.handles_gaps and not solver.needs_cross))
