"""Sphinx's settings. The pages are plain Markdown; the generated reference is appended to them as they are read."""

import csv
import re
from importlib import metadata
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import trpca_cli
from trpca_cli.cli.composing import CHOOSABLE

ROOT = Path(__file__).parents[1]

project, release = "trpca-run", metadata.version("trpca-run")
html_title, html_theme, html_show_copyright = f"{project} {release}", "furo", False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 4
default_role, autodoc_typehints, autodoc_member_order = "literal", "none", "bysource"
napoleon_use_ivar, napoleon_use_rtype, toc_object_entries_show_parents = True, False, "hide"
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
    "Tensor algebra": ["automodule:: trpca_cli.algebra\n   :members:"],
    "Writing a solver": [
        "autoclass:: trpca_cli.solvers.contract.Solver()\n   :members:\n   :exclude-members: model_config",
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
    main = [
        f"autoclass:: trpca_cli.{name}\n   :members: fit, transform"
        if name.istitle()
        else f"autofunction:: trpca_cli.{name}"
        for name in trpca_cli.__all__
        if not name.startswith("_")
    ]
    for title, directives in {"Main interface": main, **FURTHER_NAMES}.items():
        yield f"## {title}"
        yield from (f"```{{eval-rst}}\n.. {directive}\n```" for directive in directives)


def keys():
    def listing(file):
        """Without Hydra's own settings."""
        text = re.sub(r"^(# @package.*|hydra:(\n .*)*)\n", "", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        return f"```yaml\n{text}```"

    yield "A file's `defaults` list names the other files whose keys it shares, and the choices that it brings."
    yield from ("## Top-level keys", listing(ROOT / "conf/config.yaml"))
    for group in CHOOSABLE:
        yield f"## `{group}=`"
        for file in sorted((ROOT / "conf" / group).rglob("*.yaml")):
            name = file.relative_to(ROOT / "conf" / group).with_suffix("").as_posix()
            yield from (f"### `{name}`", listing(file))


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
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", append_generated)
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
