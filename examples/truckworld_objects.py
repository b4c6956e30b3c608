"""Give Truckworld your own places and roads, a new kind of object and a new sensor."""

import bdi_pomdp as bp
from bdi_pomdp.worlds.truckworld import Sensor, Thing, Truckworld


class RainBarrel(Thing):
    """Each storm adds to it, and a truck that uses it pours it out."""

    litres = 0

    def soak(self, world):
        self.litres += 15

    def use(self, truck, world, target):
        self.litres = 0


class Dipstick(Sensor):
    """The litres in a thing, give or take one. It is harder to read at night."""

    def read(self, truck, world, target):
        thing = world.in_reach(truck, target)
        if hasattr(thing, "litres"):
            return truck.random.gauss(thing.litres, 3 if world.is_night else 1)
        return None


class Island(Truckworld):
    kinds = (RainBarrel,)
    sensors = (Dipstick,)


MAP = {
    "places": [
        {"name": "Harbour", "things": ["chains", {"kind": "machine", "sells": "drum"}]},
        {"name": "Village"},
        {"name": "Orchard", "rain": 20, "things": [{"kind": "rain barrel", "litres": 5}]},
    ],
    "roads": [
        {"between": ["Harbour", "Village"], "km": 12},
        {"between": ["Harbour", "Orchard"], "km": 20},
        {"between": ["Village", "Orchard"], "km": 6, "surface": "dirt"},
    ],
}

if __name__ == "__main__":
    # Drive one truck by hand.
    world = Island(map=MAP)
    measure = "use", "dipstick", "rain barrel 1"
    for action in ("drive", "Orchard"), ("wait", 600), measure, ("use", "rain barrel 1"), measure:
        world.advance(world.time + world.begin("truck 1", action))
    for reading in world.look("truck 1").readings:
        if reading.sensor == "dipstick":
            print(f"minute {reading.time:g}: about {reading.value:.0f} litres")

    # The stock trucks deliver on any map.
    trials = bp.evaluate(world=Island, map=MAP, agents=["bold", "spoilt"], trials=3, jobs=1)
    print(trials.groupby("agent")[["effectiveness", "stuck"]].mean())
