import json
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import bdi_pomdp as bp
from bdi_pomdp.experiments.comparison.request import plan_comparison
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
    assert done.status == 2 and difference in done.err and "give --overwrite" in done.err
    assert Path("out/trials.csv").read_bytes() == before
    assert cli(*RUN, *flags.split(), "--overwrite").json["reused"] == 0


def test_someone_elses_files_are_left_alone(cli):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "already holds a report.html" in cli(*RUN).err
    assert [path.name for path in Path("out").iterdir()] == ["report.html"]
    with pytest.raises(bp.InputError, match="choose another folder, or give overwrite=True"):
        bp.evaluate(output="out")
    assert len(bp.evaluate(output="out", overwrite=True, trials=1)) == 2


def test_someone_elses_database_is_left_alone(cli):
    with closing(sqlite3.connect("store.sqlite")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    before = Path("store.sqlite").read_bytes()
    assert "other program's database" in cli("evaluate", "-o", ".").err
    assert Path("store.sqlite").read_bytes() == before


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


def test_busy_newer_and_damaged_stores(cli, monkeypatch):
    monkeypatch.setattr("bdi_pomdp.experiments.sweeps.store.WAIT_SECONDS", 0)
    cli(*RUN)
    store = Path("out/store.sqlite")
    with open_store(store):
        assert "another run or program is using" in cli(*RUN).err
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "newer format 2" in cli(*RUN).err
    store.write_bytes(b"not a store" * 100)
    assert "is damaged" in cli(*RUN).err and "delete it to start again" in cli(*RUN).err
    store.unlink()
    assert "seed 0 there, 1 here" in cli(*RUN, "--seed", 1).err
    assert counts(cli(*RUN)) == (100, 0)


def test_a_run_waits_for_someone_who_is_reading_the_store_and_then_keeps_others_out(cli):
    cli(*RUN, "--trials", 2)
    reader = sqlite3.connect("out/store.sqlite", check_same_thread=False, timeout=0)
    reader.executescript("BEGIN; SELECT * FROM chunks;")
    threading.Timer(0.7, reader.commit).start()
    assert counts(cli(*RUN, "--trials", 3)) == (2, 4)
    with open_store(Path("out/store.sqlite")), pytest.raises(sqlite3.Error, match="locked"):
        reader.execute("SELECT * FROM chunks")
    reader.close()


@pytest.mark.parametrize(
    "body",
    [
        "from own_helper import LIMIT",
        "import own_helper; LIMIT = own_helper.LIMIT",
        "from own_helper import limit; LIMIT = limit()",
        "import own_package.deep as deep; LIMIT = deep.limit()",
        "from own_package import deep; LIMIT = deep.limit()",
        "import importlib; LIMIT = importlib.import_module('own_helper').LIMIT",
    ],
)
def test_a_helper_that_is_imported_inside_a_function_counts(cli, module, body):
    Path("own_package").mkdir()
    Path("own_package/near.py").write_text("from own_helper import LIMIT")
    Path("own_package/deep.py").write_text("def limit(): from .near import LIMIT; return LIMIT")

    def run(limit, rest=""):
        Path("own_helper.py").write_text(f"LIMIT = {limit}\ndef limit(): return LIMIT\n{rest}")
        module(f"def rule(_, intention):\n    {body}\n    return intention.moves % LIMIT == 0")
        try:
            return counts(cli(*RUN, "--ticks", 200, "--trials", 1, "--agents", "own_code:rule"))
        finally:
            for name in [name for name in sys.modules if name.startswith("own_")]:
                del sys.modules[name]

    assert [run(2), run(2, "# A comment."), run(3)] == [(1, 0), (0, 1), (1, 0)]


def test_fingerprinting_loads_no_library_and_passes_over_a_missing_module(monkeypatch):
    def rule(beliefs, intention):
        import no_such_module
        import pip

        return pip, no_such_module

    monkeypatch.delitem(sys.modules, "pip", raising=False)
    assert "pip" not in {*Fingerprint(rule).modules, *sys.modules}


def test_a_setting_that_a_world_gains_leaves_its_stored_trials_valid(cli, monkeypatch):
    class Later(bp.Tileworld.Settings):
        wind: int = Field(0, json_schema_extra={"added_later": True})

    def compared():
        return plan_comparison(None, "paper:3", None, {}, {}).describe()

    cli(*RUN, "--trials", 2)
    before = compared()
    monkeypatch.setattr("bdi_pomdp.worlds.registry._settings_of", lambda world: Later)
    monkeypatch.setattr(bp.Tileworld, "__init__", without_wind(bp.Tileworld.__init__))
    done = cli(*RUN, "--trials", 2, "--wind", "0,1")
    assert (counts(done), done.err) == ((4, 4), "")
    assert compared() == before


def without_wind(make):
    return lambda world, wind=0, **settings: make(world, **settings)
