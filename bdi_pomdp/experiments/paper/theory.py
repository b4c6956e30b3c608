"""The paper's own calculations (section 2.2.1), and the policy that it reports (section 4.2.3)."""

import itertools

import numpy as np

from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.tileworld.geometry import route, window_widths
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

PAPER = TileworldSettings.read({})
MEAN_DISTANCE = 9


def theoretical_effectiveness(agent: str, dynamism: int, planning_cost: int) -> float:
    """ε = g / (γ d (p/k + 1)), capped at 1. A bold agent has k = d, and a cautious one k = 1."""
    interval = MEAN_DISTANCE if agent == "bold" else 1
    steps_per_hole = MEAN_DISTANCE * (planning_cost / interval + 1)
    return min(PAPER.mean_gestation / (dynamism * steps_per_hole), 1)


def visibility(accessibility: float, **_: object) -> float:
    """The share of the cells that the agent sees, averaged over where it may stand."""
    sight = min(TileworldSettings.read({"accessibility": accessibility}).sight, PAPER.grid - 1)
    return float(window_widths(PAPER.grid)[:, sight].mean() / PAPER.grid) ** 2


def rule_disagreements(table: Table, states: int, seed: int) -> int:
    """In how many random states the table departs from: deliberate unless the closest hole is on
    the route. Half of the states have it there, since few would by chance.
    """
    random, count = np.random.default_rng(seed), 0
    for number, cells in enumerate(random.integers(PAPER.grid, size=(states, 3, 2)).tolist()):
        agent, intention, closest = map(tuple, cells)
        steps = [agent, *route(agent, intention)]
        path = list(
            itertools.accumulate(steps, lambda at, move: (at[0] + move[0], at[1] + move[1]))
        )
        closest = path[random.integers(len(path))] if number % 2 else closest
        count += table.reconsider(closest=closest, agent=agent, intention=intention) == (
            closest in path
        )
    return count
