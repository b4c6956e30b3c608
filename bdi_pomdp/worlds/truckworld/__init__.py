"""Truckworld, and the base classes for kinds of object and sensor of your own."""

from bdi_pomdp.worlds.truckworld.devices import Sensor
from bdi_pomdp.worlds.truckworld.things import Thing
from bdi_pomdp.worlds.truckworld.world import Truckworld

__all__ = ["Sensor", "Thing", "Truckworld"]
