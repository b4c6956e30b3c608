import hashlib
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.common.files import atomic_write
from bdi_pomdp.policies.features import Binned, Category, Count, GridCell
from bdi_pomdp.policies.file import write_policy_file
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.tileworld.abstraction import state_space

MIXED = StateSpace(
    [
        GridCell("at", 2, True),
        Category("mode", ["a", None, 3]),
        Count("n", 2),
        Binned("x", [0, 1.5]),
    ]
)


def random_table(space, actions=("act", "deliberate")):
    choices = np.random.default_rng(0).integers(len(actions), size=space.size)
    return Table.from_choices(space, actions, choices, {"note": "é"})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.npz"
    random_table(state_space(5)).save(path)
    return path


def rewritten(path, target, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize("space", [MIXED, state_space(3, symmetric=False), state_space(4)])
def test_an_index_leads_back_to_its_state(space):
    for number in range(space.size):
        assert space.index(space.state(number)) == number


def test_the_abstraction_has_the_paper_s_size():
    assert state_space(20, symmetric=False).size == 401 * 400 * 401
    assert state_space(20).shape == (56, 400, 401)


@pytest.mark.parametrize("actions", [("act", "deliberate"), ("only",), tuple(range(300))])
def test_a_table_survives_its_file(tmp_path, actions):
    table = random_table(MIXED, actions)
    table.save(tmp_path / "a.npz")
    loaded = bp.load_policy(tmp_path / "a.npz")
    assert loaded.made_by == table.made_by
    for number, choice in enumerate(table.choices().ravel()):
        assert loaded.action(**MIXED.state(number)) == actions[choice]
    loaded.save(tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_the_documented_format_suffices_to_read_a_table(saved):
    """Follows docs/reference/policy-file.md, with the standard library alone."""
    with zipfile.ZipFile(saved) as archive:
        text, member = archive.read("header.json"), archive.read("entries.npy")
    header = json.loads(text)
    entries = member[10 + int.from_bytes(member[8:10], "little") :]
    blanked = text.replace(header["checksum"].encode(), b"0" * 64)
    assert hashlib.sha256(blanked + entries).hexdigest() == header["checksum"]
    grid = header["features"][0]["grid"]

    def image(cell, t):
        if cell is None:
            return grid * grid
        x = grid - 1 - cell[0] if t & 1 else cell[0]
        y = grid - 1 - cell[1] if t & 2 else cell[1]
        return y * grid + x if t & 4 else x * grid + y

    cells = [(x, y) for x in range(grid) for y in range(grid)]
    kept = sorted({min(image(cell, t) for t in range(8)) for cell in [*cells, None]})
    policy, whole = bp.load_policy(saved), state_space(grid, symmetric=False)
    for state in map(whole.state, range(whole.size)):
        _, t = min((image(state["intention"], t), t) for t in range(8))
        number = kept.index(image(state["intention"], t)) * grid**2 + image(state["agent"], t)
        number = number * (grid**2 + 1) + image(state["closest"], t)
        assert policy.reconsider(**state) is bool(entries[number // 8] >> number % 8 & 1)


def test_loading_imports_nothing_heavy(saved):
    script = (
        "import sys, bdi_pomdp\n"
        "policy = bdi_pomdp.load_policy(sys.argv[1])\n"
        "policy.reconsider(closest=None, agent=(0, 0), intention=None)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, saved], text=True).split()
    assert "numpy" in modules
    assert not {"numba", "scipy", "pandas", "pydantic", "matplotlib", "typer"} & set(modules)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"closest": (5, 0)}, r"closest=\(5, 0\) is off the 5×5 grid"),
        ({"closest": (0, -1)}, "off the 5×5 grid"),
        ({"closest": (0.5, 1)}, "pair of whole numbers"),
        ({"closest": None, "agent": None}, "agent must be a pair"),
        ({"nearest": None}, "unknown feature 'nearest'"),
        ({}, "no value for 'closest'"),
    ],
)
def test_a_bad_state_is_named(saved, state, message):
    with pytest.raises(bp.InputError, match=message):
        bp.load_policy(saved).reconsider(**{"agent": (0, 0), "intention": [1, 1], **state})


@given(st.data())
def test_damage_never_gives_another_policy(saved, data):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(content)
    try:
        entries = bp.load_policy(damaged).entries
    except bp.InputError as error:
        assert "damaged.npz" in str(error)
    else:
        np.testing.assert_array_equal(entries, bp.load_policy(saved).entries)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, data: data.replace(b'"version": 1', b'"version": 2'), "newer than this release"),
        (lambda _, data: data.replace(b'"note"', b'"nose"'), "was altered"),
        (lambda name, data: data[:-1] + b"?" if name == "entries.npy" else data, "was altered"),
        (lambda name, data: data[:-1] if name == "entries.npy" else data, "truncated"),
    ],
)
def test_an_edited_file_is_refused(saved, tmp_path, change, message):
    with pytest.raises(bp.InputError, match=message):
        bp.load_policy(rewritten(saved, tmp_path / "edited.npz", change))


def test_a_pickle_is_never_opened(saved, tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], object))
    swapped = rewritten(
        saved, tmp_path / "x.npz", lambda name, data: buffer.getvalue() if "npy" in name else data
    )
    with pytest.raises(bp.InputError, match="damaged"):
        bp.load_policy(swapped)


def test_entries_must_fit_the_features(tmp_path):
    header = {"kind": "table", "actions": ["a", "b"], "made_by": {}, **state_space(9).describe()}
    write_policy_file(tmp_path / "short.npz", header, {"entries": np.zeros(3, np.uint8)})
    with pytest.raises(bp.InputError, match="do not fit"):
        bp.load_policy(tmp_path / "short.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
