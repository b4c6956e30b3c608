"""`bdi-pomdp solve`"""

import signal

import numpy as np
import pytest
from formats.model_texts import DOORS

import bdi_pomdp as bp
from bdi_pomdp.api import solving
from bdi_pomdp.api.policy_files import load_policy


@pytest.fixture
def models(root):
    return root / "models"


@pytest.fixture
def ctrl_c(monkeypatch):
    """Sends this process a real Ctrl-C at a solve's first report of progress."""
    solve, sent = solving.solve, []

    def interrupted(model, progress=None, **options):
        def report(state):
            if not sent:
                sent.append(True)
                signal.raise_signal(signal.SIGINT)
            if progress:
                progress(state)

        return solve(model, progress=report, **options)

    monkeypatch.setattr(solving, "solve", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_a_pomdp_shows_its_bounds_and_its_controller(cli, models):
    finished = cli("solve", models / "replan.pomdp", "-o", "p.npz")
    assert finished.status == 0
    assert finished.err.split()[:4] == ["seconds", "lower", "upper", "gap"]
    assert "The optimal value at the start is from" in finished.out
    assert f"has the exact value {bp.load_policy('p.npz').value:.3f}"[:-1] in finished.out


def test_costs_stay_costs(cli, models):
    result = cli("solve", models / "pump.pomdp", "--json").json
    assert result["converged"] and result["costs"] and result["seconds"] > 0
    assert 0 < result["lower"] <= result["upper"] <= result["lower"] + 1e-3
    assert result["lower"] - 1e-9 <= result["controller_value"] <= result["upper"] + 0.01


def test_every_format_holds_the_policy(cli, models, pump):
    names = ["p.npz", "p.alpha", "p.pg", "p.policy", "p.dot"]
    result = cli("solve", models / "pump.pomdp", "--json", *(f"-o{name}" for name in names)).json
    assert result["outputs"] == names
    graph, vectors = load_policy("p.pg", pump), load_policy("p.alpha", pump)
    assert np.array_equal(graph.node_actions, vectors.vector_actions)
    assert graph.value == pytest.approx(vectors.value(pump.start))
    assert graph.value <= result["controller_value"] + 1e-6
    assert load_policy("p.policy", pump).value(pump.start) == pytest.approx(result["upper"])


@pytest.mark.parametrize("flags", [["--vectors"], ["--horizon", "3", "--discount", "1"]])
def test_vectors_when_asked_for_or_over_a_horizon(cli, models, replan, flags):
    result = cli("solve", models / "replan.pomdp", "-o", "p.npz", "--json", *flags).json
    assert result["controller_value"] is None
    assert bp.load_policy("p.npz").value(replan.start) == pytest.approx(result["lower"])


def test_an_mdp_is_bounded_at_its_start(cli, models):
    model = bp.read_model(models / "stock.mdp")
    result = cli("solve", models / "stock.mdp", "-o", "p.npz", "--json").json
    table = bp.load_policy("p.npz")
    actions = [table.action(state=state) for state in model.state_names]
    assert actions == ["restock", "wait", "wait", "wait"]
    moves = [model.transition_matrix(each).toarray()[row] for row, each in enumerate(actions)]
    values = np.linalg.solve(np.eye(4) - 0.95 * np.array(moves), [-3.6, 4.2, 5.4, 5.4])
    assert result["lower"] <= values[3] <= result["upper"] <= result["lower"] + 2e-6
    assert "empty  restock" in cli("solve", models / "stock.mdp").out


def test_an_mdp_over_a_horizon_has_a_table_by_step(cli, models):
    cli("solve", models / "stock.mdp", "-o", "p.npz", "--horizon", 9)
    table = bp.load_policy("p.npz")
    assert [table.action(step=step, state="empty") for step in (0, 8)] == ["restock", "wait"]


def test_without_a_start_an_mdps_value_is_the_mean(cli, tmp_path):
    (tmp_path / "m.mdp").write_text(
        "discount: .5 values: cost states: 2 actions: 2 T: * identity R: * : 1 : * 4 R: 1 : 1 : * 3"
    )
    assert cli("solve", "m.mdp", "--json").json["upper"] == pytest.approx(3, abs=1e-5)
    average = cli("solve", "m.mdp", "--json", "--objective", "average").json
    assert average["upper"] == pytest.approx(1.5, abs=1e-5)


@pytest.mark.parametrize("name", ["pump.pomdp", "stock.mdp"])
def test_the_time_limit_keeps_the_policy(cli, models, name):
    flags = ["--time-limit", "1e-9", "--tolerance", "1e-9", "-o", "p.npz", "--json"]
    finished = cli("solve", models / name, *flags)
    assert (finished.status, finished.json["converged"]) == (3, False)
    assert "time limit" in finished.err
    assert bp.load_policy("p.npz").actions


@pytest.mark.parametrize(
    ("name", "solver"), [("pump.pomdp", "auto"), ("stock.mdp", "value-iteration")]
)
def test_ctrl_c_keeps_the_policy_and_true_bounds(cli, models, ctrl_c, name, solver):
    stopped = cli("solve", models / name, "--solver", solver, "-o", "p.npz", "--json")
    assert stopped.status == 3
    assert "interrupted" in stopped.err
    assert bp.load_policy("p.npz").actions
    whole = cli("solve", models / name, "--json").json
    assert stopped.json["lower"] <= whole["upper"] and whole["lower"] <= stopped.json["upper"]


def test_ctrl_c_while_compiling_keeps_the_vectors(cli, models, monkeypatch):
    def interrupt(_, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("bdi_pomdp.solvers.pomdp.solution.POMDPSolution.controller", interrupt)
    finished = cli("solve", models / "replan.pomdp", "-o", "p.npz", "-o", "p.pg")
    assert finished.status == 3
    assert "p.npz holds the alpha vectors instead" in finished.err
    assert bp.load_policy("p.npz").kind == "alpha-vectors"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.pomdp", "cannot read absent.pomdp"),
        ("absent.pomdp -o p.txt", "end the name in .npz, .alpha"),
        ("absent.pomdp -o doors.pomdp/p.npz", "is not a folder"),
        ("doors.pomdp -o doors.pomdp", "cannot write"),
        ("doors.pomdp --horizon 2 -o p.pg", "a finite horizon gives no controller"),
        ("doors.pomdp --solver fib -o p.dot", "the solver fib gives no controller"),
        ("doors.pomdp --discount 1", "give --horizon N, or --discount X"),
        ("doors.pomdp --discount 2", "discount must be a number from 0 to 1"),
        ("doors.pomdp --solver qmpd", "did you mean 'qmdp'"),
        ("doors.pomdp --horizon 0", "horizon"),
        ("doors.pomdp --tolerance -1", "tolerance"),
        ("loop.mdp", "give --horizon N, or give --discount X"),
        ("loop.mdp -o p.alpha", "an MDP's policy is a table"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, tmp_path, arguments, message):
    (tmp_path / "doors.pomdp").write_text(DOORS)
    (tmp_path / "loop.mdp").write_text(
        "discount: 1 values: reward states: 1 actions: 1 T: 0 identity R: 0 : 0 : 0 1"
    )
    finished = cli("solve", *arguments.split(), "--json")
    assert finished.status == 2
    assert message in finished.json["error"]
    assert finished.err.count("\n") == 1
    assert len(list(tmp_path.iterdir())) == 2
