"""What a user's strategy, planner or world may get wrong is honoured or named, never misread."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trial

SMALL = {"grid": 6, "ticks": 1500}


def measures(strategy):
    return bp.Agent(bp.Tileworld(**SMALL), strategy).run()


@pytest.mark.parametrize(
    "words",
    [
        ("act", "deliberate"),
        (" Act", "DELIBERATE"),
        (0, 1),
        (0.0, 1.0),
        np.array([False, True]),
        np.array(["act", "deliberate"]),
        np.array([[0], [1]]),
    ],
)
def test_every_way_to_spell_the_choice_gives_the_same_trial(words):
    assert measures(lambda beliefs, now: words[int(not now.plan)]) == measures("bold")


@pytest.mark.parametrize("answer", ["no", "", 0.3, -1, math.nan, [False], np.zeros(2), print])
def test_what_is_no_choice_is_refused(answer):
    with pytest.raises(bp.InputError, match=r"trial 0 of seed 0 failed: .* which is no choice"):
        bp.evaluate(agents=[lambda beliefs, now: answer], jobs=1, **SMALL)


@pytest.mark.parametrize(
    "idiom", [lambda _, now: True if not now.plan else None, lambda _, now: 0 if now.plan else 3]
)
def test_an_idiom_keeps_its_meaning_with_a_note(idiom):
    with pytest.warns(bp.Note, match="which is taken as"):
        assert measures(idiom) == measures("bold")


@pytest.mark.parametrize("cost", [-1, math.nan])
def test_a_negative_planning_cost_is_refused(cost):
    class Early(bp.Tileworld):
        def planner(self):
            planner = super().planner()
            planner.planning_cost = cost
            return planner

    for verb in (bp.check_world, lambda world: bp.evaluate(world=world, jobs=1)):
        with pytest.raises(bp.InputError, match="planning_cost should be 0 or more"):
            verb(Early)


def test_the_cap_names_a_trial_and_can_be_raised():
    world, strategy = bp.Tileworld(**SMALL), lambda beliefs, now: False
    with pytest.raises(bp.InputError, match=r"trial 3 .* not done after 74 .*max_decisions=N"):
        run_trial(world, strategy, 3, max_decisions=74)
    assert run_trial(world, strategy, 3, max_decisions=75)["actions"] == 0


@pytest.mark.parametrize("command", ["evaluate", "watch"])
def test_leaving_from_a_strategy_is_an_error(command, cli):
    Path(f"quits_{command}.py").write_text("import sys\ndef rule(beliefs, now):\n    sys.exit()\n")
    ran = cli(command, "--agents", f"quits_{command}:rule")
    assert ran.status == 2
    assert f"SystemExit:  (quits_{command}.py, line 3)" in ran.err


@pytest.mark.parametrize("name", ["{absolute}/{stem}.py", "{absolute}/{stem}", "../v1.2/{stem}.py"])
def test_code_is_imported_from_any_path(name, cli, tmp_path, monkeypatch, root):
    stem, folder = f"far_{len(name)}_{name.count('.'):d}", tmp_path / "v1.2"
    for each in (folder, tmp_path / "here"):
        each.mkdir()
    monkeypatch.chdir(tmp_path / "here")
    source = (root / "examples" / "own_world.py").read_text()
    (folder / f"{stem}.py").write_text(f"{source}\ndef rule(beliefs, now):\n    return True\n")
    path = name.format(absolute=folder, stem=stem)
    flags = "--world", f"{path}:Courier", "--agents", f"cautious,{path}:rule", "--trials", 2
    cautious, own = cli("evaluate", *flags, "--json").json["summary"]
    assert cautious["effectiveness"] == own["effectiveness"] > 0


def test_a_file_that_another_module_hides_is_named(cli, tmp_path):
    assert "there is no file" in cli("watch", "--world", tmp_path / "random.py:World").err
    (tmp_path / "random.py").write_text("from bdi_pomdp import Tileworld as World")
    assert "rename it" in cli("watch", "--world", tmp_path / "random.py:World").err
    (tmp_path / "random.py").rename(tmp_path / "renamed.py")
    assert cli("watch", "--world", tmp_path / "renamed.py:World", "--agents", "bold").status == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
@pytest.mark.parametrize(
    "words",
    [["--version"], ["explain", "table-1.npz", "--json"], ["explain", "none.npz", "--json"]],
)
def test_standard_output_on_a_full_disk_is_one_line(words, root):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "bdi_pomdp", *words]
        ran = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, cwd=root / "tests/fixtures"
        )
    assert ran.returncode == 2
    assert ran.stderr.endswith(b"error: cannot write to standard output: No space left on device\n")
    assert b"Traceback" not in ran.stderr


def test_a_setting_keeps_its_flag_when_a_command_gains_one_of_that_name(cli, root):
    source = (root / "examples" / "own_world.py").read_text()
    Path("limited.py").write_text(
        f"{source}\nclass Limited(Courier):\n"
        "    def __init__(self, max_decisions=0):\n"
        "        super().__init__()\n"
        "        self.measures = lambda: {'seen': max_decisions}\n"
    )
    run = "evaluate", "--world", "limited:Limited", "--trials", 2, "--jobs", 1, "--json"
    ran = cli(*run, "--max-decisions", 3)
    assert ran.json["summary"][0]["seen"] == 3
    assert "--set max_decisions=VALUE to free the name" in ran.err
    freed = cli(*run, "--set", "max_decisions=4", "--max-decisions", 3)
    assert "not done after 3 decisions" in freed.err
