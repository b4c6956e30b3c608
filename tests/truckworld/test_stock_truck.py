"""The stock truck uses what its task needs, and knows only what it has sensed or heard."""

from collections import Counter

import pytest

import bdi_pomdp as bp
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.worlds.truckworld import Truckworld
from bdi_pomdp.worlds.truckworld.events import Storm
from bdi_pomdp.worlds.truckworld.strategies import RULES

QUIET = {"storms": 0, "bombs": 0, "boxed": 0, "camera_noise": 0, "night_noise": 0, "xray_noise": 0}


def two_places(*things, **settings):
    places = [{"name": "A", "things": things}, {"name": "B"}]
    roads = [{"between": ["A", "B"], "km": 20, "surface": "dirt"}]
    one_order = {"gestation": 10**9, "life": 300, "minutes": 300}
    return Truckworld(map={"places": places, "roads": roads}, **QUIET | one_order | settings)


def start(world, strategy, origin="B"):
    seed = 0
    while True:
        simulation = Simulation(world, strategy, seed)
        if world.dispatcher.open["crate 1"].origin == origin:
            return simulation
        seed += 1


def actions_in(simulation):
    done = []
    for agent in simulation.decisions():
        done += [action for action, worked in agent.beliefs.now.outcomes if worked]
        agent.decide()
    return done


def test_one_delivery_step_by_step():
    world = two_places()
    assert actions_in(start(world, Bold())) == [
        *[("drive", "B"), ("use", "camera"), ("grasp", "left", "crate 1")],
        *[("put", "left", "front"), ("drive", "A"), ("use", "camera")],
        *[("grasp", "left", "crate 1"), ("put", "left", "ground")],
    ]
    assert world.measures()["effectiveness"] == 1


@pytest.mark.parametrize(
    "strategy, things, delivered, stuck",
    [
        (Bold(), ["chains"], 0, 1),
        (RULES["mud"], ["chains"], 1, 0),
        (RULES["mud"], [{"kind": "machine", "sells": "chains"}], 1, 0),
        (RULES["mud"], [], 0, 0),
    ],
)
def test_a_storm_after_the_plan_was_made(strategy, things, delivered, stuck):
    world = two_places(*things, sticking=1)
    simulation = start(world, strategy)
    world.after(20, lambda: world.start_storm(Storm("B", 20, 300)))
    simulation.run()
    assert (world.reward, world.measures()["stuck"]) == (delivered, stuck)


def test_mud_is_not_known_before_it_is_seen():
    world = two_places(sticking=0)
    simulation = start(world, Bold())
    world.start_storm(Storm("B", 0, 300))
    for agent in simulation.decisions(3):
        has_looked = agent.beliefs.now.place == "B"
        assert bool(agent.beliefs.muddy_roads()) == has_looked
        agent.decide()
    assert has_looked


@pytest.mark.parametrize("origin", "AB")
def test_it_xrays_a_box_and_leaves_the_bomb_shut(origin):
    world = two_places("drum", boxed=1)
    done = actions_in(start(world, Bold(), origin))
    assert ("use", "xray", "box 1") in done
    assert (world.reward, sum(action[-1] == "open" for action in done)) == (1, 1)


def test_after_a_wrong_xray_it_tries_the_other_box():
    world = two_places(boxed=1, xray_noise=1)
    for seed in range(6):
        Simulation(world, Bold(), seed).run()
        assert world.reward == 1


@pytest.mark.parametrize("strategy", [Bold(), Cautious()])
@pytest.mark.parametrize("supply", ["machine", "drum"])
def test_it_refuels_and_weighs_what_is_left(strategy, supply):
    world = two_places(supply, tank=30, gestation=90, minutes=700, planning_cost=0)
    done = actions_in(start(world, strategy))
    assert ("use", "scale", "left") in done
    assert world.measures()["distance"] * 0.35 > 30 and not world.measures()["empty"]


def test_without_fuel_enough_it_stays_at_home():
    world = two_places(tank=10)
    assert start(world, Bold()).run()
    assert world.measures()["distance"] == 0


@pytest.mark.parametrize("radio_range, device", [(30, "radio"), (0, "loudspeaker")])
def test_trucks_agree_on_who_goes(radio_range, device):
    world = two_places(trucks=3, radio_range=radio_range)
    done = actions_in(start(world, RULES["spoilt"]))
    assert {action[1] for action in done if action[0] == "use"} == {"camera", device}
    assert sorted(truck.km for truck in world.trucks.values()) == [0, 0, 40]


def test_ties_between_trucks_go_by_turns():
    world = two_places(trucks=3)
    agents = Simulation(world, Bold()).agents
    winners = Counter()
    for agent in agents:
        agent.perceive()
        crates = dict.fromkeys((f"crate {number}" for number in range(6)), 5.0)
        beliefs = agent.beliefs
        beliefs.rival_bids = {name: crates for name in world.members if name != beliefs.name}
        winners[beliefs.name] = sum(not beliefs.is_outbid(crate, 5.0) for crate in crates)
    assert list(winners.values()) == [2, 2, 2]


@pytest.mark.parametrize("radio_range, told", [(20, True), (19, False)])
def test_a_truck_hears_of_mud_only_in_range(radio_range, told):
    world = two_places("chains", trucks=2, radio_range=radio_range, minutes=60)
    simulation = start(world, RULES["spoilt"])
    world.after(20, lambda: world.start_storm(Storm("B", 20, 300)))
    simulation.run()
    (at_home,) = (agent for agent in simulation.agents if agent.beliefs.now.place == "A")
    assert bool(at_home.beliefs.muddy_roads()) == told


def test_a_rules_kilometres_may_be_a_fraction_but_not_zero():
    nearby = Truckworld().rules()["nearby:KM"]
    assert nearby(2.5).km == 2.5
    with pytest.raises(bp.InputError, match="above 0"):
        nearby(0)
