import runpy

import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.nasa.world import NasaTileworld

WORLD = "--world", "nasa", "--steps", 150
# With no wind and no slips the model is small.
SIMPLE = "--dynamism", 0, "--move-failure", 0, "--sensing-cost", 0


def test_the_world_keeps_the_protocol():
    assert bp.check_world("nasa", steps=200) is None


def test_the_agent_by_name_is_the_controller_in_the_file(cli, tmp_path):
    assert cli("compile", *WORLD, *SIMPLE, "-o", "errands.npz").status == 0
    agents = "--agents", "compiled,errands.npz"
    ran = cli("evaluate", *WORLD, *SIMPLE, *agents, "--trials", 1, "--jobs", 1, "--json")
    by_name, from_file = (row["effectiveness"] for row in ran.json["summary"])
    assert by_name == from_file > 0.3
    watched = cli("watch", *WORLD, *SIMPLE, *agents, "-o", "replay.html")
    assert watched.out.count(f"{by_name:.3f}") == 2
    assert "cell of the goal" in (tmp_path / "replay.html").read_text(encoding="utf-8")


def test_explain_says_where_it_looks(controller):
    text = bp.explain(controller).text
    assert "3 to the tile, 2 with it: plan, move 3, grasp, LOOK, move 2" in text
    assert "it plans again at once." in text


def test_the_export_acts_as_the_controller_does(controller, tmp_path):
    bp.export(controller, tmp_path / "errands.py")
    exported = runpy.run_path(str(tmp_path / "errands.py"))
    for sight in controller.observations:
        node = exported["step"](controller.start, sight)
        assert exported["action"](node) == controller.action(
            controller.step(controller.start, sight)
        )


def test_a_controller_is_refused_in_another_world(controller):
    with pytest.raises(bp.InputError, match="no reconsideration policy for the world tileworld"):
        bp.Agent(bp.Tileworld(), controller)


def test_a_learned_table_looks_when_its_baseline_does():
    world, shown = NasaTileworld(steps=100, sensing_cost=3), []
    policy = bp.learn(world, decisions=10_000, jobs=1, progress=lambda *at: shown.append(at)).policy
    # So the choice of the baseline gets half of the budget.
    assert 0.4 < max(share for share, words in shown if words.startswith("tuning")) < 0.6
    learned, bold = (bp.Agent(world, agent).run() for agent in (policy, "bold"))
    assert learned["looks"] < 0.7 * learned["actions"]
    assert learned["effectiveness"] > bold["effectiveness"]


def test_a_stored_controller_is_still_followed(root):
    path = root / "tests" / "fixtures" / "errands-1.npz"
    assert "plan, move 3, grasp, LOOK, move 6, LOOK, release" in bp.explain(path).text
    assert bp.Agent(NasaTileworld(), path).run()["effectiveness"] > 0.65
