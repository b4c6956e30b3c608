import pytest

from bdi_pomdp.worlds.truckworld import Truckworld
from bdi_pomdp.worlds.truckworld.events import Storm

QUIET = {"storms": 0, "bombs": 0, "boxed": 0, "camera_noise": 0, "night_noise": 0, "xray_noise": 0}


class Yard(Truckworld):
    """A quiet world to drive by hand: A -- 20 km of dirt -- B -- 30 km paved -- C."""

    def __init__(self, *things, at_b=(), seed=0, **settings):
        places = [{"name": "A", "things": things}, {"name": "B", "things": at_b}, {"name": "C"}]
        roads = [
            {"between": ["A", "B"], "km": 20, "surface": "dirt"},
            {"between": ["B", "C"], "km": 30},
        ]
        super().__init__(**{"map": {"places": places, "roads": roads}, **QUIET, **settings})
        self.reset(seed)

    def reset(self, seed):
        """Without the first order's crate, so that a scene holds only what it names."""
        super().reset(seed)
        self.remove(self.things["crate 1"])
        self.truck = self.trucks["truck 1"]

    def do(self, *action, truck="truck 1"):
        return truck not in self.advance(self.time + self.begin(truck, action))

    def sense(self, *use):
        assert self.do("use", *use)
        return self.look("truck 1").readings[-1].value

    def storm(self, place, minutes=60):
        self.start_storm(Storm(place, self.time, self.time + minutes))


@pytest.fixture(scope="session")
def yard():
    return lambda *things, **settings: Yard(*things, **{"gestation": 10**9, **settings})
