"""Load a solver that lives outside the package."""

import functools
import importlib.util
import sys
import traceback
from pathlib import Path

from trpca_cli.errors import InputError
from trpca_cli.solvers.contract import Solver
from trpca_cli.solvers.registry import solver_class, solvers_in


def find_solver(name: str, file: str | None) -> type[Solver]:
    return solver_class(name) if file is None else _load(Path(file))


@functools.cache
def _load(file: Path) -> type[Solver]:
    spec = importlib.util.spec_from_loader(f"trpca_user_solvers.{file.stem}", loader=None, origin=str(file))
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(file)
    try:
        # From the source itself: cached bytecode misses an edit of the same length within one second.
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{file} cannot be imported: {traceback.format_exception_only(error)[-1].strip()}") from None
    found = solvers_in(module)
    if len(found) != 1:
        raise InputError(f"{file} must define one subclass of Solver with a solve method; it defines {len(found)}")
    return found[0]
