"""Build a typed settings object, with errors that name the config key."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from trpca_cli.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


class Schema(BaseModel):
    """The typed keys of one config choice."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class UnknownKeyError(InputError):
    """A misspelt key. It stops a whole sweep, where an unfit value fails only its own cell."""


def unknown_key(key: str, known: list[str]) -> UnknownKeyError:
    close = difflib.get_close_matches(key, known, n=1, cutoff=0.75)
    hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
    return UnknownKeyError(f"unknown key {key}; {hint}")


def validated(model: type[Model], values: Mapping[str, Any], group: str = "") -> Model:
    prefix = f"{group}." if group else ""
    for given in values:
        if given not in model.model_fields:
            raise unknown_key(f"{prefix}{given}", [prefix + name for name in model.model_fields])
    try:
        return model(**values)
    except ValidationError as error:
        problems = error.errors()
        key = str(problems[0]["loc"][0]) if problems[0]["loc"] else None
        reasons = [problem["msg"] for problem in problems if key is None or problem["loc"][:1] == (key,)]
        reason = " or ".join(dict.fromkeys(reason.removeprefix("Input should be ") for reason in reasons))
        if reasons[0].startswith("Input should be "):
            reason = f"it should be {reason}"
        reason = re.sub("Value error, |, unable to (parse string as an? \\w+|interpret input)", "", reason)
        raise InputError(f"{prefix}{key}={values.get(key)}: {reason}" if key else reason) from None
