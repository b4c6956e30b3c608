"""Read an MDP that is given as lists of outcomes: Gymnasium's `env.P`, or a Python function."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.matching import is_series
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pair_list import PairList, Remedies, row_means

# From a state, which is the user's own value, to each action's outcomes.
Successors = Callable[[Any], Mapping[Any, Iterable[Sequence[Any]]] | Sequence[Any] | None]

_REMEDIES = Remedies("give it an empty dict of actions", "leave the action out")


def list_table(table: object) -> PairList:
    """From `table[state][action]`, a list of outcomes."""
    if isinstance(table, Sequence):
        table = dict(enumerate(table))
    if not isinstance(table, Mapping) or not table:
        raise InputError(
            "this needs an environment with a table of transitions, env.unwrapped.P, or that "
            f"table; got {type(table).__name__}"
        )
    states = range(len(table)) if _are_numbers(table) else table
    return list_reachable(table.__getitem__, states, None)


def start_chances(successors: object, starts: Iterable[Hashable]) -> Mapping[Hashable, float]:
    """Check the arguments of `from_function`, and give each start its probability."""
    if not callable(successors):
        raise InputError(f"successors must be a function of a state, not {successors!r}")
    starts = starts.to_dict() if is_series(starts) and starts.dtype.kind == "f" else starts
    try:
        # A tuple or a string is more likely one state than several.
        firsts = {} if isinstance(starts, str | tuple) else dict.fromkeys(starts)
    except TypeError:
        firsts = {}
    if not firsts:
        raise InputError(
            f"starts must be a list of states that can be dict keys, not {starts!r}; "
            "for one state, write [state]"
        )
    return starts if isinstance(starts, Mapping) else dict.fromkeys(firsts, 1 / len(firsts))


def list_reachable(
    successors: Successors, starts: Iterable[Hashable], max_states: int | None
) -> PairList:
    """From all that `successors` can reach.

    Without `max_states`, no state beyond `starts` may be met.
    """
    states = list(starts)
    numbers = {state: number for number, state in enumerate(states)}
    actions: dict[Hashable, int] = {}
    ends: dict[Hashable, int] = {}
    terminal = []
    pair_state, pair_action, first_entry, successor = (array("q") for _ in range(4))
    probability, earned = array("d"), array("d")
    for number, state in enumerate(states):
        choices = action_outcomes(state, successors(state))
        terminal.append(not choices)
        for action, outcomes in choices.items():
            pair_state.append(number)
            pair_action.append(actions.setdefault(action, len(actions)))
            first_entry.append(len(successor))
            for chance, following, reward, ended in _outcomes(state, action, outcomes):
                if not ended and following not in numbers:
                    if max_states is None or len(states) >= max_states:
                        raise InputError(too_far(state, action, following, max_states))
                    numbers[following] = len(states)
                    states.append(following)
                # An end is held as a negative number, until all the states are known.
                successor.append(
                    ~ends.setdefault(following, len(ends)) if ended else numbers[following]
                )
                probability.append(chance)
                earned.append(reward)
    if not actions:
        raise InputError("no state has an action; give at least one state some outcomes")
    first_entry.append(len(successor))

    columns = np.array(successor)
    end_states, end = np.unique([numbers.get(each, -1) for each in ends], return_inverse=True)
    columns[columns < 0] = len(states) + end[~columns[columns < 0]]
    width = len(states) + len(end_states)
    matrix = sparse.csr_array(
        (np.array(probability), columns, np.array(first_entry)), (len(pair_state), width)
    )
    rows = np.repeat(np.arange(len(pair_state)), np.diff(first_entry))
    mean_reward, averaged = row_means(
        rows, np.array(probability), np.array(earned), len(pair_state)
    )
    matrix.sum_duplicates()

    # Actions that are numbers keep them, in whatever order they were met.
    numbered = _are_numbers(actions)
    action_numbers = np.array(list(actions) if numbered else range(len(actions)))[pair_action]
    listing = PairList(
        Names("state", len(states), None if states == list(range(len(states))) else states),
        Names("action", len(actions), None if numbered else actions),
        np.array(pair_state),
        action_numbers.astype(np.int32),
        np.arange(len(pair_state)),
        [matrix],
        mean_reward,
        ended=np.flatnonzero(terminal),
        end_states=end_states.astype(np.intp),
        averaged=averaged,
        remedies=_REMEDIES,
    )
    return listing.select(np.lexsort((listing.action, listing.state)))


def _are_numbers(names: Mapping[Any, Any]) -> bool:
    return all(type(name) is not bool for name in names) and set(names) == set(range(len(names)))


def action_outcomes(state: Hashable, given: object) -> Mapping[Hashable, Any]:
    if isinstance(given, list | tuple):
        return dict(enumerate(given))
    if given is not None and not isinstance(given, Mapping):
        raise InputError(
            f"state {state!r} must give a dict from actions to outcomes, not {type(given).__name__}"
        )
    return given or {}


def _outcomes(
    state: Hashable, action: Hashable, given: Iterable[Sequence[Any]]
) -> list[tuple[float, Hashable, float, bool]]:
    """The possible outcomes, as (probability, next state, reward, terminated)."""
    outcomes = []
    for outcome in given if isinstance(given, Iterable) else [given]:
        try:
            chance, following, reward, ended = outcome if len(outcome) == 4 else (*outcome, False)
            hash(following)
            chance, reward = float(chance), float(reward)
        except (TypeError, ValueError):
            raise InputError(
                f"state {state!r}, action {action!r} has the outcome {outcome!r}; give a list of "
                "(probability, next state, reward), with states that can be dict keys"
            ) from None
        if is_possible(state, action, chance):
            outcomes.append((chance, following, reward, bool(ended)))
    return outcomes


def is_possible(state: Hashable, action: Hashable, chance: float) -> bool:
    if not 0 <= chance < np.inf:
        raise InputError(
            f"state {state!r}, action {action!r} has the probability {chance}; "
            "probabilities lie between 0 and 1"
        )
    return chance > 0


def too_far(state: Hashable, action: Hashable, following: Hashable, limit: int | None) -> str:
    step = f"state {state!r}, action {action!r} leads to {following!r}"
    if limit is None:
        return f"{step}, which the table lacks; add that state, or mark the outcome terminated"
    return f"{step}, past the limit of {limit:,} states; bound the states, or raise max_states"
