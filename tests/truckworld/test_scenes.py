"""Small scenes, worked out on paper."""

import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.truckworld import Sensor, Thing, Truckworld


def test_a_dry_drive_takes_its_time_and_fuel(yard):
    world = yard()
    assert world.do("drive", "B")  # 20 km at 40 km/h
    assert (world.time, world.truck.fuel) == (30, pytest.approx(93))
    assert world.do("drive", "C", 1.5)  # 30 km at 90 km/h, on half as much fuel again
    assert (world.time, world.truck.fuel) == (50, pytest.approx(93 - 15.75))
    assert not world.do("drive", "A")


def test_a_truck_without_chains_sticks_half_way_and_the_trial_ends(yard):
    world = yard(sticking=1)
    world.storm("B")
    assert not world.do("drive", "B")  # 10 km at 20 km/h
    assert (world.time, world.truck.fuel) == (30, pytest.approx(96.5))
    assert (world.done, world.truncated, world.measures()["stuck"]) == (True, False, 1)


@pytest.mark.parametrize("fitted", [True, False])
def test_chains_get_it_through_only_on_the_tyres(yard, fitted):
    world = yard("chains", sticking=1)
    world.storm("B")
    assert world.do("grasp", "left", "chains 1")
    assert world.do("put", "left", "tyres" if fitted else "rear")
    assert world.do("drive", "B") == fitted
    assert world.time == (1 + 5 + 60 if fitted else 1 + 1 + 30)


def test_mud_dries_and_paved_roads_only_get_wet(yard):
    world = yard(sticking=1)
    world.storm("B", 60)
    world.do("wait", 179)
    assert world.sense("camera").muddy == {"B": False}  # at 60 + 120
    assert world.do("drive", "B")
    world.storm("C")
    assert world.do("drive", "C")
    assert world.time == 180 + 30 + 40  # 30 km at 45 km/h


def test_the_trial_goes_on_until_the_last_truck_is_empty(yard):
    world = yard(trucks=2, tank=3.5)
    assert not world.do("drive", "B")
    assert (world.time, world.truck.fuel, world.truck.km, world.done) == (15, 0, 10, False)
    assert not world.do("drive", "B")
    assert not world.do("use", "camera")
    assert world.do("use", "radio", "help")
    assert not world.do("drive", "B", truck="truck 2")
    assert (world.done, world.measures()["empty"]) == (True, 2)


def test_a_bought_drum_fills_the_tank_and_keeps_the_rest(yard):
    world = yard(at_b=["machine"], money=1, scale_noise=0)
    world.do("drive", "B")
    assert not world.do("grasp", "left", "machine 1")
    assert world.do("use", "machine 1", "left")
    assert not world.do("use", "machine 1", "right")
    assert world.do("use", "drum 1")
    assert (world.truck.fuel, world.truck.money) == (100, 0)
    assert world.sense("scale", "left") == pytest.approx(10 + 0.8 * 43)


def test_arms_and_bays_hold_only_so_much(yard):
    world = yard("drum", "drum", "drum", "drum", bay_capacity=1)
    for number, bay in (1, "front"), (2, "rear"):
        assert world.do("grasp", "left", f"drum {number}") and world.do("put", "left", bay)
    assert world.do("grasp", "left", "drum 3")
    assert not world.do("grasp", "left", "drum 4")
    assert not any(world.do("put", "left", where) for where in ("front", "rear", "tyres"))
    assert world.do("grasp", "right", "drum 4")


def test_a_closed_box_yields_only_to_the_xray(yard):
    world = yard({"kind": "box", "holds": ["drum"]})
    assert [thing.kind for thing in world.sense("camera").things] == ["box"]
    assert not world.do("grasp", "left", "drum 1")
    assert world.sense("xray", "box 1") == ("drum",)
    assert world.do("use", "box 1", "open") and world.do("grasp", "left", "drum 1")
    assert world.do("grasp", "right", "box 1")
    assert not world.do("put", "right", "box 1")


def test_a_bomb_breaks_what_is_unprotected(yard):
    world = yard(*["drum"] * 3, {"kind": "box", "holds": ["drum"]}, "bomb", at_b=["drum"])
    world.do("grasp", "left", "drum 1"), world.do("put", "left", "front")
    world.do("grasp", "left", "drum 2"), world.do("wait", 26)
    assert world.measures()["broken"] == 0
    world.do("wait", 1)
    assert [name for name, thing in world.things.items() if thing.broken] == ["drum 2", "drum 3"]
    assert not world.do("use", "drum 2")


def test_rain_spoils_a_bomb_in_the_open_but_not_one_in_a_box(yard):
    world = yard("drum", "bomb", {"kind": "box", "holds": ["bomb", "drum"]})
    world.storm("A")
    world.do("wait", 30)
    assert [world.things[f"drum {n}"].broken for n in (1, 2)] == [False, True]


def test_opening_a_box_sets_off_its_bomb(yard):
    world = yard("drum", {"kind": "box", "holds": [{"kind": "bomb", "lit": False}]})
    world.do("wait", 500)
    assert not world.things["drum 1"].broken
    world.do("use", "box 1", "open")
    assert world.things["drum 1"].broken


@pytest.mark.parametrize("life, broken, delivered", [(24, 0, 1), (23, 0, 0), (24, 1, 0)])
def test_a_crate_counts_if_it_is_whole_and_on_time(life, broken, delivered):
    map = {"places": [{"name": "A"}, {"name": "B"}], "roads": [{"between": ["A", "B"], "km": 11}]}
    world = Truckworld(map=map, life=life, minutes=30, storms=0, bombs=0, boxed=0)
    seed = 0
    while world.dispatcher.open["crate 1"].origin != "B":
        world.reset(seed := seed + 1)
    world.things["crate 1"].broken = bool(broken)
    there_and_back = ("drive", "B"), ("grasp", "left", "crate 1"), ("drive", "A")
    for action in *there_and_back, ("put", "left", "ground"):
        assert not world.advance(world.time + world.begin("truck 1", action))
    assert (world.time, world.reward, world.measures()["effectiveness"]) == (24, *[delivered] * 2)


def test_a_user_s_kinds_and_sensors_work_like_ours():
    class Plant(Thing):
        height = 1

        def soak(self, world):
            self.height += 1

    class Ruler(Sensor):
        kind, minutes = "scale", 3

        def read(self, truck, world, target):
            return world.in_reach(truck, target).height

    class Garden(Truckworld):
        kinds, sensors = [Plant], [Ruler]

    places = [{"name": "A", "things": [{"kind": "Plant", "height": 4}]}, {"name": "B", "rain": 0}]
    map = {"places": places, "roads": [{"between": ["A", "B"], "km": 1}]}
    world = Garden(map=map, storms=20, bombs=0)
    world.advance(1000)
    world.advance(1000 + world.begin("truck 1", ("use", "scale", "plant 1")))
    reading = world.look("truck 1").readings[-1]
    assert reading.time == 1003 and 10 < reading.value < 40


@pytest.mark.parametrize(
    "action, complaint",
    [
        ("drive", "'drive' is no action"),
        (("grasp", "middle", "drum 1"), "ARM is 'left' or 'right'"),
        (("wait", 0), "MINUTES is above 0"),
        (("drive", "b"), "unknown place 'b'; did you mean 'B'"),
        (("drive", "B", 2), "speed should be from 0.5 to 1.5, not 2"),
    ],
)
def test_a_malformed_action_gets_one_line(yard, action, complaint):
    with pytest.raises(bp.InputError, match=complaint):
        yard().begin("truck 1", action)


def test_a_misspelt_place_or_a_class_for_a_thing_gets_one_line():
    world = Truckworld()
    for ask in world.is_raining, world.things_at, lambda place: world.add(Thing(), place):
        with pytest.raises(bp.InputError, match="unknown place 'Mil'; did you mean 'Mill'"):
            ask("Mil")
    with pytest.raises(bp.InputError, match="add takes one thing"):
        world.add(Thing, "Mill")
