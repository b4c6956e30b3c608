"""Rehearse a tour under the driver's beliefs: its actions, their times, and the fuel that is left.

The left arm handles crates and drums. The right holds the chains while they are off the tyres.
"""

import copy
import math
from typing import NamedTuple, Self

from bdi_pomdp.worlds.truckworld.beliefs import TruckBeliefs
from bdi_pomdp.worlds.truckworld.devices import Sighting, Xray
from bdi_pomdp.worlds.truckworld.events import Order
from bdi_pomdp.worlds.truckworld.routes import PICTURE, Leg, Position, Step
from bdi_pomdp.worlds.truckworld.things import DRUM_LITRES, Drum
from bdi_pomdp.worlds.truckworld.truck import BAYS, GROUND, LEFT, RIGHT, TYRES

RESERVE_LITRES = 10
# A drum that has not been weighed is taken to be half full.
GUESSED_LITRES = DRUM_LITRES / 2
STALE_PICTURE_MINUTES = 15
MOST_DRUMS_AT_A_STOP = 4
POUR, WEIGH = Step(("use", LEFT), Drum.minutes), Step(("use", "scale", LEFT))
SET_DOWN = Step(("put", LEFT, GROUND))


class Stop(NamedTuple):
    order: Order
    collects: bool


class Rehearsal:
    """It starts with the chores that are due where the truck stands, and grows stop by stop."""

    def __init__(self, beliefs: TruckBeliefs, start: float) -> None:
        now = beliefs.now
        self._beliefs, self._muddy = beliefs, beliefs.muddy_roads()
        self.steps: list[Step] = []
        self.bids: dict[str, float] = {}
        self.time, self._fuel, self._money = start, now.fuel, now.money
        chains = True if now.aboard[TYRES] else False if now.aboard[RIGHT] else None
        self._at: Position = now.place, chains
        self._bays = {cargo.name: bay for bay in BAYS for cargo in now.aboard[bay]}
        self._held: str | None = None
        self._poured: frozenset[str] = frozenset()
        supplies = [(place, each) for place, seen in beliefs.supplies.items() for each in seen]
        self._machines = {place: each.name for place, each in supplies if each.sells == "drum"}
        self._drums = [(place, each) for place, each in supplies if self._litres_in(each)]
        self._do_chores()

    def then(self, stop: Stop) -> Self | None:
        """The same tour with one more stop; None if it would be late, or cannot be made."""
        longer = copy.copy(self)
        longer.steps, longer.bids, longer._bays = [*self.steps], {**self.bids}, {**self._bays}
        order = stop.order
        if stop.collects:
            done = longer._stow() and longer._reach(order.origin) and longer._collect(order)
        else:
            if self._held != order.crate or self._at[0] != order.destination:
                longer._stow()
            done = longer._reach(order.destination) and longer._deliver(order)
        return longer if done and longer.time <= order.deadline else None

    def _do(self, *steps: Step) -> None:
        self.steps += steps
        for step in steps:
            self.time += step.minutes

    def _do_chores(self) -> None:
        beliefs, now = self._beliefs, self._beliefs.now
        for held in now.aboard[LEFT]:
            if held.name in beliefs.orders:
                self._held = held.name
            elif held.kind != "drum" or now.outcomes[-1:] == ((WEIGH.action, True),):
                self._do(SET_DOWN)
            elif now.outcomes and now.outcomes[-1][0] == POUR.action:
                self._do(WEIGH, SET_DOWN)
            else:
                self._pour(beliefs.litres.get(held.name, DRUM_LITRES))
        if self._held is None:
            for crate in [crate for crate in self._bays if crate not in beliefs.orders]:
                self._do(Step(("grasp", LEFT, crate)), SET_DOWN)
                del self._bays[crate]
        for supply in beliefs.supplies.get(now.place, ()):
            if self._at[1] is None and supply.kind == "chains":
                self._do(Step(("grasp", RIGHT, supply.name)))
                self._at = now.place, False
            elif self._at[1] is None and supply.sells == "chains" and self._money:
                self._do(Step(("use", supply.name, RIGHT)))
                self._at, self._money = (now.place, False), self._money - 1
        place, taken = beliefs.last_picture
        self._must_look = place != now.place or now.time - taken > STALE_PICTURE_MINUTES

    def _reach(self, place: str) -> bool:
        """Drive there, by way of fuel if too little would be left to reach any from there."""
        if place == self._at[0]:
            return True
        if (leg := self._leg(self._at, place)) is None:
            return False
        self._top_up()
        onward = self._way_to_fuel(leg.end)
        if self._fuel < leg.litres + (onward.litres if onward else 0) + RESERVE_LITRES:
            leg = self._refuel_before(leg)
        self._drive(leg)
        return self._fuel >= 0

    def _refuel_before(self, leg: Leg) -> Leg:
        """Go for fuel if that leaves more of it at the leg's end. Returns the way that is left."""
        way = self._way_to_fuel(self._at)
        if way and way.litres <= self._fuel and (rest := self._leg(way.end, leg.end[0])):
            filled = self._beliefs.settings.tank - RESERVE_LITRES
            if filled - rest.litres > self._fuel - leg.litres:
                self._drive(way)
                self._fill_up()
                return rest
        return leg

    def _leg(self, start: Position, place: str) -> Leg | None:
        return self._beliefs.router.leg(start, place, self._muddy)

    def _drive(self, leg: Leg) -> None:
        if self._must_look and leg.steps:
            self._do(PICTURE)
            self._must_look = False
        self.steps += leg.steps
        self.time += leg.minutes
        self._at, self._fuel = leg.end, self._fuel - leg.litres

    def _way_to_fuel(self, start: Position) -> Leg | None:
        """To the nearest machine, or failing that to the nearest drum, which may be empty."""
        places = list(self._machines) if self._money else []
        places = places or [place for place, drum in self._drums if drum.name not in self._poured]
        ways = filter(None, [self._leg(start, place) for place in places])
        return min(ways, key=lambda way: way.litres, default=None)

    def _litres_in(self, supply: Sighting) -> float:
        litres = self._beliefs.litres.get(supply.name, GUESSED_LITRES)
        return litres if supply.kind == "drum" and litres >= RESERVE_LITRES else 0

    @property
    def _room(self) -> float:
        return self._beliefs.settings.tank - self._fuel

    def _top_up(self) -> None:
        """Take fuel that is at hand, once the tank is half empty."""
        if self._room > self._fuel:
            self._fill_up()

    def _fill_up(self) -> None:
        here = self._at[0]
        for place, drum in self._drums:
            if place == here and drum.name not in self._poured and self._room > RESERVE_LITRES:
                self._do(Step(("grasp", LEFT, drum.name)))
                self._pour(self._litres_in(drum))
                self._poured |= {drum.name}
        for _ in range(MOST_DRUMS_AT_A_STOP if here in self._machines else 0):
            if self._money and self._room > RESERVE_LITRES:
                self._do(Step(("use", self._machines[here], LEFT)))
                self._pour(DRUM_LITRES)
                self._money -= 1

    def _pour(self, litres: float) -> None:
        """The scale then tells whether the drum is worth coming back for."""
        self._do(POUR, WEIGH, SET_DOWN)
        self._fuel += min(litres, self._room)

    def _collect(self, order: Order) -> bool:
        beliefs, crate = self._beliefs, order.crate
        if beliefs.is_outbid(crate, self.time):
            return False
        self.bids[crate] = beliefs.said.bids.get(crate, self.time)
        if order.boxes and crate not in beliefs.box:
            self._do(Step(("use", "xray", order.boxes[0]), Xray.minutes))
            self.time += beliefs.settings.planning_cost
        if order.boxes and (box := beliefs.box.get(crate, order.boxes[0])) not in beliefs.opened:
            self._do(Step(("use", box, "open")))
        self._do(Step(("grasp", LEFT, crate)))
        self._held = crate
        return self._stow()

    def _stow(self) -> bool:
        if self._held is None:
            return True
        for bay in BAYS:
            if list(self._bays.values()).count(bay) < self._beliefs.settings.bay_capacity:
                self._do(Step(("put", LEFT, bay)))
                self._bays[self._held], self._held = bay, None
                return True
        return False

    def _deliver(self, order: Order) -> bool:
        if self._held is None:
            self._do(Step(("grasp", LEFT, order.crate)))
            del self._bays[order.crate]
        elif self._held != order.crate:
            return False
        self._held = None
        self.bids.setdefault(order.crate, -math.inf)
        self._do(Step(SET_DOWN.action, deadline=order.deadline))
        return True
