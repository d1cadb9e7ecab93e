"""Find solvers by name: `solver=x` is the one concrete `Solver` defined in `x.py`."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from types import ModuleType

import trpca_cli.solvers
from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Solver


def solvers_in(module: ModuleType) -> list[type[Solver]]:
    return [
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Solver) and member.__module__ == module.__name__ and not inspect.isabstract(member)
    ]


@functools.cache
def _module_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(trpca_cli.solvers.__path__)]


@functools.cache
def _built_in(name: str) -> list[type[Solver]]:
    return solvers_in(importlib.import_module(f"trpca_cli.solvers.{name}")) if name in _module_names() else []


def solver_names(fits: Callable[[type[Solver]], bool] = lambda solver: True) -> list[str]:
    return [name for name in _module_names() if any(map(fits, _built_in(name)))]


def solver_class(name: str, key: str = "solver") -> type[Solver]:
    if not _built_in(name):
        raise InputError(f"{key}={name} is not a solver; choose from {', '.join(solver_names())}")
    return _built_in(name)[0]


def name_of(solver: type[Solver]) -> str:
    return solver.__module__.rpartition(".")[2]


def solvers_for_any_gaps() -> str:
    return ", ".join(solver_names(lambda solver: solver.handles_gaps and not solver.needs_cross))
