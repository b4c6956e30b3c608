"""What holds whatever the trucks do."""

import pickle
import random
from collections import Counter

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.worlds.truckworld import Truckworld
from bdi_pomdp.worlds.truckworld.events import Order
from bdi_pomdp.worlds.truckworld.things import Drum

SEEDS = st.integers(0, 2**32)
THINGS = [
    *("drum", "chains", "bomb", "machine", "crate"),
    {"kind": "machine", "sells": "box"},
    {"kind": "box", "holds": ["drum", "box"]},
    {"kind": "box", "closed": False, "capacity": 1},
]


@st.composite
def worlds(draw, trucks=(1, 3)):
    dice = random.Random(draw(SEEDS))
    count = draw(st.integers(2, 5))
    places = [{"name": f"P{at}", "things": dice.choices(THINGS, k=5)} for at in range(count)]
    roads = [
        {
            "between": [f"P{at}", f"P{dice.randrange(at)}"],
            "km": dice.randint(1, 9),
            "surface": dice.choice(["paved", "dirt"]),
        }
        for at in range(1, count)
    ]
    world = Truckworld(
        map={"places": places, "roads": roads},
        trucks=draw(st.integers(*trucks)),
        minutes=150,
        dynamism=dice.choice([1, 4]),
        planning_cost=dice.choice([0, 0.7, 3]),
        storms=10,
        bombs=5,
        boxed=0.5,
        tank=dice.choice([4, 12, 60]),
        money=dice.choice([0, 3]),
        bay_capacity=dice.choice([1, 2]),
        radio_range=dice.choice([0, 5, 10]),
    )
    world.reset(draw(SEEDS))
    return world


def any_action(world, truck, dice):
    """Mostly of things that are near, so that many actions work."""
    near = world.things_at(truck.place) + truck.holders["front"].things
    thing = dice.choice([*(each.name for each in near), "tyres", dice.choice(list(world.things))])
    arm = dice.choice(["left", "right"])
    return dice.choice(
        [
            ("drive", dice.choice(list(world.map.roads[truck.place]))),
            *[("grasp", arm, thing)] * 3,
            *[("put", arm, where) for where in (thing, "front", "tyres", "ground")],
            *[("use", thing, target) for target in (arm, "open", "close")],
            ("use", arm),
            ("use", dice.choice(list(truck.devices)), thing),
        ]
    )


def play(world, seed, turn=list):
    """Let the trucks act at random, and yield after each minute."""
    dice = {name: random.Random(f"{seed} {name}") for name in world.members}
    while not world.done:
        free = [truck for truck in world.trucks.values() if not truck.busy]
        chosen = [(truck.name, any_action(world, truck, dice[truck.name])) for truck in free]
        for name, action in turn(chosen):
            world.begin(name, action)
        world.advance(world.time + 1)
        yield


def contents(holder):
    assert len(holder.things) <= holder.capacity
    for thing in holder.things:
        assert thing.holder is holder
        yield thing.name
        yield from contents(thing.inside)


def fuel_in(world):
    drums = sum(thing.litres for thing in world.things.values() if isinstance(thing, Drum))
    return drums + sum(truck.fuel + 0.35 * truck.km for truck in world.trucks.values())


@settings(max_examples=25)
@given(worlds(), SEEDS)
def test_things_and_fuel_are_conserved_and_capacities_hold(world, seed):
    trucks, known = world.trucks.values(), set()
    parts = [holder for truck in trucks for holder in truck.holders.values()]
    for _ in play(world, seed):
        holders = *world.ground.values(), *parts, world.gone
        assert Counter(name for each in holders for name in contents(each)) == Counter(
            list(world.things)
        )
        assert known <= (known := set(world.things))
        assert all(0 <= each.fuel <= world.settings.tank and each.money >= 0 for each in trucks)
        drums = sum(isinstance(thing, Drum) for thing in world.things.values())
        assert abs(fuel_in(world) - 50 * drums - world.settings.tank * len(trucks)) < 1e-6


def history(world, seed, turn):
    return [[world.look(name) for name in world.members] for _ in play(world, seed, turn)]


@settings(max_examples=15)
@given(worlds(trucks=(2, 3)), SEEDS)
def test_the_order_in_which_trucks_are_asked_changes_nothing(world, seed):
    twin = pickle.loads(pickle.dumps(world))
    assert history(world, seed, list) == history(twin, seed, reversed)


def test_trucks_that_grasp_together_win_equally_often(yard):
    world, wins = yard("drum", trucks=3), Counter()
    for seed in range(450):
        world.reset(seed)
        for name in world.members:
            world.begin(name, ("grasp", "left", "drum 1"))
        (winner,) = set(world.members) - set(world.advance(1))
        wins[winner] += 1
    assert all(abs(wins[name] - 150) < 4 * 10 for name in world.members)


@settings(max_examples=40)
@given(worlds(trucks=(2, 3)), st.data())
def test_a_message_reaches_exactly_the_trucks_in_range(world, data):
    speaker, *others = world.trucks.values()
    for truck in world.trucks.values():
        truck.place = data.draw(st.sampled_from(list(world.map.places)))
    device = data.draw(st.sampled_from(["radio", "loudspeaker"]))
    failed = world.advance(world.begin(speaker.name, ("use", device, "hello")))
    assert bool(failed) == (device == "radio" and not world.settings.radio_range)
    graph = nx.Graph(
        (*r.ends, {"km": r.km}) for to in world.map.roads.values() for r in to.values()
    )
    reach = world.settings.radio_range if device == "radio" else 0
    for truck in speaker, *others:
        km = nx.shortest_path_length(graph, speaker.place, truck.place, "km")
        heard = (speaker.name, device, "hello") in world.look(truck.name).messages
        assert heard == (truck is not speaker and km <= reach and not failed)


def test_a_loudspeaker_does_not_reach_a_truck_that_has_left(yard):
    world = yard(trucks=2)
    world.begin("truck 2", ("drive", "B"))
    world.do("use", "loudspeaker", "wait!")
    assert {message.sender for message in world.look("truck 2").messages} == {"dispatcher"}


@settings(max_examples=20)
@given(worlds(), SEEDS, st.sampled_from([Bold(), Cautious()]))
def test_stock_trucks_finish_and_a_seed_repeats(world, seed, strategy):
    results = []
    for _ in range(2):
        simulation = Simulation(world, strategy, seed)
        assert simulation.run(cap=151 * len(world.members))
        results.append(world.measures())
    assert results[0] == results[1]
    assert 0 <= results[0]["effectiveness"] <= 1


def test_orders_and_storms_do_not_depend_on_the_trucks():
    def witnessed(strategy):
        world = Truckworld(minutes=500, storms=3, sticking=0)
        simulation, orders = Simulation(world, strategy, 5), set()
        for agent in simulation.decisions():
            orders |= {m.content for m in agent.beliefs.now.messages if isinstance(m[2], Order)}
            agent.decide()
        early = {order for order in orders if order.offered < 400}
        return early, [world.weather.rain_ends(place) for place in world.map.places]

    assert witnessed(Bold()) == witnessed(Cautious())
