"""Small maps, and ways to run Phoenix on them by hand."""

import numpy as np

from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.phoenix.beliefs import Work
from bdi_pomdp.worlds.phoenix.world import Phoenix

CALM = {"wind_speed": 0}


def meadow(width, height=None, station=None, **layers):
    """Level grass, with a station at (x, y)."""
    shape = height or width, width
    if station:
        layers["stations"] = marked(shape, station)
    return {"cover": np.full(shape, "grass", "U6"), **layers}


def marked(shape, *places):
    layer = np.zeros(shape, bool)
    for x, y in places:
        layer[y, x] = True
    return layer


def lit(map, x, y, weather=CALM, later=None, **settings):
    script = {0: {"x": x, "y": y, **weather}, **(later or {})}
    return Phoenix(map=map, script=script, **{"bulldozers": 1, "watchtowers": 1} | settings)


def caught(world, x, y):
    """The minute at which a cell caught."""
    return 5 * world.fire.burnt.get(world.terrain.cell(x, y), np.inf)


def do(world, kind, x, y, member="bulldozer_1"):
    """One action, to its end. Returns its minutes, or None if it failed."""
    duration = world.begin(member, Work(kind, world.terrain.cell(x, y)))
    return None if member in world.advance(world.time + duration) else 5 * duration


def run(world, agent="breach", seed=0):
    simulation = Simulation(world, strategy_for(agent, world), seed)
    assert simulation.run(100_000)
    return simulation.measures()
