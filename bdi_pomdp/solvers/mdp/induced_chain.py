"""The Markov chain that a policy induces, as a model with one action in each state."""

import copy
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.arrays import numbers
from bdi_pomdp.models.matching import by_name, is_frame
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import SUM_TOLERANCE
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.packing import pack
from bdi_pomdp.solvers.mdp.arguments import policy_pairs
from bdi_pomdp.solvers.mdp.restating import stopping_chances


def induced_model(model: MDP, policy: object, discounted: bool) -> MDP:
    """`policy` gives each state an action, or is a [state][action] table of probabilities."""
    chain, durations = copy.copy(model), model.pair_durations
    if (table := _as_table(model, policy)) is None:
        chosen = policy_pairs(model, policy)
        chain.pairs, chain.pair_actions = model.pairs.select(chosen), model.pair_actions[chosen]
        chain.pair_durations = None if durations is None else durations[chosen]
        return chain

    pairs, owners, states = model.pairs, model.pairs.owners(), np.arange(model.pairs.size)
    chance = _pair_chances(model, table)

    def mean(of_pairs: Values) -> Values:
        return np.add.reduceat(chance * of_pairs, pairs.first_pair[:-1])

    # A successor counts by the discount of the action that leads to it.
    discount, weight = pairs.discount, chance
    if discounted and len(discount) > 1:
        discount, weight = mean(discount), chance * np.maximum(discount, 1e-200)
    mixing = sparse.csr_array((weight, (owners, pairs.row)), (pairs.size, pairs.rows().shape[0]))
    matrix = (mixing @ pairs.rows()).sorted_indices()
    matrix.eliminate_zeros()
    chain.pairs = pack(states, matrix, states, mean(pairs.reward), discount)
    likeliest = pairs.first(chance == pairs.best(chance)[owners])
    chain.pair_actions = model.pair_actions[likeliest]
    chain.pair_durations = None if durations is None else mean(durations)
    if discounted and durations is not None and model.discount:
        # The duration that has the mean discount.
        stopping = mean(stopping_chances(model)).clip(max=1 - 1e-16)
        chain.pair_durations = np.log1p(-stopping) / np.log(model.discount)
    if ((chance > 0) & (pairs.reward != pairs.reward[likeliest][owners])).any():
        chain.rewards_averaged = True
    return chain


def mixed_chances(model: MDP, policy: object) -> Values | None:
    """The chance of each pair in its state, if the policy is a table of probabilities."""
    table = _as_table(model, policy)
    return None if table is None else _pair_chances(model, table)


def _as_table(model: MDP, policy: object) -> Values | None:
    """The policy as a table, if its rows are lists. Tuples may be the names of actions."""
    if _is_labelled_table(policy):
        policy = by_name("policy", policy, model.state_names, model.action_names, missing=0.0)
    if not isinstance(policy, list | np.ndarray) or not np.iterable(policy) or not len(policy):
        return None
    if not isinstance(policy[0], list | np.ndarray):
        return None
    table, shape = numbers("policy", policy), (model.n_states, model.n_actions)
    if table.shape != shape:
        raise InputError(
            f"a policy's probabilities must be [state][action], of shape {shape}, not {table.shape}"
        )
    return table


def _is_labelled_table(policy: object) -> bool:
    if is_frame(policy):
        return policy.shape[1] > 1 and "action" not in policy.columns
    return isinstance(policy, Mapping) and any(
        isinstance(each, Mapping) for each in policy.values()
    )


def _pair_chances(model: MDP, table: Values) -> Values:
    owners, ended = model.pairs.owners(), np.ones(model.pairs.size, bool)
    ended[: model.n_states] = model.terminal
    chance = np.ones(len(owners))
    live = ~ended[owners]
    chance[live] = table[owners[live], model.pair_actions[live]]
    totals = np.bincount(owners, chance)
    valid = (np.abs(totals[: model.n_states] - 1) <= SUM_TOLERANCE) & (table.min(axis=1) >= 0)
    valid &= np.abs(table.sum(axis=1) - 1) <= SUM_TOLERANCE
    if not (valid := valid | model.terminal).all():
        state = valid.argmin()
        raise InputError(
            f"the policy's probabilities in state {model.state_names[state]!r} are "
            f"{np.array2string(table[state], threshold=8, max_line_width=999)}; they must sum to 1 "
            "over the available actions, and none may be negative"
        )
    return chance / totals[owners]
