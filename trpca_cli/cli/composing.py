"""Compose the YAML files for a set of choices. Hydra takes 0.1 s for that, so each set is composed only once."""

import argparse
import difflib
import importlib
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, cast

import hydra.version
import yaml
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from trpca_cli.cli.arguments import Arguments, with_quoted_path
from trpca_cli.config.cell import GROUPS
from trpca_cli.errors import InputError

CONF = Path(str(importlib.import_module("trpca_cli.conf").__file__)).parent
CHOOSABLE = (*GROUPS, "mode", "experiment")
_PLUGGABLE = ("solver", "sampling", "noise")


def let_hydra_answer(arguments: Arguments) -> int:
    """For --cfg, --info and Tab completion."""
    sys.argv[1:] = [with_quoted_path(word, may_sweep=False) for word in arguments.words]
    # From Python 3.14 argparse refuses help that is not a string, and one of Hydra 1.3's is a lazy object.
    argparse.ArgumentParser._check_help = lambda parser, action: None  # type: ignore[attr-defined]
    flags = get_args_parser().parse_known_intermixed_args()[0]
    for group, _, name in (word.partition("=") for word in flags.overrides if flags.config_dir):
        file = Path(flags.config_dir, group, f"{name}.py").expanduser().absolute()
        if group in _PLUGGABLE and file.is_file() and not file.with_suffix(".yaml").exists():
            _store_own(file)
    hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")(lambda config: None)()
    return 0


def _store_own(file: Path) -> None:
    """Give Hydra a config for a plug-in that has no YAML file."""
    from trpca_cli.config.plug_ins import own_config  # It loads the numerical stack.

    ConfigStore.instance().store(file.stem, own_config(file), file.parent.name)


class Composer(ExitStack):
    def __init__(self, arguments: Arguments) -> None:
        super().__init__()
        self._name = arguments.config_name.removesuffix(".yaml")
        self.user_dir = arguments.config_dir and arguments.config_dir.expanduser().absolute()
        self._composed: dict[tuple[tuple[str, str | None], ...], dict[str, Any]] = {}
        if self.user_dir:
            if not self.user_dir.is_dir():
                raise InputError(f"--config-dir: {self.user_dir}: no such folder")
            for file in self.user_dir.glob("**/*.yaml"):
                if (CONF / file.relative_to(self.user_dir)).exists():
                    raise InputError(f"{file} has the name of a built-in config, which would hide it. Rename it")

    def __enter__(self) -> Self:
        # As `hydra.main` does it: `hydra.initialize` has no way to add --config-dir.
        search = create_config_search_path(str(CONF))
        if self.user_dir:
            search.prepend("command-line", f"file://{self.user_dir}", SearchPathQuery(provider="schema"))
        hydra.version.setbase("1.3")
        Hydra.create_main_hydra2("trpca-run", search)
        self.callback(GlobalHydra.instance().clear)
        return self

    def raw(self, overrides: list[str], with_hydra: bool = False) -> DictConfig:
        try:
            return hydra.compose(self._name, overrides, return_hydra_config=with_hydra)
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise InputError(" ".join(str(error).partition("Config search path")[0].split())[:400]) from None

    def compose(self, choices: dict[str, str | None]) -> dict[str, Any]:
        """Shared between callers, who must not change it. Interpolations are not yet resolved."""
        key = tuple(sorted(choices.items()))
        if key not in self._composed:
            for group, name in key:
                self._require_choice(group, name)
            config = cast(dict[str, Any], OmegaConf.to_container(self.raw(self._overrides(choices))))
            if "mode" in choices:
                config["mode"] = choices["mode"]
            elif config.get("mode", "benchmark") != "benchmark":  # A file has set it as a key, without its defaults.
                config = self.compose(choices | {"mode": str(config["mode"])})
            self._composed[key] = config
        return self._composed[key]

    def _overrides(self, choices: dict[str, str | None]) -> list[str]:
        # A user's own main config may lack the group.
        is_listed = self._name == "config" or "mode" in self.raw([], with_hydra=True).hydra.runtime.choices
        return [
            f"{'+' if group == 'mode' and not is_listed else ''}{group}={name}"
            for group, name in choices.items()
            if name is not None
        ]

    def _require_choice(self, group: str, name: str | None) -> None:
        names = self.choices(group)
        if name not in names and self._own_file(group, name):  # Its class has the defaults.
            _store_own(Path(str(self._own_file(group, name))))
        elif name not in names and not (name is None and group == "experiment"):
            close = difflib.get_close_matches(str(name).lower(), names, n=1)
            hint = f"did you mean {close[0]}? The choices are" if close else "the choices are"
            raise InputError(f"{group}={name} is not known; {hint} {', '.join(names)}")

    def _own_file(self, group: str, name: str | None) -> str | None:
        file = self.user_dir and self.user_dir / group / f"{name}.py"
        return str(file) if file and group in _PLUGGABLE and file.is_file() else None

    def user_files(self) -> list[Path]:
        """The user's YAML files that have been composed. The folder may hold others, which are no one's business."""
        if not self.user_dir:
            return []
        files = {file for choices in self._composed for file in self.files(dict(choices))}
        return sorted(file for file in files if not file.is_relative_to(CONF))

    def files(self, choices: dict[str, str | None]) -> list[Path]:
        """The YAML files behind these choices, in the order in which they apply."""
        loader = GlobalHydra.instance().config_loader()
        defaults = loader.compute_defaults_list(self._name, self._overrides(choices), RunMode.RUN).defaults
        names = [f"{str(default.config_path).removesuffix('.yaml')}.yaml" for default in defaults]
        return [folder / name for name in names for folder in self._folders if (folder / name).is_file()]

    @property
    def _folders(self) -> list[Path]:
        return [CONF, self.user_dir] if self.user_dir else [CONF]

    def choices(self, group: str) -> list[str]:
        return sorted(file.stem for folder in self._folders for file in folder.glob(f"{group}/*.yaml"))

    def plug_ins(self, config: dict[str, Any]) -> dict[str, str]:
        """The user's Python files for these choices, and all of their scores."""
        chosen = {group: file for group in _PLUGGABLE if (file := self._own_file(group, config[group].get("name")))}
        scores = sorted(self.user_dir.glob("score/[!._]*.py")) if self.user_dir else []
        return chosen | {f"score/{file.stem}": str(file) for file in scores}
