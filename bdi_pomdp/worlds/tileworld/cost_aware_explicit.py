"""The cost-aware model written out as a sparse MDP, one probability for each successor.

It shares the model's tables but none of its running sums, so each checks the other.
"""

import numpy as np
from scipy import sparse

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.worlds.tileworld.cost_aware_chances import INTENDED, NEW, OLD, Chances, Interval
from bdi_pomdp.worlds.tileworld.layout import STAY, Layout

# The matrix as it is built, and the model's validated copies of it.
_BYTES_PER_ENTRY = 40


def expand(layout: Layout, chances: Chances, discount: float) -> MDP:
    parts, cells = len(layout.intentions), layout.grid**2
    size = parts * cells * (cells + 1)
    entries = 2 * size * (cells + 1) * int(np.count_nonzero(chances.slips[0]))
    require_memory(
        entries * _BYTES_PER_ENTRY,
        f"the explicit cost-aware model for grid {layout.grid}",
        "choose a smaller grid, or solve it without its matrix",
    )
    expansion = _Expansion(layout, chances)
    rows = [(part, agent) for part in range(parts) for agent in range(cells)]
    transitions, rewards = [], np.empty((size, 2))
    for action, block in enumerate((expansion.act, expansion.deliberate)):
        matrices, earned = zip(*(block(*row) for row in rows), strict=True)
        transitions.append(sparse.vstack(matrices, format="csr"))
        rewards[:, action] = np.concatenate(earned)
    durations = np.tile([chances.step.steps, chances.rethink.steps], (size, 1))
    durations[cells :: cells + 1] = chances.step.steps
    return MDP(transitions, rewards, discount=discount, durations=durations)


class _Expansion:
    """Builds the transitions and rewards of one row of states at a time."""

    def __init__(self, layout: Layout, chances: Chances) -> None:
        self.layout, self.chances = layout, chances
        self.none = layout.grid**2
        self.shape = self.none + 1, len(layout.intentions) * self.none * (self.none + 1)
        self.adopting = [
            [self._adopt(agent, age) for age in (OLD, NEW)] for agent in range(self.none)
        ]

    def act(self, part: int, agent: int) -> tuple[sparse.csr_array, Values]:
        layout, chances = self.layout, self.chances
        intention, before = layout.intentions[part], layout.distances[agent]
        meant = layout.headings[intention, agent]
        if meant == STAY:
            only_waiting = np.arange(self.none + 1) == self.none
            waiting = sparse.diags_array(only_waiting * 1.0) @ self.adopting[agent][OLD][0]
            return waiting, np.where(only_waiting, 0, -np.inf)
        matrix, rewards = sparse.csr_array(self.shape), np.zeros(self.none + 1)
        for heading in np.flatnonzero(chances.slips[meant]):
            cell, chance = layout.neighbours[agent, heading], chances.slips[meant, heading]
            after = layout.distances[cell]
            ages = np.where(after < after[intention], NEW, OLD)
            ages[intention] = INTENDED
            events, filled = self._events(chances.step, cell, intention, ages)
            overtaken = (before < before[intention]) & (after >= after[intention])
            events[overtaken] += chances.still_there * (events[intention] - events[overtaken])
            filled[overtaken] += chances.still_there * (filled[intention] - filled[overtaken])
            matrix += self._placed(chance * events, part, cell)
            rewards += chance * chances.step.discount * filled
        return matrix, rewards

    def deliberate(self, part: int, agent: int) -> tuple[sparse.csr_array, Values]:
        intention, rings = self.layout.intentions[part], self.layout.distances[agent]
        is_new = rings < rings[intention]
        (old, old_rewards), (new, new_rewards) = self.adopting[agent]
        if intention != self.none:
            apart = self.layout.distances[intention]
            new_rewards = new_rewards - self.chances.regret[rings[intention], rings, apart]
        picked = sparse.vstack([old, new], format="csr")[
            np.arange(len(rings)) + is_new * len(rings)
        ]
        return picked, np.where(is_new, new_rewards, old_rewards)

    def _adopt(self, agent: int, age: int) -> tuple[sparse.csr_array, Values]:
        layout, chances, none = self.layout, self.chances, self.none
        rows, rewards = [], np.zeros(none + 1)
        for closest in range(none + 1):
            part, image = layout.slices[closest], layout.images[layout.turns[closest]]
            goal, meant = image[closest], layout.headings[closest, agent]
            interval = chances.step if closest == none else chances.rethink
            row = sparse.csr_array((1, self.shape[1]))
            for heading in np.flatnonzero(chances.slips[meant]):
                cell, chance = (
                    image[layout.neighbours[agent, heading]],
                    chances.slips[meant, heading],
                )
                events, filled = self._events(interval, cell, goal, np.full(none + 1, age))
                row += self._placed(chance * events[goal : goal + 1], part, cell)
                rewards[closest] += chance * interval.discount * filled[goal]
            rows.append(row)
        return sparse.vstack(rows, format="csr"), rewards

    def _events(
        self, interval: Interval, cell: int, intention: int, ages: Choices
    ) -> tuple[Values, Values]:
        """[closest, next closest] as the world goes on, and each closest's chance to be filled."""
        chances, rings = self.chances, self.layout.distances[cell].astype(int)
        away, empty = rings[intention], chances.empty[cell]
        # [k, c]: that c is the closest of the unnamed holes from ring k outward.
        following = np.zeros((len(empty), len(rings)))
        following[-1, self.none] = 1
        for ring in reversed(range(len(empty) - 1)):
            beyond = following[ring + 1].copy()
            if ring + 1 == away and intention != self.none:
                beyond *= 1 - chances.still_there
                beyond[intention] += chances.still_there
            following[ring] = (
                chances.background[cell, ring] * (rings == ring) + empty[ring] * beyond
            )

        survival = interval.survival[ages, rings]
        stays = np.where(rings == 0, 0, survival)
        lasting = np.diag(stays) + (1 - stays)[:, None] * following[rings]
        appearing = (rings < rings[:, None]) * interval.appearing[cell, rings]
        return appearing + interval.none_closer[cell, rings][:, None] * lasting, survival - stays

    def _placed(self, block: Values, part: int, cell: int) -> sparse.csr_array:
        """The block, with its columns moved to the row of states that they stand for."""
        small = sparse.csr_array(block)
        columns = small.indices + (int(part) * self.none + int(cell)) * (self.none + 1)
        return sparse.csr_array((small.data, columns, small.indptr), (len(block), self.shape[1]))
