"""Notes and errors are written for the command. This puts them in terms of `restore`'s arguments and result."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trpca_cli.errors import InputError

_PHRASES = {
    "suspects.csv": "result.suspects",
    "errors.csv": "result.errors",
    "uncertainty.npy has": "result.lower and result.upper give",
    "delete the rows of the others, and give that file as data.mask": "restore again with a mask that is False there",
    ", as are the saved arrays, and written": ", and returned",
    "the file's order": "the given order",
    "list all in data.index": "put them all in the index",
    "name its columns in data.index and data.values": "put its labels in the index",
    "which data.index needs": "which is needed",
    "list in data.index": "put in the index",
    "data.index would give": "its labels would give",
    ", or ignore it: data.index=[]": "",
    " (see data.index)": "",
    ". Name the labels in data.index, or set it to []": ". To restore them all, pass its values alone",
    "solver=auto keeps what is sound": 'outliers="flag" only lists them',
}
_KEY = re.compile(r"\b(?:data\.(fill|mask|domain|period|roles)|solver\.(outliers|denoise))\b(?:=(true|all)\b)?")
_VALUES = {None: "", "true": "=True", "all": '="all"'}


def for_python(text: str) -> str:
    for phrase, replacement in _PHRASES.items():
        text = text.replace(phrase, replacement)
    return _KEY.sub(lambda key: (key[1] or key[2]) + _VALUES[key[3]], text)


@contextmanager
def errors_for_python() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (for_python(str(error)),)
        raise
