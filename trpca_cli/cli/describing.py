"""`--help`: the main keys, or those of the choices or the experiment that the command names."""

import re
import textwrap
from typing import Any

import yaml

from trpca_cli.cli.arguments import Arguments
from trpca_cli.cli.composing import CHOOSABLE, CONF, Composer
from trpca_cli.cli.expanding import experiment_of
from trpca_cli.config.cell import GROUPS
from trpca_cli.errors import InputError

_WIDTH = 110


def describe(arguments: Arguments) -> str:
    named = {each.key: each.values for each in arguments.overrides if each.key in CHOOSABLE and each.values != [None]}
    with Composer(arguments) as composer:
        if "experiment" in named:
            return _experiment(str(named["experiment"][0]), arguments, composer)
        blocks = [_choice(group, str(name), composer) for group, names in named.items() for name in names]
        return "\n\n".join([*blocks, "`trpca-run --help` explains the main keys."]) if blocks else _overview(composer)


def _overview(composer: Composer) -> str:
    template = yaml.safe_load((CONF / "hydra" / "help" / "trpca.yaml").read_text(encoding="utf-8"))["template"]
    choices = {group: ", ".join(composer.choices(group)) for group in CHOOSABLE}
    return str(template).replace("$APP_CONFIG_GROUPS", _listing(choices)).rstrip()


def _choice(group: str, name: str, composer: Composer) -> str:
    """Its keys with their defaults, as the comments of its files explain them."""
    config, files = composer.compose({group: name}), composer.files({group: name})
    own = [file for file in files if group in file.parts[-3:-1]]
    texts = [file.read_text(encoding="utf-8") for file in own if file.stem == name]
    titles = [title for text in texts for title in re.findall(r"\A(?:# @.*\n)?# (.*)", text)]
    shared = re.findall(rf"^{group}:\n((?:  .*\n)+)", (CONF / "config.yaml").read_text(encoding="utf-8"), re.MULTILINE)
    sources = [*map(textwrap.dedent, shared), *(file.read_text(encoding="utf-8") for file in own)]
    comments = {key: comment for source in sources for key, comment in comments_in(source).items()}
    keys = dict(config[group]) if group in GROUPS else {}
    if plug_in := composer.plug_ins(config).get(group):
        keys |= {key: value for key, value in _class_defaults(group, plug_in).items() if keys.get(key) is None}
    lines = {
        f"{group}.{key}" + ("" if value is None else f"={_as_typed(value)}"): comments.get(key, "")
        for key, value in keys.items()
        if key != "name" and (value is not None or key in comments)
    }
    brought = [other for other in GROUPS if other != group and group in ("solver", "mode")]
    choices = " ".join(f"{other}={config[other]['name']}" for other in brought if (group, other) != ("solver", "data"))
    parts = [f"== {group}={name} ==", *titles, _listing(lines), choices and f"By default with {choices}"]
    return "\n".join(filter(None, parts))


def comments_in(source: str) -> dict[str, str]:
    """For each key, the comment beside it and those above it. A first line describes the file."""
    text = re.sub(r"\A(# @.*\n)?# .*\n", "", source)
    found = re.findall(r"^((?:#.*\n)*)(\w+):.*?(?: +(# .*))?$", text, re.MULTILINE)
    comments = {key: " ".join(re.findall(r"# (.*)", above + beside)) for above, key, beside in found}
    return {key: comment for key, comment in comments.items() if comment}


def _class_defaults(group: str, file: str) -> dict[str, Any]:
    from trpca_cli.config.plug_ins import own_class  # It loads the numerical stack.

    schema = own_class(group, file)
    fields = schema.model_fields
    return schema.defaults() | {
        key: field.get_default(call_default_factory=True) for key, field in fields.items() if not field.is_required()
    }


def _as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).replace(", ", ",")


def _experiment(name: str, arguments: Arguments, composer: Composer) -> str:
    """What it reproduces and runs, and how to start it."""
    if not (experiment := experiment_of(arguments, composer)):
        raise InputError(f"experiment={name} has no keys")
    folder = f" --config-dir {arguments.config_dir}" if arguments.config_dir else ""
    command = f"trpca-run{folder} experiment={name}"
    quick = " ".join(filter(None, [experiment.quick, experiment.quick_instead]))
    sections = {
        "Keys": {"always": experiment.common, "scale=quick": quick, "scale=paper": experiment.paper},
        "Cases": experiment.cases,
        "Methods": experiment.methods,
        "Departures from the paper": dict.fromkeys(experiment.departures, ""),
        "Commands": {
            command: "a small form, offline",
            f"{command} scale=paper dry_run=true": "what the full form would take",
            f"{command} scale=paper": "the full form",
            f"{command} --cfg job": "every key",
        },
    }
    sections["Keys"] = {label: text for label, text in sections["Keys"].items() if text}
    blocks = [f"{name}: {experiment.title}", textwrap.fill(experiment.source, _WIDTH)]
    blocks += [f"== {title} ==\n{_listing(lines)}" for title, lines in sections.items() if lines]
    return "\n\n".join(filter(None, blocks))


def _listing(lines: dict[str, str]) -> str:
    column = max((len(label) + 2 for label, text in lines.items() if text), default=2)
    return "\n".join(
        textwrap.fill(label.ljust(column) + text, _WIDTH, subsequent_indent=" " * column, break_on_hyphens=False)
        for label, text in lines.items()
    )
