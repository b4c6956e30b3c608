import json
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pandas as pd
import psutil
import pytest

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.experiments.comparison.request import DEFAULT_FILE, plan_comparison
from bdi_pomdp.reports import style

LINEUP = """
title = "<script>title</script>"
time_limit = 60
repeats = 2
trials = 50
solvers = ["policy-iteration", "search"]
models = ["garnet:40", "cost-aware:4", '{pomdp}']

[[solver]]
name = "=1+1"
solver = "gauss-seidel"

[[model]]
name = "<script>alert(1)</script>"
model = "queue"
size = 30
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory, root):
    """A comparison that is interrupted after its first model, and then carried on."""
    folder = tmp_path_factory.mktemp("compared")
    (path := folder / "mine.toml").write_text(LINEUP.format(pomdp=root / "models/pump.pomdp"))

    def interrupt(share, status):
        if not status.startswith("garnet"):
            raise KeyboardInterrupt

    before, started = psutil.Process().children(), []
    with pytest.raises(KeyboardInterrupt):
        bp.compare(path, output=folder / "out", progress=interrupt)
    assert psutil.Process().children() == before
    with pytest.warns(Note, match="after 1 of 4 models"):
        runs = bp.compare(path, output=folder / "out", progress=lambda _, at: started.append(at))
    assert len(started) == 10
    return runs, folder / "out"


def test_each_solver_meets_the_models_it_takes_and_is_checked(compared):
    runs, _ = compared
    assert runs.groupby("kind").size().to_dict() == {
        "POMDP": 2,
        "discounted MDP": 8,
        "meta-level model": 4,
    }
    assert set(runs["outcome"]) == {"solved"}
    assert (runs["error_bound"] <= runs["tolerance"]).all()
    exact = runs[runs["kind"] != "POMDP"]
    assert (exact["error"] <= exact["tolerance"]).all()


def test_tables_are_compared_and_simulated(compared):
    meta = compared[0].query("kind == 'meta-level model'")
    assert (meta["differing"] <= meta["states"] / 100).all()
    assert meta["simulated"].between(0.9, 1).all()


def test_the_folder_holds_everything_and_names_stay_text(compared):
    runs, folder = compared
    stored = pd.read_csv(folder / "runs.csv")
    assert stored["seconds"].tolist() == pytest.approx(runs["seconds"].tolist())
    assert set(stored["solver"]) == {"policy-iteration", "search", "'=1+1"}
    assert json.loads((folder / "comparison.json").read_text())["plan"]["repeats"] == 2
    page = (folder / "report.html").read_text("utf-8")
    assert "<script" not in page
    for words in ("&lt;script&gt;alert(1)", "Rank dominance", "cut-off", "Do the tables agree?"):
        assert words in page
    assert (folder / "figures" / "discounted-mdp-solved.pdf").exists()
    assert not (folder / "unfinished.jsonl").exists()


def test_other_work_is_not_overwritten(compared, cli, tmp_path):
    assert "other time_limit" in cli("compare", "-o", compared[1]).err
    assert (compared[1] / "runs.csv").exists()
    (tmp_path / "report.html").write_text("mine")
    assert "some other work" in cli("compare", "-o", tmp_path).err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_outcomes_are_told_apart_and_peers_are_checked(cli):
    pytest.importorskip("mdptoolbox")
    solvers = "auto,pymdptoolbox:value-iteration,pymdptoolbox:policy-iteration"
    done = cli("compare", "garnet:20", "savings:3", "--solvers", solvers, "--repeats", 1, "--json")
    assert done.status == 0
    outcomes = [run["outcome"] for run in done.json["runs"]]
    # Its value iteration stops on the span, and returns values that are off by a constant.
    assert outcomes == ["solved", "failed", "solved", "solved", outcomes[4], "solved"]
    assert done.json["runs"][1]["policy_loss"] < 1e-6


def test_a_comparison_in_which_nothing_is_solved_still_reports(cli):
    done = cli(
        "compare",
        "grid:20",
        "lake:9",
        "--solvers",
        "auto,gauss-seidel",
        "--time-limit",
        1e-9,
        "--repeats",
        1,
    )
    assert "No solver solved any of 2 discounted MDPs" in done.out
    assert set(pd.read_csv("results/comparison/runs.csv")["outcome"]) == {"timed out"}


SCRIPT = """
import bdi_pomdp as bp
print("imported", flush=True)
report = lambda *_: print(flush=True)
bp.compare(models="queue:100000", solvers="value-iteration", time_limit=600, progress=report)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_script_needs_no_main_guard_and_leaves_no_process_behind(tmp_path, how):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    (script := tmp_path / "script.py").write_text(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
    )
    deadline = time.monotonic() + 240
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as caller:
        try:
            assert [caller.stdout.readline(), caller.stdout.readline()] == ["imported\n", "\n"]
            while len(family := psutil.Process(caller.pid).children(recursive=True)) < 2:
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            caller.send_signal(getattr(signal, how))
        assert caller.stdout.read() == ""
    while any(map(alive, family)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_every_shipped_lineup_loads(root):
    assert (root / "solvers/default.toml").read_text() == DEFAULT_FILE.read_text()
    for path in (root / "solvers").glob("*.toml"):
        plan = plan_comparison(path, None, None, {}, {})
        assert len(plan.variants) > 1
        assert len(plan.instances) > 1


def test_flags_replace_the_lineup_and_pick_what_fits(root):
    def plan(path=None, models=None, solvers=None, **settings):
        made = plan_comparison(path, models, solvers, {}, settings)
        return [each.name for each in made.variants], [each.name for each in made.instances]

    solvers, models = plan(grid=6, dynamism=40)
    assert (len(solvers), models) == (4, ["cost-aware:6 dynamism=40"])
    assert plan(models=[root / "models/pump.pomdp"]) == (["auto", "search", "pbvi"], ["pump.pomdp"])
    assert len(plan(solvers="Linear_Program")[1]) == 8
    assert plan(root / "solvers/meta.toml", grid=5)[1][:2] == ["paper:5", "cost-aware:5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_limt = 3", "line 1: unknown key 'time_limt'; did you mean 'time_limit'?"),
        ('\nrepeats = "many"', "line 2: repeats should be a whole number"),
        ("solvers = []", "line 1: solvers is empty"),
        ("solvers = [1]", "line 1: solvers should be text in quotes"),
        ('solvers = ["gauss-seidl"]', "did you mean 'gauss-seidel'?"),
        ('models = ["garnett:5"]', "did you mean 'garnet'?"),
        ('models = ["grid:many"]', "size should be a whole number"),
        ('models = ["grid:100000"]', "over the limit of 200,000,000"),
        ('models = ["cost-aware:900"]', "900"),
        ('models = ["lost.pomdp"]', "lost.pomdp"),
        ('models = ["grid:5", "GRID:5"]', "two models are named 'grid:5'"),
        ('models = ["paper:4"]\nsolvers = ["search"]', "none of the solvers takes"),
        ('models = ["grid:4"]\nsolvers = ["auto", "pbvi"]', "pbvi takes none of the models"),
        ('[[model]]\nmodel = "paper"\ndeterminism = 40', "did you mean 0.4?"),
        ('[[model]]\nmodel = "grid"\nsise = 4', "line 3: unknown key 'sise'"),
        ("[[solver]]\ntolerance = 1", 'needs a line solver = "..."'),
        ("repeats = 1", "there is no model"),
        (f"repeats = 1000\nmodels = {[f'grid:{n}' for n in range(2, 23)]}", "105,000 runs"),
    ],
)
def test_a_bad_lineup_gets_one_line_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    done = cli("compare", "bad.toml")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not (tmp_path / "comparison").exists()


def test_a_lineup_may_be_saved_as_windows_saves_it(tmp_path):
    plain, odd = tmp_path / "plain.toml", tmp_path / "odd.toml"
    plain.write_text('time_limit = 3\nsolvers = ["auto", "gauss-seidel"]\nmodels = ["grid:5"]')
    odd.write_text(
        'Time-Limit = 3\r\nSolvers = "Auto, Gauss_Seidel"\r\nmodels = "Grid: 5"', "utf-16"
    )
    assert plan_comparison(plain, None, None, {}, {}) == plan_comparison(odd, None, None, {}, {})


def test_awkward_names_come_back_from_every_file(tmp_path):
    name = 'a\rb\n"c",\x01\x1b\uffff'
    asked = {"solvers": "gauss-seidel", "repeats": 1, "output": tmp_path}
    bp.compare(models={name: "forest:5"}, **asked)
    for table in ("runs.csv", "convergence.csv"):
        assert list(pd.read_csv(tmp_path / table)["model"].unique()) == [name]
    for path in (tmp_path / "figures").glob("*.svg"):
        assert ElementTree.parse(path).getroot().tag.endswith("svg")


def test_any_figure_s_svg_is_well_formed():
    with style.drawing(1, 1) as figure:
        figure.text(0, 0, "a\x00\x08\x0b--\ufffe")
    assert ElementTree.fromstring(style.render(figure, "svg")).tag.endswith("svg")


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        (("paper:3", "search"), "add one of value-iteration", ("paper:3", "value-iteration")),
        (("grid:4", "auto,pbvi"), "drop it, or add a POMDP", ("grid:4", "auto")),
        (("grid:4", "auto,pbvi"), "add a POMDP", ("grid:4,models/pump.pomdp", "auto,pbvi")),
        (("lake:4,lake:4", None), "name it otherwise", ({"a": "lake:4", "b": "lake:4"}, None)),
        (("grid:100000", None), "give a smaller size", ("grid:100", None)),
    ],
)
def test_the_advice_works(root, monkeypatch, wrong, advice, right):
    monkeypatch.chdir(root)
    with pytest.raises(bp.InputError, match=advice):
        plan_comparison(None, *wrong, {}, {})
    assert plan_comparison(None, *right, {}, {}).instances


def test_a_world_is_asked_for_its_models():
    class Lazy(bp.MetaModel):
        name, features = "lazy", ("has_plan",)

        def build(self, world, discount, threads):
            transitions = [[[1, 0], [0.2, 0.8]], [[0, 1], [0, 1]]]
            return bp.MDP(transitions, [[0, -world.trials], [1, 0]], discount)

    class Modelled:
        meta_models = (Lazy(),)

        def __init__(self, trials=0):
            self.trials = trials

    (model,) = plan_comparison(None, None, None, {}, {"trials": 2}, Modelled).instances
    assert (model.name, model.source.kind) == ("lazy trials=2", "discounted MDP")
    assert sorted(model.source.rewards) == [-2, 0, 0, 1]
    with pytest.raises(bp.InputError, match="no meta-level model"):
        bp.compare(world="city")
    with pytest.raises(bp.InputError, match="unknown model 'paper'"):
        bp.compare(models="paper", world=Modelled)
