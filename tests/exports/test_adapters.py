"""The nodes for BehaviorTree.CPP and the action for Jason, on stand-ins for those frameworks."""

import itertools
import math
import random
import warnings
from pathlib import Path

import pandas as pd
import pytest
from exports import cases, jason_stand_ins
from exports.compilers import compile_cpp, compile_java, run, run_java

import bdi_pomdp as bp
from bdi_pomdp.formats.logs.reader import read_logs

HERE = Path(__file__).parent
LEARNED, CELLS = cases.courier(), cases.uneven_ages()
FEATURES = ["stale", 'the "road",']
ROADS = ["mud", "=1+1", 'a "b", c']


def export_all(folder, adapter, suffix):
    with warnings.catch_warnings(action="ignore", category=bp.Note):
        bp.export(None, folder / f"guess{suffix}", adapter=adapter, interval=3, features=FEATURES)
    bp.export(LEARNED, folder / f"learned{suffix}", adapter=adapter)
    bp.export(CELLS, folder / f"cells{suffix}", adapter=adapter)


class Tree:
    """`ask` gives a list of decisions to a new node, which reads them from the blackboard."""

    def __init__(self, folder):
        export_all(folder, "behaviortree", ".hpp")
        self.folder = folder
        self.program = compile_cpp(folder, f"-I{HERE / 'stand_ins'}", HERE / "ticker.cpp")

    def script(self, *lines):
        given = "".join(f"{line} \n" if " " not in line else f"{line}\n" for line in lines)
        return run(self.folder, self.program, given=given).splitlines()

    def ask(self, node, decisions):
        named = [
            {"the_road" if k == FEATURES[1] else k: v for k, v in (f | o).items()}
            for f, o in decisions
        ]
        lines = [*(f"port {name} {{{name}}}" for name in named[0]), f"node {node}"]
        for values in named:
            lines += [*itertools.starmap(self.entry, values.items()), "tick"]
        planned = "plan SUCCESS" if node == "guess" else "SUCCESS"
        known = ("plan SUCCESS", "SUCCESS", "FAILURE")
        return [line == planned if line in known else line for line in self.script(*lines)]

    @staticmethod
    def entry(name, value):
        if value is None or isinstance(value, tuple):
            value = ";".join(map(str, value or ()))
        return f"{type(value).__name__} {name} {value}"


class Jason:
    def __init__(self, folder):
        export_all(folder, "jason", ".java")
        self.folder = folder
        compile_java(folder, *folder.glob("*.java"), *jason_stand_ins.write(folder))

    def script(self, *lines):
        printed = run_java(self.folder, "test.Caller", given="\n".join(lines)).splitlines()
        return [{"true": True, "false": False}.get(line, line) for line in printed]

    def ask(self, action, decisions):
        return self.script(f"new\t{action}", *map(self.line, decisions))

    @staticmethod
    def line(decision):
        return "\t".join(["ask", *jason_stand_ins.words(tuple(decision))[1:-1]])


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def jason(tmp_path_factory):
    return Jason(tmp_path_factory.mktemp("jason"))


@pytest.fixture(params=["tree", "jason"])
def framework(request):
    return request.getfixturevalue(request.param)


def test_a_table_gives_python_s_answers(framework):
    values = [False, True], [None, "mud", "tar", "ice"], [-math.inf, 4.4, 4.5, math.inf]
    states = [
        dict(zip(LEARNED.space.names, each, strict=True)) for each in itertools.product(*values)
    ]
    answers = framework.ask("learned", [(state, {}) for state in states])
    assert answers == [LEARNED.reconsider(**state) for state in states]


def test_cells_and_ages_give_python_s_answers(framework):
    dice, cells = random.Random(0), list(itertools.product(range(CELLS.grid), repeat=2))
    states = [
        {"agent": dice.choice(cells), "closest_age": dice.random()}
        | {name: dice.choice([*cells, *[None] * 20]) for name in ("closest", "intention")}
        for _ in range(200)
    ]
    answers = framework.ask("cells", [(state, {}) for state in states])
    assert answers == [CELLS.reconsider(**state) for state in states]


def test_an_interval_is_counted_from_each_plan(framework):
    plans = [True] * 5 + [False] + [True] * 6
    decisions = [({"has_plan": has}, {"episode": int(at >= 10)}) for at, has in enumerate(plans)]
    answers = framework.ask("guess", decisions)
    assert [at for at, answer in enumerate(answers) if answer] == [0, 3, 5, 8, 10]


def recording(log, count=600, **options):
    """Decision n comes at time n / 2, with a reward of n² so far."""
    return [
        (
            {"stale": n % 2 == 0, FEATURES[1]: ROADS[n % 3]},
            {"log": log, "reward": n * n, "clock": n / 2, "episode": n // 200, **options},
        )
        for n in range(count)
    ]


def test_the_log_holds_what_was_done_and_what_came_of_it(framework):
    answers = framework.ask("guess", recording("log.csv", exploration=0.2))
    logs = read_logs(framework.folder / "log.csv")
    # An episode's first plan is no choice, and the last decision has no outcome yet.
    logged = [n for n in range(599) if n % 200]
    assert logs.deliberated.tolist() == [answers[n] for n in logged]
    assert logs.rewards.tolist() == [2 * n + 1 for n in logged]
    assert logs.episodes.tolist() == [n // 200 for n in logged]
    assert set(logs.durations) == {0.5}
    road = logs.features[FEATURES[1]]
    assert [road.values[code] for code in road.codes] == [ROADS[n % 3] for n in logged]
    assert "'=1+1" in (framework.folder / "log.csv").read_text(encoding="utf-8")
    assert (logs.deliberated != (logs.features["moves"] >= 3)).mean() == pytest.approx(
        0.2, abs=0.05
    )


def test_exploration_is_seeded_and_a_second_run_adds_to_the_log(framework):
    def answers(log, **options):
        return framework.ask("guess", recording(log, 100, exploration=0.3, **options))

    first = answers("a.csv", seed=1)
    assert first == answers("b.csv", seed=1) != answers("c.csv", seed=2)
    assert first != answers("a.csv", seed=1)
    assert pd.read_csv(framework.folder / "a.csv").groupby("episode").size().tolist() == [98, 98]
    assert answers("d.csv", explore=False) == [n % 3 == 0 for n in range(100)]


def test_a_file_with_other_columns_is_left_alone(framework):
    (framework.folder / "mine.csv").write_text("a,b\n", encoding="utf-8")
    assert "other columns" in framework.ask("guess", recording("mine.csv", 2))[1]
    assert (framework.folder / "mine.csv").read_text(encoding="utf-8") == "a,b\n"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"distance": "far"}, "distance should be a number, not"),
        ({"blocked": "perhaps"}, "blocked should be true or false"),
        ({"log": "log.txt"}, "should name a .csv file"),
        ({"log": "x.csv", "reward": 0}, "wind"),
        ({"log": "y.csv", "wind": 1}, "reward"),
        ({"log": "no/such/folder.csv"}, "cannot write"),
    ],
)
def test_a_fault_is_named(framework, change, words):
    options = {name: change[name] for name in ("log", "reward") if name in change}
    state = {"blocked": True, "road": "mud", "distance": 1}
    state |= {name: value for name, value in change.items() if name not in options}
    assert words in framework.ask("learned", [(state, options)])[0]


def test_the_decorator_sees_its_child_through(tree):
    running, succeeding, failing = (f"planner {status}" for status in (1, 2, 3))
    script = ["node guess", running, "tick", "tick", failing, "tick", succeeding, "tick", "tick"]
    assert tree.script(*script, "reset", "tick", "halt", "tick") == [
        *("plan RUNNING", "plan RUNNING", "plan FAILURE", "plan SUCCESS"),
        *("SUCCESS", "SUCCESS", "plan SUCCESS"),
    ]


def test_the_decorator_can_stand_in_for_a_rate_controller(tree):
    ports = ["port hz 10", "port clock {time}", "port restart_when_idle true", "node guess"]
    ticks = [line for n in range(70) for line in (f"float time {n / 100}", "tick")]
    printed = tree.script(*ports, *ticks, "reset", "tick")
    assert [at for at, line in enumerate(printed) if "plan" in line] == [0, 30, 60, 70]


def test_guards_that_ask_about_one_event_are_one_decision(jason):
    once = [jason.line(({}, {})), "again"]
    assert jason.script("new\tguess", *once * 7) == [n in (3, 6) for n in range(7) for _ in once]
