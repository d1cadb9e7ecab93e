"""Build a typed settings object, with errors that name the config key."""

import difflib
import functools
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, ClassVar, Self, TypeVar, cast

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from trpca_cli.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


class Schema(BaseModel):
    """The typed keys of one config choice. A built-in choice has its defaults in its YAML file, and only there."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    #: The file in `conf/` that has the defaults of this class's fields, and the section in it after a colon.
    defaults_file: ClassVar[str] = ""

    @classmethod
    def configured(cls, **keys: Any) -> Self:
        """The defaults, with these keys changed."""
        return cls(**keys)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """A class inherits the defaults of its bases, as its file extends theirs."""
        found: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            if issubclass(base, Schema) and (file := vars(base).get("defaults_file")):
                found |= {key: value for key, value in _read_config(file).items() if key in base.model_fields}
        return {key: value for key, value in found.items() if cls.model_fields[key].is_required()}

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, keys: Any) -> Any:
        return cls.defaults() | keys if isinstance(keys, dict) else keys


@functools.cache
def _read_config(address: str) -> dict[str, Any]:
    name, _, section = address.partition(":")
    text = (files("trpca_cli.conf") / f"{name}.yaml").read_bytes()
    content = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))  # OmegaConf takes ten times as long.
    assert isinstance(content, dict)
    return content[section] if section else cast(dict[str, Any], content)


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
