"""Errors that the user can act on. The commands print them without a traceback."""

import io
import sys
from collections.abc import Callable
from typing import NoReturn


class InputError(ValueError):
    """A file, key or value that cannot be used. The message names it and the cause."""


class NotApplicableError(InputError):
    """A solver that cannot work on these observations. A sweep skips the cell and runs the others."""


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Run a command and end the process with its exit code, or with a short message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may lack the letters of a formula or of a file's name.
    try:
        sys.exit(command())
    except InputError as error:
        message, code = str(error), 2
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or f"cannot write: {error}"
        message, code = f"{cause}. Finished trials are kept; the same command and output_dir resume the rest", 1
    except MemoryError:
        message, code = "there is not enough memory; shrink the job with data.crop or data.max_shape", 1
    except KeyboardInterrupt:
        message, code = "interrupted", 130
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(code)
