"""A truck's parts, and what its driver is told."""

import random
from collections.abc import Iterable
from typing import Any, NamedTuple

from bdi_pomdp.worlds.truckworld.settings import TruckworldSettings
from bdi_pomdp.worlds.truckworld.things import Holder, Thing

LEFT, RIGHT = ARMS = "left", "right"
BAYS = "front", "rear"
TYRES, GROUND = "tyres", "ground"

# A verb and its arguments, such as ("drive", "Mill").
Action = tuple[Any, ...]


class Reading(NamedTuple):
    sensor: str
    target: object
    value: Any
    time: float
    place: str


class Message(NamedTuple):
    sender: str
    device: str
    content: object


class Cargo(NamedTuple):
    name: str
    kind: str


class TruckPercept(NamedTuple):
    """The dashboard, and all that came in since the last look. Only sensors show the outside."""

    time: float
    place: str
    fuel: float
    money: int
    raining: bool
    stranded: str | None
    aboard: dict[str, tuple[Cargo, ...]]
    """What each arm and bay holds, and what is on the tyres."""
    outcomes: tuple[tuple[Action, bool], ...]
    """Each action that has ended, and whether it worked."""
    readings: tuple[Reading, ...]
    messages: tuple[Message, ...]


class Trip(NamedTuple):
    """A drive, which ends after `share` of the road."""

    to: str
    begins: float
    ends: float
    share: float


class Truck:
    def __init__(
        self,
        name: str,
        place: str,
        settings: TruckworldSettings,
        devices: Iterable[type[Thing]],
        key: int,
    ) -> None:
        self.name, self.key = name, key
        self.random = random.Random(key)
        # On a road, `place` is the one that it left.
        self.place = place
        self.trip: Trip | None = None
        self.stranded: str | None = None
        self.busy = False
        self.fuel, self.money, self.km = settings.tank, settings.money, 0.0
        self.arms = {arm: Holder(self, 1) for arm in ARMS}
        self.tyres = Holder(self, 1)
        bays = {bay: Holder(self, settings.bay_capacity) for bay in BAYS}
        self.holders = {**self.arms, **bays, TYRES: self.tyres}
        self.devices = {device.kind: device() for device in devices}
        self.outcomes: list[tuple[Action, bool]] = []
        self.readings: list[Reading] = []
        self.messages: list[Message] = []

    @property
    def in_arms(self) -> list[Thing]:
        return [thing for arm in self.arms.values() for thing in arm.things]

    @property
    def has_chains_on(self) -> bool:
        return any(not chains.broken for chains in self.tyres.things)

    def holds(self, thing: Thing) -> bool:
        return thing in self.in_arms

    def percept(self, time: float, raining: bool) -> TruckPercept:
        aboard = {
            part: tuple([Cargo(thing.name, thing.kind) for thing in holder.things])
            for part, holder in self.holders.items()
        }
        news = tuple(self.outcomes), tuple(self.readings), tuple(self.messages)
        self.outcomes, self.readings, self.messages = [], [], []
        return TruckPercept(
            time, self.place, self.fuel, self.money, raining, self.stranded, aboard, *news
        )
