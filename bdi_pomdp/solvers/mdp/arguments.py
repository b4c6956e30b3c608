"""Check values or a policy that the user gives for a model's states."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.models.arrays import numbers
from bdi_pomdp.models.matching import by_name, is_frame, is_series
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import LARGEST_REWARD, States
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.solution import Solution

_MISSING = object()
CostBound = float | tuple[float, float]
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
    goal: States
    avoid: States
    minimize: bool | None
    cost_bound: CostBound | None
    relative: bool


def state_values(model: MDP, name: str, given: object, guess: bool = False) -> Values:
    """A new vector for `model.pairs`, to be maximised. A `guess` may hold infinities."""
    array = numbers(name, by_name(name, given, model.state_names))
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


def followed(model: MDP, schedule: object, shape: tuple[int, ...]) -> Callable[[int], Choices]:
    """The pairs of each policy in a schedule of this shape, counted in order."""
    if is_frame(schedule) and "action" not in schedule.columns:
        schedule = [row for _, row in schedule.iterrows()]
    if not shape:
        raise InputError(
            "this solution's actions change along a run; give its horizon or cost_bound too, or "
            "pass its .policy to repeat the first"
        )
    policies: list[object] = [schedule]
    for length in shape:
        parts = [each for each in policies if isinstance(each, Sequence | np.ndarray)]
        if len(parts) < len(policies) or any(len(each) != length for each in parts):
            axes = "".join(f"[{each:,}]" for each in (*shape, model.n_states))
            raise InputError(f"policy must be a schedule, [step or cost spent][state], here {axes}")
        policies = [policy for each in parts for policy in each]
    return lambda place: policy_pairs(model, policies[place])


def policy_pairs(model: MDP, policy: object) -> Choices:
    """The pair that each state of `model.pairs` takes, from its action's number or name."""
    states, size = model.state_names, model.n_states
    if is_frame(policy) and "action" in policy.columns:
        policy = policy["action"]
    if is_frame(policy) or is_series(policy):
        listing = by_name("policy", policy, states, missing=_MISSING).tolist()
        policy = (
            listing
            if len(listing) != size
            else {
                state: action
                for state, action, ended in zip(states, listing, model.terminal, strict=True)
                if action is not _MISSING and not ended
            }
        )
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
    elif (isinstance(policy, np.ndarray) and policy.dtype.kind in "iu" and policy.ndim == 1) or all(
        isinstance(each, int | np.integer) for each in policy
    ):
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
