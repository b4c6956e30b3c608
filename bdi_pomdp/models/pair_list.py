"""The form to which every way of giving an MDP is brought: a list of state-action pairs."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, SupportsIndex

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.arrays import FloatMatrix, canonical
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import MAX_ENTRIES, Mask


class Remedies(NamedTuple):
    """How to mend a model, in the terms of the call that builds it."""

    end_state: str = "list it in terminal="
    drop_action: str = "make the action unavailable with available="
    pay_on_arrival: str = "put it in that state's column of transition_rewards="


@dataclass
class PairList:
    """Pairs as the user gave them, sorted by state and action, with only their shapes checked.

    Pair p moves by row `source[p]` of its action's matrix, or of the only one. Columns past the
    last state end the process, each on arriving in one of `end_states` (or -1, for no state).
    `ended` lists the states that the input itself makes terminal.
    `reward` is the whole mean reward, of which `own_reward` was given for the pair, and not for
    its transitions. `averaged` says that some pair's transitions differed in their rewards.
    """

    states: Names
    actions: Names
    state: Choices
    action: Choices
    source: Choices
    matrices: list[FloatMatrix]
    reward: Values | None
    own_reward: Values | None = None
    duration: Values | None = None
    available: Mask | None = None
    ended: Choices | None = None
    end_states: Choices = field(default_factory=lambda: np.zeros(0, np.intp))
    averaged: bool = False
    remedies: Remedies = field(default_factory=Remedies)

    @property
    def width(self) -> int:
        return self.matrices[0].shape[1]

    def describe(self, pair: SupportsIndex) -> str:
        state, action = self.states[self.state[pair]], self.actions[self.action[pair]]
        return f"state {state!r}, action {action!r}"

    def select(self, pairs: Choices) -> "PairList":
        selected = replace(self)
        for key in ("state", "action", "source", "reward", "own_reward", "duration", "available"):
            if (column := getattr(self, key)) is not None:
                setattr(selected, key, column[pairs])
        return selected

    def stacked(self) -> tuple[sparse.csr_array, Choices]:
        """A copy of all the matrices in one, and each pair's row in it."""
        matrices = [canonical("transitions", each) for each in self.matrices]
        height = matrices[0].shape[0] * (len(matrices) > 1)
        return sparse.vstack(matrices, format="csr"), self.action * np.int64(height) + self.source


def require_size(entries: int, pairs: int) -> None:
    if entries + pairs > MAX_ENTRIES:
        raise InputError(
            f"the model has {entries + pairs:,} transitions and pairs, and the limit is "
            f"{MAX_ENTRIES:,}; use fewer states"
        )
    require_memory(12 * entries + 50 * pairs, "this model", "use fewer states or actions")


def row_means(rows: Choices, chances: Values, values: Values, count: int) -> tuple[Values, bool]:
    """Each row's mean of `values`, and whether some row has more than one value.

    Entries are sorted by row. Where a row has one value, its mean is exactly that.
    """
    means = np.zeros(count)
    if not len(rows):
        return means, False
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    least, most = np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)
    # A row that is not a distribution is refused later, by name.
    with np.errstate(all="ignore"):
        shares = chances / np.bincount(rows, chances)[rows] * values
        means[rows[firsts]] = np.where(
            least == most, least, np.bincount(rows, shares)[rows[firsts]]
        )
    return means, bool((least < most).any())
