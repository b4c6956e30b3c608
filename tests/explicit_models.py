"""Tileworld's models written out as sparse MDPs, one probability for each successor.

They share the models' tables but none of their running sums, so each checks the other.
"""

import numpy as np
from scipy import sparse

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.worlds.tileworld.cost_aware_dynamics import INTENDED, NEW, OLD, Dynamics, Transition
from bdi_pomdp.worlds.tileworld.grid_tables import STAY, GridTables
from bdi_pomdp.worlds.tileworld.paper_model import FUTILE_MOVE, WORTH, PaperModel

# The matrix as it is built, and the model's validated copies of it.
_BYTES_PER_ENTRY = 40


def explicit_form(model):
    """The same model with the same state numbers. For small grids."""
    if isinstance(model, PaperModel):
        return _paper(model)
    return _cost_aware(model.tables, model.dynamics, model.discount)


def _paper(model) -> MDP:
    tables = model.tables
    part, agent, closest = np.indices(model.space.shape).reshape(3, -1)
    intention, state = tables.intentions[part], np.arange(model.size)
    ahead = tables.neighbours[agent, tables.headings[intention, agent]]
    cell, on_route = agent.astype(np.int32), agent == closest
    for _ in range(tables.grid):
        cell = tables.neighbours[cell, tables.headings[intention, cell]]
        on_route |= cell == closest
    adopted = model._adopted[agent, closest]
    ends = np.ravel_multi_index((part, ahead, closest), model.space.shape)
    successors = np.where(agent == closest, state, np.stack([ends, adopted]))
    transitions = [sparse.eye_array(model.size, format="csr")[each] for each in successors]
    rewards = np.where(on_route[:, None], WORTH, [FUTILE_MOVE, 0])
    return MDP(transitions, rewards, discount=model.discount)


def _cost_aware(tables: GridTables, dynamics: Dynamics, discount: float) -> MDP:
    parts, cells = len(tables.intentions), tables.grid**2
    size = parts * cells * (cells + 1)
    entries = 2 * size * (cells + 1) * int(np.count_nonzero(dynamics.slips[0]))
    what = f"the explicit cost-aware model for grid {tables.grid}"
    remedy = "choose a smaller grid, or solve it without its matrix"
    require_memory(entries * _BYTES_PER_ENTRY, what, remedy)
    expansion = _Expansion(tables, dynamics)
    rows = [(part, agent) for part in range(parts) for agent in range(cells)]
    transitions, rewards = [], np.empty((size, 2))
    for action, block in enumerate((expansion.act, expansion.deliberate)):
        matrices, earned = zip(*(block(*row) for row in rows), strict=True)
        transitions.append(sparse.vstack(matrices, format="csr"))
        rewards[:, action] = np.concatenate(earned)
    durations = np.tile([dynamics.step.steps, dynamics.deliberation.steps], (size, 1))
    durations[cells :: cells + 1] = dynamics.step.steps
    return MDP(transitions, rewards, discount=discount, durations=durations)


class _Expansion:
    """Builds the transitions and rewards of one row of states at a time."""

    def __init__(self, tables: GridTables, dynamics: Dynamics) -> None:
        self.tables, self.dynamics = tables, dynamics
        self.none = tables.grid**2
        self.shape = self.none + 1, len(tables.intentions) * self.none * (self.none + 1)
        cells = range(self.none)
        self.adopting = [[self._adopt(agent, age) for age in (OLD, NEW)] for agent in cells]

    def act(self, part: int, agent: int) -> tuple[sparse.csr_array, Values]:
        tables, dynamics = self.tables, self.dynamics
        intention, before = tables.intentions[part], tables.distances[agent]
        meant = tables.headings[intention, agent]
        if meant == STAY:
            only_waiting = np.arange(self.none + 1) == self.none
            waiting = sparse.diags_array(only_waiting * 1.0) @ self.adopting[agent][OLD][0]
            return waiting, np.where(only_waiting, 0, -np.inf)
        matrix, rewards = sparse.csr_array(self.shape), np.zeros(self.none + 1)
        for heading in np.flatnonzero(dynamics.slips[meant]):
            cell, chance = tables.neighbours[agent, heading], dynamics.slips[meant, heading]
            after = tables.distances[cell]
            ages = np.where(after < after[intention], NEW, OLD)
            ages[intention] = INTENDED
            events, filled = self._events(dynamics.step, cell, intention, ages)
            overtaken = (before < before[intention]) & (after >= after[intention])
            events[overtaken] += dynamics.still_there * (events[intention] - events[overtaken])
            filled[overtaken] += dynamics.still_there * (filled[intention] - filled[overtaken])
            matrix += self._placed(chance * events, part, cell)
            rewards += chance * dynamics.step.discount * filled
        return matrix, rewards

    def deliberate(self, part: int, agent: int) -> tuple[sparse.csr_array, Values]:
        intention, rings = self.tables.intentions[part], self.tables.distances[agent]
        is_new = rings < rings[intention]
        (old, old_rewards), (new, new_rewards) = self.adopting[agent]
        if intention != self.none:
            apart = self.tables.distances[intention]
            new_rewards = new_rewards - self.dynamics.regret[rings[intention], rings, apart]
        both = sparse.vstack([old, new], format="csr")
        picked = both[np.arange(len(rings)) + is_new * len(rings)]
        return picked, np.where(is_new, new_rewards, old_rewards)

    def _adopt(self, agent: int, age: int) -> tuple[sparse.csr_array, Values]:
        tables, dynamics, none = self.tables, self.dynamics, self.none
        rows, rewards = [], np.zeros(none + 1)
        for closest in range(none + 1):
            part, image = tables.slices[closest], tables.images[tables.turns[closest]]
            goal, slips = image[closest], dynamics.slips[tables.headings[closest, agent]]
            transition = dynamics.step if closest == none else dynamics.deliberation
            row = sparse.csr_array((1, self.shape[1]))
            for heading in np.flatnonzero(slips):
                cell, chance = image[tables.neighbours[agent, heading]], slips[heading]
                events, filled = self._events(transition, cell, goal, np.full(none + 1, age))
                row += self._placed(chance * events[goal : goal + 1], part, cell)
                rewards[closest] += chance * transition.discount * filled[goal]
            rows.append(row)
        return sparse.vstack(rows, format="csr"), rewards

    def _events(
        self, transition: Transition, cell: int, intention: int, ages: Choices
    ) -> tuple[Values, Values]:
        """[closest, next closest] as the world goes on, and each closest's chance to be filled."""
        dynamics, rings = self.dynamics, self.tables.distances[cell].astype(int)
        away, empty = rings[intention], dynamics.empty[cell]
        # [k, c]: that c is the closest of the unnamed holes from ring k outward.
        following = np.zeros((len(empty), len(rings)))
        following[-1, self.none] = 1
        for ring in reversed(range(len(empty) - 1)):
            beyond = following[ring + 1].copy()
            if ring + 1 == away and intention != self.none:
                beyond *= 1 - dynamics.still_there
                beyond[intention] += dynamics.still_there
            here = dynamics.background[cell, ring] * (rings == ring)
            following[ring] = here + empty[ring] * beyond

        survival = transition.survival[ages, rings]
        stays = np.where(rings == 0, 0, survival)
        lasting = np.diag(stays) + (1 - stays)[:, None] * following[rings]
        appearing = (rings < rings[:, None]) * transition.appearing[cell, rings]
        return appearing + transition.none_closer[cell, rings][:, None] * lasting, survival - stays

    def _placed(self, block: Values, part: int, cell: int) -> sparse.csr_array:
        """The block, with its columns moved to the row of states that they stand for."""
        small = sparse.csr_array(block)
        columns = small.indices + (int(part) * self.none + int(cell)) * (self.none + 1)
        return sparse.csr_array((small.data, columns, small.indptr), (len(block), self.shape[1]))
