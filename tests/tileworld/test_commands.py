import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.compiler import cache
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.meta_model import model_named


def test_compile_explain_and_evaluate(cli, tmp_path):
    made = cli("compile", "--grid", 8, "--dynamism", 50, "-o", "p.npz", "--json")
    assert made.status == 0
    assert made.json["converged"]
    assert made.json["states"] == 11 * 64 * 65
    assert made.json["error_bound"] <= made.json["tolerance"]

    told = cli("explain", "p.npz", "-o", "p.png", "--agent", "0,0", "--intention", "7,3")
    assert "never  where the intended hole is the closest" in told.out
    assert "dynamism 50" in told.out
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")

    rows = bp.evaluate(grid=8, dynamism=50, agents=["compiled", "p.npz"], trials=20)
    first, second = (group.effectiveness.to_numpy() for _, group in rows.groupby("agent"))
    np.testing.assert_array_equal(first, second)


def test_explain_finds_the_paper_s_rule():
    shares = bp.explain(bp.compile(model="paper", grid=6)).facts["deliberates"]
    assert list(shares.values()) == [0, 0, 1, 1, 1]


def test_a_monitor_is_stored_and_drawn(cli, tmp_path):
    assert cli("compile", "--model", "monitor", "--grid", 6, "--noise", 0.2).status == 0
    assert cli("explain", "policy.npz", "-o", "graph.dot").status == 0
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")
    made = bp.load_policy("policy.npz")
    assert made.made_by["lower"] - 0.03 <= made.value <= made.made_by["upper"]
    with pytest.raises(bp.InputError, match="made for grid 6, not 20"):
        strategy_for(made, bp.Tileworld())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile --determinism 40", "did you mean 0.4"),
        ("compile --model cost-aware --grid 400", "GB of memory"),
        ("compile --model papr", "did you mean 'paper'"),
        ("compile --grid 4 --solver gauss", "gauss-seidel"),
        ("compile --discount 1", "below 1"),
        ("compile --grid 4 --tolerance -1", "tolerance"),
        ("compile --grid 4 --threads 0", "threads"),
        ("compile -o .", "it is a folder"),
        ("compile --dinamism 3", "--dynamism"),
        ("explain absent.npz", "cannot read absent.npz"),
        ("explain small.npz --agent 4,0 --intention 1,1", "off the 4×4 grid"),
        ("explain small.npz --agent 1 --intention 1,1", "a cell such as 3,4"),
        ("explain small.npz -o picture.bmp", ".png, .svg or .pdf"),
        ("evaluate --agents small.npz", "made for grid 4, not 20"),
    ],
)
def test_bad_input_gets_one_line(cli, line, message):
    bp.compile(grid=4, output="small.npz")
    status, _, err = cli(*line.split())
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_other_settings_get_a_note():
    with pytest.warns(Note, match="made for dynamism 20"):
        strategy_for(bp.compile(grid=4), bp.Tileworld(grid=4, dynamism=5))


def test_an_unconverged_compile_says_so(cli):
    status, _, err = cli("compile", "--grid", 6, "--time-limit", 1e-9)
    assert status == 3
    assert err.startswith("warning:")
    assert "stopped before it converged" in cli("explain", "policy.npz").out


def test_the_loop_takes_an_agent_in_any_form_and_repeats_its_trial(tmp_path):
    class Impatient:
        def reconsider(self, beliefs, intention):
            return not intention.plan or intention.moves > 1

    settings, path = {"grid": 6, "dynamism": 60, "ticks": 3000}, tmp_path / "policy.npz"
    policy = bp.compile(output=path, **settings)
    for agent in (policy, path, str(path), "compiled", "dds", "every:2", Impatient):
        row = bp.evaluate(agents={"one": agent}, trials=2, **settings).iloc[1]
        measures = bp.Agent(bp.Tileworld(**settings), agent, seed=1).run()
        assert measures == pytest.approx(row[list(measures)].to_dict())


def test_an_interrupted_compile_leaves_the_old_file(tmp_path):
    path = tmp_path / "policy.npz"
    bp.compile(grid=4, output=path)
    before = path.read_bytes()

    def interrupt(share, status):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bp.compile(grid=5, output=path, progress=interrupt)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def cached_policy(model, **settings):
    return cache.cached_policy(model_named(bp.Tileworld, model), bp.Tileworld(**settings))


def test_the_cache_compiles_once_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("BDI_POMDP_CACHE", str(tmp_path))
    calls, real = [], cache.compile_policy
    monkeypatch.setattr(cache, "compile_policy", lambda *given: calls.append(given) or real(*given))
    for dynamism in (10, 20):
        cached_policy("paper", grid=4, dynamism=dynamism)
    assert len(calls) == 1
    (cached,) = tmp_path.glob("*.npz")
    cached.write_bytes(cached.read_bytes()[:50])
    cached_policy("paper", grid=4)
    assert len(calls) == 2
    assert bp.load_policy(cached).made_by["model"] == "paper"


def test_an_unwritable_cache_is_only_a_note(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BDI_POMDP_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(Note, match="BDI_POMDP_CACHE"):
        assert cached_policy("paper", grid=3).kind == "table"


def test_two_processes_share_the_cache_and_compile_no_kernel_again(tmp_path):
    bp.evaluate(grid=3, agents="compiled", trials=1)
    script = """
import bdi_pomdp as bp
from bdi_pomdp.compiler import cache
from numba.core import event
real = cache.compile_policy
cache.compile_policy = lambda *given: print("solved") or real(*given)
with event.install_recorder("numba:compile") as compilations:
    bp.evaluate(grid=9, agents="compiled", trials=2)
assert not compilations.buffer
"""
    environment = {**os.environ, "BDI_POMDP_CACHE": str(tmp_path)}
    both = [
        subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert sorted(each.communicate()[0].strip() for each in both) == [b"", b"solved"]
    assert [each.returncode for each in both] == [0, 0]


def test_the_ready_made_policies_are_what_their_commands_make(root, cli):
    folder = root / "compiled_policies"
    commands = [
        shlex.split(line)
        for line in (folder / "README.md").read_text().splitlines()
        if line.startswith("bdi-pomdp compile")
    ]
    assert sorted(root / words[-1] for words in commands) == sorted(folder.glob("*.npz"))
    for words in commands:
        stored = bp.load_policy(root / words[-1])
        made = stored.made_by
        again = cached_policy(made["model"], **made["settings"])
        for flag, value in zip(words[2:-2:2], words[3:-2:2], strict=True):
            assert str({**made, **made["settings"]}[flag[2:].replace("-", "_")]) == value
        if stored.kind == "table":
            # Another processor may round a few near ties the other way.
            assert (stored.choices() != again.choices()).mean() < 1e-5
        elif stored.kind == "age-table":
            assert stored.layers == again.layers
            assert (stored.entries != again.entries).mean() < 1e-2
        else:
            assert stored.value == pytest.approx(again.value, abs=0.03)
