"""Folders that the first release made carry on, and their work is not done again."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.experiments.comparison.comparing import record_of
from bdi_pomdp.experiments.comparison.request import plan_comparison
from bdi_pomdp.trials.fingerprints import Fingerprint


@pytest.fixture(autouse=True)
def among_copies(root, tmp_path, monkeypatch):
    shutil.copytree(root / "tests" / "fixtures", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("own_agents", None)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="fingerprints cover Python's bytecode")
def test_trials_of_a_user_s_own_worlds_and_strategies_are_reused(cli, no_report):
    before = pd.read_csv("own-results-1/trials.csv")
    done = cli("evaluate", "own-experiment-1.toml", "-o", "own-results-1", "--json")
    assert (done.json["ran"], done.json["reused"], done.err) == (0, 12, "")
    pd.testing.assert_frame_equal(before, pd.read_csv("own-results-1/trials.csv")[before.columns])


def test_public_names_keep_their_fingerprints_wherever_they_move():
    """A user's code may name any of them. If one has moved, add it to `_RELEASED_HOMES`."""
    stored = json.loads(Path("fingerprints-1.json").read_text())
    assert {name: Fingerprint(getattr(bp, name)).digest for name in stored} == stored


def test_what_a_strategy_may_hold_keeps_the_first_release_s_fingerprint(root):
    held = {
        "7775974a3f011385": bp.MDP([[[1.0]]], [[1]], 0.5),
        "4380893d674e66c7": bp.read_model(root / "models/stock.mdp"),
        "cf0d7d6bebc6c7ad": bp.read_model(root / "models/pump.pomdp"),
        "1ace1544508c715d": bp.load_policy("learned-1.npz"),
        "0c9ae301da6ae3e6": bp.load_policy("controller-1.npz"),
        "c057c2e5e7301fcc": bp.load_policy("alpha-vectors-1.npz"),
    }
    assert [Fingerprint(each).digest for each in held.values()] == list(held)


def test_an_unfinished_comparison_carries_on(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.experiments.comparison.report.write_report", lambda *_: None)
    folder, started = Path("unfinished-comparison-1"), []
    # Only timings from this machine and these versions may be carried on.
    here = record_of(plan_comparison("lineup-1.toml", None, None, {}, {}))
    record = json.loads((folder / "comparison.json").read_text())
    record |= {key: here[key] for key in ("machine", "versions")}
    (folder / "comparison.json").write_text(json.dumps(record))
    kept = [
        row
        for line in (folder / "unfinished.jsonl").read_text().splitlines()
        for row in json.loads(line)
    ]

    with pytest.warns(bp.Note, match="after 2 of 3 models"):
        runs = bp.compare("lineup-1.toml", output=folder, progress=lambda _, at: started.append(at))
    assert sorted(started) == [
        f"cost-aware:3 planning_cost=4, {name}" for name in ("policy-iteration", "rough")
    ]
    assert list(runs["seconds"][:4]) == [row["seconds"] for row in kept]
