"""What a driver can tell about its plan without a search, and the simple rules that go by it."""

import math
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.strategies import Rules, positive
from bdi_pomdp.worlds.truckworld.beliefs import LIKELY_MUD, TruckBeliefs
from bdi_pomdp.worlds.truckworld.truck import TYRES

# The values that tuning tries.
CANDIDATES = {
    "every:K": [2, 4, 8, 16, 32],
    "period:MINUTES": [15, 30, 60, 120, 240],
    "nearby:KM": [1, 12, 22],
}
# The last edge of `new_order` sets apart infinity, which stands for none.
EDGES = {"mud": [LIKELY_MUD, 0.6], "slack": [-10, 0, 30], "new_order": [1, 12, 22, 10**9]}


def features(beliefs: TruckBeliefs, intention: Intention) -> dict[str, float]:
    return {
        "mud": mud(beliefs, intention),
        "lost": lost(beliefs, intention),
        "slack": slack(beliefs, intention),
        "new_order": new_order(beliefs, intention),
        "crates": len(intention.goal.ahead[intention.moves]) if intention.plan else 0,
        "leaving": bool(intention.plan) and intention.plan[0][0] == "drive",
    }


def mud(beliefs: TruckBeliefs, intention: Intention) -> float:
    """The chance that the next action drives into mud without chains."""
    if not intention.plan or intention.plan[0][0] != "drive" or beliefs.now.aboard[TYRES]:
        return 0
    road = beliefs.router.map.roads[beliefs.now.place].get(intention.plan[0][1])
    return beliefs.mud_chance(road) if road else 0


def lost(beliefs: TruckBeliefs, intention: Intention) -> bool:
    """Whether a crate of the plan is overdue, broken, gone, or left to another truck."""
    return bool(intention.plan) and any(
        crate not in beliefs.orders
        or (beliefs.is_outbid(crate, -math.inf) and crate not in beliefs.carried)
        for crate in intention.goal.ahead[intention.moves]
    )


def slack(beliefs: TruckBeliefs, intention: Intention) -> float:
    """Minutes to spare at the plan's tightest deadline, if the rest goes as planned."""
    return intention.goal.latest[intention.moves] - beliefs.now.time if intention.plan else math.inf


def new_order(beliefs: TruckBeliefs, intention: Intention) -> float:
    """Kilometres to the nearest crate that was ordered since the plan, if any, was made."""
    since = intention.goal.made if intention.plan else -math.inf
    km, here = beliefs.router.map.km_between, beliefs.now.place
    new = [km(here, order.origin) for order in beliefs.orders.values() if order.offered > since]
    return min(new, default=math.inf)


@dataclass(frozen=True)
class Mud:
    """Re-plans before it would drive into likely mud without chains."""

    def reconsider(self, beliefs: TruckBeliefs, intention: Intention) -> bool:
        return not intention.plan or mud(beliefs, intention) >= LIKELY_MUD


@dataclass(frozen=True)
class Period(Mud):
    """Re-plans for mud, and every so often."""

    minutes: float

    def reconsider(self, beliefs: TruckBeliefs, intention: Intention) -> bool:
        return super().reconsider(beliefs, intention) or intention.age >= self.minutes


@dataclass(frozen=True)
class Spoilt(Mud):
    """Re-plans for mud, and when a crate of the plan is lost or will be late."""

    def reconsider(self, beliefs: TruckBeliefs, intention: Intention) -> bool:
        if super().reconsider(beliefs, intention):
            return True
        return slack(beliefs, intention) < 0 or lost(beliefs, intention)


@dataclass(frozen=True)
class Nearby(Spoilt):
    """Re-plans when the plan is spoilt, and when a new order's crate is nearer than this."""

    km: float

    def reconsider(self, beliefs: TruckBeliefs, intention: Intention) -> bool:
        return super().reconsider(beliefs, intention) or new_order(beliefs, intention) < self.km


RULES: Rules = {
    "mud": Mud(),
    "spoilt": Spoilt(),
    "new-order": Nearby(math.inf),
    "nearby:KM": lambda km: Nearby(positive(km)),
    "period:MINUTES": lambda minutes: Period(positive(minutes)),
}
