"""The stock driver's deliberation: a tour by cheapest insertion, told to the other trucks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.truckworld.actions import PAVED_KPH
from bdi_pomdp.worlds.truckworld.beliefs import Bulletin, TruckBeliefs
from bdi_pomdp.worlds.truckworld.events import Order
from bdi_pomdp.worlds.truckworld.routes import PICTURE, Router, Step
from bdi_pomdp.worlds.truckworld.settings import TruckworldSettings
from bdi_pomdp.worlds.truckworld.tours import Rehearsal, Stop
from bdi_pomdp.worlds.truckworld.truck import Action, TruckPercept

ORDERS_IN_A_TOUR, ORDERS_CONSIDERED = 4, 8


@dataclass(frozen=True)
class Tour:
    stops: Sequence[Stop]
    steps: Sequence[Step]
    made: float
    latest: Sequence[float]
    """For each step, the last time at which it can start if every delivery is to be on time."""
    ahead: Sequence[tuple[str, ...]]
    """For each step, the crates that are still to be delivered."""

    def __str__(self) -> str:
        crates = [stop.order.crate for stop in self.stops if not stop.collects]
        if crates:
            return f"deliver {', '.join(crates)}"
        return "wait for a tow" if self.steps[-1].action[0] == "wait" else "chores"


class DeliveryPlanner(Planner):
    def __init__(self, name: str, router: Router, settings: TruckworldSettings) -> None:
        self._name, self._router, self._settings = name, router, settings
        self.planning_cost = settings.planning_cost

    def revise(self, beliefs: TruckBeliefs | None, percept: TruckPercept) -> TruckBeliefs:
        beliefs = beliefs or TruckBeliefs(self._name, self._router, self._settings, percept)
        beliefs.update(percept)
        return beliefs

    def options(self, beliefs: TruckBeliefs, intention: Intention) -> list[Tour]:
        now = beliefs.now
        if now.stranded:
            steps = [*self._announcement(beliefs, {}), Step(("wait", self._settings.minutes))]
            return [_tour([], steps, now.time)]
        talking = self._settings.trucks > 1
        stops, rehearsal = _best_tour(beliefs, now.time + self.planning_cost + talking)
        steps = [*self._announcement(beliefs, rehearsal.bids), *rehearsal.steps]
        if talking and not self._settings.radio_range:
            steps = list(_shouting(steps, _bulletin(beliefs, rehearsal.bids)))
        return [_tour(stops, steps, now.time)] if steps else []

    def plan(self, beliefs: TruckBeliefs, goal: Tour) -> Iterator[Action]:
        """It ends at an X-ray, since what to do next depends on the reading."""
        for step in goal.steps:
            yield step.action
            if step.action[:2] == ("use", "xray"):
                return

    def _announcement(self, beliefs: TruckBeliefs, bids: dict[str, float]) -> list[Step]:
        """Speak only if there is news, or a cautious truck would do nothing else."""
        if self._settings.trucks == 1:
            return []
        bulletin, said = _bulletin(beliefs, bids), beliefs.said
        given_up = (said.bids.keys() & beliefs.orders.keys()) - bids.keys()
        if (
            bids.keys() <= said.bids.keys()
            and bulletin.mud.keys() <= said.mud.keys()
            and all(beliefs.is_outbid(crate, math.inf) for crate in given_up)
        ):
            return []
        return [Step(("use", "radio" if self._settings.radio_range else "loudspeaker", bulletin))]


def _bulletin(beliefs: TruckBeliefs, bids: dict[str, float]) -> Bulletin:
    return Bulletin(bids, {road: beliefs.mud[road] for road in sorted(beliefs.muddy_roads())})


def _shouting(steps: list[Step], bulletin: Bulletin) -> Iterator[Step]:
    """Without a radio, repeat the news at every place, in case another truck is there."""
    for before, step in zip([None, *steps], steps, strict=False):
        yield step
        if step == PICTURE and before and before.action[0] == "drive":
            yield Step(("use", "loudspeaker", bulletin))


def _best_tour(beliefs: TruckBeliefs, start: float) -> tuple[list[Stop], Rehearsal]:
    """Insert the crates aboard by deadline, then the shortest jobs, each where it adds least."""
    carried, km = beliefs.carried, beliefs.router.map.km_between

    def priority(order: Order) -> tuple[bool, float]:
        if order.crate in carried:
            return False, order.deadline
        return True, km(beliefs.now.place, order.origin) + km(order.origin, order.destination)

    def is_possible(order: Order) -> bool:
        """By a bound, so that hopeless orders do not crowd out the others."""
        if order.crate in carried:
            return True
        soonest = start + 60 * priority(order)[1] / PAVED_KPH
        return soonest <= order.deadline and not beliefs.is_outbid(order.crate, start)

    orders = sorted(filter(is_possible, beliefs.orders.values()), key=priority)
    chores = Rehearsal(beliefs, start)
    stops: list[Stop] = []
    best = chores
    for order in orders[:ORDERS_CONSIDERED]:
        new = [Stop(order, True)] * (order.crate not in carried) + [Stop(order, False)]
        ways = _insertions(chores, [], stops, new)
        stops, best = min(ways, key=lambda way: way[1].time, default=(stops, best))
        if len(best.bids) >= ORDERS_IN_A_TOUR:
            break
    return stops, best


def _insertions(
    rehearsal: Rehearsal, made: list[Stop], old: list[Stop], new: list[Stop]
) -> Iterator[tuple[list[Stop], Rehearsal]]:
    """Every way to go on that interleaves the old stops and the new, and is on time."""
    if not old and not new:
        yield made, rehearsal
    if old and (longer := rehearsal.then(old[0])):
        yield from _insertions(longer, [*made, old[0]], old[1:], new)
    if new and (longer := rehearsal.then(new[0])):
        yield from _insertions(longer, [*made, new[0]], old, new[1:])


def _tour(stops: list[Stop], steps: list[Step], made: float) -> Tour:
    deliveries = [stop.order.crate for stop in stops if not stop.collects]
    latest, ahead = [math.inf], [tuple[str, ...]()]
    for step in reversed(steps):
        latest.append(min(latest[-1], step.deadline) - step.minutes)
        ahead.append((deliveries.pop(), *ahead[-1]) if step.deadline < math.inf else ahead[-1])
    return Tour(stops, steps, made, latest[::-1], ahead[::-1])
