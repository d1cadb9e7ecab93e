"""Errors that the user can act on. The commands print them without a traceback."""


class InputError(ValueError):
    """A file, key or value that cannot be used. The message names it and the cause."""


class NotApplicableError(InputError):
    """A solver that cannot work on these observations. A sweep skips the cell and runs the others."""
