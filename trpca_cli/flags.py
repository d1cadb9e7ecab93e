"""What `flags.npy` says of each entry."""

from enum import IntEnum


class Flag(IntEnum):
    TRUSTED = 0
    FILLED = 1
    REPLACED = 2
    SUSPECT = 3
    EMPTY = 4
