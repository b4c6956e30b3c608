"""Build a POMDP from outcomes that give the next state and the observation together.

In a POMDP the observation depends on the action and the next state alone. Where the outcomes make
it depend on the state that was left too, the next state gets a copy for each observation.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp_outcomes import Successors, action_outcomes, is_possible, too_far
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pair_list import row_means
from bdi_pomdp.models.pairs import Mask

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP

Built = TypeVar("Built", bound="POMDP")
Indices = NDArray[np.int64]

# The chance that sampling noise alone makes any state be copied, which only costs time.
_FALSE_ALARM = 0.01
_ROUNDING = 1e-12


class Outcomes(NamedTuple):
    """A row for each outcome, sorted by state. A state that has none is terminal."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    observations: Sequence[Hashable]
    rows: Sequence[tuple[int, int, int, int, float, float]]
    """State, action, next state, observation, probability and reward."""
    start: Mapping[int, float]
    samples: int | None = None
    """For each state and action, if the probabilities are shares of samples."""


def list_outcomes(
    successors: Successors, start: Mapping[Hashable, float], max_states: int
) -> Outcomes:
    """From all that `successors` can reach."""
    states = list(start)
    numbers = {state: number for number, state in enumerate(states)}
    actions: dict[Hashable, int] = {}
    sights: dict[Hashable, int] = {}
    rows = []
    for number, state in enumerate(states):
        for action, outcomes in action_outcomes(state, successors(state)).items():
            column = actions.setdefault(action, len(actions))
            for chance, following, seen, reward in _possible(state, action, outcomes):
                if following not in numbers:
                    if len(states) >= max_states:
                        raise InputError(too_far(state, action, following, max_states))
                    numbers[following] = len(states)
                    states.append(following)
                sight = sights.setdefault(seen, len(sights))
                rows.append((number, column, numbers[following], sight, chance, reward))
    return Outcomes(states, list(actions), list(sights), rows, dict(enumerate(start.values())))


def _possible(
    state: Hashable, action: Hashable, given: Iterable[Sequence[float]]
) -> list[tuple[float, Hashable, Hashable, float]]:
    place = f"state {state!r}, action {action!r}"
    outcomes: list[tuple[float, Hashable, Hashable, float]] = []
    for outcome in given if isinstance(given, Iterable) else [given]:
        try:
            chance, following, seen, reward = outcome
            hash((following, seen))
            chance, reward = float(chance), float(reward)
        except (TypeError, ValueError):
            raise InputError(
                f"{place} has the outcome {outcome!r}; give a list of (probability, next state, "
                "observation, reward), with states and observations that can be dict keys"
            ) from None
        if is_possible(state, action, chance):
            outcomes.append((chance, following, seen, reward))
    if not outcomes:
        raise InputError(f"{place} has no outcomes; for a terminal state, return an empty dict")
    return outcomes


def build(kind: type[Built], outcomes: Outcomes, discount: float, costs: bool) -> Built:
    """The model. Its states are those of `outcomes`, in order, and then any copies."""
    if not outcomes.rows:
        raise InputError("no state has an action; give at least one state some outcomes")
    table = np.array(outcomes.rows)
    table = table[np.lexsort((table[:, 1], table[:, 0]))]
    state, action, following, seen = table[:, :4].T.astype(np.int64)
    chance, reward = table[:, 4:].T
    count, width = len(outcomes.states), len(outcomes.actions)
    terminal = _terminal(outcomes, state, action)
    rewards, _ = row_means(state * width + action, chance, reward, count * width)

    arrival = following * width + action
    telling = _tells_of_origin(arrival, state, seen, chance, outcomes.samples)
    telling &= ~terminal[following]
    copies, copy = np.unique(np.c_[following, seen][telling], axis=0, return_inverse=True)
    following[telling] = count + copy.ravel()
    original = np.r_[np.arange(count), copies[:, 0]]
    size = len(original)

    # No step arrives by the other actions, but each row must hold some observation.
    usual = np.zeros(size, np.int64)
    usual[following] = seen
    moves, sights = [], []
    for taken in (action == each for each in range(width)):
        entries = chance[taken], (state[taken], following[taken])
        moves.append(sparse.csr_array(entries, (count, size))[original])
        arrived = np.bincount(following[taken], chance[taken], size)
        never = np.flatnonzero(arrived == 0)
        shares = np.r_[chance[taken] / arrived[following[taken]], np.ones(len(never))]
        places = np.r_[following[taken], never], np.r_[seen[taken], usual[never]]
        sights.append(sparse.csr_array((shares, places), (size, len(outcomes.observations))))

    start = np.zeros(size)
    start[list(outcomes.start)] = list(outcomes.start.values())
    copied = [f"{outcomes.states[s]} seen as {outcomes.observations[o]}" for s, o in copies]
    model = kind(
        moves,
        sights,
        rewards.reshape(count, width)[original],
        discount,
        terminal=terminal[original],
        start=start,
        state_names=_storable([*outcomes.states, *copied]),
        action_names=_storable(outcomes.actions),
        observation_names=_storable(outcomes.observations),
        costs=costs,
    )
    model.state_names.answer_to(outcomes.states)
    model.action_names.answer_to(outcomes.actions)
    model.observation_names.answer_to(outcomes.observations)
    return model


def distinct_texts(values: Sequence[object]) -> list[str]:
    """Each value's text, followed by its number if any two read alike."""
    texts = [str(each) for each in values]
    if len(set(texts)) == len(texts):
        return texts
    return [f"{text}_{number}" for number, text in enumerate(texts)]


def _storable(values: Sequence[Hashable]) -> Sequence[Hashable]:
    return values if all(isinstance(each, Integral) for each in values) else distinct_texts(values)


def _terminal(outcomes: Outcomes, state: Indices, action: Indices) -> Mask:
    """The states with no actions. Every other state must have them all."""
    offered = np.zeros((len(outcomes.states), len(outcomes.actions)), bool)
    offered[state, action] = True
    terminal = np.asarray(~offered.any(axis=1))
    if len(lacking := np.argwhere(~offered & ~terminal[:, None])):
        raise InputError(
            f"state {outcomes.states[lacking[0, 0]]!r} lacks the action "
            f"{outcomes.actions[lacking[0, 1]]!r}; the agent cannot see its state, so give every "
            "action in every state, if only as one that changes nothing"
        )
    return terminal


def _tells_of_origin(
    arrival: Indices, origin: Indices, seen: Indices, chance: Values, samples: int | None
) -> Mask:
    """For each outcome, whether the observation on its arrival depends on the state left.

    Each arrival, an action with a next state, has a table of origins by observations. For samples,
    Pearson's test decides whether its rows differ.
    """
    table = _groups(arrival, np.zeros_like(arrival))
    row, column = _groups(table, origin), _groups(table, seen)
    whole, in_row, in_column, in_cell = (
        np.bincount(each, chance)[each] for each in (table, row, column, _groups(row, seen))
    )
    if samples is None:
        differs = np.abs(in_cell / in_row - in_column / whole) > _ROUNDING
        return (np.bincount(table, differs) > 0)[table]
    from scipy import special  # Slow to import, and every POMDP loads this file.

    statistic = samples * np.bincount(table, chance * (in_cell * whole / (in_row * in_column) - 1))
    height, width = (
        np.bincount(table[np.unique(each, return_index=True)[1]]) for each in (row, column)
    )
    freedom = (height - 1) * (width - 1)
    p_values = special.chdtrc(np.maximum(freedom, 1), np.maximum(statistic, 0))
    return ((freedom > 0) & (p_values * np.count_nonzero(freedom) < _FALSE_ALARM))[table]


def _groups(first: Indices, second: Indices) -> Indices:
    """A number for each distinct pair."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
