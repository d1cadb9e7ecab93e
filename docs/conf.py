"""Sphinx's settings. The pages are plain Markdown; the generated reference is appended to them as they are read."""

import csv
import re
import textwrap
from importlib import metadata
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import trpca_cli.algebra
from trpca_cli.cli.composing import CHOOSABLE
from trpca_cli.cli.describing import comments_in

ROOT = Path(__file__).parents[1]

project, release = "trpca-run", metadata.version("trpca-run")
html_title, html_theme, html_show_copyright = f"{project} {release}", "furo", False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 4
default_role, autodoc_typehints, autodoc_member_order = "literal", "none", "bysource"
napoleon_custom_sections, napoleon_use_rtype = [("Attributes", "params_style")], False
toc_object_entries_show_parents = "hide"
# Browsers typeset MathML themselves, so the site needs no network, and a faulty formula fails the build.
html_math_renderer = "mathml"

#: The directives for the public names beyond `trpca_cli.__all__`, by section.
FURTHER_NAMES = {
    "Results": [
        "autoclass:: trpca_cli.library.restoring.Restored()\n   :members: plot",
        "autoclass:: trpca_cli.solvers.engine.Result()\n   :members:\n   :undoc-members:\n"
        "   :exclude-members: fitted, view_factors",
        "autoclass:: trpca_cli.solvers.factors.Factors()\n   :members: full",
    ],
    "Files": ["autofunction:: trpca_cli.formats.open_source"],
    "Writing a solver": [
        "autoclass:: trpca_cli.solvers.contract.Solver()\n   :members:\n"
        "   :exclude-members: model_config, defaults_file",
        "autoclass:: trpca_cli.solvers.contract.Estimate\n   :members:",
        "autoclass:: trpca_cli.solvers.problem.Problem()\n   :members:",
        "automethod:: trpca_cli.solvers.driver.Driver.run",
    ],
}


def contents():
    """The sidebar follows the README's table of pages."""
    rows = re.findall(r"^\| ([\w ]+) \| (\[.*) \|$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    for topic, links in rows:
        pages = "\n".join(re.findall(r"\(docs/(.*?)\.md\)", links))
        yield f"```{{toctree}}\n:hidden:\n:caption: {topic}\n\n{pages}\n```"


def python_names():
    def public(module):
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                methods = "\n   :members: fit, transform" if hasattr(member, "fit") else ""
                yield f"auto{'class' if isinstance(member, type) else 'function'}:: {module.__name__}.{name}{methods}"

    sections = {"Main interface": public(trpca_cli), **FURTHER_NAMES, "Tensor algebra": public(trpca_cli.algebra)}
    for title, directives in sections.items():
        yield f"## {title}"
        yield from (f"```{{eval-rst}}\n.. {directive}\n```" for directive in directives)


def escaped(text):
    return re.sub(r"([\\`*_|<$\[])", r"\\\1", text)


def key_table(source, prefix=""):
    """The keys of a YAML text, with their comments. A key that holds further keys gives those."""
    comments = comments_in(source)
    for key, value, nested in re.findall(r"^(\w+): *(.*?)(?:  #.*)?\n((?:  .*\n)*)", source, re.MULTILINE):
        if key in ("defaults", "hydra", "name"):
            continue
        if nested:
            yield from key_table(textwrap.dedent(nested), f"{key}.")
        else:
            yield f"| `{prefix}{key}` | `{value}` | {escaped(comments.get(key, ''))} |"


def choice(file, group):
    source = file.read_text(encoding="utf-8")
    if group == "experiment":
        yield f"```yaml\n{source}```"
        return
    yield from map(escaped, re.findall(r"\A(?:# @.*\n)?# ([^@].*)", source))
    if shared := re.findall(r"^  - (family/\w+|file)$", source, re.MULTILINE):
        yield f"It also has the keys of {' and '.join(f'`{name}`' for name in shared)}."
    if brought := re.findall(r"override /(\w+)\S*: (\w+)", source):
        yield f"By default it runs with `{' '.join(map('='.join, brought))}`."
    if rows := list(key_table(source, group and f"{group}.")):
        yield "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])


def keys():
    yield from ("## Top-level keys", *choice(ROOT / "conf/config.yaml", ""))
    for group in CHOOSABLE:
        yield f"## `{group}=`"
        for file in sorted((ROOT / "conf" / group).rglob("*.yaml")):
            name = file.relative_to(ROOT / "conf" / group).with_suffix("").as_posix()
            yield from (f"### `{name}`", *choice(file, group))


def catalogue():
    with (ROOT / "trpca_cli/data/catalogue.csv").open(encoding="utf-8") as file:
        rows = [
            f"| `{row['name']}` | {row['shape'].replace('x', ' × ')} | {row['credit']} | {row['terms']} |"
            for row in csv.DictReader(file)
        ]
    yield from ("## The catalogue", "\n".join(["| Name | Shape | Credit | Terms |", "|---|---|---|---|", *rows]))


GENERATED = {"index": contents, "api": python_names, "keys": keys, "samples": catalogue}


def append_generated(app, page, source):
    if page in GENERATED:
        source[0] = "\n\n".join([source[0], *GENERATED[page]()])


def write_formula(writer, node):
    mathml = tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block))
    writer.body.append(re.sub(r"<mo[^>]*>(?=[‖∥|])", '<mo stretchy="false">', mathml))  # A norm's bars stay equal.
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", append_generated)
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
