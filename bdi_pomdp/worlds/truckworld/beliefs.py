"""What the stock driver believes. Beyond the roads, all of it comes from percepts."""

import math
from typing import NamedTuple

from bdi_pomdp.worlds.truckworld.devices import Picture, Sighting
from bdi_pomdp.worlds.truckworld.events import Closed, Order
from bdi_pomdp.worlds.truckworld.maps import Road
from bdi_pomdp.worlds.truckworld.routes import Router
from bdi_pomdp.worlds.truckworld.settings import TruckworldSettings, camera_noise_at
from bdi_pomdp.worlds.truckworld.things import EMPTY_DRUM_KG, KG_PER_LITRE
from bdi_pomdp.worlds.truckworld.truck import LEFT, Action, Reading, TruckPercept

# The chance of mud on a dirt road of which nothing is known, and that from which it is shunned.
USUAL_MUD, LIKELY_MUD = 0.1, 0.2


class MudReport(NamedTuple):
    time: float
    chance: float


class Bulletin(NamedTuple):
    """What a stock truck tells the others."""

    bids: dict[str, float]
    """For each crate that it means to deliver, when it expects to have collected it."""
    mud: dict[Road, MudReport]


class TruckBeliefs:
    def __init__(
        self, name: str, router: Router, settings: TruckworldSettings, percept: TruckPercept
    ) -> None:
        self.name, self.router, self.settings = name, router, settings
        self.now = percept
        # The open orders, less those whose crate is known to be broken or gone.
        self.orders: dict[str, Order] = {}
        self.mud: dict[Road, MudReport] = {}
        # The machines, drums and chains at each place, and the litres in drums that were weighed.
        self.supplies: dict[str, list[Sighting]] = {}
        self.litres: dict[str, float] = {}
        self.last_picture = "", -math.inf
        # For a boxed crate, the box to open next.
        self.box: dict[str, str] = {}
        self.opened: set[str] = set()
        self.said = Bulletin({}, {})
        self.rival_bids: dict[str, dict[str, float]] = {}

    def update(self, percept: TruckPercept) -> None:
        self.now = percept
        for sender, _, content in percept.messages:
            self._hear(sender, content)
        for action, worked in percept.outcomes:
            self._note(action, worked)
        for reading in percept.readings:
            self._read(reading)
        if percept.raining:
            for road in self.router.map.roads[percept.place].values():
                if road.dirt:
                    self.mud[road] = MudReport(percept.time, 1)

    @property
    def carried(self) -> set[str]:
        return {cargo.name for held in self.now.aboard.values() for cargo in held}

    def mud_chance(self, road: Road) -> float:
        """The last report, fading toward the usual chance as fast as mud dries."""
        if (report := self.mud.get(road)) is None:
            return USUAL_MUD * road.dirt
        ticks = (self.now.time - report.time) * self.settings.dynamism
        fading = math.exp(-ticks / max(self.settings.mud_life, 1))
        return USUAL_MUD + (report.chance - USUAL_MUD) * fading

    def muddy_roads(self) -> frozenset[Road]:
        return frozenset(road for road in self.mud if self.mud_chance(road) >= LIKELY_MUD)

    def is_outbid(self, crate: str, time: float) -> bool:
        """Whether another truck has said that it will be there first. Ties go by turns."""
        own = self.said.bids.get(crate, time), self._turn(self.name, crate)
        return any(
            crate in bids and (bids[crate], self._turn(rival, crate)) < own
            for rival, bids in self.rival_bids.items()
        )

    def _turn(self, truck: str, crate: str) -> int:
        return (int(truck.split()[-1]) + int(crate.split()[-1])) % self.settings.trucks

    def _hear(self, sender: str, content: object) -> None:
        if isinstance(content, Order):
            self.orders[content.crate] = content
        elif isinstance(content, Closed):
            self.orders.pop(content.crate, None)
        elif isinstance(content, Bulletin):
            self.rival_bids[sender] = content.bids
            for road, report in content.mud.items():
                self.mud[road] = max(report, self.mud.get(road, report))

    def _note(self, action: Action, worked: bool) -> None:
        match action:
            case ("use", _, Bulletin() as bulletin):
                self.said = bulletin
            case ("use", box, "open") if worked:
                self.opened.add(box)
            case ("use", box, "open") | ("use", "xray", box) if not worked:
                self.orders = {k: each for k, each in self.orders.items() if box not in each.boxes}
            case ("grasp", _, crate) if not worked and crate in self.orders:
                self._miss(self.orders[crate])
            case ("grasp", _, name) | ("use", name, _) if not worked or action[0] == "grasp":
                here = self.supplies.get(self.now.place, [])
                here[:] = [supply for supply in here if supply.name != name]

    def _miss(self, order: Order) -> None:
        """The crate is not where it was thought to be: it is in the other box, or gone."""
        if shut := [box for box in order.boxes if box not in self.opened]:
            self.box[order.crate] = shut[0]
        else:
            del self.orders[order.crate]

    def _read(self, reading: Reading) -> None:
        if isinstance(reading.value, Picture):
            self._see(reading.value, reading.place, reading.time)
        elif reading.sensor == "scale":
            for held in self.now.aboard[LEFT]:
                self.litres[held.name] = (reading.value - EMPTY_DRUM_KG) / KG_PER_LITRE
        elif reading.sensor == "xray":
            for order in self.orders.values():
                if reading.target in order.boxes[:1]:
                    self.box[order.crate] = order.boxes["crate" not in reading.value]

    def _see(self, picture: Picture, place: str, time: float) -> None:
        self.last_picture = place, time
        carried, seen = self.carried, {thing.name: thing for thing in picture.things}
        self.supplies[place] = [
            thing
            for thing in picture.things
            if thing.kind in ("machine", "drum", "chains")
            and not (thing.broken or thing.name in carried)
        ]
        for crate, order in list(self.orders.items()):
            expected = order.origin == place and order.offered < time and not order.boxes
            if seen[crate].broken if crate in seen else expected and crate not in carried:
                del self.orders[crate]
        # Bayes' rule, with a camera that is never taken to be perfect.
        noise = min(max(camera_noise_at(time, self.settings), 0.001), 0.999)
        for end, looks_muddy in picture.muddy.items():
            road = self.router.map.roads[place][end]
            prior, if_muddy = self.mud_chance(road), 1 - noise if looks_muddy else noise
            chance = prior * if_muddy / (prior * if_muddy + (1 - prior) * (1 - if_muddy))
            self.mud[road] = MudReport(time, chance)
