"""Tensor robust PCA and tensor completion. `recover` runs any of the command's solvers on an array."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trpca_cli.api import recover

__all__ = ["recover"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and Tab completion do not load the numerical stack.
    if name == "recover":
        from trpca_cli.api import recover

        return recover
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
