"""What users give Phoenix, and the verbs on it."""

from pathlib import Path

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.phoenix.world import Phoenix
from tests.phoenix.scenes import meadow, run

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCRIPT = {
    0: {"wind_speed": 12.5, "wind_from": "W", "x": 3, "y": 4},
    45: {"wind_from": 315},
    90: [{"moisture": 20}, {"x": 7, "y": 1}],
}


def refusal(**settings):
    with pytest.raises(bp.InputError) as raised:
        Phoenix(**{"map": meadow(9)} | settings)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_stored_files_give_the_trial_that_python_values_do():
    cover = np.zeros((9, 9), int)
    cover[:, 6:] = 2
    layers = {"cover": cover, "elevation": 5 * np.indices((9, 9))[0], "buildings": np.eye(9)}
    stored = Phoenix(map=FIXTURES / "phoenix-map-1.npz", script=FIXTURES / "phoenix-script-1.csv")
    given = Phoenix(map=layers, script=SCRIPT)
    assert stored.fingerprint() == given.fingerprint()
    assert run(stored) == pytest.approx(run(given), nan_ok=True)


def test_a_script_may_come_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "script.csv").write_bytes(
        "\ufeffA bad day\r\n\r\nMinute;X;Y;Wind Speed;Wind from;Moisture;Note\r\n"
        "0;3;4;12,5; w;;dawn\r\n;;;;;;\r\n45;;;;NW\r\n90;7;1;;;20;\r\n".encode()
    )
    scripts = [Phoenix(map=meadow(9), script=each).fingerprint() for each in (path, SCRIPT)]
    assert scripts[0] == scripts[1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"map": meadow(9, roads=np.zeros((9, 8)))}, "cover is (9, 9) and roads is (9, 8)"),
        ({"map": {"cover": [["grass", "lava"]]}}, "unknown ground cover 'lava' at x 1, y 0"),
        ({"map": {"cover": [[0], [1.5]]}}, "unknown ground cover 1.5 at x 0, y 1"),
        ({"map": {"cover": [[0], [1, 1]]}}, "rows differ in length"),
        ({"map": {"cover": [0, 1]}}, "needs rows and columns"),
        ({"map": {"roads": [[0]]}}, "no layer cover"),
        ({"map": meadow(9, river=0)}, "did you mean 'rivers'"),
        ({"map": meadow(9, elevation=np.full((9, 9), -9999))}, "elevation -9999 at x 0, y 0"),
        ({"map": meadow(9, buildings=np.full((9, 9), "barn"))}, "other things than numbers"),
        ({"map": meadow(9, 9, (1, 1), rivers=np.eye(9))}, "station at x 1, y 1 is in the water"),
        ({"map": {"cover": np.full((9, 9), "rock")}}, "nothing on the map can burn"),
        ({"map": np.zeros((9, 9))}, "a dict of arrays"),
        ({"map": "nowhere.npz"}, "cannot read nowhere.npz"),
        ({"map": __file__}, "is not an .npz file"),
        ({"bulldozers": 78}, "need 82 cells of land, but the map has 81"),
        ({"script": {9: {"x": 1, "y": 1}, 3: {"moisture": 1}}}, "minute 3 comes after minute 9"),
        ({"script": {0: {"x": 9, "y": 1}}}, "x should be a number from 0 to 8, not 9"),
        ({"script": {0: {"x": 1}}}, "needs both x and y"),
        ({"script": {0: {"wind_from": "up"}}}, "or a point such as NW, not 'up'"),
        ({"script": {0: {"windspeed": 1}}}, "did you mean 'wind_speed'"),
        ({"script": [{"minute": 0}]}, "a dict by minute"),
        ({"script": {"minute": 0}}, "a dict by minute"),
        ({"script": {}}, "no events"),
        ({"map": meadow(9, rivers=np.eye(9)), "script": {0: {"x": 2, "y": 2}}}, "water or rock"),
    ],
)
def test_bad_input_gets_one_line(settings, words):
    assert words in refusal(**settings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("minute,x,y\n30,1,1\n\n20,2,2\n", "line 4: minute 20 comes after minute 30"),
        ("minute,x,y\n,1,1\n", "line 2: the minute is missing"),
        ("minute,rain\n0,1\n", "line 1: unknown column 'rain'"),
        ("minute,x,X\n0,1,1\n", "line 1: two columns are named 'x'"),
        ("x,y\n1,1\n", "line 1: no column 'minute'"),
    ],
)
def test_a_fault_in_a_script_is_named_with_its_line(tmp_path, text, words):
    (path := tmp_path / "script.csv").write_text(text, encoding="utf-8")
    assert f"{path}, {words}" in refusal(script=path)


def test_a_map_is_never_unpickled(tmp_path):
    np.savez(path := tmp_path / "map.npz", cover=np.full((9, 9), "grass", object))
    assert "dtype object" in refusal(map=path)


def test_a_setting_that_a_map_or_a_script_overrides_gets_a_note():
    with pytest.warns(bp.Note) as notes:
        Phoenix(map=meadow(9), script=SCRIPT, grid=30, fires=5, wind_shift=0)
    assert [str(note.message).split()[0] for note in notes] == ["grid", "wind_shift", "fires"]


def test_a_script_that_outlasts_the_trial_gets_a_note():
    with pytest.warns(bp.Note, match="runs to minute 90, but a trial ends at 60"):
        Phoenix(map=meadow(9), script=SCRIPT, hours=1)


def test_a_stored_experiment_notices_that_its_map_has_changed(tmp_path):
    def burnt(cover):
        np.savez(path := tmp_path / "map.npz", cover=np.full((9, 9), cover))
        settings, output = {"map": str(path), "script": SCRIPT, "hours": 2}, tmp_path / "results"
        rows = bp.evaluate(world="phoenix", agents=["idle"], trials=1, output=output, **settings)
        return rows.area_burnt.item()

    in_grass = burnt("grass")
    with pytest.warns(bp.Note, match="have changed, so its trials run again"):
        assert burnt("forest") < in_grass


def test_it_passes_the_checks_and_can_be_drawn():
    bp.check_world("phoenix", grid=24, hours=2)
    world = Phoenix(grid=24, hours=2)
    run(world)
    scene = world.scene()
    ground = [place for role, places, _ in list(scene.backdrop())[:6] for place in places]
    assert sorted(ground) == [(x, y) for x in range(24) for y in range(24)]
    drawn = {role: places for role, places, _ in scene.frame(None, None)}
    assert len(drawn["burnt"]) + len(drawn["fire"]) == world.measures()["area_burnt"]


def test_a_scripts_minutes_may_be_text_as_toml_keeps_them():
    fire, gust = {"x": 3, "y": 4}, {"wind_speed": 30}
    text = Phoenix(map=meadow(9), script={"0": fire, "7.5": gust})
    numbers = Phoenix(map=meadow(9), script={0: fire, 7.5: gust})
    assert text.fingerprint() == numbers.fingerprint()
