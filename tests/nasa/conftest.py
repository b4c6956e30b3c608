import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.nasa.world import NasaTileworld

FLAWLESS = {"dynamism": 0, "grasp_failure": 0, "move_failure": 0}


@pytest.fixture
def scene():
    """A world with the agent and the tiles on given cells, where by default nothing goes wrong."""

    def make(agent, tiles, goal="4,0", **settings):
        world = NasaTileworld(**FLAWLESS | settings, grid=5, tiles=len(tiles), goal=goal)
        world.agent, world.tiles = agent, set(tiles)
        return world

    return make


@pytest.fixture(scope="session")
def controller():
    """For the default settings, but to a looser tolerance."""
    return bp.compile(world="nasa", tolerance=0.02, threads=1)
