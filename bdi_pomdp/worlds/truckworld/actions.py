"""What a truck can do. Beginning an action touches only that truck; its effect comes at its end."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.streams import scramble, uniform
from bdi_pomdp.worlds.truckworld.maps import Road
from bdi_pomdp.worlds.truckworld.things import Chains, Holder, gross_weight, uncovered
from bdi_pomdp.worlds.truckworld.truck import ARMS, GROUND, TYRES, Action, Trip, Truck

if TYPE_CHECKING:
    from bdi_pomdp.worlds.truckworld.world import Truckworld

PAVED_KPH, WET_KPH, DIRT_KPH, CHAINS_KPH, MUD_KPH = 60, 45, 40, 30, 20
LITRES_PER_KM = 0.35
SLOWEST, FASTEST = 0.5, 1.5
LIFT_KG = 200
HANDLING_MINUTES, CHAINS_MINUTES = 1, 5

# The minutes that an action takes, and its effect, which says whether it worked.
Begun = tuple[float, Callable[[], bool]]
_SUCCEED, _FAIL = partial(bool, True), partial(bool, False)


def begin(world: "Truckworld", truck: Truck, action: Action) -> Begun:
    minutes: float
    match action:
        case ("drive", str(place)):
            return _drive(world, truck, place, 1)
        case ("drive", str(place), Real() as speed):
            return _drive(world, truck, place, float(speed))
        case ("grasp", str(arm), str(name)) if arm in ARMS:
            thing = world.in_reach(truck, name)
            minutes = CHAINS_MINUTES if thing in truck.tyres.things else HANDLING_MINUTES
            return minutes, partial(_grasp, world, truck, truck.arms[arm], name)
        case ("put", str(arm), str(where)) if arm in ARMS:
            minutes = CHAINS_MINUTES if where == TYRES else HANDLING_MINUTES
            return minutes, partial(_put, world, truck, truck.arms[arm], where)
        case ("use", str(name), *target) if len(target) <= 1:
            thing = truck.devices.get(name) or world.in_reach(truck, name)
            minutes = 1 if thing is None else thing.minutes
            if not 0 < minutes < math.inf:
                raise InputError(f"using {name} should take over 0 minutes, not {minutes}")
            return minutes, partial(_use, world, truck, name, *target)
        case ("wait", Real() as wait) if 0 < float(wait) < math.inf:
            return float(wait), _SUCCEED
    raise InputError(
        f"{action!r:.80} is no action; give ('drive', PLACE), ('grasp', ARM, THING), "
        "('put', ARM, WHERE), ('use', THING, TARGET) or ('wait', MINUTES), "
        "where ARM is 'left' or 'right' and MINUTES is above 0"
    )


def driving_minutes(road: Road, chains: bool, muddy: bool, wet: bool = False) -> float:
    kph = MUD_KPH if muddy else CHAINS_KPH if chains else DIRT_KPH if road.dirt else PAVED_KPH
    return 60 * road.km / (min(kph, WET_KPH) if wet else kph)


def _drive(world: "Truckworld", truck: Truck, place: str, speed: float) -> Begun:
    if place not in world.map.places:
        raise InputError(unknown("place", place, world.map.places))
    if not SLOWEST <= speed <= FASTEST:
        raise InputError(f"a drive's speed should be from {SLOWEST} to {FASTEST}, not {speed:g}")
    road, now = world.map.roads[truck.place].get(place), world.time
    if road is None or truck.stranded:
        return 1, _FAIL
    muddy, chains = world.weather.is_muddy(road, now), truck.has_chains_on
    litres = road.km * LITRES_PER_KM * speed
    share, fate = (1.0, None) if truck.fuel >= litres else (truck.fuel / litres, "empty")
    # Drawn by road and hour, so that agents who are compared meet the same ruts.
    rut = uniform(scramble(truck.key, road.number), int(now // 60))
    if muddy and not chains and rut < world.settings.sticking and share > 0.5:
        share, fate = 0.5, "stuck"
    whole = driving_minutes(road, chains, muddy, world.weather.is_wet(road, now)) / speed
    minutes = max(math.ceil(whole * share), 1)
    truck.trip = Trip(place, now, now + minutes, share)
    return minutes, partial(_arrive, truck, place, road.km * share, litres * share, fate)


def _arrive(truck: Truck, place: str, km: float, litres: float, fate: str | None) -> bool:
    truck.km += km
    truck.fuel = 0 if fate == "empty" else truck.fuel - litres
    truck.stranded = fate
    if fate is None:
        truck.place, truck.trip = place, None
    return fate is None


def _grasp(world: "Truckworld", truck: Truck, arm: Holder, name: str) -> bool:
    thing = world.in_reach(truck, name)
    if thing is None or not arm.has_room or gross_weight(thing) > LIFT_KG:
        return False
    arm.take(thing)
    return True


def _put(world: "Truckworld", truck: Truck, arm: Holder, where: str) -> bool:
    if not arm.things:
        return False
    thing = arm.things[0]
    if where == GROUND and truck.trip is None:
        world.set_down(thing, truck.place)
        return True
    if (holder := truck.holders.get(where)) is None:
        container = world.in_reach(truck, where)
        if container is None or container.closed or container in uncovered([thing]):
            return False
        holder = container.inside
    if not holder.has_room or (holder is truck.tyres and not isinstance(thing, Chains)):
        return False
    holder.take(thing)
    return True


def _use(world: "Truckworld", truck: Truck, name: str, target: object = None) -> bool:
    thing = truck.devices.get(name) or world.in_reach(truck, name)
    if thing is None or thing.broken:
        return False
    # A truck that is stranded between places can still call the others.
    if truck.stranded and name != "radio":
        return False
    return thing.use(truck, world, target) is not False
