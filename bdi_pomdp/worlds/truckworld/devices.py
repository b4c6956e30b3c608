"""What is mounted on a truck: sensors, a radio and a loudspeaker. Each is a thing to use."""

from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.worlds.truckworld.settings import camera_noise_at
from bdi_pomdp.worlds.truckworld.things import COLOURS, KINDS, Machine, Thing, gross_weight
from bdi_pomdp.worlds.truckworld.truck import Message, Reading, Truck

if TYPE_CHECKING:
    from bdi_pomdp.worlds.truckworld.world import Truckworld


class Sensor(Thing):
    """A thing whose use gives a reading, which the truck finds in its next percept.

    A subclass needs `read`, and draws its noise from `truck.random`.

    Args:
        traits: as for `Thing`.

    Example:
        >>> from bdi_pomdp.worlds.truckworld import Truckworld
        >>> class Dipstick(Sensor):
        ...     def read(self, truck, world, target):
        ...         return truck.fuel
        >>> class Equipped(Truckworld):
        ...     sensors = (Dipstick,)
        >>> world = Equipped()
        >>> failures = world.advance(world.begin("truck 1", ("use", "dipstick")))
        >>> world.look("truck 1").readings[-1].value
        100
    """

    def read(self, truck: Truck, world: "Truckworld", target: object) -> object:
        """What the sensor reports. None says that it cannot be used so, and the action fails."""
        raise NotImplementedError(f"the sensor {type(self).__name__} needs a method read")

    def use(self, truck: Truck, world: "Truckworld", target: object) -> bool:
        if (value := self.read(truck, world, target)) is not None:
            truck.readings.append(Reading(self.kind, target, value, world.time, truck.place))
        return value is not None


class Sighting(NamedTuple):
    name: str
    kind: str
    colour: str
    broken: bool
    closed: bool
    sells: str | None


class Picture(NamedTuple):
    things: tuple[Sighting, ...]
    muddy: dict[str, bool]
    """For each dirt road out, by the place that it leads to, whether it looks muddy."""


class Camera(Sensor):
    def read(self, truck: Truck, world: "Truckworld", target: object) -> Picture:
        noise, chance = camera_noise_at(world.time, world.settings), truck.random.random
        seen = []
        for thing in world.things_at(truck.place):
            colour = thing.colour
            if chance() < noise and colour in COLOURS:
                beside = COLOURS.index(colour) + truck.random.choice((-1, 1))
                colour = COLOURS[beside % len(COLOURS)]
            sells = thing.sells if isinstance(thing, Machine) else None
            seen.append(Sighting(thing.name, thing.kind, colour, thing.broken, thing.closed, sells))
        muddy = {
            end: world.weather.is_muddy(road, world.time) != (chance() < noise)
            for end, road in world.map.roads[truck.place].items()
            if road.dirt
        }
        return Picture(tuple(seen), muddy)


class Sonar(Sensor):
    """Whether any object lies at the target: this place, or one at the end of a road from it."""

    def read(self, truck: Truck, world: "Truckworld", target: object) -> bool | None:
        place = truck.place if target is None else str(target)
        if place != truck.place and place not in world.map.roads[truck.place]:
            return None
        phantom = truck.random.random() < world.settings.sonar_noise
        return bool(world.ground[place].things) or phantom


class Scale(Sensor):
    """The kilograms of a thing that an arm holds."""

    def read(self, truck: Truck, world: "Truckworld", target: object) -> float | None:
        thing = world.in_reach(truck, target)
        if thing is None or not truck.holds(thing):
            return None
        return truck.random.gauss(gross_weight(thing), world.settings.scale_noise)


class Xray(Sensor):
    """The kinds of the things in a container."""

    minutes = 2

    def read(self, truck: Truck, world: "Truckworld", target: object) -> tuple[str, ...] | None:
        if (container := world.in_reach(truck, target)) is None:
            return None
        return tuple(
            truck.random.choice([other.kind for other in KINDS if other.kind != thing.kind])
            if truck.random.random() < world.settings.xray_noise
            else thing.kind
            for thing in container.inside.things
        )


class Loudspeaker(Thing):
    """Says its target, which may be any value, to the other trucks that stand at this place."""

    def use(self, truck: Truck, world: "Truckworld", target: object) -> bool:
        for other in world.trucks.values():
            if other is not truck and self.reaches(truck, other, world):
                other.messages.append(Message(truck.name, self.kind, target))
        return True

    def reaches(self, truck: Truck, other: Truck, world: "Truckworld") -> bool:
        return truck.trip is None and other.trip is None and other.place == truck.place


class Radio(Loudspeaker):
    """The same, to all trucks in range. One on a road counts as at the place that it left."""

    def reaches(self, truck: Truck, other: Truck, world: "Truckworld") -> bool:
        return world.map.km_between(truck.place, other.place) <= world.settings.radio_range


SENSORS: tuple[type[Sensor], ...] = Camera, Sonar, Scale, Xray
