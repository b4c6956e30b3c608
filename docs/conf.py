"""Sphinx's settings. The pages are plain Markdown, and what only a site needs is added here."""

import re
from importlib import import_module
from pathlib import Path

import typer.main
from sphinx.ext.autodoc.mock import mock

import bdi_pomdp as bp
from bdi_pomdp.cli.main import COMMANDS, _application

project, release = "bdi-pomdp", bp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"{project} {release}", False
html_static_path, html_css_files = ["static"], ["site.css"]
smartquotes = False
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints, autodoc_member_order = "none", "bysource"
add_module_names = False

# On new Pythons pomdp-py has no wheel, and the site should need no C compiler.
with mock(["pomdp_py"]):
    import_module("bdi_pomdp.interop.pomdp_py")

API = Path(__file__).with_name("reference").joinpath("api.md").read_text("utf-8")
# The rows of api.md's table of members whose class has no public name.
RESULTS = {
    "A factored POMDP": "models.factored.model.FactoredPOMDP",
    "A POMDP's solution": "solvers.pomdp.solution.POMDPSolution",
    "A table": "policies.table.Table",
    "A counter": "policies.counter.Counter",
    "Drift": "learning.drift.verdict.Drift",
    "An age table": "policies.age_table.AgeTable",
    "A controller": "policies.controller.Controller",
    "Alpha vectors": "policies.alpha_vectors.AlphaVectors",
    "What was learned": "learning.verdict.Learned",
}
# The rows that list a public class's members. Other classes show all that they document.
MEMBERS = {
    "MDP": "An MDP",
    "POMDP": "A POMDP",
    "Solution": "An MDP's solution",
    "Agent": "An agent",
    "MetaModel": "A meta-level model",
    "Recorder": "A recorder",
    "Trigger": "A trigger",
    "Driving": "A driving world",
}


def directive(name, argument="", options="", body=""):
    return f"\n```{{{name}}} {argument}\n{options}\n{body}\n```\n"


def navigation(index):
    """A list in the side bar for each section of the front page, with the pages that it links."""
    for title, section in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", index, re.M | re.S):
        pages = dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.md\)", section))
        yield directive("toctree", "", f":caption: {title}\n:hidden:\n", "\n".join(pages))


def documented(path, row=None):
    module, _, name = path.rpartition(".")
    if not isinstance(thing := getattr(import_module(module), name), type):
        kind = "autofunction" if callable(thing) else "autodata"
        return directive("eval-rst", body=f".. {kind}:: {path}")
    listed = re.search(rf"^\| {row} \| (.*) \|$", API, re.M)[1] if row else ""
    members = [each for each in re.findall(r"`(\w+)`", listed) if hasattr(thing, each)]
    return directive("eval-rst", body=f".. autoclass:: {path}\n   :members: {', '.join(members)}")


def docstrings(_):
    yield "\n## Functions and classes\n"
    for name in re.findall(r"^\| `bp\.([A-Za-z]\w*)", API, re.M):
        yield documented(f"bdi_pomdp.{name}", MEMBERS.get(name))
    for row, path in RESULTS.items():
        yield f"\n## {row}\n" + documented(f"bdi_pomdp.{path}", row)
    for module in re.findall(r"^\| `(bdi_pomdp\.[\w.]+)`", API, re.M):
        yield f"\n## `{module}`\n"
        yield from (documented(f"{module}.{name}") for name in import_module(module).__all__)


def flags(_):
    for name in COMMANDS:
        command = typer.main.get_command(_application([name])).commands[name]
        context = command.context_class(command, info_name=f"bdi-pomdp {name}", terminal_width=88)
        yield f"\n## `{name}`\n\n```text\n{command.get_help(context)}\n```\n"


ADDITIONS = {"index": navigation, "reference/api": docstrings, "reference/commands": flags}


def complete(app, page, source):
    if page in ADDITIONS:
        source[0] += "".join(ADDITIONS[page](source[0]))


def setup(app):
    app.connect("source-read", complete)
