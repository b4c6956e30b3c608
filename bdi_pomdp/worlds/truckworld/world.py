"""Truckworld, after its description by Hanks, Pollack and Cohen (1993)."""

import heapq
import math
import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.strategies import Rules
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.streams import scramble, uniform
from bdi_pomdp.worlds.truckworld import actions, events, strategies
from bdi_pomdp.worlds.truckworld.beliefs import TruckBeliefs
from bdi_pomdp.worlds.truckworld.devices import SENSORS, Loudspeaker, Radio, Sensor
from bdi_pomdp.worlds.truckworld.dispatcher import Dispatcher
from bdi_pomdp.worlds.truckworld.maps import Catalogue, Item, Map
from bdi_pomdp.worlds.truckworld.planner import DeliveryPlanner
from bdi_pomdp.worlds.truckworld.routes import Router
from bdi_pomdp.worlds.truckworld.scene import TruckScene
from bdi_pomdp.worlds.truckworld.settings import TruckworldSettings, is_night
from bdi_pomdp.worlds.truckworld.things import KINDS, Bomb, Drum, Holder, Thing, uncovered
from bdi_pomdp.worlds.truckworld.truck import Action, Truck, TruckPercept

STORMS, ORDERS, BOMBS, LOTS, TRUCKS = range(5)
# Of what happens in one instant, the trucks' actions come first, in an order drawn from [0, 1).
AFTER_TRUCKS = 1


class Truckworld:
    """Trucks deliver crates by deadlines, on roads that storms turn to mud.

    A subclass may list `kinds` of `Thing` for its maps to name, and `sensors` for every truck.

    Args:
        settings: those of docs/reference/worlds/truckworld.md.

    Example:
        >>> world = Truckworld(storms=0)
        >>> failures = world.advance(world.begin("truck 1", ("drive", "Mill")))
        >>> world.time, world.look("truck 1").place
        (10, 'Mill')
    """

    Settings = TruckworldSettings
    candidates = strategies.CANDIDATES
    edges = strategies.EDGES
    kinds: Sequence[type[Thing]] = ()
    sensors: Sequence[type[Sensor]] = ()

    def __init__(self, **settings: object) -> None:
        self.settings = TruckworldSettings.read(settings)
        for name, listed, base in (("kinds", self.kinds, Thing), ("sensors", self.sensors, Sensor)):
            is_list = isinstance(listed, list | tuple)
            if not (is_list and all(base in getattr(each, "__mro__", ()) for each in listed)):
                raise InputError(f"{name} should list subclasses of {base.__name__}, not {listed}")
        self.catalogue: Catalogue = {kind.kind: kind for kind in (*KINDS, *self.kinds)}
        self.map = Map(self.settings.map, self.catalogue)
        events.check_event_count(self.map, self.settings)
        self._router = Router(self.map)
        self.members = [f"truck {number + 1}" for number in range(self.settings.trucks)]
        self.reset(0)

    def reset(self, seed: int) -> None:
        settings, key = self.settings, partial(scramble, int(seed))
        self.time: float = 0
        self.things: dict[str, Thing] = {}
        self.ground = {place: Holder(place) for place in self.map.places}
        self.gone = Holder(None)
        self.weather = events.Weather(settings)
        self._agenda: list[tuple[float, float, int, Callable[[], object]]] = []
        self._entries, self._lots = 0, key(LOTS)
        self._made: Counter[str] = Counter()
        self._soaked_until: dict[str, float] = {}
        self._failed: list[str] = []
        devices: list[type[Thing]] = [*SENSORS, Loudspeaker, *self.sensors]
        devices += [Radio] * (settings.radio_range > 0)
        self.trucks = {
            name: Truck(name, self.map.depot, settings, devices, key(TRUCKS + number))
            for number, name in enumerate(self.members)
        }
        for name, place in self.map.places.items():
            self._stock(self.ground[name], place.items)
        for storm in events.storms(self.map, settings, random.Random(key(STORMS))):
            self.after(max(storm.begins, 0), partial(self.start_storm, storm))
        for time, where in events.bombs(self.map, settings, random.Random(key(BOMBS))):
            self.after(time, partial(self.add, Bomb(), where))
        self.dispatcher = Dispatcher(self, random.Random(key(ORDERS)))
        self.advance(0)
        for truck in self.trucks.values():
            truck.devices["camera"].use(truck, self, None)

    @property
    def reward(self) -> float:
        return self.dispatcher.delivered

    @property
    def truncated(self) -> bool:
        """Whether the clock, and not the trucks' fate, ends the trial."""
        return not all(truck.stranded for truck in self.trucks.values())

    def look(self, member: Hashable) -> TruckPercept:
        truck = self._truck(member)
        return truck.percept(self.time, self.is_raining(truck.place))

    def begin(self, member: Hashable, action: Action) -> float:
        truck = self._truck(member)
        if truck.busy:
            raise InputError(f"{member} is busy; advance the world to the end of its action first")
        minutes, effect = actions.begin(self, truck, action)
        truck.busy, ends = True, self.time + minutes
        lot = uniform(scramble(self._lots, truck.key), int(ends))
        self._schedule(ends, lot, partial(self._finish, truck, tuple(action), effect))
        return minutes

    def advance(self, time: float) -> list[str]:
        time, agenda = min(time, self.settings.minutes), self._agenda
        while agenda and agenda[0][0] <= time:
            self.time, _, _, happen = heapq.heappop(agenda)
            happen()
        self.time = max(time, self.time)
        self.done = self.time >= self.settings.minutes or not self.truncated
        failed, self._failed = self._failed, []
        return failed

    def planner(self, member: Hashable) -> DeliveryPlanner:
        return DeliveryPlanner(self._truck(member).name, self._router, self.settings)

    def measures(self) -> dict[str, float]:
        fates = [truck.stranded for truck in self.trucks.values()]
        return {
            "effectiveness": self.dispatcher.delivered / self.dispatcher.total,
            "delivered": self.dispatcher.delivered,
            "stuck": fates.count("stuck"),
            "empty": fates.count("empty"),
            "broken": sum(thing.broken for thing in self.things.values()),
            "distance": sum(truck.km for truck in self.trucks.values()),
        }

    def rules(self) -> Rules:
        return strategies.RULES

    def features(self, beliefs: TruckBeliefs, intention: Intention) -> dict[str, float]:
        return strategies.features(beliefs, intention)

    def fingerprint(self) -> dict[str, str]:
        """The content of the map, so that stored results can tell when it has changed."""
        return {"map": self.map.digest}

    def scene(self) -> TruckScene:
        return TruckScene(self)

    # What things and sensors may ask of the world.

    @property
    def is_night(self) -> bool:
        return is_night(self.time)

    def is_raining(self, place: str) -> bool:
        return self.time < self.weather.rain_ends(self._known(place))

    def after(self, minutes: float, function: Callable[[], object]) -> None:
        """Have the function called once so many minutes have passed."""
        if not minutes >= 0:
            raise InputError(f"after needs 0 minutes or more, not {minutes}")
        self._schedule(self.time + minutes, AFTER_TRUCKS, function)

    def add(self, thing: Thing, where: str | Holder) -> Thing:
        """Name a new thing, and put it at a place."""
        if not isinstance(thing, Thing):
            raise InputError(f"add takes one thing, such as Crate(), not {thing!r:.60}")
        holder = where if isinstance(where, Holder) else self.ground[self._known(where)]
        self._made[thing.kind] += 1
        thing.name = f"{thing.kind} {self._made[thing.kind]}"
        self.things[thing.name] = thing
        holder.take(thing)
        thing.appear(self)
        if isinstance(where, str):
            self._rain_on(where)
        return thing

    def remove(self, thing: Thing) -> None:
        """Take a thing out of the world, with all that is in it."""
        self.gone.take(thing)

    def things_at(self, place: str) -> list[Thing]:
        """What is in the open there: on the ground, in trucks' arms, or in open containers."""
        parked = (each for each in self.trucks.values() if each.place == place and not each.trip)
        held = [thing for truck in parked for thing in truck.in_arms]
        return list(uncovered(self.ground[self._known(place)].things + held))

    def things_near(self, thing: Thing) -> list[Thing]:
        """What no closed container or bay parts from the thing, itself included."""
        holder = thing.holder
        while isinstance(holder.owner, Thing) and not holder.owner.closed:
            holder = holder.owner.holder
        owner = holder.owner
        if isinstance(owner, Truck) and holder in owner.arms.values():
            return list(uncovered(owner.in_arms)) if owner.trip else self.things_at(owner.place)
        if isinstance(owner, str):
            return self.things_at(owner)
        return [] if holder is self.gone else list(uncovered(holder.things))

    def in_reach(self, truck: Truck, name: object) -> Thing | None:
        """The thing of this name, or the first in this part of the truck, if it can be had."""
        if (part := truck.holders.get(str(name))) is not None:
            return next(iter(part.things), None)
        if (thing := self.things.get(str(name))) is None:
            return None
        owner = thing.holder.owner
        while isinstance(owner, Thing) and not owner.closed:
            owner = owner.holder.owner
        return thing if owner is truck or (owner == truck.place and not truck.trip) else None

    def set_down(self, thing: Thing, place: str) -> None:
        self.ground[place].take(thing)
        if isinstance(thing, Drum) and not thing.litres:
            self.remove(thing)
        self.dispatcher.receive(thing, place)

    def start_storm(self, storm: events.Storm) -> None:
        self.weather.add(storm)
        self._rain_on(storm.place)

    def _known(self, place: str) -> str:
        if not (isinstance(place, str) and place in self.ground):
            raise InputError(unknown("place", place, self.ground))
        return place

    def _truck(self, member: Hashable) -> Truck:
        if (truck := self.trucks.get(str(member))) is None:
            raise InputError(unknown("truck", member, self.trucks))
        return truck

    def _stock(self, holder: Holder, items: Sequence[Item]) -> None:
        for kind, traits, holds in items:
            self._stock(self.add(self.catalogue[kind](**traits), holder).inside, holds)

    def _schedule(self, time: float, rank: float, function: Callable[[], object]) -> None:
        self._entries += 1
        heapq.heappush(self._agenda, (time, rank, self._entries, function))

    def _finish(self, truck: Truck, action: Action, effect: Callable[[], bool]) -> None:
        truck.busy, worked = False, effect()
        truck.outcomes.append((action, worked))
        if not worked:
            self._failed.append(truck.name)
        self._rain_on(truck.place)

    def _rain_on(self, place: str) -> None:
        """Soak each thing in the open once in a storm, also one that comes out during it."""
        if self.is_raining(place):
            ends = self.weather.rain_ends(place)
            for thing in self.things_at(place):
                if self._soaked_until.get(thing.name, -math.inf) < ends:
                    self._soaked_until[thing.name], thing.wet = ends, True
                    thing.soak(self)
