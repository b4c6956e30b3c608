"""What a learned table knows of Tileworld: the distance and age of the goal and closest hole."""

import math

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance
from bdi_pomdp.worlds.tileworld.planner import Beliefs
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NAMES = ("goal_distance", "goal_age", "other_distance", "other_age")


def features(beliefs: Beliefs, intention: Intention) -> dict[str, float]:
    """The goal is the plan's end. The other is the hole that deliberating would choose instead.

    Distances are in moves and ages in ticks. Both are infinite where no such hole is seen, save
    that the distance of a goal that is gone is still known.
    """
    goal = intention.goal if intention.plan else None
    closest = beliefs.closest(intention.goal)
    other = None if closest == goal else closest
    return {
        "goal_distance": _distance(beliefs, goal),
        "goal_age": beliefs.age_at(goal),
        "other_distance": _distance(beliefs, other),
        "other_age": beliefs.age_at(other),
    }


def _distance(beliefs: Beliefs, cell: Cell | None) -> float:
    return math.inf if cell is None else distance(beliefs.agent, cell)


def edges(settings: TileworldSettings) -> dict[str, list[int]]:
    """Fine where a hole can still be reached, with a last bin for no hole."""
    grid, longest = settings.grid, settings.life[1]
    reach = min(grid, max(longest // settings.dynamism, 1))
    shares = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.42, 0.5, 0.6, 0.75)
    distances = sorted({max(2, round(share * reach)) for share in shares} | {grid})
    ages = sorted({math.ceil(longest * eighths / 8) for eighths in (1, 2, 3, 4, 6, 8)})
    return dict(zip(NAMES, (distances, ages, distances, ages), strict=True))
