import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.experiments.sweeps.store import open_store
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.fingerprints import Fingerprint

pytestmark = pytest.mark.usefixtures("no_report")

RUN = ["evaluate", "--ticks", 1500, "--json", "-o", "out"]
STRATEGY = """
LIMIT = {limit}

def too_long(intention):
    return intention.moves >= LIMIT

def rule(beliefs, intention):
    return not intention.plan or too_long(intention)
"""


def counts(done):
    return done.json["ran"], done.json["reused"]


def test_only_what_is_new_runs(cli):
    assert counts(cli(*RUN, "--trials", 10)) == (20, 0)
    assert counts(cli(*RUN, "--trials", 10)) == (0, 20)
    assert counts(cli(*RUN, "--trials", 25)) == (30, 20)
    larger = ["--trials", 25, "--agents", "dds,bold,cautious", "--dynamism", "10,20"]
    done = cli(*RUN, *larger)
    assert (counts(done), done.err) == ((100, 50), "")
    cli(*RUN[:-1], "fresh", *larger, "--jobs", 1)
    for name in ("trials.csv", "summary.csv", "anova.csv"):
        assert Path("out", name).read_bytes() == Path("fresh", name).read_bytes()


def test_asking_for_less_loses_nothing(cli):
    cli(*RUN, "--trials", 10)
    done = cli(*RUN, "--trials", 4, "--agents", "bold")
    assert "leave out cautious" in done.err and "4 of the 10 trials" in done.err
    assert len(pd.read_csv("out/trials.csv")) == 4
    assert counts(cli(*RUN, "--trials", 10)) == (0, 20)


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        ("--seed 1", "seed 0 there, 1 here"),
        ("--noise 0.1", "noise 0 there, 0.1 here"),
        ("--agents dds", "agents bold,cautious there, dds here"),
    ],
)
def test_another_experiment_is_refused(cli, flags, difference):
    cli(*RUN)
    before = Path("out/trials.csv").read_bytes()
    done = cli(*RUN, *flags.split())
    assert done.status == 2 and difference in done.err
    assert Path("out/trials.csv").read_bytes() == before
    assert cli(*RUN, *flags.split(), "--overwrite").json["reused"] == 0


def test_someone_elses_files_are_left_alone(cli):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "already holds a report.html" in cli(*RUN).err
    assert [path.name for path in Path("out").iterdir()] == ["report.html"]


def test_a_policy_counts_by_its_decisions(cli):
    policy = bp.compile(grid=4)
    flags = [*RUN, "--grid", 4, "--trials", 5, "--agents", "bold,p.npz"]
    policy.save("p.npz")
    assert counts(cli(*flags)) == (10, 0)
    Table(policy.space, policy.actions, policy.entries, {"seconds": 9}).save("p.npz")
    assert counts(cli(*flags)) == (0, 10)
    Table(policy.space, policy.actions, np.zeros_like(policy.entries)).save("p.npz")
    done = cli(*flags)
    assert counts(done) == (5, 5) and "p.npz has changed" in done.err
    assert done.json["summary"][0]["actions"] == done.json["summary"][1]["actions"]


def test_a_strategy_counts_by_its_code(cli, module):
    flags = [*RUN, "--trials", 3, "--agents", "own_code:rule"]
    module(STRATEGY.format(limit=2))
    assert counts(cli(*flags)) == (3, 0)
    module("# A comment.\n" + STRATEGY.format(limit=2) + "def other(): pass")
    assert counts(cli(*flags)) == (0, 3)
    module(STRATEGY.format(limit=3))
    assert counts(cli(*flags)) == (3, 0)


def test_fingerprints_see_state_and_survive_cycles():
    class Rule:
        def __init__(self, weights):
            self.weights, self.itself = weights, self

    def closure(limit):
        return lambda beliefs, intention: intention.moves > limit

    things = [Rule(np.ones(3)), Rule(np.zeros(3)), Rule({"a": {1}}), Rule({"a": {2}})]
    assert len({Fingerprint(each).digest for each in [*things, closure(1), closure(2)]}) == 6
    assert Fingerprint(Rule(np.ones(3))).digest == Fingerprint(things[0]).digest


def test_a_failure_names_the_trial_and_keeps_the_rest(cli, module):
    module(
        "import bdi_pomdp as bp\n"
        "class Fragile(bp.Tileworld):\n"
        "    def reset(self, seed):\n"
        "        assert seed != 7 * 2**32 + 4, 'oh\\nno'\n"
        "        super().reset(seed)\n"
    )
    done = cli(*RUN, "--world", "own_code:Fragile", "--seed", 7, "--dynamism", "20,40")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "bold at dynamism 20: trial 4 of seed 7 failed: AssertionError: oh no" in done.err
    assert "own_code.py, line 4" in done.err
    assert list(pd.read_csv("out/trials.csv").trial) == [0, 1, 2, 3]
    assert not json.loads(Path("out/experiment.json").read_text())["finished"]


def test_a_failure_in_python_keeps_its_cause():
    with pytest.raises(bp.InputError, match="trial 0 of seed 0") as caught:
        bp.evaluate(agents=[lambda beliefs, intention: 1 / 0])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_busy_newer_and_damaged_stores(cli):
    cli(*RUN)
    store = Path("out/store.sqlite")
    with open_store(store):
        assert "another run is using" in cli(*RUN).err
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "newer format 2" in cli(*RUN).err
    store.write_bytes(b"not a store" * 100)
    assert "is damaged" in cli(*RUN).err
