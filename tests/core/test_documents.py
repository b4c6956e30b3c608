"""The README's and the docs' code, the examples and the shipped files all work as they stand."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer.main

import bdi_pomdp as bp
from bdi_pomdp.cli.main import _application

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def blocks(path, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


@pytest.fixture
def like_the_root(tmp_path, monkeypatch):
    """A folder with the project's files in reach, in which code may write."""
    for name in ("compiled_policies", "examples", "models", "solvers"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@each([page for page in PAGES if blocks(page, "python") and page.parent.name != "tutorials"])
def test_a_page_s_code_runs(path, like_the_root):
    names = {"__name__": "page"}
    for code in blocks(path, "python"):
        exec(compile(code, path.name, "exec"), names)
    assert len(names) > 2, "the page's code defined nothing"


@each(PAGES)
def test_a_page_s_commands_use_real_flags(path):
    lines = "\n".join(blocks(path, "sh", "")).replace("\\\n", "").splitlines()
    for line in lines:
        if re.match(r"bdi-pomdp \w", line) and "my_module" not in line:
            words = shlex.split(line, comments=True)[1:]
            command = typer.main.get_command(_application(words)).commands[words[0]]
            known = {flag for option in command.params for flag in option.opts}
            assert {word for word in words if word.startswith("-")} <= known, line


def test_the_readme_s_commands_run(cli, like_the_root):
    lines = "\n".join(blocks(PAGES[0], "sh")).splitlines()
    # `reproduce` is slow, and has a test of its own.
    chosen = [line for line in lines if re.match("python |bdi-pomdp (?!reproduce)", line)]
    assert chosen
    for line in chosen:
        program, *words = shlex.split(line, comments=True)
        if program == "python":
            runpy.run_path(words[0], run_name="__main__")
        else:
            assert cli(*words).status == 0, line


def test_the_readme_shows_what_the_demo_prints(cli):
    commands = runpy.run_path(ROOT / "tasks.py")["DEMO"]
    printed = "".join(cli(*command.split()[1:]).out for command in commands)
    assert blocks(PAGES[0], "text")[0].splitlines()[1:] == re.findall(r"(?m)^20  .*", printed)


@each(PAGES)
def test_a_page_s_links_lead_somewhere(path):
    for target in re.findall(r"\]\((?!http)([^)\s]+)\)", path.read_text("utf-8")):
        name, _, anchor = target.partition("#")
        page = path.parent / name if name else path
        assert page.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, target


@each(sorted(ROOT.glob("examples/*.py")))
def test_an_example_runs(path, like_the_root, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@each([*ROOT.glob("models/*.pomdp"), *ROOT.glob("models/*.mdp")])
def test_a_shipped_model_reads(path):
    assert bp.read_model(path).n_states > 1
