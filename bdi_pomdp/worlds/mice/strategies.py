"""The reconsideration rules of MICE, and the features that `learn` uses. All suit any scenario."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import manhattan, shifted
from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs, post_of
from bdi_pomdp.worlds.mice.kinds import STILL
from bdi_pomdp.worlds.mice.planner import destination
from bdi_pomdp.worlds.mice.scenario import Goal

AIMLESS = "none", "found", "gone"
STUCK = *AIMLESS, "blocked"


class Outlook(NamedTuple):
    """How an intention stands, judged without a search. The world's page defines each part."""

    status: str
    distance: int = 0
    drift: float = 0
    saving: float = 0


def outlook(beliefs: MiceBeliefs, intention: Intention) -> Outlook:
    if not intention.plan:
        return Outlook("none")
    goal, offers, here = intention.goal, beliefs.offers(), beliefs.me.cell
    end, move = destination(goal), intention.plan[0].move
    distance = manhattan(here, end)
    is_blocked = move != STILL and not beliefs.fits(shifted(here, move))
    costs = [offer.cost for post, offer in offers.items() if post not in beliefs.unreachable]
    if not isinstance(goal, Goal):
        return Outlook("found" if costs else "blocked" if is_blocked else "searching", distance)
    alike = [offer for (name, _), offer in offers.items() if name == goal.target.name]
    if not alike:
        return Outlook("gone", distance)
    onward = min(manhattan(end, offer.cell) + offer.goal.penalty for offer in alike)
    drift = onward - min(offer.goal.penalty for offer in alike)
    own = offers.get(post_of(goal))
    status = "blocked" if is_blocked else "sound" if own and own.cell == end else "shifted"
    return Outlook(status, distance, drift, distance + onward - min(costs) if costs else 0)


@dataclass(frozen=True)
class OnStatus:
    statuses: tuple[str, ...]

    def reconsider(self, beliefs: MiceBeliefs, intention: Intention) -> bool:
        return outlook(beliefs, intention).status in self.statuses


@dataclass(frozen=True)
class OnDrift:
    """Lets a target move, until the plan would miss it by over a share of the distance left."""

    share: float

    def reconsider(self, beliefs: MiceBeliefs, intention: Intention) -> bool:
        now = outlook(beliefs, intention)
        return now.status in STUCK or now.drift > self.share * now.distance


@dataclass(frozen=True)
class BetterGoal:
    """Goes on until it has arrived in the wrong place, or a new plan would save so many steps."""

    steps: float

    def reconsider(self, beliefs: MiceBeliefs, intention: Intention) -> bool:
        now = outlook(beliefs, intention)
        is_misplaced = now.drift > 0 and not now.distance
        return now.status in STUCK or is_misplaced or now.saving >= self.steps


def _positive(value: float) -> float:
    if not 0 < value <= 10**6:
        raise InputError(f"its number should be above 0 and at most 1,000,000, not {value:g}")
    return value


RULES: dict[str, Strategy | Callable[[float], Strategy]] = {
    "target-gone": OnStatus(AIMLESS),
    "plan-broken": OnStatus((*STUCK, "shifted")),
    "drift:R": lambda share: OnDrift(_positive(share)),
    "better-goal:S": lambda steps: BetterGoal(_positive(steps)),
}
CANDIDATES = {"drift:R": (0.25, 0.5, 1, 2, 4), "better-goal:S": (1, 2, 4, 8, 16)}
EDGES = {"distance": (1, 2, 4, 8), "drift": (1, 2, 3), "saving": (1, 2, 4, 8, 16)}
