"""An output replaces only its own kind of file, and a bad name is refused in one line."""

import gzip
import json
import stat
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.policies import file as policy_file
from bdi_pomdp.policies.controller import Controller

WARY = Controller(["run", "fix\x01"], ["quiet", "noisy\x1b"], [0, 1], [[0, 1], [0, 0]])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["compile", "learn"])
def verb(request, root):
    if request.param == "compile":
        return lambda output: bp.compile(grid=3, output=output)
    return lambda output: bp.learn(logs=root / "tests/fixtures/log-1.csv", output=output)


@pytest.mark.parametrize("name", ["world.py", "settings.json", "notes.txt", "log.csv", "data.npz"])
def test_another_kind_of_file_is_kept_until_it_is_removed(verb, name):
    np.savez("data.npz", a=[1]) if name == "data.npz" else Path(name).write_text("precious")
    before = Path(name).read_bytes()
    for write in (verb, WARY.save, lambda output: bp.export(WARY, output)):
        with pytest.raises(bp.InputError, match=f"cannot write.*{name}"):
            write(name)
    assert Path(name).read_bytes() == before
    Path(name).unlink()
    verb(name)
    verb(name)


def test_a_verb_writes_the_format_that_the_suffix_names(verb):
    for name in ("p.json", "p.py", "p.json.gz", "p.bin", "p.policy"):
        verb(name)
    assert json.loads(Path("p.json").read_text())["kind"] == "table"
    assert gzip.decompress(Path("p.json.gz").read_bytes()) == Path("p.json").read_bytes()
    assert "def reconsider" in Path("p.py").read_text()
    assert bp.load_policy("p.bin").kind == bp.load_policy("p.policy").kind == "table"
    with pytest.raises(bp.InputError, match="cannot hold"):
        verb("p.alpha")
    with pytest.raises(bp.InputError, match=r"give \.npz"):
        bp.load_policy("p.json")


def test_permissions_and_links_are_kept():
    WARY.save("real.npz")
    Path("real.npz").chmod(0o640)
    Path("link.npz").symlink_to("real.npz")
    WARY.save("link.npz")
    assert Path("link.npz").is_symlink()
    assert stat.S_IMODE(Path("real.npz").stat().st_mode) == 0o640
    Path("link.svg").symlink_to("real.npz")
    with pytest.raises(bp.InputError, match=r"is not a \.svg file"):
        bp.explain(WARY, output="link.svg")


@pytest.mark.parametrize("name", ["x" * 300, "new/" + "é" * 130, "loop", "loop.npz/p", "a\0"])
def test_a_name_that_cannot_be_written_is_refused(name):
    Path("loop.npz").symlink_to("loop.npz")
    for write in (WARY.save, bp.Recorder):
        with pytest.raises(bp.InputError, match=r"too long|symbolic links|null"):
            write(f"{name}.npz")
    assert [each.name for each in Path().iterdir()] == ["loop.npz"]


def test_control_characters_do_not_break_a_drawing():
    bp.explain(WARY, output="wary.svg")
    assert ElementTree.parse("wary.svg").getroot().tag.endswith("svg")
    assert "1: fix\ufffd" in Path("wary.svg").read_text()


def test_a_header_that_expands_is_refused_but_never_one_that_we_wrote(monkeypatch):
    monkeypatch.setattr(policy_file, "HEADER_ALLOWANCE", 10_000)
    Controller(["a" * 10**6], ["b"], [0], [[0]]).save("ours.npz")
    assert bp.load_policy("ours.npz").actions == ("a" * 10**6,)
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", "[" + "[]," * 10**6)
    with pytest.raises(bp.InputError, match="a header that unpacks to over"):
        bp.load_policy("bomb.npz")
