"""What a release stored opens, whole, in every later one.

A fixture's name ends in its format. Add one for a new format, and never make an old one again.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bdi_pomdp as bp


@pytest.fixture(autouse=True)
def among_copies(root, tmp_path, monkeypatch):
    shutil.copytree(root / "tests" / "fixtures", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def stored(name):
    return json.loads(Path(name).read_text())


def test_a_compiled_table():
    table = bp.load_policy("table-1.npz")
    assert table.made_by["model"] == "paper"
    assert not table.reconsider(closest=(1, 0), agent=(0, 0), intention=(3, 2))
    assert table.reconsider(closest=(0, 1), agent=(0, 0), intention=(3, 2))


def test_an_age_table():
    table, idle = bp.load_policy("age-table-1.npz"), {"agent": (0, 0), "intention": None}
    assert table.dynamisms == (160, 226, 320)
    assert table.reconsider(closest=(1, 1), **idle, closest_age=0, dynamism=160)
    assert not table.reconsider(closest=(1, 1), **idle, closest_age=640, dynamism=160)


def test_a_learned_table():
    table = bp.load_policy("learned-1.npz")
    assert table.reconsider(weather="snow", wear=2)
    assert table.visits.sum() == table.made_by["decisions"]


def test_a_controller_of_the_tiger_problem():
    controller = bp.load_policy("controller-1.npz")
    node, seen = controller.start, []
    for _ in range(3):
        seen.append(controller.action(node))
        node = controller.step(node, "left")
    assert seen == ["listen", "listen", "open-right"]
    assert controller.nodes == 5


def test_alpha_vectors_of_the_tiger_problem():
    vectors = bp.load_policy("alpha-vectors-1.npz")
    assert vectors.value([0.5, 0.5]) == pytest.approx(2.3098)
    assert vectors.action([1, 0], steps_left=1) == "open-right"


@pytest.mark.parametrize("name", ["learned-1", "controller-1", "alpha-vectors-1", "age-table-1"])
def test_an_export_keeps_the_keys_that_other_programs_read(name):
    bp.export(f"{name}.npz", "again.json")
    assert stored(f"{name}.json").items() <= stored("again.json").items()


@pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
@pytest.mark.parametrize("log", ["log-1.csv", "log-1.jsonl"])
def test_a_recorder_s_log_is_added_to_and_learned_from(log):
    with bp.Recorder(log, exploration=0) as recorder:
        recorder.choose({"stale": False}, False)
        recorder.add(reward=1, duration=1)
    learned = bp.learn(logs=log)
    assert "181 decisions in 13 episodes" in str(learned)
    assert learned.policy.reconsider(stale=True)
    assert not learned.policy.reconsider(stale=False)


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.experiments.sweeps.report.write_report", lambda *_: [])


def assert_kept(old, new):
    """Every stored row and column is there still; more columns may have come."""
    pd.testing.assert_frame_equal(old, new[old.columns])


def test_an_experiment_s_folder_carries_on(cli, no_reports):
    names = ["trials.csv", "tuning.csv", "summary.csv", "anova.csv"]
    before = {name: pd.read_csv(f"results-1/{name}") for name in names}
    record = stored("results-1/experiment.json")
    done = cli("evaluate", "experiment-1.toml", "-o", "results-1", "--json")
    assert (done.json["ran"], done.json["reused"]) == (0, 80)
    for name in names:
        assert_kept(before[name], pd.read_csv(f"results-1/{name}"))
    assert record.keys() <= stored("results-1/experiment.json").keys()


def test_an_experiment_file_and_its_policies_give_the_stored_trials(cli, no_reports):
    """Stored trials are mixed with new ones. If a world's results change, raise `REVISION`."""
    assert cli("evaluate", "experiment-1.toml", "-o", "fresh").status == 0
    assert_kept(pd.read_csv("results-1/trials.csv"), pd.read_csv("fresh/trials.csv"))


def test_a_line_up_means_the_same_and_gives_the_same_columns(cli):
    assert cli("compare", "lineup-1.toml", "-o", "fresh").status == 0
    assert stored("fresh/comparison.json")["plan"] == stored("comparison-1/comparison.json")["plan"]
    for name in ("runs.csv", "convergence.csv"):
        assert set(pd.read_csv(f"comparison-1/{name}")) <= set(pd.read_csv(f"fresh/{name}"))


@pytest.mark.parametrize("change", [{"versions": {"bdi-pomdp": "0.0.1"}}, {"format": 2}])
def test_another_release_s_comparison_is_not_overwritten(cli, change):
    record = Path("comparison-1/comparison.json")
    record.write_text(json.dumps(stored(record) | change))
    before = Path("comparison-1/runs.csv").read_bytes()
    done = cli("compare", "lineup-1.toml", "-o", "comparison-1")
    assert done.status == 2
    assert "comparison-1" in done.err
    assert Path("comparison-1/runs.csv").read_bytes() == before
