"""What `flags.npy` says of each entry."""

from enum import IntEnum


class Flag(IntEnum):
    TRUSTED = 0
    FILLED = 1
    REPLACED = 2
    SUSPECT = 3
    EMPTY = 4


#: In `flags.npy`, in place of its `Flag`: the restored value is only the nearest one that the file can hold.
CLIPPED = 5
