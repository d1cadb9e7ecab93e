"""What the user asked to open, and the messages that name it."""

import logging
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trpca_cli.errors import InputError
from trpca_cli.extras import extra_for, needs


def listing(names: Iterable[object], limit: int = 12) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


def size_text(shape: Iterable[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"


@contextmanager
def quiet() -> Iterator[None]:
    """Libraries warn and log about oddities in a file. Those that matter become errors of ours."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


@dataclass(frozen=True)
class Hints:
    """The keys under `data.` that say how to read some formats."""

    #: A table's columns that label its rows, and for a long table the column of values.
    index: tuple[str, ...] | None = None
    values: str | None = None
    #: The two header bytes that place a SEG-Y trace.
    line_bytes: tuple[int, ...] | None = None
    #: The value that stands for a gap. Readers leave it in place.
    fill: float | None = None


@dataclass
class Request:
    path: Path
    variable: str | None = None
    volume: int | None = None
    key: str = "data.path"
    #: Whether `data.variable` applies to this file, which it does not to the tables of a cohort.
    can_pick: bool = True
    hints: Hints = field(default_factory=Hints)
    _used: set[str] = field(default_factory=set)

    @property
    def extension(self) -> str:
        """As the file spells it, with both parts of `.nii.gz`."""
        is_compressed = self.path.suffix.lower() in (".gz", ".bz2", ".xz")
        return "".join(self.path.suffixes[-2:]) if is_compressed else self.path.suffix

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.key}: {self.path}: {cause}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a library's failure into an InputError. Its type does not tell a faulty file from a rare kind."""
        try:
            with quiet():
                yield
        except ModuleNotFoundError as error:
            raise self.error(f"it {needs(extra_for(error))}") from None
        except (InputError, ImportError):
            raise
        except MemoryError as error:
            raise self.error("there is not enough memory to read it") from error
        except UnicodeEncodeError as error:
            raise self.error("its format's library takes only paths in UTF-8. Rename it") from error
        except PermissionError as error:
            raise self.error("permission to read it is denied") from error
        except Exception as error:
            detail = " ".join(str(error).split())[:130] or type(error).__name__
            raise self.error(
                f"it is of a kind that is not read, truncated, or not what its extension says ({detail})"
            ) from error

    def require_file(self) -> None:
        if not self.path.is_file():
            raise self.error("no such file")
        if self.path.stat().st_size == 0:
            raise self.error("the file is empty")

    def require_bytes(self, needed: int, present: int) -> None:
        if present < needed:
            raise self.error(f"it is truncated: {present} of {needed} bytes are there")

    def require_real(self, dtype: np.dtype) -> None:
        if dtype.kind == "c" or dtype.names == ("real", "imag"):
            raise self.error("the values are complex. Save their magnitude or their real part")
        if dtype.hasobject:
            raise self.error("it holds pickled Python objects, which are never loaded. Save a numeric array")
        if dtype.kind not in "biuf":
            raise self.error(f"the values are not numeric (type {dtype})")

    def wanted_variable(self) -> str | None:
        self._used.add("variable")
        return None if self.variable is None else str(self.variable)

    def pick_variable(
        self, arrays: Mapping[str, Sequence[int]], others: Iterable[str] = (), auxiliary: Collection[str] = ()
    ) -> str:
        """The array that `data.variable` names, or the only one that is more than a vector.

        `arrays` gives the shapes of the numeric variables; `others` names the rest. The `auxiliary` ones only
        describe other arrays, and are read when they are named or alone.
        """
        wanted = self.wanted_variable()
        names = [*arrays, *others]
        candidates = [name for name, shape in arrays.items() if sum(n > 1 for n in shape) >= 2]
        if self.key == "data.mask":  # It may be a vector of indices.
            candidates = candidates or [name for name, shape in arrays.items() if max(shape, default=0) > 1]
        candidates = [name for name in candidates if name not in auxiliary] or candidates
        choices = listing(f"{name} ({size_text(arrays[name])})" for name in candidates)
        if wanted is not None:
            for name in (wanted, wanted.lstrip("/")):
                if name in arrays:
                    return name
            cause = "is not a numeric array" if wanted in names else "is not in the file"
            raise self.error(f"data.variable={wanted} {cause}. The choices are: {choices or 'none'}")
        if len(candidates) > 1:
            raise self.error(f"it holds several arrays. Pick one with data.variable: {choices}")
        if not candidates:
            found = listing(f"{name} ({size_text(arrays[name])})" if name in arrays else name for name in names)
            raise self.error(f"it holds no numeric array of two or more axes. Found: {found or 'nothing'}")
        return candidates[0]

    def pick_volume(self, count: int, description: str) -> int | None:
        """The index that `data.volume` gives along an axis of length `count`; None to take them all."""
        self._used.add("volume")
        if self.volume is not None and not 0 <= self.volume < count:
            raise self.error(f"data.volume={self.volume} is not between 0 and {count - 1} ({description})")
        return self.volume

    def refuse_unused_choices(self) -> None:
        """Both keys describe `data.path`, so a mask or a reference in a simpler format need not use them."""
        if self.key != "data.path":
            return
        if self.variable is not None and "variable" not in self._used:
            raise self.error("data.variable is set, but this format holds only one array")
        if self.volume and "volume" not in self._used:
            raise self.error("data.volume is set, but the data have no fourth axis")
