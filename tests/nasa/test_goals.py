import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.nasa.settings import NasaSettings

CELLS = (4, 4), (5, 4), (5, 5)
QUICK = "--world", "nasa", "--steps", 60, "--trials", 1, "--jobs", 1, "--agents", "check-grasp"


@pytest.mark.parametrize(
    "goal",
    [
        *("XX/.X", "xx/.x", "##/.#", "\n    XX\r\n    .X \r\n  "),
        *("4,4 5,4 5,5", "(5, 5), (4, 4), (5, 4)", "4,4;5,4;5,5", "[[4, 4], [5, 4], [5, 5]]"),
        *(CELLS, set(CELLS), np.array(CELLS)),
    ],
)
def test_a_goal_may_be_written_in_many_ways_and_is_recorded_whole(goal):
    settings = NasaSettings.read({"goal": goal})
    assert settings.pattern == NasaSettings.read(settings.model_dump()).pattern == CELLS


def test_a_named_pattern_lies_in_the_middle():
    cross = NasaSettings.read({"goal": " Cross", "grid": 5}).pattern
    assert cross == ((1, 2), (2, 1), (2, 2), (2, 3), (3, 2))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tiles": 7}, "cannot be built: it needs 8 tiles, not 7"),
        ({"goal": "line", "grid": 4}, "cannot be built: it is 5 by 1 cells"),
        ({"goal": "3,10"}, "cannot be built: cell 3,10 is off the grid"),
        ({"goal": [(-1, 0)]}, "cannot be built: cell -1,0 is off the grid"),
        ({"goal": "1,1 1,1"}, "cannot be built: it lists cell 1,1 more than once"),
        ({"goal": "../.."}, "cannot be built: it has no cell"),
        ({"goal": []}, "cannot be built: it has no cell"),
        ({"goal": "rings"}, "goal should be ring, block"),
        ({"goal": "1,2 3"}, "goal should be ring, block"),
        ({"goal": "1.5,2"}, "goal should be ring, block"),
        ({"goal": " X\nXX"}, "goal should be ring, block"),
        ({"goal": 3}, "goal should be ring, block"),
        ({"goal": "XX/X"}, "rows of one length"),
        ({"goal": [(1, 2, 3)]}, "each a pair of whole numbers"),
        ({"goal": (1, 2)}, "each a pair of whole numbers"),
        ({"grid": 3}, "12 tiles do not fit on 9 cells"),
    ],
)
def test_a_bad_goal_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        NasaSettings.read(settings)


def test_python_a_flag_and_a_file_give_the_same_goal(cli, tmp_path):
    rows = bp.evaluate(world="nasa", goal=CELLS, steps=60, trials=1, jobs=1, agents=["check-grasp"])
    (tmp_path / "cells.toml").write_text("goal = [[4, 4], [5, 4], [5, 5]]", encoding="utf-8")
    for given in (["--goal", "4,4 5,4 5,5"], ["--goal", "XX/.X"], ["cells.toml"]):
        (summary,) = cli("evaluate", *given, *QUICK, "--json").json["summary"]
        assert summary["effectiveness"] == pytest.approx(rows["effectiveness"].item())


def test_goals_can_be_swept(cli):
    summary = pd.DataFrame(
        cli("evaluate", "--goal", "ring,XX/.X", *QUICK, "--json").json["summary"]
    )
    assert list(summary["goal"]) == ["ring", "XX/.X"]


def test_a_goal_that_cannot_be_built_gets_one_line_with_its_place(cli, tmp_path):
    (tmp_path / "big.toml").write_text('tiles = 3\ngoal = "cross"', encoding="utf-8")
    finished = cli("evaluate", "big.toml", *QUICK)
    assert finished.status == 2
    assert finished.err.count("\n") == 1
    assert "line 2" in finished.err
    assert "it needs 5 tiles, not 3" in finished.err
