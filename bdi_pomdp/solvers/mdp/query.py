"""What is asked of an MDP: an objective, perhaps with a goal, a horizon or a bound on cost."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import Give, InputError, unknown
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import state_mask
from bdi_pomdp.models.pairs import Mask

OBJECTIVES = ("discounted", "total", "average", "probability")
_KEYWORDS = ("objective", "goal", "avoid", "minimize", "horizon", "cost_bound")


class Query(NamedTuple):
    """A checked question. `goal` and `avoid` are both None, or masks over `model.pairs`."""

    objective: str
    minimize: bool
    goal: Mask | None = None
    avoid: Mask | None = None
    horizon: int | None = None
    cost_bound: tuple[float, float] | None = None
    relative: bool = False

    @property
    def is_chance(self) -> bool:
        return self.objective == "probability"

    def targets(self) -> tuple[Mask, Mask]:
        """The goal, and the states to avoid, of a query that has them."""
        assert self.goal is not None and self.avoid is not None
        return self.goal, self.avoid


def checked_query(model: MDP, options: Mapping[str, object], usual: Query | None = None) -> Query:
    """From the keywords of `solve`. Without any, it is `usual`, or the model's own property."""
    if not isinstance(model, MDP):
        raise InputError(
            f"model must be an MDP, not {type(model).__name__}; build one with "
            "MDP(transitions, rewards, discount), or read a file with read_model"
        )
    relative = _flag("relative", options.get("relative"), False)
    if all(options.get(name) is None for name in _KEYWORDS):
        if usual is not None:
            return usual._replace(relative=relative or usual.relative)
        options = {**options, **model.query}
        relative = relative or bool(options.get("relative"))
    objective = _checked_objective(model, options.get("objective"), options.get("goal"))
    minimize = _flag(
        "minimize", options.get("minimize"), model.costs and objective != "probability"
    )
    query = Query(objective, minimize, relative=relative)
    if (horizon := options.get("horizon")) is not None:
        query = query._replace(horizon=whole_number("horizon", horizon, 1 - query.is_chance))
        if objective == "average":
            raise InputError("average reward is over an endless run; leave out the horizon")
    if options.get("terminal_values") is not None:
        if query.is_chance:
            raise InputError("a chance is 1 in the goal and 0 elsewhere; leave out terminal_values")
        if horizon is None:
            raise InputError("terminal_values are those after the last step; give a horizon too")
    if (cost_bound := options.get("cost_bound")) is not None:
        query = query._replace(cost_bound=_checked_cost_bound(model, query, cost_bound))
    return _with_targets(model, query, options.get("goal"), options.get("avoid"))


def _flag(name: str, given: object, default: bool) -> bool:
    if given is not None and not isinstance(given, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {given!r:.80}", setting=name)
    return default if given is None else bool(given)


def _checked_objective(model: MDP, objective: object, goal: object) -> str:
    """The objective asked for, or else the one that the discount implies."""
    if objective is not None and objective not in OBJECTIVES:
        raise InputError(unknown("objective", objective, OBJECTIVES))
    if objective == "probability":
        if goal is None:
            raise InputError(
                "a probability is that of reaching a goal", remedies=[Give("goal", "STATES")]
            )
        return "probability"
    if not model.has_rewards:
        chance = Give("objective", "probability", "with a goal")
        raise InputError("the model has no rewards", remedies=["build it with some", chance])
    implied = "total" if model.discount == 1 else "discounted"
    if objective not in (None, implied, "average"):
        needed = "of 1" if objective == "total" else "below 1"
        raise InputError(
            f"the objective {objective!r} needs a discount {needed}, but the model's is "
            f"{model.discount:g}; use model.with_discount"
        )
    return str(objective or implied)


def _with_targets(model: MDP, query: Query, goal: object, avoid: object) -> Query:
    if goal is None:
        if avoid is not None:
            raise InputError(
                "avoid applies on the way to a goal", remedies=[Give("goal", "STATES")]
            )
        return query
    if query.objective == "average":
        raise InputError("average reward is over an endless run; leave out the goal")
    wanted, barred = _states(model, "goal", goal), _states(model, "avoid", avoid)
    if avoid is not None and (both := wanted & barred).any():
        state = model.state_names[int(both.argmax())]
        raise InputError(f"state {state!r} is in both goal and avoid; take it out of one")
    if not query.is_chance and (query.horizon or model.discount < 1) and barred.any():
        raise InputError(
            "a total with a horizon or a discount need not reach the goal, so avoid would bar "
            "nothing",
            remedies=["leave out avoid", Give("objective", "probability")],
        )
    return query._replace(goal=wanted, avoid=barred)


def _states(model: MDP, name: str, given: object) -> Mask:
    """A hidden end state counts as the state that it stands for."""
    if isinstance(given, str) and model.labels and model.state_names.find(given) is None:
        if given not in model.labels:
            raise InputError(f"{name}: {unknown('label', given, model.labels)}")
        given = model.labels[given]
    mask = state_mask(name, given, model.state_names)
    if model.pairs.size == model.n_states:
        return mask
    return np.r_[mask, np.r_[mask, False][model.end_states]]


def _checked_cost_bound(model: MDP, query: Query, given: object) -> tuple[float, float]:
    if not query.is_chance:
        chance = Give("objective", "probability")
        raise InputError("cost_bound applies to the chance of reaching a goal", remedies=[chance])
    limits = tuple(given) if isinstance(given, tuple | list) else (0, given)
    numbers = [float(x) for x in limits if not isinstance(x, bool) and isinstance(x, Real)]
    if not (len(numbers) == len(limits) == 2 and 0 <= numbers[0] <= numbers[1]) or (
        numbers[0] == math.inf
    ):
        raise InputError(
            f"cost_bound must be a number, 0 or more, or a pair (least, most), not {given!r:.80}",
            setting="cost_bound",
        )
    if not model.has_rewards:
        raise InputError("cost_bound needs costs, and the model has none; build it with some")
    if model.rewards_averaged:
        raise InputError(
            "cost_bound needs each action's cost to be certain, and here only a mean over its "
            "outcomes is known; charge the cost in the state that follows"
        )
    if (reward := model.pairs.reward).max() > 0:
        where, most = model.describe(int(reward.argmax())), reward.max()
        if model.costs:
            raise InputError(f"cost_bound needs costs of 0 or more, but {where} costs {-most:g}")
        raise InputError(
            f"cost_bound needs costs, but {where} has the reward {most:g}; if the numbers are "
            "what is to be bounded, build the model with costs=True"
        )
    return numbers[0], numbers[1]
