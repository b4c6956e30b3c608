"""Check what is asked of a model: an objective, values for its states, or a policy."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.models.arrays import numbers
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import LARGEST_REWARD
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.solution import Solution

OBJECTIVES = ("discounted", "total", "average")
PolicyLike = Sequence[Hashable] | Mapping[Hashable, Hashable] | ArrayLike


class SolveOptions(TypedDict, total=False):
    """The keywords of `bdi_pomdp.solve` that every kind of model takes."""

    horizon: int | None
    time_limit: float | None
    progress: Callable[[Progress], object] | None
    threads: int | None
    seed: int


class MDPOptions(SolveOptions, total=False):
    """The keywords of `bdi_pomdp.solve` for an MDP."""

    objective: str | None
    terminal_values: ArrayLike | None
    initial: ArrayLike | Solution | None
    max_iterations: int | None


def checked_objective(
    model: MDP, objective: str | None, horizon: int | None, terminal_values: object
) -> str:
    """The objective asked for, or else the one that the discount implies."""
    if not isinstance(model, MDP):
        raise InputError(
            f"model must be an MDP, not {type(model).__name__}; build one with "
            "MDP(transitions, rewards, discount), or read a file with read_model"
        )
    if objective is not None and objective not in OBJECTIVES:
        raise InputError(unknown("objective", objective, OBJECTIVES))
    implied = "total" if model.discount == 1 else "discounted"
    if objective not in (None, implied, "average"):
        needed = "of 1" if objective == "total" else "below 1"
        raise InputError(
            f"the objective {objective!r} needs a discount {needed}, but the model's is "
            f"{model.discount:g}; use model.with_discount"
        )
    if horizon is not None:
        whole_number("horizon", horizon)
        if objective == "average":
            raise InputError("average reward is over an endless run; leave out the horizon")
    elif terminal_values is not None:
        raise InputError("terminal_values are those after the last step; give a horizon too")
    return objective or implied


def state_values(model: MDP, name: str, given: object, guess: bool = False) -> Values:
    """A new vector for `model.pairs`, to be maximised. A `guess` may hold infinities."""
    array = numbers(name, given)
    if array.shape not in ((), (model.n_states,)):
        raise InputError(
            f"{name} must have a value for each of the {model.n_states} states, but has shape "
            f"{array.shape}"
        )
    values = np.zeros(model.pairs.size)
    values[: model.n_states] = np.where(model.terminal | (guess & np.isinf(array)), 0.0, array)
    if not (valid := np.abs(values) <= LARGEST_REWARD).all():
        raise InputError(
            f"{name} is {values[valid.argmin()]:g} in state {model.state_names[valid.argmin()]!r}; "
            f"give a number within ±{LARGEST_REWARD:g}"
        )
    return -values if model.costs else values


def policy_pairs(model: MDP, policy: object) -> Choices:
    """The pair that each state of `model.pairs` takes, from its action's number or name."""
    states, size = model.state_names, model.n_states
    if isinstance(policy, Mapping):
        listed = {states.number(state): action for state, action in policy.items()}
        for state in np.flatnonzero(~model.terminal).tolist():
            if state not in listed:
                raise InputError(f"the policy has no action for state {states[state]!r}; add one")
        actions = np.zeros(size, np.int64)
        actions[list(listed)] = [model.action_names.number(each) for each in listed.values()]
    elif isinstance(policy, str) or not isinstance(policy, Collection) or len(policy) != size:
        raise InputError(
            f"policy must be a list of one action for each of the {size} states, or a dict from "
            "states to actions"
        )
    elif all(isinstance(each, int | np.integer) for each in policy):
        actions = np.asarray(policy, np.int64)
    else:
        actions = np.array([model.action_names.number(each) for each in policy])

    keys = model.pairs.owners() * model.n_actions + model.pair_actions
    wanted = np.arange(size) * model.n_actions + actions
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    known = (actions >= 0) & (actions < model.n_actions)
    if not (valid := (known & (keys[found] == wanted)) | model.terminal).all():
        state = valid.argmin()
        action = model.action_names[actions[state]] if known[state] else int(actions[state])
        raise InputError(
            f"the policy takes action {action!r} in state {states[state]!r}, where it is not "
            "available; choose another"
        )
    pairs = model.pairs.first_pair[:-1].astype(np.int64)
    pairs[:size][~model.terminal] = found[~model.terminal]
    return pairs
