"""Each tutorial runs in an empty folder, and prints what its page shows."""

import doctest
import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest

TUTORIALS = sorted(Path(__file__).parents[2].glob("docs/tutorials/*.md"))
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_prints_what_it_shows(path, cli, capsys, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    page = path.read_text("utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    names, checked = {"__name__": "tutorial"}, 0
    for (language, code), (following, shown) in pairwise([*blocks, ("", "")]):
        if language == "python":
            exec(compile(code, path.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh":
            done = [cli(*shlex.split(line)[1:]) for line in code.splitlines()]
            assert not any("error:" in each.err for each in done), code
            printed = "".join(each.out for each in done)
        if following == "text":
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed
            checked += 1
    assert checked
