import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from scipy import stats

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.experiments.sweeps.planning import plan_experiment

SMALL = {"ticks": 1500, "trials": 8, "jobs": 1}
OWN_WORLD = """
import bdi_pomdp as bp

class Walk(bp.Planner):
    def options(self, beliefs, intention): return ["end"]
    def plan(self, beliefs, goal): return [1, 1, 1]

class Road:
    def __init__(self, length=6, start=(0, 0), score=1): self.length = length
    def reset(self, seed): self.time, self.reward, self.seed = 0, 0, seed
    done = property(lambda self: self.time >= self.length)
    def look(self): return self.time
    def act(self, action): self.time, self.reward = self.time + 1, self.reward + action
    def wait(self, duration): self.time += duration
    def planner(self): return Walk()
    def measures(self): return {"score": 2 * self.reward} | ({"odd": 0.5} if self.seed % 2 else {})
"""


def bold(beliefs, intention):
    return not intention.plan


class Counting:
    moves = 0

    def reconsider(self, beliefs, intention):
        self.moves += 1
        return not intention.plan or self.moves % 3 == 0


def test_a_row_is_the_trial_of_its_seed():
    frame = bp.evaluate(agents="every:3", dynamism=[10, 40], seed=5, **SMALL)
    row = frame[(frame.dynamism == 40) & (frame.trial == 6)].iloc[0]
    every_third = lambda beliefs, intention: not intention.plan or intention.moves >= 3  # noqa: E731
    world = bp.Tileworld(ticks=1500, dynamism=40)
    measures = bp.Agent(world, every_third, seed=5 * 2**32 + 6).run()
    assert len(frame) == 16
    assert row[list(measures)].to_dict() == measures


def test_functions_classes_and_objects_are_agents():
    frame = bp.evaluate(agents=["bold", lambda b, i: bold(b, i), Counting, Counting()], **SMALL)
    scores = frame.pivot(index="trial", columns="agent", values="actions")
    assert scores["bold"].equals(scores["<lambda>"])
    assert scores["Counting"].equals(scores["Counting (2)"])
    assert not scores["bold"].equals(scores["Counting"])


def test_the_summary_agrees_with_scipy_on_the_rows(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.experiments.sweeps.analysis._BLOCK_VALUES", 1)
    asked = {"agents": "bold,cautious,dds", "planning_cost": [0, 2], "ticks": 3000, "trials": 150}
    scores = bp.evaluate(**asked).set_index(["planning_cost", "agent"]).effectiveness.sort_index()
    for row in bp.evaluate(**asked, summary=True).itertuples():
        own, best = (scores[row.planning_cost, agent] for agent in (row.agent, row.reference))
        assert row.reference == scores[row.planning_cost].groupby("agent").mean().idxmax()
        interval = stats.ttest_1samp(own, 0).confidence_interval()
        assert (row.effectiveness_low, row.effectiveness_high) == pytest.approx(tuple(interval))
        if row.agent != row.reference:
            # Three pairs in each of two conditions.
            interval = stats.ttest_rel(own, best).confidence_interval(1 - 0.05 / 6)
            assert (row.difference_low, row.difference_high) == pytest.approx(tuple(interval))


def test_the_finding_names_the_leader_and_the_exception():
    finding = bp.evaluate(dynamism=40, planning_cost=[0, 4, 8], trials=100).attrs["finding"]
    assert finding.startswith("bold has the highest mean effectiveness over the 3 conditions")
    assert "behind in 1 of them, most of all at planning cost 0, where cautious leads" in finding
    fewest = bp.evaluate(measure="deliberations", minimize=True, **SMALL).attrs["finding"]
    assert fewest.startswith("bold has the lowest mean deliberations")


def test_tuning_picks_on_one_seed_and_reports_on_another():
    shared = {"planning_cost": [0, 4], "dynamism": 40, "trials": 40}
    tuned = bp.evaluate(agents=[], tune="every:1,4,16", **shared)
    trials = [
        bp.evaluate(agents="every:1,every:4,every:16", seed=seed, **shared) for seed in (0, 1)
    ]
    for cost, rows in tuned.groupby("planning_cost"):
        fresh, tuning = (each[each.planning_cost == cost] for each in trials)
        best = tuning.groupby("agent").effectiveness.mean().idxmax()
        assert set(zip(rows.agent, rows.chosen, strict=True)) == {("every:K", best)}
        assert list(rows.effectiveness) == list(fresh[fresh.agent == best].effectiveness)
    assert tuned.chosen.nunique() == 2


@pytest.mark.parametrize(
    ("life", "levels"),
    [
        ([100, 300], ["100-300"]),
        ((100, 300), ["100-300"]),
        ([[100, 300], "400-500"], ["100-300", "400-500"]),
        ([1, 2, 3], ["1-1", "2-2", "3-3"]),
    ],
)
def test_a_pair_of_numbers_is_one_range(life, levels):
    assert plan_experiment(None, None, {}, {"life": life}).sweeps[0].settings["life"] == levels


def test_a_pair_typed_with_a_comma_sweeps_with_a_note():
    with pytest.warns(Note, match="a range is 100-300"):
        plan_experiment(None, None, {}, {"life": ["100", "300"]})


def test_one_file_covers_several_worlds(cli, module, no_report):
    module(OWN_WORLD)
    Path("two.toml").write_text(
        'trials = 4\nticks = 600\n[[world]]\nname = "tileworld"\nagents = ["dds"]\n'
        '[[world]]\nname = "own_code:Road"\nlength = [3, 9]\nstart = [1, 2]\n'
    )
    assert cli("evaluate", "two.toml", "--trials", 2, "-o", "out").status == 0
    rows = pd.read_csv("out/trials.csv")
    road = rows[rows.world == "own_code:Road"]
    assert list(rows.agent) == ["dds"] * 2 + ["bold", "bold", "cautious", "cautious"] * 2
    assert list(road.measured_score) == list(2 * road.length)
    assert list(road.odd.isna()) == [True, False] * 4
    assert set(road.start) == {"[1, 2]"}
    assert road.ticks.isna().all()


def test_the_folder_and_its_report(cli):
    names = {"<script>alert(1)</script>": "bold", "=1+1": "cautious", r"_$\x$": "dds"}
    flags = {"dynamism": [10, 40], "planning_cost": [0, 4], "title": "<b>&", **SMALL}
    frame = bp.evaluate(agents=names, output="out", **flags)
    with Path("out/trials.csv").open() as file:
        agents = {row["agent"] for row in csv.DictReader(file)}
    assert agents == {"<script>alert(1)</script>", "'=1+1", r"_$\x$"}
    stored = pd.read_csv("out/trials.csv")
    pd.testing.assert_frame_equal(stored.drop(columns="agent"), frame.drop(columns="agent"))

    page = Path("out/report.html").read_text()
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;alert" in page
    assert set(re.findall(r'(?:src|href)="(\w+):?', page)) == {"data"}
    for name in ("effectiveness", "difference", "heat-map", "other-measures"):
        assert ElementTree.parse(f"out/figures/{name}.svg").getroot().tag.endswith("svg")
        assert Path(f"out/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert Path(f"out/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads(Path("out/experiment.json").read_text())
    assert (record["seed"], record["trials"], record["finished"]) == (0, 8, True)
    assert record["worlds"][0]["settings"]["dynamism"] == [10, 40]
    assert record["versions"]["bdi-pomdp"] == bp.__version__

    # One trial, in which no plan ends: nothing has an interval, and commitment has no value.
    done = cli("evaluate", "--ticks", 5, "--trials", 1, "-o", "out", "--overwrite", "--json")
    assert done.json["summary"][0]["effectiveness_low"] is None
    assert {path.stem for path in Path("out/figures").iterdir()} == {"effectiveness"}


def test_the_printed_table(cli):
    lines = cli(
        "evaluate", "--dynamism", "20,40", "--planning-cost", 4, "--trials", 20
    ).out.splitlines()
    assert lines[0].split()[:5] == ["dynamism", "agent", "effectiveness", "vs", "best"]
    assert re.match(r"20 +bold +0\.\d{4} ± 0\.\d{4} +best", lines[1])
    assert re.match(r"20 +cautious +0\.\d{4} ± 0\.\d{4} +-0\.\d{4} ± 0\.\d{4} +<0\.001", lines[2])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--determinism 1,40", "did you mean 0.4"),
        ("--agents bold,cautous", "did you mean 'cautious'"),
        ("--agents bold,bold", "bold is given twice"),
        ("--agents missing.npz", "missing.npz"),
        ("--agents ,", "agents is empty"),
        ("--dynamism ,", "dynamism is an empty list"),
        ("--dynamism 5,05", "dynamism lists 5 twice"),
        ("--trials 0", "trials should be a whole number, 1 or more, not 0"),
        ("--seed -1", "seed should be"),
        ("--jobs 0", "jobs should be"),
        ("--baseline bolt", "did you mean 'bold'"),
        ("--tune 1,2", "should name a rule"),
        ("--trials 1000000000", "2,000,000,000 trials in all"),
        ("absent.toml", "cannot read absent.toml"),
    ],
)
def test_bad_flags_get_one_line_before_any_work(cli, flags, message):
    done = cli("evaluate", *flags.split(), "-o", "out")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trials = 5\ndynamsim = 3", "line 2: unknown key 'dynamsim'; did you mean 'dynamism'?"),
        ('\ntrials = "many"', "line 2: trials should be a whole number, not 'many'"),
        ('grid = 5\ndynamism = [1, "fast"]', "line 2: dynamism should be a whole number"),
        ("noise = []", "line 1: noise is an empty list"),
        ("agents = [bold]", "line 1: not valid TOML"),
        ('seed = 1\nagents = ["blod"]', "line 2: unknown agent 'blod'"),
        ('[[world]]\nname = "tileworld"\n\nnois = 1', "line 4: unknown key 'nois'"),
        ('world = "json:dumps"', "is not a world"),
    ],
)
def test_bad_files_name_the_line(cli, text, message):
    Path("x.toml").write_text(text)
    done = cli("evaluate", "x.toml")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "x.toml, line" in done.err and message in done.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "x.toml").write_bytes("Trials = 3\r\nPlanning-Cost = [0, 1]\r\n".encode(encoding))
    plan = plan_experiment(tmp_path / "x.toml", None, {}, {})
    assert (plan.trials, plan.sweeps[0].swept) == (3, {"planning_cost": [0, 1]})


def test_an_empty_file_is_refused(cli):
    Path("x.toml").write_text("")
    assert "x.toml: it is empty" in cli("evaluate", "x.toml").err


def test_a_huge_sweep_is_refused_unexpanded():
    with pytest.raises(bp.InputError, match="1,999,996,000,002 combinations"):
        bp.evaluate(dynamism=range(1, 10**6), planning_cost=range(1, 10**6))


def test_an_unknown_measure_is_refused():
    with pytest.raises(bp.InputError, match="did you mean 'actions'"):
        bp.evaluate(measure="action", **SMALL)


@pytest.mark.parametrize("kind", ["comparison", "ablation", "tuning", "limitation", "inductive"])
def test_the_example_studies_run(root, kind):
    small = {"trials": 2, "tuning_trials": 2, "ticks": 600, "grid": 6}
    summary = bp.evaluate(root / f"models/experiments/{kind}.toml", summary=True, **small)
    assert summary.agent.nunique() > 1
    assert summary.effectiveness.notna().all()


FAULTY = (
    OWN_WORLD
    + """
class Leaky(Road):
    def act(self, action):
        super().act(float("nan") if self.seed % 2**32 < 4 else self.seed % 3)

class Lucky(Road):
    def planner(self):
        self.plans = []
        walk = Walk()
        walk.plan = lambda *_: self.plans.append(1) or [1, 1, 1]
        return walk
    def measures(self):
        hasty = len(self.plans) > 2
        return {"score": None if hasty and self.seed < 3 else 10 * self.seed - hasty}

class Leaving(Road):
    def __init__(self): raise SystemExit

class Capped(Road):
    def __init__(self, max_decisions=6, trials=0): self.length = max_decisions
"""
)


def test_trials_whose_measure_is_nan_are_counted_out_aloud(cli, module, no_report):
    module(FAULTY)
    done = cli("evaluate", "--world", "own_code:Leaky", "--trials", 10, "-o", "out")
    assert "note: the means leave out 8 of 20 trials whose effectiveness is NaN" in done.err
    assert "4 of 10 for bold" in done.err and "interval over 6 trials" in done.out
    assert "That leaves out 8 of 20 trials" in " ".join(done.out.split())
    summary = pd.read_csv("out/summary.csv")
    assert list(summary.trials) == [6, 6]
    assert summary.effectiveness[0] == pytest.approx(6 * sum(t % 3 for t in range(4, 10)) / 6)
    tuned = cli("evaluate", "--world", "own_code:Leaky", "--trials", 5, "--tune", "every:1,2")
    assert "tuning leaves out 8 trials" in tuned.err
    assert "cannot be ranked" in cli("evaluate", "--world", "own_code:Leaky", "--trials", 4).out


@pytest.mark.filterwarnings("ignore:the means leave out")
def test_an_agent_does_not_win_by_lacking_its_worst_trials(module):
    module(FAULTY)
    rows = bp.evaluate(world="own_code:Lucky", measure="score", trials=6)
    assert "but bold leads by 1.00 ± 0.00 on the seeds that both have" in rows.attrs["finding"]


def test_a_world_that_exits_as_it_is_made_is_one_line(cli, module):
    module(FAULTY)
    done = cli("evaluate", "--world", "own_code:Leaving")
    assert (done.status, done.err.count("\n")) == (2, 1) and "own_code.py, line" in done.err


def test_a_trial_that_does_not_end_is_stopped_at_a_cap_that_can_be_raised(cli, module):
    module(FAULTY)
    long = "evaluate", "--world", "own_code:Road", "--trials", 1, "--length", 50
    done = cli(*long, "--max-decisions", 20)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "bold: trial 0 of seed 0" in done.err and "20 decisions" in done.err
    assert "--max-decisions" in done.err
    assert cli(*long, "--max-decisions", 100).status == 0
    Path("x.toml").write_text("max_decisions = 20")
    with pytest.raises(bp.InputError, match="max_decisions="):
        bp.evaluate("x.toml", world="own_code:Road", length=50)


@pytest.mark.filterwarnings("ignore:the means leave out")
def test_a_world_keeps_its_settings_that_share_a_later_option_s_or_a_column_s_name(module):
    module(FAULTY)
    asked = {"world": "own_code:Capped", "trials": 2, "settings": {"trials": 9}, "summary": True}
    row = bp.evaluate(**asked, max_decisions=4).iloc[0]
    assert (row.actions, row.trials, row.setting_trials) == (4, 2, 9)


def test_a_frame_that_is_too_large_is_sent_to_the_summary(monkeypatch):
    def refuse(size, what, advice):
        raise bp.InputError(advice)

    monkeypatch.setattr("bdi_pomdp.experiments.sweeps.rows.require_memory", refuse)
    with pytest.raises(bp.InputError, match="summary=True"):
        bp.evaluate(**SMALL)
    assert len(bp.evaluate(**SMALL, summary=True)) == 2


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("agents = [bold]", "straight quotes", 'agents = ["bold"]'),
        ("trials =\xa05", "replace the no-break space", "trials = 5"),
        ("", 'agents = \\["bold", "cautious"', 'agents = ["bold", "cautious"]'),
        ("[[world]]", 'name = "tileworld"', '[[world]]\nname = "tileworld"'),
        ('tune = "1,2"', "every:1,2,4", 'tune = "every:1,2,4"'),
        ('world = ["city", "City"]', "sweep its settings", 'world = "tileworld"\ngrid = [4, 5]'),
        ("trials = 1_000_000_000", "fewer trials", "trials = 1_000_000"),
    ],
)
def test_the_advice_for_a_file_works(tmp_path, wrong, advice, right):
    (path := tmp_path / "x.toml").write_text(wrong, "utf-8")
    with pytest.raises(bp.InputError, match=advice):
        plan_experiment(path, None, {}, {})
    path.write_text(right)
    assert plan_experiment(path, None, {}, {}).rows > 0


CROWD = (
    OWN_WORLD
    + """
class Crowd(Road):
    def __init__(self, agents=1, seed=0): self.length = agents + seed
"""
)


def test_a_setting_may_share_a_name_with_an_argument(module):
    module(CROWD)
    asked = {"world": "own_code:Crowd", "trials": 1, "agents": "bold"}
    frame = bp.evaluate(**asked, settings={"agents": [7, 9]})
    assert frame[["agent", "agents", "actions"]].values.tolist() == [["bold", 7, 7], ["bold", 9, 9]]
    with pytest.warns(Note, match="seed is taken as the run's own.*settings={'seed': VALUE}"):
        assert list(bp.evaluate(**asked, seed=5, settings={"agents": 2}).actions) == [2]
    assert list(bp.evaluate(**asked, seed=5, settings={"agents": 2, "seed": 5}).actions) == [7]
