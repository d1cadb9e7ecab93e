"""Load a user's solver, sampling, noise or score: one Python file under `--config-dir`, which may import others."""

import ast
import functools
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from trpca_cli.damage.noise import Noise
from trpca_cli.damage.sampling import Sampling
from trpca_cli.errors import InputError
from trpca_cli.scoring.table import SCORES, Score
from trpca_cli.solvers.contract import ANY_TRANSFORM, Solver

_BASES = {"solver": (Solver, "solve"), "sampling": (Sampling, "mask"), "noise": (Noise, "corrupt")}
#: Columns of `results.csv` that a score of the same name would overwrite.
_COLUMNS = "case method mode data sampling noise transform solver seed trial key status reason notes precision threads"


@functools.cache
def own_class(group: str, file: str) -> Any:
    module, (base, method) = _load(Path(file)), _BASES[group]
    found: list[Any] = [
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, base) and member.__module__ == module.__name__ and not inspect.isabstract(member)
    ]
    if len(found) != 1:
        raise InputError(
            f"{file} must define one subclass of {base.__name__} with a {method} method; it defines {len(found)}"
        )
    if group != "solver":
        found[0].name = Path(file).stem
    return found[0]


def own_config(file: Path) -> dict[str, Any]:
    """What stands in for a plug-in's YAML file. A solver brings its first transform."""
    transforms = own_class("solver", str(file)).transforms if file.parent.name == "solver" else ()
    if not set(transforms) <= set(ANY_TRANSFORM):
        raise InputError(f"{file}: transforms must be a tuple of some of {', '.join(ANY_TRANSFORM)}")
    brought = [{"override /transform@_global_.transform": name} for name in transforms[:1]]
    return {"defaults": [*brought, "_self_"], "name": file.stem}


def located(error: BaseException) -> str:
    """The error in one line, after the last line of a plug-in or of its helpers that it came through, if any."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places, message = [*places, (error.filename, error.lineno)], error.msg
    own = [f"{file}, line {line}: " for file, line in places if Path(file) in _own_files]
    return "".join(own[-1:]) + " ".join(f"{type(error).__name__}: {message}".split())


@contextmanager
def naming_the_line() -> Iterator[None]:
    """Turn a plug-in's own error into a message with its file and line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not any(Path(entry.filename) in _own_files for entry in traceback.extract_tb(error.__traceback__)):
            raise
        raise InputError(located(error)) from None


def own_scores(plug_ins: Mapping[str, str]) -> dict[str, Score]:
    """By name. A file in `score/` that defines none is a helper."""
    files = [file for kind, file in plug_ins.items() if kind.startswith("score/")]
    return {Path(file).stem: score for file in files if (score := _own_score(file))}


@functools.cache
def _own_score(file: str) -> Score | None:
    members = vars(_load(Path(file))).values()
    found = [member for member in members if isinstance(member, Score)]
    if not found:
        return None
    if len(found) > 1 or found[0].measure is None or found[0].direction not in (-1, 0, 1):
        raise InputError(f"{file} must define one Score, with a measure and a direction of 1, -1 or 0")
    if Path(file).stem in (*SCORES, *_COLUMNS.split()):
        raise InputError(f"{file} has the name of a built-in column of results.csv. Rename it")
    try:
        format(1.0, found[0].style)
    except (ValueError, TypeError):
        raise InputError(f"{file}: {found[0].style!r} is not a format for numbers, such as '.3f'") from None
    return found[0]


@functools.cache
def with_helpers(file: Path) -> list[Path]:
    """The file, and those beside it that it imports, directly or not. A package counts whole."""
    files = [file]
    for each in files:
        for name in _imported_names(each):
            beside = [*file.parent.glob(f"{name}.py"), *file.parent.glob(f"{name}.*so")]
            files += [path for path in sorted([*beside, *file.parent.glob(f"{name}/**/*.py")]) if path not in files]
    return files


def _imported_names(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # Compiled; or importing it will say what is wrong.
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name.partition(".")[0] for alias in node.names if alias.name != "*")


_helper_folders: set[str] = set()
_own_files: set[Path] = set()


def _look_beside(file: Path) -> None:
    """Let `import helper` and `from . import helper` find this file's neighbours, and not another plug-in's."""
    folder = str(file.parent)
    _helper_folders.add(folder)
    # After the installed packages, so that a plug-in may bear the name of the library that it wraps.
    theirs = [entry for entry in sys.path if entry in _helper_folders - {folder}]
    sys.path[:] = [*(entry for entry in sys.path if entry not in _helper_folders), folder, *theirs]
    for name, module in list(sys.modules.items()):
        origin = Path(str(inspect.getattr_static(module, "__file__", "")))
        if any(map(origin.is_relative_to, theirs)) and not name.startswith("trpca_user_"):
            del sys.modules[name]
    sys.dont_write_bytecode = True  # Cached bytecode misses an edit of the same length within one second.
    importlib.invalidate_caches()


def _load(file: Path) -> ModuleType:
    _own_files.update(with_helpers(file))
    if len(with_helpers(file)) > 1:
        _look_beside(file)
    package = sys.modules[f"trpca_user_{file.parent.name}s"] = ModuleType(f"trpca_user_{file.parent.name}s")
    package.__path__ = [str(file.parent)]
    spec = importlib.util.spec_from_loader(f"{package.__name__}.{file.stem}", loader=None, origin=str(file))
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{file} cannot be imported: {located(error).removeprefix(f'{file}, ')}") from None
    return module
