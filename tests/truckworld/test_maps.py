import tomllib

import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.truckworld import Truckworld

WORLD = "--world", "truckworld", "--minutes", 200


@pytest.fixture
def text(root):
    return (root / "tests/fixtures/truckworld-map-1.toml").read_text(encoding="utf-8")


def test_a_file_and_python_values_give_the_same_map(text, tmp_path):
    path = tmp_path / "map.toml"
    typed = (
        text.replace('"dirt"', '"Dirt"').replace("km", "KM").replace('"Mühle"]', '"mu\u0308hle "]')
    )
    path.write_bytes(typed.replace("\n", "\r\n").encode("utf-16"))
    world = Truckworld(map=path)
    assert world.fingerprint() == Truckworld(map=tomllib.loads(text)).fingerprint()
    assert world.map.roads["Depot"]["Mühle"][2:] == (12.5, True)
    drum = world.things["drum 1"]
    assert (drum.litres, drum.holder.owner.holder.owner) == (12.5, "Mühle")


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("[[roads]]", '[[places]]\nname = "Isle"\n[[roads]]', "17: the place 'Isle' has no road"),
        ('"Mühle"]', '"Muhle"]', "17: unknown place 'Muhle'; did you mean 'Mühle'"),
        ('"Mühle"]', '"Depot"]', "17: between should name two different places"),
        ('name = "Mühle"', 'name = "depot"', "10: two places are named 'depot'"),
        ("km = 12.5", "km = -1", "18: km should be greater than 0, not -1"),
        ("surface", "surfase", "19: unknown key 'surfase'; did you mean 'surface'"),
        ('"chains"', '"chain"', "7: unknown kind 'chain'; did you mean 'chains'"),
        ("litres", "liters", "14: unknown attribute of a drum 'liters'; did you mean 'litres'"),
        ("litres = 12.5", "litres = nan", "14: a drum's litres should be a number from 0"),
        ("closed = true", "capacity = 0", "14: a box holds a list of up to 0 things"),
        ("closed = true", "capacity = 1.5", "14: a box's capacity should be a whole number"),
        ("litres = 12.5", "minutes = 0", "14: a drum's minutes should be above 0"),
        ("y = -3", "", "9: Mühle needs both x and y"),
        ("version = 1", "version = 2", "1: this release reads maps of version 1 only"),
    ],
)
def test_a_bad_map_gets_one_line_with_its_place(text, tmp_path, old, new, complaint):
    (tmp_path / "map.toml").write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(bp.InputError, match=f"map.toml, line {complaint}"):
        Truckworld(map=tmp_path / "map.toml")


@pytest.mark.parametrize(
    "roads, complaint",
    [
        (["AB", "BC"], r"places\[3\]: the place 'D' has no road"),
        (["AB", "CD"], r"places\[2\]: no roads lead from 'A' to 'C'"),
        (["AB", "BA"], r"roads\[1\]: there is a road between B and A already"),
    ],
)
def test_python_values_are_blamed_by_index(roads, complaint):
    map = {
        "places": [{"name": name} for name in "ABCD"],
        "roads": [{"between": tuple(ends), "km": 1} for ends in roads],
    }
    with pytest.raises(bp.InputError, match=complaint):
        Truckworld(map=map)


def test_a_trial_with_too_many_events_is_refused():
    with pytest.raises(bp.InputError, match="storms, over the limit of 200,000"):
        Truckworld(minutes=10**6, dynamism=100)


def test_a_result_folder_notices_that_the_map_has_changed(cli, text, tmp_path):
    path = tmp_path / "map.toml"
    path.write_text(text, encoding="utf-8")
    command = "evaluate", *WORLD, "--map", path, "--agents", "bold,nearby:12", "--trials", 2
    assert cli(*command, "--jobs", 1, "-o", "out").status == 0
    assert {"delivered", "stuck", "empty", "broken"} <= set(pd.read_csv("out/trials.csv"))
    path.write_text(text.replace("km = 12.5", "km = 13"), encoding="utf-8")
    assert "have changed" in cli(*command, "--jobs", 1, "-o", "out").err


def test_a_team_learns_and_is_watched_on_a_map_without_coordinates(cli, text, tmp_path):
    lines = [line for line in text.splitlines() if line[:3] not in ("x =", "y =")]
    (tmp_path / "map.toml").write_text("\n".join(lines), encoding="utf-8")
    world = *WORLD, "--map", "map.toml", "--trucks", 2
    assert cli("learn", *world, "--decisions", 5000, "--jobs", 1, "-o", "table.npz").status == 0
    assert cli("watch", *world, "--agents", "table.npz", "-o", "replay.html").status == 0
    assert "dirt road" in (tmp_path / "replay.html").read_text(encoding="utf-8")
